"""The stage `evaluation`: a check of a study's model on a file of new rows."""

from typing import Any

from bdl_assets.core.errors import InputError
from bdl_assets.pipeline.checks import Check
from bdl_assets.pipeline.stage import Stage, StageContext, StageResult
from bdl_assets.tables.files import blaming_file, read_cells
from bdl_assets.tables.options import naming_keys
from bdl_assets.tabular.definition import RecipeSearch
from bdl_assets.tabular.stages import MODEL_STAGE

_CHECK = "new_rows_covered"


def _run(context: StageContext[RecipeSearch]) -> StageResult:
    from bdl_assets.tabular import folder  # SciPy's statistics are slow to import
    from bdl_assets.tabular.evaluation import evaluate, in_sentences

    assert context.study.watched
    path, reading = context.study.watched
    model = folder.load(context.layout.model(context.study.name))
    metadata: dict[str, Any] = {"path": path}
    try:
        with naming_keys(), blaming_file(path):
            result = evaluate(model, model.read(read_cells(path, reading), reading))
    except (InputError, OSError) as error:  # the model and its report are sound all the same
        check = Check(_CHECK, False, 0.0, f"The model could not be evaluated: {error}")
    else:
        message = " ".join(in_sentences(result))
        check = Check(_CHECK, not result["falls_short"], result["coverage_90"], message)
        metadata |= {key: value for key, value in result.items() if type(value) in (int, float)}
    with context.results() as results:
        return StageResult(results.results_id, metadata, [check])


EVALUATION_STAGE = Stage(
    name="evaluation",
    description="The model's errors and coverage on the watched file's rows.",
    tool="scipy",
    run=_run,
    after=[MODEL_STAGE.name],
    checks=[_CHECK],
)
