"""The compiled loop of plain SGD and of adversarial training, as `nets.descent` describes it."""

# Closures here are called within the iteration that makes them.
# ruff: noqa: B023

import math
from typing import assert_never

from bdl_assets.nets.architecture import Activation
from bdl_assets.nets.fused.adam import COEFFICIENTS, Optimiser
from bdl_assets.nets.fused.compiler import Index, Indices, Real, Reals
from bdl_assets.nets.fused.control import Variable, loop, when, where
from bdl_assets.nets.fused.kernels import copy_floats
from bdl_assets.nets.fused.losses import LOSSES, output_errors
from bdl_assets.nets.fused.maths import exp, fma, zeros
from bdl_assets.nets.fused.passes import Mask, backward, backward_to_inputs, forward
from bdl_assets.nets.fused.target import BLOCK, LANES
from bdl_assets.nets.fused.values import REAL, Operand, Pointer, Value, splat
from bdl_assets.nets.fused.workspace import Workspace, blocks

BOX_FIELDS = 4  # for each input: the box's low and high ends, the radius, and the attack's stride


def descend(
    activation: Activation,
    residual: bool,
    adam: bool,
    block_rows: int,
    table: Indices,
    buffer: Reals,
    networks: Index,
    state: Reals,
    source: Indices,
    all_x: Reals,
    all_y: Reals,
    rows: Index,
    targets: Index,
    loss: Index,
    steps: Index,
    schedule: Reals,
    sizes: Indices,
    batch_size: Index,
    batches: Indices,
    masked_units: Index,
    masks: Reals,
    scale: Real,
    attack_steps: Index,
    boxes: Reals,
    starts: Reals,
) -> None:
    """`state`, [network, weights and Adam's two moments, parameter], is updated in place."""
    whole = Workspace(activation, residual, table, buffer, block_rows)
    plan, mask = whole.plan, whole.memory + whole.plan.unit_factors
    places: list[Operand] = [0, plan.to_mean, plan.to_square]
    for unit in loop(plan.depth * plan.width, LANES):
        mask.store(unit, 1.0)

    def dropout(unit: Value, row: Value, vector: Value) -> Value:
        return vector * mask[unit]

    for network in loop(networks):
        own, first_row = state + network * plan.parameters * len(places), source[network] * rows
        x, y = all_x + first_row * plan.inputs, all_y + first_row * targets
        for i, place in enumerate(places):
            whole.read_weights(own + plan.parameters * i, place)
        for step in loop(steps):
            number, size = network * steps + step, sizes[step]
            copy_floats(mask, masks + number * masked_units, masked_units)
            for start, count in blocks(size):
                work, first = whole.filled(count), number * batch_size + start
                work.gather_examples(x, y, targets, count, lambda i: batches[first + i])
                with when(attack_steps > 0):
                    ball = _Ball(work, boxes + network * plan.inputs * BOX_FIELDS)
                    ball.start(starts + first * plan.inputs, count)
                    ball.climb(attack_steps, dropout, scale, loss)
                forward(work, dropout, for_training=True)
                output_errors(work, loss, targets, count, 1.0 / size.to(REAL), 0.0)
                ends = start.equals(0), size.equals(start + count)
                optimiser = Optimiser(work, schedule + step * COEFFICIENTS, *ends, plain=not adam)
                backward(work, scale, optimiser)
        for i, place in enumerate(places):
            whole.write_weights(own + plan.parameters * i, place)


class _Ball:
    """A `perturbation.Ball` about each row of a block, whose inputs it moves."""

    def __init__(self, work: Workspace, box: Pointer) -> None:
        self._work, self._box, self._x = work, box, work.memory + work.plan.features
        self._low = work.memory + work.plan.corners
        self._high = self._low + work.plan.inputs * BLOCK
        self._gradient = work.memory + work.layer(0).errors_below

    def start(self, fractions: Pointer, count: Value) -> None:
        work = self._work
        work.gather(work.layer(0).errors_below, fractions, work.plan.inputs, count, lambda i: i)
        for column in loop(work.plan.inputs):
            least, most, radius = (splat(self._box[column * BOX_FIELDS + i]) for i in range(3))
            for row in loop(work.rows, LANES):
                at = column * BLOCK + row
                x = self._x.load(at)
                low = _larger(x - radius, _smaller(least, x))
                high = _smaller(x + radius, _larger(most, x))
                self._low.store(at, low)
                self._high.store(at, high)
                self._move(at, fma(self._gradient.load(at), high - low, low))

    def climb(self, steps: Value, mask: Mask, scale: Value, loss: Value) -> None:
        work = self._work
        for _ in loop(steps):
            forward(work, mask, for_training=True)
            _write_ascent_direction(work, loss)
            backward_to_inputs(work, scale)
            for column in loop(work.plan.inputs):
                stride = self._box[column * BOX_FIELDS + 3]
                for row in loop(work.rows, LANES):
                    at = column * BLOCK + row
                    gradient = self._gradient.load(at)
                    step = where(gradient > 0.0, stride, where(gradient < 0.0, 0.0 - stride, 0.0))
                    self._move(at, self._x.load(at) + step)

    def _move(self, at: Value, x: Value) -> None:
        self._x.store(at, _smaller(_larger(x, self._low.load(at)), self._high.load(at)))


def _write_ascent_direction(work: Workspace, loss: Value) -> None:
    """As `Likelihood.ascent_direction`."""
    plan = work.plan
    end = plan.outputs * BLOCK
    for row in loop(work.rows, LANES):
        outputs, y, errors = (
            work.memory + row + at for at in (plan.results, plan.targets, plan.errors)
        )
        for number, name in enumerate(LOSSES):
            with when(loss.equals(number)):
                match name:
                    case "squared" | "gaussian":
                        _away_from_target(outputs, y, errors, end)
                    case "categorical":
                        _towards_wrong_classes(outputs, y, errors, end)
                    case _:
                        assert_never(name)


def _away_from_target(outputs: Pointer, y: Pointer, errors: Pointer, end: Value) -> None:
    for offset in loop(end, BLOCK):
        errors.store(offset, where(offset > 0, 0.0, outputs.load(0) - y.load(0)))


def _towards_wrong_classes(outputs: Pointer, y: Pointer, errors: Pointer, end: Value) -> None:
    largest, partition = Variable(zeros() - math.inf), Variable(zeros())
    for offset in loop(end, BLOCK):
        errors.store(offset, where(y.load(offset) > 0.0, -math.inf, outputs.load(offset)))
        largest.value = _larger(errors.load(offset), largest.value)
    for offset in loop(end, BLOCK):
        errors.store(offset, exp(errors.load(offset) - largest.value))
        partition.value += errors.load(offset)
    for offset in loop(end, BLOCK):
        errors.store(offset, errors.load(offset) / partition.value - y.load(offset))


def _larger(a: Value, b: Value) -> Value:
    return where(a < b, b, a)


def _smaller(a: Value, b: Value) -> Value:
    return where(a > b, b, a)
