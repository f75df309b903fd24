"""The stage `evaluation`: a check of a study's model on a file of new rows."""

from pathlib import Path
from typing import Any

from bdl_assets.core.errors import InputError
from bdl_assets.pipeline.checks import Check
from bdl_assets.pipeline.stage import Stage, StageContext, StageResult
from bdl_assets.tables.files import blaming_file, read_cells
from bdl_assets.tables.options import Reading, naming_flags
from bdl_assets.tabular.definition import ModelStudy
from bdl_assets.tabular.stages import MODEL_STAGE

_CHECK = "new_rows_covered"


def check_file(model_folder: Path, path: Path, reading: Reading) -> tuple[Check, dict[str, Any]]:
    """The check, and the evaluation if there could be one."""
    from bdl_assets.models.formats import folder  # SciPy's statistics are slow to import
    from bdl_assets.models.inspection.evaluation import evaluate_file, in_sentences

    remarks: list[str] = []
    try:
        with naming_flags(), blaming_file(path):
            sheet = read_cells(path, reading)
            model = folder.load(model_folder)
            result = evaluate_file(model, sheet.cells, sheet.reading, remarks.append)
    except (InputError, OSError) as error:  # the model and its report are sound all the same
        return Check(_CHECK, False, 0.0, f"The model could not be evaluated: {error}"), {}
    message = " ".join([*in_sentences(result), *remarks])
    return Check(_CHECK, not result["falls_short"], result["coverage_90"], message), result


def _run(context: StageContext[ModelStudy]) -> StageResult:
    assert context.study.watched
    path, reading = context.study.watched
    check, result = check_file(context.layout.model(context.study.name), path, reading)
    numbers = {key: value for key, value in result.items() if type(value) in (int, float)}
    with context.results() as results:
        return StageResult(results.results_id, {"path": path, **numbers}, [check])


EVALUATION_STAGE = Stage(
    name="evaluation",
    description="The model's errors and coverage on the watched file's rows.",
    tool="scipy",
    run=_run,
    after=[MODEL_STAGE.name],
    checks=[_CHECK],
)
