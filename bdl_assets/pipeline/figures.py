"""Drawing a figure and writing the report, from a study's published results."""

from pathlib import Path

import pandas as pd

from bdl_assets.pipeline.results import Results
from bdl_assets.reporting.figure import FigureSpec, Shape
from bdl_assets.store.files import write_atomically
from bdl_assets.store.layout import Layout
from bdl_assets.store.reader import attach
from bdl_assets.study.definition import Study
from bdl_assets.sweeps.figures.catalogue import FIGURES


def figures_of(study: Study) -> list[FigureSpec]:
    shape = Shape(
        methods=study.methods,
        variants=max((len(study.variants_of(method)) for method in study.methods), default=0),
        signals=tuple(sorted({spec.signal for spec in study.data})),
        datasets=len(study.data),
        one_input=1 in study.inputs.values(),
        widths=len(study.widths),
        depths=len(study.depths),
        ensemble_sizes=len(study.ensemble_sizes),
        replicates=study.replicates,
        experiments=tuple(experiment.kind for experiment in study.experiments),
    )
    return [spec for spec in FIGURES.values() if study.kind in spec.kinds and spec.applies(shape)]


def report_path(layout: Layout, study: Study) -> Path:
    return layout.reports / study.name / "index.html"


def _folder(results: Results) -> Path:
    return results.layout.reports / results.study.name / "figures"


def draw_figure(results: Results, spec: FigureSpec) -> tuple[Path, Path]:
    """The figure's PNG and its small preview; drawn only if the results are new."""
    folder, name = _folder(results), spec.name
    png, pdf, preview = (folder / f"{name}.{suffix}" for suffix in ("png", "pdf", "preview.png"))
    derived = results.derived(name, spec.version, "figures", "figure_fits")
    if not (derived.is_stored() and all(path.exists() for path in (png, pdf, preview))):
        from bdl_assets.reporting.render import render  # matplotlib is slow to import

        rendered = render(results.connection, results.study.name, name)
        files = {png: rendered.png, pdf: rendered.pdf, preview: rendered.preview} | {
            folder / f"{name}.{query}.csv": text for query, text in rendered.csv.items()
        }
        for outdated in set(folder.glob(f"{name}.*")) - set(files):
            outdated.unlink(missing_ok=True)
        for path, content in files.items():
            write_atomically(path, content)
        row = {"figure": name, "path": results.layout.relative(png), "queries": rendered.queries}
        derived.write(
            pd.DataFrame([row]), pd.DataFrame({"figure": name, "fit_id": rendered.fit_ids})
        )
    return png, preview


def write_report(results: Results) -> Path:
    """Writes the index of all studies too."""
    from bdl_assets.reporting.page import study_page

    path = report_path(results.layout, results.study)
    expected = [spec.name for spec in figures_of(results.study)]
    page = study_page(results.connection, results.study.name, _folder(results), expected)
    write_atomically(path, page.encode())
    write_index(results.layout)
    return path


def write_index(layout: Layout) -> None:
    from bdl_assets.reporting.page import index_page

    # Under the lock, or a slower run could put back an index without another's study.
    with layout.lock(), attach(layout.snapshot) as connection:
        page = index_page(connection, layout.reports)
        write_atomically(layout.reports / "index.html", page.encode())
