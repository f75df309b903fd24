"""The matrix products, on tiles that stay in registers."""

from collections.abc import Callable, Iterator

from bdl_assets.nets.fused.control import Variable, loop, prefetch, when
from bdl_assets.nets.fused.lanes import LaneSums, as_bits, nonzero
from bdl_assets.nets.fused.maths import fma, zeros
from bdl_assets.nets.fused.target import BLOCK, LANES, PANEL, VECTORS
from bdl_assets.nets.fused.values import INDEX, WORD, Pointer, Value, splat
from bdl_assets.nets.fused.workspace import Workspace

COLUMNS = range(0, BLOCK, LANES)
MIN_UNITS_TO_SKIP = 12  # among fewer units, looking for inactive ones costs more than it saves


class DenseProduct:
    """Weighted sums of a block of units. Inactive units, zero in every row, are left out."""

    def __init__(
        self, work: Workspace, block: Pointer, units: Value, offset_of: Callable[[Value], Value]
    ) -> None:
        """`offset_of` gives the offset of a unit's weight."""
        self._block = block
        self._active = (work.memory + work.plan.active).to(WORD)
        count = Variable(0)
        skipping = work.plan.skip_idle.differs(0) & (units >= MIN_UNITS_TO_SKIP)
        for unit in loop(units):
            entry = self._active + count.value * 2
            entry[0], entry[1] = (unit * BLOCK).to(WORD), offset_of(unit).to(WORD)
            active = Variable(1)
            with when(skipping):
                lanes = nonzero([block.load(unit * BLOCK + c) for c in COLUMNS])
                active.value = as_bits(lanes).differs(0).to(INDEX)
            count.value += active.value
        self._count = count.value

    def panel(
        self, weights: Pointer, stride: int, bias: Pointer | None = None, ahead: int = 0
    ) -> Iterator[tuple[int, Value, Value]]:
        """(output, first row, vector) for a panel of outputs whose weights lie `stride` apart."""
        for start in loop(BLOCK, VECTORS * LANES):
            tile = [
                [Variable(zeros() if bias is None else splat(bias[i])) for _ in range(VECTORS)]
                for i in range(PANEL)
            ]
            for entry in loop(self._count * 2, 2):
                unit = self._block + start + self._active[entry].to(INDEX)
                scalars = weights + self._active[entry + 1].to(INDEX)
                if ahead:
                    prefetch(scalars + ahead)
                vectors = [unit.load(v * LANES) for v in range(VECTORS)]
                for i, sums in enumerate(tile):
                    weight = splat(scalars[i * stride])
                    for vector, total in zip(vectors, sums, strict=True):
                        total.value = fma(weight, vector, total.value)
            for i, sums in enumerate(tile):
                for v, total in enumerate(sums):
                    yield i, start + v * LANES, total.value


def panel_gradient(
    inputs: Pointer, errors: Pointer, outputs: Value
) -> Iterator[tuple[Value, Value]]:
    """(offset, vector) of the gradient of one panel of inputs, in the order of its weights.

    Each entry is a dot product along the block's rows, so nothing needs transposing.
    """
    held = [[inputs.load(i * BLOCK + c) for i in range(PANEL)] for c in COLUMNS]
    # With AVX-512 the inputs stay in registers; elsewhere each load should serve two outputs.
    together = 2 if LANES == 8 else 1
    for first in loop(outputs, LANES // PANEL):
        sums = LaneSums()
        for j in range(0, LANES // PANEL, together):
            dots: list[Value] = []
            for column, vectors in zip(COLUMNS, held, strict=True):
                above = [errors.load((first + j + k) * BLOCK + column) for k in range(together)]
                pairs = [(error, vector) for error in above for vector in vectors]
                dots = [fma(a, b, dots[n]) if dots else a * b for n, (a, b) in enumerate(pairs)]
            for dot in dots:
                sums.add(dot)
        yield first * PANEL, sums.result()


def bias_gradient(errors: Pointer, outputs: Value) -> Iterator[tuple[Value, Value]]:
    """(offset, vector) of the errors summed over the block's rows."""
    for first in loop(outputs, LANES):
        sums = LaneSums()
        for j in range(LANES):
            vectors = [errors.load((first + j) * BLOCK + column) for column in COLUMNS]
            sums.add(sum(vectors[1:], vectors[0]))
        yield first, sums.result()
