"""The study that searches for a table's model. Its size depends on the table, never on a clock."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomlkit

from bdl_assets.inference import methods_with
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.likelihood import InputDependentGaussian
from bdl_assets.study.loader import StudyFile, check_document
from bdl_assets.tables.folds import FOLDS
from bdl_assets.tables.options import Reading, Roles
from bdl_assets.tables.table import Table
from bdl_assets.tabular.definition import ModelStudy
from bdl_assets.tabular.kind import MODELS

METHOD = methods_with(lambda method: method.independent_members)[0]
REPLICATES = FOLDS // 2  # each holds out two folds
WIDTHS, DEPTHS, STEPS = (16, 32, 64), (1, 2, 3), (500, 1500, 6000)
ACTIVATIONS = ("silu", "relu")  # for smooth targets, and for those with kinks
TRAINING = {"learning_rate": 0.015, "weight_decay": 0.03, "noise_model": "input_dependent"}
MAX_MEMBERS = 8
# In parameters × steps, for 1,000 rows. The search and the folds' ensembles may each spend this.
_BUDGET = 2.5e9
_STEP_COST = 1000  # the fixed cost of a step, in parameters


def search_study(
    table: Table, *, name: str, title: str, seed: int, data: dict[str, Any], budget: float = 1.0
) -> ModelStudy:
    """`data` says where the table came from, in the keys of a [[data]] block."""
    document = {
        "name": name,
        "title": title,
        "replicates": REPLICATES,
        "seed": seed,
        "model": True,
        "data": [{"signal": "table", "target": table.target} | data],
        "grid": {"widths": list(WIDTHS), "depths": list(DEPTHS), "ensemble_sizes": [1]},
        "training": {"steps": _training_lengths(table, budget), "activation": list(ACTIVATIONS)}
        | TRAINING,
        "methods": {METHOD: {"members": 1}},
    }
    checked = check_document(document, MODELS, name)
    text = tomlkit.dumps(document)  # the warehouse keeps it, to run the study again by name
    return MODELS.build(StudyFile(MODELS, document, checked, text, source=name, table=table))


def data_block(file: Path, reading: Reading, roles: Roles) -> dict[str, Any]:
    """The keys of a [[data]] block that reads the file in the same way."""
    return {"file": str(file)} | {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in (asdict(roles) | asdict(reading)).items()
        if value not in (None, ())
    }


def affordable_members(network: Network, steps: int, rows: int) -> int:
    """How many networks to train for each fold. At least two, since one member has no spread."""
    cost = FOLDS * steps * (network.parameters + _STEP_COST)
    return max(2, min(MAX_MEMBERS, int(_BUDGET * _length_factor(rows) / cost)))


def _training_lengths(table: Table, budget: float) -> list[int]:
    rows, inputs = table.x.shape
    outputs = InputDependentGaussian().outputs
    networks = [Network(width, depth, inputs, outputs) for width in WIDTHS for depth in DEPTHS]
    steps_per_network = REPLICATES * len(ACTIVATIONS) * sum(STEPS)
    cost = steps_per_network * sum(network.parameters + _STEP_COST for network in networks)
    factor = budget * _length_factor(rows)
    return sorted({math.ceil(steps * factor * min(1, _BUDGET / cost)) for steps in STEPS})


def _length_factor(rows: int) -> float:
    """How much longer a table trains than one of 1,000 rows."""
    return math.sqrt(rows / 1000) if rows > 1000 else min(1, rows / 100)
