"""A panel is one dataset, method and variant. This chooses the few that a figure has room for."""

from collections.abc import Iterator, Sequence

import pandas as pd

from bdl_assets.reporting.source import Source, Tables, literal

PANEL = ["dataset", "method", "variant"]
MOST_PANELS = 6
PAPERS_DATASETS = [f"poly{order:02}-gaussian-20db" for order in (3, 5, 7)] + [
    f"poly{order:02}-exponential-10db" for order in (5, 7)
]


def choose_panels(
    source: Source, candidates: str, preferred: Sequence[str], most: int = MOST_PANELS
) -> pd.DataFrame:
    """Query `panels`: the first few candidates, and how many there were.

    `candidates` selects a row per panel, with `ensemble_size` and `cells` (those with a value).
    Models are compared on one dataset before another is added, and methods and signals take turns.
    """
    labels = ", ".join(map(literal, preferred))
    return source.query(
        "panels",
        f"""
WITH candidates AS ({candidates}
)
SELECT dataset, method, variant, ensemble_size, count(*) OVER () AS available
FROM candidates
ORDER BY cells = 0,
  list_position([{labels}], regexp_extract(dataset, '^.*?db')) NULLS LAST,
  dense_rank() OVER (
    PARTITION BY split_part(dataset, '-', 1) ORDER BY regexp_extract(dataset, '^.*?db')), dataset,
  row_number() OVER (PARTITION BY dataset, method ORDER BY variant), method
LIMIT {most}""",
    )


def rows_of(table: pd.DataFrame, panel: pd.Series) -> pd.DataFrame:
    """The rows that belong to a panel, by whichever of its keys the table has."""
    keys = [key for key in PANEL if key in table]
    return table[(table[keys] == panel[keys]).all(axis=1)]


def each_panel(data: Tables) -> Iterator[pd.Series]:
    for _, panel in data["panels"].sort_values(PANEL).iterrows():
        yield panel


def noise_floor(data: Tables, panel: pd.Series) -> float | None:
    floors = rows_of(data["noise_floor"], panel)["noise_floor"].dropna()
    return float(floors.iloc[0]) if len(floors) else None
