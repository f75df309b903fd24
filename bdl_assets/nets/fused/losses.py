"""The losses of `engine.Loss`, and the errors that they send back from the outputs."""

from collections.abc import Callable
from typing import get_args

from bdl_assets.nets.engine import Loss
from bdl_assets.nets.fused.control import Variable, span, when, where
from bdl_assets.nets.fused.maths import exp, log, zeros
from bdl_assets.nets.fused.target import BLOCK, LANES
from bdl_assets.nets.fused.values import DOUBLE, WORD, Operand, Pointer, Value, lane_numbers
from bdl_assets.nets.fused.workspace import Workspace

LOSSES: tuple[Loss, ...] = get_args(Loss)

Send = Callable[[Value, Value], None]


def output_errors(
    work: Workspace,
    loss: Value,
    targets: Value,
    count: Value,
    weight: Operand,
    beta: Operand,
    total: Variable | None = None,
) -> None:
    """Write the weighted errors of a block's first `count` rows, and add their loss to `total`."""
    plan = work.plan
    for number, name in enumerate(LOSSES):
        with when(loss.equals(number)):
            for row in span(BLOCK, LANES):
                at = work.memory + row
                real = lane_numbers() + row.to(WORD) < count.to(WORD)
                send = _sender(at + plan.errors, real, weight)
                outputs, y = at + plan.results, at + plan.targets
                value = _LOSSES[name](outputs, y, targets * BLOCK, beta, send)
                if total is not None:
                    total.value += where(real, value, 0.0).to(DOUBLE)


def _sender(errors: Pointer, real: Value, weight: Operand) -> Send:
    return lambda place, error: errors.store(place, where(real, error * weight, 0.0))


def _squared(outputs: Pointer, y: Pointer, end: Value, beta: Operand, send: Send) -> Value:
    total = Variable(zeros())
    for place in span(end, BLOCK):
        residual = outputs.load(place) - y.load(place)
        send(place, residual)
        total.value += residual * residual
    return total.value * 0.5


def _gaussian(outputs: Pointer, y: Pointer, end: Value, beta: Operand, send: Send) -> Value:
    total = Variable(zeros())
    for place in span(end, BLOCK):
        residual, s = outputs.load(place) - y.load(place), outputs.load(end + place)
        pull, weight = residual * exp(0.0 - s), exp(s * beta)
        send(place, pull * weight)
        send(end + place, (1.0 - residual * pull) * 0.5 * weight)
        total.value += (s + residual * pull) * weight
    return total.value * 0.5


def _categorical(outputs: Pointer, y: Pointer, end: Value, beta: Operand, send: Send) -> Value:
    top = Variable(outputs.load(0))
    for place in span(end, BLOCK):
        top.value = where(outputs.load(place) > top.value, outputs.load(place), top.value)
    partition, mass, score = (Variable(zeros()) for _ in range(3))
    for place in span(end, BLOCK):
        logit = outputs.load(place) - top.value
        partition.value += exp(logit)
        mass.value += y.load(place)
        score.value += y.load(place) * logit
    share = mass.value / partition.value
    for place in span(end, BLOCK):
        send(place, exp(outputs.load(place) - top.value) * share - y.load(place))
    return mass.value * log(partition.value) - score.value


_LOSSES = {"squared": _squared, "gaussian": _gaussian, "categorical": _categorical}
