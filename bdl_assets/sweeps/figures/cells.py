"""Queries shared by the figures that show a metric over the grid of architectures."""

from collections.abc import Sequence

import pandas as pd

from bdl_assets.reporting.figure import Source, literal, one_of
from bdl_assets.sweeps.choice import choice_sql
from bdl_assets.sweeps.figures.panels import PANEL, choose_panels

CELL = "dataset, method, variant, width, depth, ensemble_size"
STATISTICS = "mean, stderr, n, n_collapsed, n_diverged"


def metric_sql(source: Source, metric: str, split: str) -> str:
    """An SQL condition that selects the study's rows of one metric and split."""
    return f"{source.in_study} AND metric = {literal(metric)} AND split = {literal(split)}"


def scored_panels(source: Source, where: str, preferred: Sequence[str]) -> pd.DataFrame:
    """Takes each panel at its most widely scored ensemble size, since sizes must not be mixed.

    A model with one architecture makes no landscape, so it gives way to any that has more.
    """
    candidates = f"""
  SELECT dataset, method, variant, ensemble_size, count(mean) AS cells
  FROM landscape
  WHERE {where} AND width IS NOT NULL
  GROUP BY dataset, method, variant, ensemble_size
  QUALIFY row_number() OVER (
    PARTITION BY dataset, method, variant ORDER BY cells DESC, ensemble_size DESC) = 1
    AND (count(*) > 1 OR max(count(*)) OVER () = 1)"""
    return choose_panels(source, candidates, preferred)


def read_cells(source: Source, metric: str, split: str, preferred: Sequence[str]) -> list[str]:
    """Runs the queries `panels` and `cells`, and returns the fits behind them."""
    where = metric_sql(source, metric, split)
    panels = scored_panels(source, where, preferred)
    source.query(
        "cells",
        f"""
SELECT {CELL}, split, metric,
  {STATISTICS}
FROM landscape
WHERE {where}
  AND {one_of([*PANEL, "ensemble_size"], panels)}
ORDER BY ALL""",
    )
    return fits_behind_cells(source, where)


def fits_behind_cells(source: Source, where: str) -> list[str]:
    """The fits that `cells` averages, and those that it counts as diverged."""
    rows = source.connection.execute(
        f"""SELECT DISTINCT fit_id
        FROM (SELECT {CELL}, fit_id FROM scores WHERE {where})
        SEMI JOIN ({source.statements["cells"]}) USING ({CELL})
        ORDER BY fit_id"""
    ).fetchall()
    return [fit_id for (fit_id,) in rows]


def read_noise_floor(source: Source, metric: str, split: str) -> None:
    source.query(
        "noise_floor",
        f"""
SELECT dataset, avg(value) AS noise_floor
FROM baselines
WHERE {metric_sql(source, metric, split)} AND predictor = 'signal'
  AND {one_of(["dataset"], source.data["panels"].drop_duplicates("dataset"))}
GROUP BY dataset
ORDER BY dataset""",
    )


def read_points(source: Source) -> None:
    """Reads the points that the panels' first replicate was not trained on."""
    source.query(
        "points",
        f"""
SELECT dataset, x, y, points.signal, split, ood, ood_reach
FROM points JOIN datasets USING (dataset_id)
WHERE {source.in_study} AND replicate = 0 AND split IN ('test', 'ood')
  AND {one_of(["dataset"], source.data["panels"].drop_duplicates("dataset"))}
ORDER BY ALL""",
    )


def read_to_build(source: Source) -> pd.DataFrame:
    """Reads the one network to build for each dataset."""
    sql = f"SELECT {CELL} FROM ({choice_sql(source.in_study)})\nORDER BY dataset"
    return source.query("to_build", sql)


def read_chosen(source: Source) -> None:
    """Reads the depth that validation rows choose for each width, and marks the best of all."""
    source.query(
        "chosen",
        f"""
SELECT dataset, method, variant, width, first(depth ORDER BY excess, depth) AS depth,
  min(excess) = 0 AS best
FROM architectures
WHERE {source.in_study}
  AND {one_of(PANEL, source.data["panels"])}
GROUP BY dataset, method, variant, width
ORDER BY ALL""",
    )
