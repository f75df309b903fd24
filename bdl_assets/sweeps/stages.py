"""A sweep's stages: `metrics` publishes its scores, and `optimality` judges them."""

from bdl_assets.pipeline.stage import Stage, StageContext, StageResult
from bdl_assets.pipeline.stages import METRICS, metrics_stage
from bdl_assets.sweeps.analysis import optimality
from bdl_assets.sweeps.comparisons import compare_methods
from bdl_assets.sweeps.criteria import LEADING_VERDICTS
from bdl_assets.sweeps.curves import trace_curves
from bdl_assets.sweeps.own_metrics import score_own_metrics
from bdl_assets.sweeps.study import Sweep

_OPTIMALITY = "optimality"
_VERDICT_COUNTS = f"""
SELECT claim || ': ' || verdict AS outcome, count(*) AS cases FROM {LEADING_VERDICTS}
WHERE study = $study GROUP BY ALL ORDER BY ALL
"""


def sweep_stages(study: Sweep) -> list[Stage]:
    return [
        metrics_stage(study, derive=[trace_curves, compare_methods, score_own_metrics]),
        Stage(
            name=_OPTIMALITY,
            description="Verdicts on the paper's three claims, and recommended architectures.",
            tool="duckdb",
            run=judge,
            after=[METRICS],
        ),
    ]


def judge(context: StageContext[Sweep]) -> StageResult:
    """Stores the analysis of the current results, unless it is stored already."""
    with context.results() as results:
        derived = results.derived(_OPTIMALITY, optimality.VERSION, *optimality.TABLES)
        if not derived.is_stored():
            derived.write(*optimality.analyse(results.connection, context.study))
    with context.results() as results:
        counts = {row["outcome"]: row["cases"] for row in results.reader.rows(_VERDICT_COUNTS)}
        return StageResult(results.results_id, counts)
