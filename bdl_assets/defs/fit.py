"""`bdl fit` runs a table's search as a study, and copies the model to the user's folder."""

from pathlib import Path

from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import slug
from bdl_assets.core.identity import content_id
from bdl_assets.core.ownership import Ledger
from bdl_assets.defs.materialise import materialise_study
from bdl_assets.defs.outcome import StudyRun
from bdl_assets.defs.resources import Compute
from bdl_assets.models.formats import folder
from bdl_assets.models.table import read_table
from bdl_assets.store.failures import recording_failure
from bdl_assets.store.layout import Layout
from bdl_assets.tables.options import Reading, Roles, naming_flags
from bdl_assets.tabular.design import data_block, search_study


def fit_table(
    file: Path,
    reading: Reading,
    roles: Roles,
    out: Path,
    seed: int,
    layout: Layout,
    budget: float,
    watch: Path | None,
) -> tuple[StudyRun, list[str]]:
    """Also returns the notes that tell of a loss or a guess, or that the report may not quote."""
    folder.check_destination(out)
    Ledger(out).check([folder.REPORT])
    if layout.root.is_relative_to(out.resolve()) or out.resolve().is_relative_to(layout.root):
        raise InputError(
            f"--out {out} and the warehouse {layout.root} must not lie in one another."
        )
    stem = slug(out.resolve().name)[:26]
    name = "-".join(filter(None, ["fit", stem, content_id(str(out.resolve()))[:6]]))
    with recording_failure(layout, name, copy=out / folder.REPORT), naming_flags():
        table = read_table(file, reading, roles)
        title = f"{table.target} in {file.name}"[:300]
        data = data_block(file.resolve(), reading, roles)
        study = search_study(
            table, name=name, title=title, seed=seed, data=data, budget=budget, watch=watch
        )
        run = materialise_study(study, layout, Compute(engine="fused", device="cpu"), progress=True)
    folder.save(folder.load(layout.model(name)), out)
    Ledger(out).write({folder.REPORT: run.report.read_bytes()})
    notes = [note for note in study.rows.remarks if note.matters or note.without_cells]
    return run, [note.text.flags for note in notes]
