"""What the figures that compare methods share: each model at its best architecture, and colours."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from bdl_assets.inference import ALL_METHODS
from bdl_assets.reporting.figure import Source, literal, one_of
from bdl_assets.reporting.wording import model_name
from bdl_assets.sweeps.choice import best_sql

MODEL = ["method", "variant"]
AT_BEST = "dataset, method, variant, width, depth"
PREFERRED = [f"poly{order:02}-gaussian-20db" for order in (3, 5, 7)]
MOST_MODELS = 12
_COLOURS = (
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#0072b2",
    "#d55e00",
    "#222222",
    "#56b4e9",
    "#8c6d31",
    "#7b2cbf",
    "#c1121f",
    "#6a994e",
    "#6c8ead",
)  # ours, and then users' own
_MARKERS = "osD^vP"


def read_models(source: Source, *, baselines: bool = False) -> str:
    """Reads the first few models, with methods taking turns. Returns SQL that selects them."""
    kept = "" if baselines else " WHERE width IS NOT NULL"
    methods = ", ".join(map(literal, ALL_METHODS))
    models = source.query(
        "models",
        f"""
SELECT method, variant, count(*) OVER () AS available
FROM (SELECT DISTINCT method, variant FROM {best_sql(source.in_study)}{kept})
ORDER BY row_number() OVER (PARTITION BY method ORDER BY variant),
  list_position([{methods}], method), method
LIMIT {MOST_MODELS}""",
    )
    return one_of(MODEL, models)


def styles(models: pd.DataFrame) -> dict[tuple[str, str], dict[str, Any]]:
    """A method has one colour in every figure; its variants differ by marker."""
    own = sorted(set(models["method"]) - set(ALL_METHODS))
    colours = dict(zip([*ALL_METHODS, *own], _COLOURS, strict=False))
    turns = models.groupby("method").cumcount()
    return {
        (method, variant): {
            "color": colours.get(method, "0.5"),
            "marker": _MARKERS[turn % len(_MARKERS)],
            "label": model_name(method, variant),
        }
        for (method, variant), turn in zip(models[MODEL].to_numpy(), turns, strict=True)
    }


def place_in_rows(axes: Axes, models: pd.DataFrame, table: pd.DataFrame) -> pd.Series:
    """Labels a row for each model, from the top, and returns the y of each of the table's rows."""
    keys = pd.MultiIndex.from_frame(models[MODEL])
    axes.set_yticks(range(len(keys)), [model_name(*key) for key in keys])
    axes.set_ylim(len(keys) - 0.5, -0.5)
    axes.grid(axis="x")
    axes.tick_params(axis="y", length=0)
    return pd.Series(keys.get_indexer(pd.MultiIndex.from_frame(table[MODEL])), table.index)


def left_out_note(models: pd.DataFrame) -> str:
    available = models["available"].iloc[0]
    return f" Showing {len(models)} of {available:,} models." if len(models) < available else ""
