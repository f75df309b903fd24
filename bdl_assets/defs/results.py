"""The assets that see a whole study: metrics, verdicts, figures and the report."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dagster as dg

from bdl_assets.defs import naming
from bdl_assets.defs.checks import check_result, check_specs
from bdl_assets.defs.naming import asset_key
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.experiments.image.stages import attack_images
from bdl_assets.experiments.measure import measure
from bdl_assets.pipeline.checks import check_scores, score_checks_of
from bdl_assets.pipeline.figures import draw_figure, figures_of, write_report
from bdl_assets.pipeline.batches import Advance
from bdl_assets.pipeline.batches import ignore
from bdl_assets.pipeline.results import Results, open_results
from bdl_assets.reporting.figure import FigureSpec
from bdl_assets.store.layout import Layout
from bdl_assets.store.publish import publish
from bdl_assets.study.definition import Study
from bdl_assets.sweeps.comparisons import compare_methods
from bdl_assets.sweeps.curves import trace_curves
from bdl_assets.sweeps.stages import judge

_COUNTS = """
SELECT (SELECT count(*) FROM fits WHERE study = $study) AS fits,
       (SELECT count(*) FROM scores WHERE study = $study) AS scores,
       (SELECT count(*) FROM missing WHERE study = $study) AS missing_cells
"""
_VERDICTS = """
SELECT claim || ': ' || verdict, count(*) FROM verdicts
WHERE study = $study AND metric = 'l1' AND split = 'test' GROUP BY ALL ORDER BY ALL
"""


def _whole(study: Study, *path: str, checks: Sequence[str] = (), **spec: Any) -> Callable:
    key, group = asset_key(study, *path), naming.group_name(study)
    return dg.multi_asset(
        name=naming.op_name(study, *path),
        specs=[dg.AssetSpec(key, group_name=group, **spec)],
        check_specs=check_specs(key, checks),
    )


def _materialised(results: Results, **metadata: Any) -> dg.MaterializeResult:
    version = results.results_id
    return dg.MaterializeResult(
        metadata={"content_id": version, **metadata}, data_version=dg.DataVersion(version)
    )


def metrics_asset(study: Study) -> dg.AssetsDefinition:
    @_whole(
        study,
        "metrics",
        description="The DuckDB tables, with whatever part of the grid is scored.",
        deps=[asset_key(study, method, "ensembles") for method in study.methods],
        kinds={"duckdb"},
        checks=score_checks_of(study),
    )
    def metrics(warehouse: Warehouse, compute: Compute) -> Iterator[Any]:
        present, layout = warehouse.open(study)
        with open_results(present, layout) as results:
            trace_curves(results, compute.runner())
            compare_methods(results, compute.runner())
            [counts] = results.query(_COUNTS).to_dict("records")
            outcome = _materialised(results, path=dg.MetadataValue.path(layout.database), **counts)
            checks = list(check_scores(results))
        publish(layout)
        yield outcome
        yield from map(check_result, checks)

    return metrics


def _measure(study: Study, layout: Layout, compute: Compute, advance: Advance = ignore) -> None:
    with open_results(study, layout) as results:
        if study.image:
            attack_images(results, advance)
        else:
            measure(results, compute.runner(), advance)


def measurements_asset(study: Study, advance: Advance) -> dg.AssetsDefinition:
    @_whole(
        study,
        "measurements",
        description="Each fit's risks, bands and attacks; or the attacks on a photograph.",
        deps=[asset_key(study, "metrics")],
        kinds={"parquet"},
    )
    def measurements(warehouse: Warehouse, compute: Compute) -> dg.MaterializeResult:
        _measure(*warehouse.open(study), compute, advance)
        with open_results(*warehouse.open(study)) as results:
            return _materialised(results)

    return measurements


def optimality_asset(study: Study) -> dg.AssetsDefinition:
    @_whole(
        study,
        "optimality",
        description="A verdict on each effect."
        if study.measured
        else "Verdicts on the paper's three claims, and recommended architectures.",
        deps=[asset_key(study, "measurements" if study.measured else "metrics")],
        kinds={"duckdb"},
    )
    def optimality(warehouse: Warehouse, compute: Compute) -> dg.MaterializeResult:
        present, layout = warehouse.open(study)
        if study.measured:  # or verdicts on too few rows would be filed as final
            _measure(present, layout, compute)
        with open_results(present, layout) as results:
            judge(results)
        with open_results(present, layout) as results:
            return _materialised(results, **dict(results.query(_VERDICTS).to_numpy().tolist()))

    return optimality


def model_asset(study: Study) -> dg.AssetsDefinition:
    @_whole(
        study,
        "model",
        description="The chosen candidate, trained on every fold, calibrated and set against"
        " baselines.",
        deps=[asset_key(study, "metrics")],
        kinds={"scikitlearn"},
    )
    def model(warehouse: Warehouse, compute: Compute) -> dg.MaterializeResult:
        from bdl_assets.tabular.stages import make_model  # scikit-learn is slow to import

        with open_results(*warehouse.open(study)) as results:
            path = make_model(results, compute.runner())
        with open_results(*warehouse.open(study)) as results:
            return _materialised(results, path=dg.MetadataValue.path(path))

    return model


def figure_asset(study: Study, spec: FigureSpec) -> dg.AssetsDefinition:
    @_whole(
        study,
        "figures",
        spec.name,
        description=spec.description,
        deps=[
            asset_key(study, "metrics"),
            asset_key(study, "model" if study.model else "optimality"),
        ],
        kinds={"matplotlib"},
    )
    def figure(warehouse: Warehouse) -> dg.MaterializeResult:
        with open_results(*warehouse.open(study), derived=False) as results:
            png, preview = draw_figure(results, spec)
            image = f"data:image/png;base64,{b64encode(preview.read_bytes()).decode()}"
            return _materialised(
                results,
                preview=dg.MetadataValue.md(f"![{spec.title}]({image})"),
                path=dg.MetadataValue.path(png),
                lineage=f"bdl lineage {study.name} {spec.name}",
            )

    return figure


def report_asset(study: Study) -> dg.AssetsDefinition:
    @_whole(
        study,
        "report",
        description="One HTML file with the findings, the figures and what is missing.",
        deps=[asset_key(study, "figures", spec.name) for spec in figures_of(study)],
        kinds={"html"},
    )
    def report(warehouse: Warehouse) -> dg.MaterializeResult:
        with open_results(*warehouse.open(study)) as results:
            return _materialised(results, path=dg.MetadataValue.path(write_report(results)))

    return report
