"""The landscape as packed arrays, [dataset, model, size, depth, width], for `explorer.js`."""

import math
import zlib
from base64 import b64encode
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation.metrics import METRICS, Better
from bdl_assets.reporting.reader import MODELS
from bdl_assets.reporting.sections import Report, Section, Values
from bdl_assets.reporting.wording import model_name

BUDGET = 3_000_000  # characters of packed values; no metric is added once they are spent
_FIRST = ["l1", "bd", "l2", "signal_l1", "nll", "crps", "coverage_90", "coefficient_error"]
_SPLITS = ["test", "validation", "ood"]
_MIN_EXPONENT, _EXPONENTS = -18, 36
_CELLS_AT_ONCE = 200_000  # × metrics, in one query
_TO_BUILD = 3  # the highest rank
_DIRECTIONS = {
    Better.LOWER: "Lower is better.",
    Better.HIGHER: "Higher is better.",
    Better.NEAR_TARGET: "Closer to {target:g} is better.",
    Better.NEITHER: "Neither lower nor higher is better in itself.",
}

_DATASETS = "SELECT DISTINCT dataset FROM datasets WHERE study = $study ORDER BY ALL"
_PLACED = f"""
SELECT d * (SELECT count(*) FROM ({MODELS})) + m AS panel,
    list_position($sizes, ensemble_size) - 1 AS size, list_position($depths, depth) - 1 AS depth,
    list_position($widths, width) - 1 AS width, {{columns}}
FROM {{table}}
JOIN (SELECT *, row_number() OVER (ORDER BY dataset) - 1 AS d FROM ({_DATASETS})) USING (dataset)
JOIN (SELECT *, row_number() OVER (ORDER BY method, variant) - 1 AS m FROM ({MODELS}))
    USING (method, variant)
WHERE study = $study AND {{where}}
"""


def explorer_section(ranks: str) -> Section:
    """`ranks` is SQL for rows of study, dataset, method, variant, width, depth, ensemble_size and
    rank, which is 3 for the one to build, 2 for the best architecture, 1 for one tied with it, and
    else 0.

    Ranks below 3 are read at the largest ensemble size. A row of rank 3 has the ensemble size to
    build, and may repeat an architecture that has a lower rank.
    """
    template = "reporting/templates/explorer.html"
    return Section("explorer", "Explore the landscape", template, partial(_read, ranks))


def _read(ranks_sql: str, report: Report) -> Values:
    metrics = list(
        report.frame(
            "SELECT DISTINCT metric FROM landscape WHERE study = $study AND width > 0"
        ).metric
    )
    if not metrics:
        return None
    metrics.sort(key=lambda name: (_FIRST.index(name) if name in _FIRST else len(_FIRST), name))
    datasets = [row["dataset"] for row in report.rows(_DATASETS)]
    models = [model_name(**row) for row in report.rows(MODELS)]
    study = report.definition
    axes = {"sizes": study["ensemble_sizes"], "depths": study["depths"], "widths": study["widths"]}
    shape = (len(datasets) * len(models), *map(len, axes.values()))

    def placed(table: str, columns: str, where: str, **values: object) -> pd.DataFrame:
        sql = _PLACED.format(table=table, columns=columns, where=where)
        return report.frame(sql, **axes, **values)

    def layers(rows: Any, *columns: str) -> dict[str, str]:
        at = tuple(np.asarray(rows[axis], np.int64) for axis in ("panel", "size", "depth", "width"))
        packed = {}
        for column in columns:
            values = np.full(shape, np.nan)
            values[at] = np.asarray(rows[column], float)
            if not np.isnan(values).all():
                packed[column] = pack(values)
        return packed

    scores: list[dict[str, Any]] = []
    spent, at_once = 0, max(1, _CELLS_AT_ONCE // math.prod(shape))
    for i, metric in enumerate(metrics):
        if spent >= BUDGET:
            break
        if i % at_once == 0:
            where, some = "list_contains($metrics, metric)", metrics[i : i + at_once]
            frame = placed("landscape", "metric, split, mean, stderr", where, metrics=some)
            positions = frame.groupby(["metric", "split"]).indices
            numbers = {
                name: each.to_numpy() for name, each in frame.select_dtypes("number").items()
            }
        for split in (split for split in _SPLITS if (metric, split) in positions):
            rows = {name: each[positions[metric, split]] for name, each in numbers.items()}
            packed = layers(rows, "mean", "stderr")
            scores.append({"metric": metric, "split": split, **packed})
            spent += sum(map(len, packed.values()))

    counts = ("n", "n_collapsed", "n_diverged")
    fits = placed("landscape", ", ".join(counts), "metric = 'l1' AND split = 'test'")
    ranked = placed(f"({ranks_sql})", "rank", "rank > 0")
    largest = len(axes["sizes"]) - 1
    ranked = ranked[(ranked["size"] == largest) | (ranked["rank"] == _TO_BUILD)]
    # An architecture keeps its highest rank. The page opens on a dataset's first row.
    ranked = ranked.sort_values(
        ["rank", "panel", "depth", "width"], ascending=[False, True, True, True]
    ).drop_duplicates(["panel", "depth", "width"])
    tops = ranked.drop_duplicates("panel")[["panel", "size"]].astype(int)
    shown = {layer["metric"] for layer in scores}
    data = {
        "datasets": datasets,
        "models": models,
        **axes,
        "scores": scores,
        "fits": layers(fits, *counts) | layers(ranked.assign(size=largest), "rank"),
        "tops": tops.to_dict("records"),
        "definitions": {name: _definition(name) for name in metrics if name in METRICS},
    }
    return {
        "data": data,
        "marks_one_to_build": (ranked["rank"] == _TO_BUILD).any(),
        "left_out": [name for name in metrics if name not in shown],
    }


def _definition(name: str) -> str:
    metric = METRICS[name]
    return f"{name}: {metric.meaning} {_DIRECTIONS[metric.better].format(target=metric.target)}"


def pack(values: Array) -> str:
    """Three significant digits in 16 bits: all high bytes, then all low bytes, deflated.

    0 is no value, 1 is zero, and then come 900 codes to a decade. The top bit is the sign.
    """
    values = values.ravel()
    size = np.where(np.isfinite(values), np.abs(values), 0)
    least = 10.0**_MIN_EXPONENT
    exponent = np.floor(np.log10(np.maximum(size, least)))
    code = 2 + (exponent - _MIN_EXPONENT) * 900 + np.rint(size / 10**exponent * 100) - 100
    code = np.where(size < least, 1, code + 0x8000 * (values < 0))
    shown = np.isfinite(values) & (size < 10.0 ** (_MIN_EXPONENT + _EXPONENTS))
    pairs = np.where(shown, code, 0).astype(">u2").view(np.uint8).reshape(-1, 2)
    return b64encode(zlib.compress(pairs.T.tobytes(), 4)).decode()
