"""The one network to build for each dataset, which the answer, the tables and the figures share."""

from dataclasses import dataclass, fields

from bdl_assets.core.formatting import count, percent
from bdl_assets.inference import ALL_METHODS
from bdl_assets.inference.settings import Training
from bdl_assets.reporting.figure import agree
from bdl_assets.reporting.reader import Reader
from bdl_assets.stats.bounds import EXPLORATORY_UP_TO


def best_sql(in_study: str) -> str:
    """A subquery for every model on each dataset, at the architecture that validation rows choose.

    A method without an architecture is among them, with NULL for its width and its depth.
    """
    place = "study, dataset, method, variant, width, depth"
    return f"""(
  SELECT {place}, ensemble_size FROM recommendations
  WHERE {in_study} AND rule = 'best'
  UNION ALL SELECT {place}, max(ensemble_size) FROM landscape
  WHERE {in_study} AND width IS NULL GROUP BY ALL)"""


def at_best_sql(table: str, in_study: str, *, sized: bool = True) -> str:
    """A subquery for a table's rows at those architectures, and if `sized` at the largest size."""
    columns = "study, dataset, method, variant, width, depth" + (", ensemble_size" if sized else "")
    return f"""(
  FROM (FROM {table} WHERE {in_study}) AS own SEMI JOIN {best_sql(in_study)} AS best
  ON {agree("own", "best", columns)})"""


def choice_sql(in_study: str = "study = $study") -> str:
    """SQL for one row of `recommendations` for each dataset. No test row has a say in it.

    The model is the one with the least validation L1, among those that have the most replicates,
    since means over different replicates cannot be compared. The row is its cheapest tied
    architecture, with the smallest ensemble that will do.
    """
    return f"""
  SELECT study, dataset, method, variant, width, depth, ensemble_size, replicates
  FROM recommendations SEMI JOIN (
    SELECT study, dataset, method, variant
    FROM recommendations JOIN architectures USING (study, dataset, method, variant, width, depth)
    WHERE {in_study} AND rule = 'best'
    QUALIFY row_number() OVER (
      PARTITION BY dataset ORDER BY replicates DESC, validation_l1, method, variant) = 1
  ) USING (study, dataset, method, variant)
  WHERE rule IN ('smallest_ensemble', 'cheapest_tied')
  QUALIFY row_number() OVER (PARTITION BY dataset ORDER BY rule = 'cheapest_tied') = 1"""


_CHOICES = f"""
SELECT dataset, method, variant, width, depth, ensemble_size, replicates, excess_high, compared,
    (dataset, method, variant) IN (
        SELECT (dataset, method, variant) FROM fits
        WHERE study = $study AND NOT converged AND status != 'diverged'
    ) AS among_unconverged,
    count(*) FILTER (status != 'ok') AS failed,
    count(*) FILTER (NOT converged AND status != 'diverged') AS unconverged
FROM ({choice_sql()}) JOIN fits USING (study, dataset, method, variant, width, depth)
JOIN (
    SELECT * EXCLUDE (ensemble_size),
        count(*) OVER (PARTITION BY dataset, method, variant) AS compared
    FROM architectures WHERE study = $study
) USING (study, dataset, method, variant, width, depth)
GROUP BY ALL ORDER BY dataset
"""
_TUNED = f"""
SELECT dataset, key, value, edge FROM ({choice_sql()})
JOIN tuned_settings USING (study, dataset, method, variant, width, depth) ORDER BY ALL
"""
_SETTINGS = "FROM settings WHERE study = $study AND value != 'tuned' ORDER BY ALL"


@dataclass(frozen=True, kw_only=True)
class Choice:
    dataset: str
    method: str
    variant: str
    width: int
    depth: int
    ensemble_size: int
    replicates: int
    excess_high: float | None  # as in `architectures`
    compared: int  # the architectures of its model, with itself
    failed: int  # of its fits, those that collapsed or diverged
    unconverged: int
    among_unconverged: bool  # whether any fit that it was compared with is
    settings: dict[str, str]  # those that were tuned or swept, or are not at their defaults
    settings_on_edge: list[str]  # the tuned ones that end their lists

    def how_sure(self, margin: float) -> str:
        """What is shown of its validation error, against that of its model's best architecture."""
        if self.compared == 1:
            return "unsure: only size tried"
        if self.among_unconverged:
            return "unsure: unconverged"
        if self.replicates <= EXPLORATORY_UP_TO:
            return f"unsure: {count(self.replicates, 'replicate')}"
        if self.excess_high is None:
            return "unsure: raced"
        if self.excess_high >= margin:
            return f"unsure: up to {percent(self.excess_high)} worse"
        return f"sure: within {percent(self.excess_high)}" if self.excess_high > 0 else "sure: best"

    @property
    def settings_in_words(self) -> list[str]:
        return [f"{key} = {value}" for key, value in self.settings.items()]

    @property
    def model(self) -> tuple[str, str]:
        return self.method, self.variant

    @property
    def sizes(self) -> dict[str, int]:
        """By the column of `studies` that lists the axis."""
        return {"widths": self.width, "depths": self.depth, "ensemble_sizes": self.ensemble_size}


def _set_by_the_study(rows: list[dict[str, str]], method: str, variant: str) -> dict[str, str]:
    """Of the rows of `settings`, a model's that are swept or that differ from their defaults."""
    own = fields(ALL_METHODS[method].Config) if method in ALL_METHODS else ()
    defaults = {field.name: str(field.default) for field in (*fields(Training), *own)}
    return {
        row["key"]: row["value"]
        for row in rows
        if (row["method"], row["variant"]) == (method, variant)
        and (f",{row['key']}=" in f",{variant}" or row["value"] != defaults.get(row["key"]))
    }


def read_choices(reader: Reader) -> list[Choice]:
    """By dataset. One that has no usable architecture yet is left out."""
    tuned, fixed, choices = reader.rows(_TUNED), reader.rows(_SETTINGS), []
    for row in reader.rows(_CHOICES):
        own = [setting for setting in tuned if setting["dataset"] == row["dataset"]]
        settings = _set_by_the_study(fixed, row["method"], row["variant"])
        settings |= {setting["key"]: setting["value"] for setting in own}
        on_edge = [setting["key"] for setting in own if setting["edge"]]
        choices.append(Choice(**row, settings=settings, settings_on_edge=on_edge))
    return choices
