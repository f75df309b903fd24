"""Estimates of a fit's time and memory, for plans, batch sizes and the progress bar.

Seconds are those of the fused engine on one core of an AMD Zen 3. `plan` scales them by a trial.
"""

from bdl_assets.data.dataset import SCORED_SPLITS
from bdl_assets.nets.architecture import Network
from bdl_assets.study.cells import Cell
from bdl_assets.study.definition import Study

_PER_WEIGHT = 5.0e-11  # a row forward and back
_PER_UNIT = 5.0e-10
_PER_UPDATE = 6.0e-9  # of one weight in NumPy, with its random number
_CALLS = 1000  # what the calls to NumPy add to an update, in weights
_FORWARD_SHARE = 0.2  # prediction skips most units
_PER_DRAWN_POINT = 4.0e-8  # the metrics
_PER_SCORED_POINT = 7.0e-7


def row_seconds(network: Network) -> float:
    return _PER_WEIGHT * network.parameters + _PER_UNIT * (network.width * network.depth + 10)


def training_seconds(study: Study, cell: Cell) -> float:
    cost, network = study.cost(cell), study.network(cell)
    updates = cost.updates * _PER_UPDATE * (network.parameters + _CALLS)
    return cost.training_rows * row_seconds(network) + updates


def scoring_seconds(study: Study, cell: Cell, sizes: tuple[int, ...]) -> float:
    draw = _FORWARD_SHARE * row_seconds(study.network(cell)) + _PER_DRAWN_POINT
    if cell.is_trial:
        return cell.replicate.spec.validation_size * max(sizes) * draw
    return _scored_points(cell) * (max(sizes) * draw + len(sizes) * _PER_SCORED_POINT)


def batch_bytes(study: Study, cell: Cell) -> int:
    """What a fit adds to a batch: its stored arrays and its points."""
    spec = cell.replicate.spec
    points = sum(spec.sizes.values()) * (study.inputs[spec] + 2)
    return 4 * study.cost(cell).stored_floats + 8 * points


def working_bytes(study: Study, cell: Cell) -> int:
    """What a fit adds to the host's memory while its batch is trained."""
    return 3 * batch_bytes(study, cell) + 4 * study.cost(cell).working_floats


def peak_bytes(study: Study, cell: Cell) -> int:
    """The most that one worker holds for a batch of this fit alone."""
    draws = 20 * max(study.ensemble_sizes) * sum(cell.replicate.spec.sizes.values())
    return working_bytes(study, cell) + draws


def _scored_points(cell: Cell) -> int:
    return sum(cell.replicate.spec.sizes[split] for split in SCORED_SPLITS)
