"""Whether the attack on a photograph succeeds (Hartmann and Richter, Example 3.1)."""

from collections.abc import Iterator

import duckdb

from bdl_assets.experiments.analysis.case import Row
from bdl_assets.stats.bounds import share_interval, verdict_of
from bdl_assets.study.definition import Study

SURE = 0.9
_ATTACKS = (
    "SELECT * EXCLUDE (original, attacked) FROM image_attacks WHERE study = ? ORDER BY replicate"
)


def analyse(connection: duckdb.DuckDBPyConnection, study: Study) -> Iterator[Row]:
    rows = connection.execute(_ATTACKS, [study.name]).df()
    first, chances = rows.iloc[0], rows["target_probability"]
    hits, n = int((chances > SURE).sum()), len(rows)
    low, high = share_interval(hits, n)
    yield {
        "finding": "image_attack_succeeds",
        "verdict": verdict_of(low > 0.5, high < 0.5, n),
        **{"effect": hits / n, "effect_low": low, "effect_high": high, "replicates": n},
        "statement": f"The photograph is classed as “{first['original_class']}” with probability"
        f" {first['original_probability']:.3f}. Saved as 8-bit PNG, {hits} of {n} attacked copies"
        f" get their target class with a probability above {SURE}, and the least is"
        f" {chances.min():.3f}. No pixel changes by more than {rows['largest_change'].max()}/255.",
    }
