"""All the assets of one study."""

import dagster as dg

from bdl_assets.defs.grid import datasets_asset, ensembles_asset, networks_asset
from bdl_assets.defs.results import (
    figure_asset,
    measurements_asset,
    metrics_asset,
    model_asset,
    optimality_asset,
    report_asset,
)
from bdl_assets.pipeline.figures import figures_of
from bdl_assets.pipeline.batches import Advance
from bdl_assets.pipeline.batches import ignore
from bdl_assets.study.definition import Study


def study_assets(study: Study, advance: Advance = ignore) -> list[dg.AssetsDefinition]:
    return [
        *([datasets_asset(study)] if study.data else []),
        *(networks_asset(study, method, advance) for method in study.methods),
        *(ensembles_asset(study, method, advance) for method in study.methods),
        metrics_asset(study),
        *([measurements_asset(study, advance)] if study.measured else []),
        model_asset(study) if study.model else optimality_asset(study),
        *(figure_asset(study, spec) for spec in figures_of(study)),
        report_asset(study),
    ]
