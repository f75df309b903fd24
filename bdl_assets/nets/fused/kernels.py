"""The compiled entry points. Arrays are flat, and `engine` has checked their sizes."""

# Closures here are called within the iteration that makes them.
# ruff: noqa: B023

from functools import partial

from bdl_assets.nets import randomness
from bdl_assets.nets.architecture import Activation
from bdl_assets.nets.fused.adam import COEFFICIENTS, Optimiser, accumulating
from bdl_assets.nets.fused.batches import shuffle_rows, sort_rows, write_factors
from bdl_assets.nets.fused.compiler import Doubles, Index, Indices, Real, Reals, Word, Words
from bdl_assets.nets.fused.control import Variable, loop, when, where
from bdl_assets.nets.fused.first_layer import FirstLayer
from bdl_assets.nets.fused.losses import output_errors
from bdl_assets.nets.fused.maths import sum_of_lanes, zeros
from bdl_assets.nets.fused.passes import backward, backward_to_inputs, forward, unmasked
from bdl_assets.nets.fused.sparse import passes as sparse_passes
from bdl_assets.nets.fused.sparse.layout import SparseWorkspace
from bdl_assets.nets.fused.target import BLOCK, FAST_BFLOAT16, LANES
from bdl_assets.nets.fused.values import (
    DOUBLE,
    INDEX,
    REAL,
    WORD,
    Pointer,
    Value,
)
from bdl_assets.nets.fused.workspace import Workspace, blocks


