"""The study that searches for a table's model. Its size follows from arithmetic, never a clock."""

import math
from typing import Any

from bdl_assets.nets.architecture import Network
from bdl_assets.study.definition import Study
from bdl_assets.kinds import parse_study
from bdl_assets.study.loader import toml_value
from bdl_assets.tables.folds import FOLDS
from bdl_assets.tables.table import Table

METHOD, REPLICATES = "deep_ensemble", FOLDS // 2
WIDTHS, DEPTHS, STEPS = (16, 32, 64), (1, 2, 3), (500, 1500, 6000)
ACTIVATIONS = ("silu", "relu")  # for smooth targets, and for those with kinks
TRAINING = {
    "learning_rate": 0.015,
    "weight_decay": 0.03,
    "noise_model": "input_dependent",
}
MOST_MEMBERS = 8
# In parameters × steps, for 1,000 rows. The search and the folds' ensembles have one each.
_BUDGET = 2.5e9
_STEP_COST = 1000  # what any step costs, in parameters


def _growth(rows: int) -> float:
    """How much longer a table trains than one of 1,000 rows."""
    return math.sqrt(rows / 1000) if rows > 1000 else min(1, rows / 100)


def search_study(
    table: Table, name: str, title: str, seed: int, data: dict[str, Any], budget: float = 1.0
) -> Study:
    """`data` says where the table came from, in the keys of a study file."""
    rows, inputs = table.x.shape
    growth = budget * _growth(rows)
    shapes = [Network(width, depth, inputs, 2) for width in WIDTHS for depth in DEPTHS]
    each = REPLICATES * len(ACTIVATIONS) * sum(STEPS)
    cost = each * sum(shape.parameters + _STEP_COST for shape in shapes)
    steps = sorted({math.ceil(steps * growth * min(1, _BUDGET / cost)) for steps in STEPS})
    tables: dict[str, dict[str, Any]] = {
        "": {"name": name, "title": title, "replicates": REPLICATES, "seed": seed, "model": True},
        "[[data]]": {"signal": "table", "target": table.target} | data,
        "[grid]": {"widths": WIDTHS, "depths": DEPTHS, "ensemble_sizes": [1]},
        "[training]": {"steps": steps, "activation": ACTIVATIONS} | TRAINING,
        f"[methods.{METHOD}]": {"members": 1},
    }
    text = "\n".join(
        f"{heading}\n" + "".join(f"{key} = {toml_value(value)}\n" for key, value in values.items())
        for heading, values in tables.items()
    )
    return parse_study(text.lstrip(), name, table=table)


def most_members(network: Network, steps: int, rows: int) -> int:
    """For each fold. One alone would have no spread."""
    affordable = _BUDGET * _growth(rows) / (FOLDS * steps * (network.parameters + _STEP_COST))
    return max(2, min(MOST_MEMBERS, int(affordable)))
