"""The losses of `nets.loss`, and their gradients with respect to the outputs."""

from collections.abc import Callable

from bdl_assets.nets.fused.control import Variable, loop, when, where
from bdl_assets.nets.fused.maths import exp, log, zeros
from bdl_assets.nets.fused.target import BLOCK, LANES
from bdl_assets.nets.fused.values import DOUBLE, WORD, Operand, Pointer, Value, lane_numbers
from bdl_assets.nets.fused.workspace import Workspace
from bdl_assets.nets.loss import Loss

WriteError = Callable[[Value, Value], None]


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
            for row in loop(work.rows, LANES):
                rows = work.memory + row
                is_row = lane_numbers() + row.to(WORD) < count.to(WORD)
                write_error = _error_writer(rows + plan.errors, is_row, weight)
                outputs, y = rows + plan.results, rows + plan.targets
                value = _LOSSES[name](outputs, y, targets * BLOCK, beta, write_error)
                if total is not None:
                    total.value += where(is_row, value, 0.0).to(DOUBLE)


def _error_writer(errors: Pointer, is_row: Value, weight: Operand) -> WriteError:
    return lambda offset, error: errors.store(offset, where(is_row, error * weight, 0.0))


def _squared(
    outputs: Pointer, y: Pointer, end: Value, beta: Operand, write_error: WriteError
) -> Value:
    total = Variable(zeros())
    for offset in loop(end, BLOCK):
        residual = outputs.load(offset) - y.load(offset)
        write_error(offset, residual)
        total.value += residual * residual
    return total.value * 0.5


def _gaussian(
    outputs: Pointer, y: Pointer, end: Value, beta: Operand, write_error: WriteError
) -> Value:
    total = Variable(zeros())
    for offset in loop(end, BLOCK):
        residual, log_variance = outputs.load(offset) - y.load(offset), outputs.load(end + offset)
        scaled_residual, weight = residual * exp(0.0 - log_variance), exp(log_variance * beta)
        write_error(offset, scaled_residual * weight)
        write_error(end + offset, (1.0 - residual * scaled_residual) * 0.5 * weight)
        total.value += (log_variance + residual * scaled_residual) * weight
    return total.value * 0.5


def _categorical(
    outputs: Pointer, y: Pointer, end: Value, beta: Operand, write_error: WriteError
) -> Value:
    """It overwrites the outputs."""
    largest = Variable(outputs.load(0))
    for offset in loop(end, BLOCK):
        largest.value = where(
            outputs.load(offset) > largest.value, outputs.load(offset), largest.value
        )
    partition, target_sum, target_logit = (Variable(zeros()) for _ in range(3))
    for offset in loop(end, BLOCK):
        logit = outputs.load(offset) - largest.value
        outputs.store(offset, exp(logit))
        partition.value += outputs.load(offset)
        target_sum.value += y.load(offset)
        target_logit.value += y.load(offset) * logit
    normaliser = target_sum.value / partition.value
    for offset in loop(end, BLOCK):
        write_error(offset, outputs.load(offset) * normaliser - y.load(offset))
    return target_sum.value * log(partition.value) - target_logit.value


_LOSSES: dict[Loss, Callable[..., Value]] = {
    "squared": _squared,
    "gaussian": _gaussian,
    "categorical": _categorical,
}
LOSSES = tuple(_LOSSES)  # a kernel is given a loss by its place here