def train(
    activation: Activation,
    residual: bool,
    sparse: bool,
    block_rows: int,
    table: Indices,
    buffer: Reals,
    networks: Index,
    weights: Reals,
    source: Indices,
    all_x: Reals,
    all_y: Reals,
    linked: Reals,
    usual: Reals,
    starts: Indices,
    columns: Words,
    values: Reals,
    rows: Index,
    targets: Index,
    keys: Words,
    order: Words,
    order_bits: Index,
    steps: Index,
    batch_size: Index,
    schedule: Reals,
    loss: Index,
    beta: Real,
    threshold: Word,
    scale: Real,
    trained: Reals,
) -> None:
    """Train several networks in turn. `order` is scratch space for 2 ** order_bits words.

    With `plan.differenced`, the arrays from `linked` to `values` hold more inputs of the one set.
    """
    whole = (SparseWorkspace if sparse else Workspace)(
        activation,
        residual,
        table,
        buffer,
        block_rows,
        may_have_differences=True,
        may_use_bfloat16=FAST_BFLOAT16 and block_rows == BLOCK and not sparse,
    )
    plan, per_epoch = whole.plan, (rows + batch_size - 1) // batch_size
    by_row = (whole.memory + plan.row_factors).to(WORD)
    by_unit = (whole.memory + plan.unit_factors).to(WORD)
    differenced = plan.differenced.differs(0)
    first_layer = partial(FirstLayer, whole, linked, usual, starts, columns, values)

    def dropout(unit: Value, row: Value, vector: Value) -> Value:
        word = by_unit.load(unit) * by_row[row] if sparse else by_row.load(row) * by_unit[unit]
        return where(word >= threshold, vector * scale, 0.0)

    def take_step(step: Value, batch: Pointer, size: Value, row_seed: Value) -> None:
        if not sparse:
            with when(differenced):
                first_layer().sum_weights()
        for start, count in blocks(size):
            work, chosen = whole.filled(count), batch + start
            write_factors(by_row, row_seed, start, block_rows)
            if sparse:
                sort_rows(work, x, chosen, by_row, count)
            work.gather_examples(x, y, targets, count, lambda i: chosen[i].to(INDEX))
            if sparse:
                sparse_passes.forward(work, dropout)
            else:
                with when(differenced):
                    first_layer().forward(chosen, count)
                forward(work, dropout, for_training=True)
            output_errors(work, loss, targets, count, 1.0 / size.to(REAL), beta)
            first, last = start.equals(0), size.equals(start + count)
            adam = Optimiser(work, schedule + step * COEFFICIENTS, first, last)
            if sparse:
                sparse_passes.backward(work, scale, adam)
            else:
                backward(work, scale, adam)
                with when(differenced):
                    first_layer().backward(chosen, count)
                    with when(last):
                        first_layer().update(adam)

    for network in loop(networks):
        key, first_row = (keys[network * 2], keys[network * 2 + 1]), source[network] * rows
        x, y = all_x + first_row * plan.inputs, all_y + first_row * targets
        with when(network > 0):
            whole.clear()
        whole.read_weights(weights + network * plan.parameters)
        for first_step, batches in blocks(steps, per_epoch):
            order_seed = randomness.seed(key, randomness.ORDER, (first_step // per_epoch).to(WORD))
            shuffle_rows(order, order_seed, order_bits, rows)
            for batch in loop(batches):
                step, begin = first_step + batch, batch * batch_size
                size = where(rows - begin < batch_size, rows - begin, batch_size)
                unit_seed = randomness.seed(key, randomness.UNITS, step.to(WORD))
                write_factors(by_unit, unit_seed, 0, plan.depth * plan.width)
                row_seed = randomness.seed(key, randomness.ROWS, step.to(WORD))
                take_step(step, order + begin, size, row_seed)
        whole.write_weights(trained + network * plan.parameters)


def gradient(
    activation: Activation,
    residual: bool,
    table: Indices,
    buffer: Reals,
    networks: Index,
    weights: Reals,
    source: Indices,
    x: Reals,
    y: Reals,
    rows: Index,
    targets: Index,
    loss: Index,
    totals: Doubles,
    gradients: Reals,
) -> None:
    """The summed loss and its gradient, for several networks."""
    work = Workspace(activation, residual, table, buffer)
    plan = work.plan
    for network in loop(networks):
        work.read_weights(weights + network * plan.parameters)
        first = source[network] * rows
        totals[network] = summed_gradient(
            work, x + first * plan.inputs, y + first * targets, rows, targets, loss
        )
        work.write_weights(gradients + network * plan.parameters, plan.to_gradient)


def summed_gradient(
    work: Workspace, x: Pointer, y: Pointer, rows: Value, targets: Value, loss: Value
) -> Value:
    """The loss of all rows, whose gradient is left in the buffer."""
    total = Variable(zeros().to(DOUBLE))
    for start, count in blocks(rows):
        work.gather_examples(x, y, targets, count, lambda i: start + i)
        forward(work, unmasked, for_training=True)
        output_errors(work, loss, targets, count, 1.0, 0.0, total)
        backward(work.filled(count), 1.0, accumulating(work, start.equals(0)))
    return sum_of_lanes(total.value)


def predict(
    activation: Activation,
    residual: bool,
    table: Indices,
    buffer: Reals,
    networks: Index,
    weights: Reals,
    all_x: Reals,
    orders: Indices,
    points: Index,
    masks: Reals,
    draws: Index,
    outputs: Reals,
) -> None:
    """[network, draw, point, output], visiting each network's points in the given order."""
    work = Workspace(activation, residual, table, buffer)
    plan = work.plan
    mask, units = work.memory + plan.unit_factors, plan.depth * plan.width
    for network in loop(networks):
        work.read_weights(weights + network * plan.parameters)
        x, order = all_x + network * points * plan.inputs, orders + network * points
        for start, count in blocks(points):
            work.gather(plan.features, x, plan.inputs, count, lambda i: order[start + i])
            for number in loop(draws):
                draw = network * draws + number
                copy_floats(mask, masks + draw * units, units)  # a tile reads past the last unit
                forward(work, lambda unit, row, vector: vector * mask[unit], for_training=False)
                block = work.memory + plan.results
                for j in loop(plan.outputs):
                    for i in loop(count):
                        point = draw * points + order[start + i]
                        outputs[point * plan.outputs + j] = block[j * BLOCK + i]


def input_gradient(
    activation: Activation,
    residual: bool,
    table: Indices,
    buffer: Reals,
    networks: Index,
    weights: Reals,
    x: Reals,
    errors: Reals,
    points: Index,
    gradients: Reals,
) -> None:
    """Backpropagate the outputs' errors to each point's inputs, for several networks."""
    work = Workspace(activation, residual, table, buffer)
    plan = work.plan
    block = work.memory + work.layer(0).errors_below
    for network in loop(networks):
        work.read_weights(weights + network * plan.parameters)
        for start, count in blocks(points):
            row = network * points + start
            work.gather(plan.features, x, plan.inputs, count, lambda i: row + i)
            work.gather(plan.errors, errors, plan.outputs, count, lambda i: row + i)
            forward(work, unmasked, for_training=True)
            backward_to_inputs(work)
            for i in loop(count):
                for j in loop(plan.inputs):
                    gradients[(row + i) * plan.inputs + j] = block[j * BLOCK + i]


def copy_floats(target: Pointer, source: Pointer, count: Value) -> None:
    whole = count // LANES * LANES
    for i in loop(whole, LANES):
        target.store(i, source.load(i))
    for i in loop(count - whole):
        target[whole + i] = source[whole + i]
