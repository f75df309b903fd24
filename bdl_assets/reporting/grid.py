"""Laying values out on a study's grid of widths and depths."""

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.reporting.figure import Source, Tables


def read_grid(source: Source) -> None:
    """Query `grid`: the widths and depths that were asked for, scored or not."""
    source.query(
        "grid",
        f"""
SELECT width, depth
FROM studies, unnest(widths) AS w(width), unnest(depths) AS d(depth)
WHERE {source.in_study}
ORDER BY ALL""",
    )


def grid_axes(data: Tables) -> tuple[list[int], list[int]]:
    return sorted(set(data["grid"]["width"])), sorted(set(data["grid"]["depth"]))


def on_grid(cells: pd.DataFrame, data: Tables, column: str = "mean") -> Array:
    """One panel's column as [depth, width], NaN where it has no finite value."""
    widths, depths = grid_axes(data)
    table = cells.pivot(index="depth", columns="width", values=column)
    values = table.reindex(index=depths, columns=widths).to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)
