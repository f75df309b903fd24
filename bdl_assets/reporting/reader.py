"""Reading one study's published results."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb
import pandas as pd

from bdl_assets.stats.bounds import alpha_per_look
from bdl_assets.study.cells import NO_SHAPE

ALL_MODELS = "SELECT DISTINCT method, variant FROM settings WHERE study = $study ORDER BY ALL"
# Those that have an architecture.
MODELS = f"""
SELECT method, variant FROM settings WHERE study = $study
GROUP BY ALL HAVING NOT bool_or(key = '{NO_SHAPE}') ORDER BY ALL
"""
_DEFINITION = f"""
SELECT *,
    (SELECT count(DISTINCT dataset) FROM datasets WHERE study = $study) AS datasets,
    (SELECT count(*) FROM ({MODELS})) AS models,
    (SELECT count(*) FROM ({ALL_MODELS})) AS all_models
FROM studies WHERE study = $study
"""
# A diverged fit counts as the constant predictor, whatever its chains did.
UNCONVERGED = """
    coalesce(NOT converged AND status != 'diverged', false) AS unconverged,
    converged IS NOT NULL AND status != 'diverged'
        AND NOT (converged AND coalesce(converged_ood, false)) AS unconverged_ood
"""
FIT_COUNTS = """
SELECT method, count(*) AS fits,
    count(*) FILTER (status = 'collapsed') AS collapsed,
    count(*) FILTER (status = 'diverged') AS diverged,
    count(*) FILTER (NOT converged AND status != 'diverged') AS unconverged,
    count(*) FILTER (converged AND NOT converged_ood) AS unconverged_ood_only
FROM fits WHERE study = $study GROUP BY method ORDER BY method
"""
GAPS = """
WITH unscored AS (
    SELECT method, width, depth, count(*) AS cells, max(untrained) AS untrained,
        list(ensemble_size) AS sizes
    FROM missing WHERE study = $study GROUP BY ALL
)
SELECT method, sum(cells)::BIGINT AS cells, sum(untrained)::BIGINT AS untrained,
    list_sort(list_distinct(list(width))) AS widths,
    list_sort(list_distinct(list(depth))) AS depths,
    list_sort(list_distinct(flatten(list(sizes)))) AS ensemble_sizes
FROM unscored GROUP BY method ORDER BY method
"""


@dataclass(frozen=True)
class Reader:
    """Runs SQL in which `$study` is one study's name."""

    connection: duckdb.DuckDBPyConnection
    study: str

    def frame(self, sql: str, **values: object) -> pd.DataFrame:
        return self.connection.execute(sql, {"study": self.study, **values}).df()

    def rows(self, sql: str) -> list[dict[str, Any]]:
        return self.connection.sql(sql, params={"study": self.study}).to_arrow_table().to_pylist()

    @cached_property
    def definition(self) -> dict[str, Any]:
        """Its row of `studies`, with `datasets` and `models` counted, and each look's `alpha`."""
        [row] = self.rows(_DEFINITION)
        return row | {"alpha": alpha_per_look(len(row["looks"]))}

    @cached_property
    def results_id(self) -> str:
        return self.rows("SELECT results_id FROM studies WHERE study = $study")[0]["results_id"]
