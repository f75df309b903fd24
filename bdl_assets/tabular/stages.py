"""The stage `model`: from a study's search to its saved model, its baselines and its coverage.

Dagster loads this on every run. SciPy's statistics and scikit-learn are slow to import, so the
modules that need them are imported when the stage runs.
"""

from pathlib import Path

import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.models.formats import folder
from bdl_assets.models.rows import ModelRows
from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.fit import untrained
from bdl_assets.pipeline.results import Results
from bdl_assets.pipeline.stage import Stage, StageContext, StageResult
from bdl_assets.pipeline.stages import METRICS
from bdl_assets.reporting.finding import findings_frame
from bdl_assets.store.derived import Derived
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.tabular.definition import METHOD, ModelStudy
from bdl_assets.tabular.targets import report_of
from bdl_assets.work.runner import Runner

VERSION = 11  # raise it when any of the stage's rows change
_TABLES = ("candidates", "model_fits", "coverages", "importances", "effects", "findings")


def _run(context: StageContext[ModelStudy]) -> StageResult:
    with context.results() as results:
        up_to_date = _is_up_to_date(results)
    if not up_to_date:
        _make_model(context)
    with context.results() as results:
        return StageResult(results.results_id, {"path": context.layout.model(context.study.name)})


def _make_model(context: StageContext[ModelStudy]) -> None:
    from bdl_assets.models.fit.search import fit_model
    from bdl_assets.tabular import effects
    from bdl_assets.tabular.baselines import baseline_predictions
    from bdl_assets.tabular.candidates import candidates_table
    from bdl_assets.tabular.coverage import coverage_table
    from bdl_assets.tabular.findings import model_findings
    from bdl_assets.tabular.fold_fits import StoringTrainer
    from bdl_assets.tabular.held_out import HeldOut

    study, rows, layout = context.study, context.study.rows, context.layout
    # The baselines go first, so that their memory does not come on top of the search's.
    baselines = baseline_predictions(rows, study.seed, Runner("fused", "cpu"))
    trainer = StoringTrainer(study, layout, context.runner, context.advance)
    result = fit_model(study.search, trainer)
    held_out = HeldOut.of(rows, result)
    predictions = _with_baselines(rows, held_out.predictions, baselines)
    coverages = coverage_table(rows, held_out, result.model)
    importances = effects.importances(result.model, rows)
    tables = [
        candidates_table(rows, result),
        pd.DataFrame(fit for request in result.ensembles for fit in trainer.describe(request)),
        coverages,
        importances,
        effects.effects(result.model, rows),
        findings_frame(model_findings(rows, result, predictions, coverages, importances)),
        predictions.drop(columns=list(report_of(rows.task).omitted)),
    ]
    with context.results() as results:
        folder.replace_model(result.model, layout.model(study.name))
        _derived(results).write(*tables)


def _with_baselines(
    rows: ModelRows, predictions: pd.DataFrame, baselines: dict[str, Array]
) -> pd.DataFrame:
    shared, y = predictions[["row", "fold", "chose", "weight"]], rows.observed[predictions.index]
    parts = [predictions.assign(predictor="model")]
    for name, points in baselines.items():
        parts.append(shared.assign(predictor=name, **rows.task.point_scores(points, y)))
    return pd.concat([part.sort_values("row") for part in parts], ignore_index=True)


def _derived(results: Results) -> Derived:
    assert isinstance(results.study, ModelStudy)
    return results.derived("model", VERSION, *_TABLES, report_of(results.study.rows.task).table)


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
    try:
        folder.load(path)
    except InputError:
        return False
    return True


def _check_folder(study: ModelStudy, layout: Layout) -> None:
    folder.check_description(layout.model(study.name))


def _seconds_left(study: ModelStudy, layout: Layout) -> float:
    searched = not any(untrained(study, METHOD, each, layout) for each in study.architectures)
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
