"""Learning how errors grow with distance, from networks that were denied a block of rows.

Random folds test only rows like those that trained. So the later dates, and the ends and the middle
of each main input, are held out in turn and predicted as a saved model would predict them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.models.model import Model
from bdl_assets.models.predict.distance import Reach
from bdl_assets.models.rows import ModelRows
from bdl_assets.models.tasks.task import LEVEL
from bdl_assets.tables.columns import ExposureColumn

# The shares of the rows, in an input's order, that are held out.
_BLOCKS = {
    "later dates": ((0.6, 1), (0.75, 1), (0.88, 1)),
    "edges": ((0, 0.2), (0.8, 1)),
    "holes": ((0.35, 0.65),),
}
_MEASURED_INPUTS, _LEAST_ROWS, _SCORED_ROWS = 3, 5, 600
_ONE_HISTORY = 1.5  # a factor on what the blocks of dates show, since they overlap
_GROWTHS = np.r_[0, np.geomspace(0.1, 1000, 17)]
# A few blocks are a small sample of what can happen off the data, so an input's growth is at least
# this multiple of its importance ÷ the model's loss, up to a limit, and more if it is a date.
_PRIOR, _MAX_IMPORTANCE, _PRIOR_IN_TIME = 0.3, 3, 3.5


@dataclass(frozen=True)
class HeldOutBlock:
    reach: int  # its place among the model's
    use: str  # a key of `_BLOCKS`
    held_out: Array  # marks its rows


@dataclass(frozen=True)
class Shift:
    """How intervals or sets held on one use's blocks, each widened as the other blocks ask."""

    use: str
    rows: int
    unwidened: float
    widened: float


def reaches_of(rows: ModelRows) -> list[Reach]:
    """One for each ordered column."""
    firsts = np.unique(rows.owners, return_index=True)[1].tolist()
    return [
        Reach.of(first, np.where(np.isnan(values), np.nan, rows.inputs[:, first]), c.kind == "date")
        for c, values, first in zip(rows.encoding.columns, rows.values, firsts, strict=True)
        if c.is_ordered and not isinstance(c, ExposureColumn) and np.isfinite(values).any()
    ]


def blocks_of(rows: ModelRows, model: Model) -> list[HeldOutBlock]:
    """Those of the main date, and of the inputs that are shown to matter most."""
    importances = model.explained.importances[rows.owners[[each.input for each in model.reaches]]]
    ranked = np.argsort(-importances[:, 0], kind="stable").tolist()
    dates = [at for at in ranked if model.reaches[at].is_time][:1]
    others = [at for at in ranked if importances[at, 1] > 0 and not model.reaches[at].is_time]
    others = [at for at in others if len(np.unique(rows.inputs[:, model.reaches[at].input])) > 3]
    blocks = [*(block for at in dates for block in _blocks(rows, model, at, ["later dates"]))]
    for at in others[:_MEASURED_INPUTS]:
        has_holes = len(model.reaches[at].gaps) > 2
        blocks += _blocks(rows, model, at, ["edges", "holes"] if has_holes else ["edges"])
    return blocks


def _blocks(rows: ModelRows, model: Model, at: int, uses: list[str]) -> Iterator[HeldOutBlock]:
    values = rows.inputs[:, model.reaches[at].input]
    for use in uses:
        for shares in _BLOCKS[use]:
            low, high = np.quantile(values, shares)
            held_out = (low <= values) & (values <= high)
            if _LEAST_ROWS <= held_out.sum() <= 0.6 * len(values):
                yield HeldOutBlock(at, use, held_out)


@dataclass(frozen=True)
class _Tested:
    block: HeldOutBlock
    losses: Array  # [growth], relative to the least
    covered: Array  # [growth]: how many rows were
    rows: int


def calibrated_by_distance(
    rows: ModelRows, model: Model, single: Model, blocks: Sequence[HeldOutBlock], weights: Array
) -> tuple[Model, list[Shift]]:
    """`single` is a model of one recipe, and `weights` are that recipe's without each block."""
    tested = [_tested(rows, single, *each) for each in zip(blocks, weights, strict=True)]
    loss = max(model.explained.errors[rows.task.importance_error], 1e-300)
    importances = model.explained.importances[rows.owners[[each.input for each in model.reaches]]]
    shares = (importances[:, 0] / loss).clip(0, _MAX_IMPORTANCE)

    def growth(at: int, without: _Tested | None = None) -> float:
        prior = _PRIOR * shares[at] + _PRIOR_IN_TIME * model.reaches[at].is_time
        losses = [each.losses for each in tested if each.block.reach == at and each is not without]
        measured = _GROWTHS[np.argmin(sum(losses))] if losses else 0
        return float(max(prior, measured * (_ONE_HISTORY if model.reaches[at].is_time else 1)))

    shifts = []
    for use in dict.fromkeys(block.use for block in blocks):
        of_use = [each for each in tested if each.block.use == use]
        count = sum(each.rows for each in of_use)
        widened = [np.interp(growth(t.block.reach, t), _GROWTHS, t.covered) for t in of_use]
        shifts.append(
            Shift(use, count, sum(t.covered[0] for t in of_use) / count, sum(widened) / count)
        )
    reaches = tuple(replace(each, growth=growth(at)) for at, each in enumerate(model.reaches))
    return replace(model, reaches=reaches), shifts


def _tested(rows: ModelRows, single: Model, block: HeldOutBlock, weights: Array) -> _Tested:
    seen, usual = rows.inputs[~block.held_out], single.reaches[block.reach]
    reach = Reach.of(usual.input, seen[:, usual.input], usual.is_time, usual.spread)
    task = single.task.within(seen)
    component = replace(single.components[0], weights=weights[None])
    denied = replace(single, task=task, components=(component,), reaches=(), stand_ins=())
    chosen = generator("shifts").permutation(np.flatnonzero(block.held_out))[:_SCORED_ROWS]
    prediction, epistemic = denied.forecast(rows.inputs[chosen])
    shape, y, losses, covered = reach.shape(rows.inputs[chosen]), rows.y[chosen], [], []
    for growth in _GROWTHS:
        wider = task.spread_out(prediction, epistemic, np.sqrt(1 + growth * shape))[0]
        losses.append(np.average(task.level_losses(wider, y), weights=rows.weights[chosen]))
        covered.append(task.covers(wider, single.calibration, y, LEVEL).sum())
    relative = np.nan_to_num(np.array(losses) / max(min(losses), 1e-300), nan=1.0)
    return _Tested(block, relative, np.array(covered), len(chosen))
