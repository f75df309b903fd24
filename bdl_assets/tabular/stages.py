"""The stage `model`: from a study's search to its saved model, its baselines and its coverage.

Dagster loads this on every run. SciPy's statistics and scikit-learn are slow to import, so the
modules that need them are imported when the stage runs.
"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.fit import untrained
from bdl_assets.pipeline.results import Results
from bdl_assets.pipeline.stage import Stage, StageContext, StageResult
from bdl_assets.pipeline.stages import METRICS
from bdl_assets.reporting.finding import findings_frame
from bdl_assets.store.derived import Derived
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.tabular.definition import ModelStudy
from bdl_assets.work.runner import Runner

if TYPE_CHECKING:
    from bdl_assets.tabular.held_out import HeldOut

VERSION = 8  # raise it when any of the stage's rows change
_TABLES = ("candidates", "model_fits", "coverages", "importances", "effects", "findings")


def _run(context: StageContext[ModelStudy]) -> StageResult:
    with context.results() as results:
        up_to_date = _is_up_to_date(results)
    if not up_to_date:
        _make_model(context)
    with context.results() as results:
        return StageResult(results.results_id, {"path": context.layout.model(context.study.name)})


def _make_model(context: StageContext[ModelStudy]) -> None:
    from bdl_assets.tabular import effects, folder
    from bdl_assets.tabular.baselines import baseline_predictions
    from bdl_assets.tabular.coverage import coverage_table
    from bdl_assets.tabular.findings import model_findings
    from bdl_assets.tabular.held_out import HeldOut
    from bdl_assets.tabular.search import fit_model

    study, layout = context.study, context.layout
    # The baselines go first, so that their memory does not come on top of the search's.
    baselines = baseline_predictions(study.rows, study.seed, Runner("fused", "cpu"))
    result = fit_model(study, layout, context.runner, context.advance)
    held_out = HeldOut.of(study.rows, result)
    predictions = _with_baselines(study, held_out, baselines)
    coverages = coverage_table(study.rows, held_out, result.model)
    importances = effects.importances(result.model, study.rows)
    findings = model_findings(study.rows, result, predictions, coverages, importances)
    curves = effects.effects(result.model, study.rows)
    model_fits = pd.DataFrame(
        asdict(fit) | {"shard": layout.relative(fit.shard)} for fit in result.fits
    )
    with context.results() as results:
        folder.replace_model(result.model, layout.model(study.name))
        _derived(results).write(
            result.choice.table,
            model_fits,
            coverages,
            importances,
            curves,
            findings_frame(findings),
            predictions.rename(columns={"used_for_selection": "chose"}),  # its stored name
        )


def _with_baselines(
    study: ModelStudy, held_out: "HeldOut", baselines: dict[str, Array]
) -> pd.DataFrame:
    from bdl_assets.tabular.held_out import class_columns

    shared = held_out.predictions[["row", "fold", "used_for_selection", "weight"]]
    parts, y = [held_out.predictions.assign(predictor="model")], study.rows.y[shared.index]
    for name, found in baselines.items():
        own = (
            class_columns(study.rows, y, found) if study.table.classes else {"y": y, "mean": found}
        )
        parts.append(shared.assign(predictor=name, **own))
    return pd.concat([part.sort_values("row") for part in parts], ignore_index=True)


def _derived(results: Results) -> Derived:
    assert isinstance(results.study, ModelStudy)
    predictions = "class_predictions" if results.study.table.classes else "predictions"
    return results.derived("model", VERSION, *_TABLES, predictions)


def _is_up_to_date(results: Results) -> bool:
    """Whether the stage's rows, the model's folder and the folds' fits are all stored."""
    layout = results.layout
    if not (_derived(results).is_stored() and _opens(layout.model(results.study.name))):
        return False
    fits = results.query("SELECT method, width, depth, fit_id FROM model_fits WHERE study = $study")
    return all(
        set(rows["fit_id"]) <= set(stored_fits(layout, method, Architecture(width, depth).key))
        for (method, width, depth), rows in fits.groupby(["method", "width", "depth"])
    )


def _opens(path: Path) -> bool:
    from bdl_assets.tabular import folder

    try:
        folder.load(path)
    except InputError:
        return False
    return True


def _check_folder(study: ModelStudy, layout: Layout) -> None:
    from bdl_assets.tabular import folder

    folder.check_description(layout.model(study.name))


def _seconds_left(study: ModelStudy, layout: Layout) -> float:
    searched = not any(untrained(study, study.method, each, layout) for each in study.architectures)
    return 0.0 if searched and layout.model(study.name).exists() else study.search_seconds


MODEL_STAGE = Stage(
    name="model",
    description="The best mixture of the candidates, calibrated and compared with baselines.",
    tool="scikitlearn",
    run=_run,
    after=[METRICS],
    trains=True,
    seconds_left=_seconds_left,
    preflight=_check_folder,
)
