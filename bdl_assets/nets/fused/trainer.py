"""Calls of the training kernel, on the form of the inputs that is fastest for each set of rows."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets import randomness
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Examples, Recipe
from bdl_assets.nets.fused import adam, kernels
from bdl_assets.nets.fused.compiler import compiled
from bdl_assets.nets.fused.differences import (
    NO_DIFFERENCES,
    SparseDifferences,
    overhead,
    split_inputs,
)
from bdl_assets.nets.fused.layout import Buffer, layout_of, skips_in_training
from bdl_assets.nets.fused.losses import LOSSES
from bdl_assets.nets.fused.sparse.layout import SparseLayout
from bdl_assets.nets.fused.target import BLOCK, FAST_BFLOAT16, LANES

MIN_SPARSE_WIDTH = 24 if LANES == 8 else 48
MIN_BFLOAT16_INPUTS = 16


def worth_sparsity(network: Network) -> bool:
    """Whether skipping inactive units saves more time than listing the active ones costs."""
    width, depth = network.width, network.depth
    wide = width >= MIN_SPARSE_WIDTH and width * depth >= 3 * MIN_SPARSE_WIDTH
    return network.activation == "relu" and depth >= 2 and wide and not network.residual


def worth_bfloat16(network: Network, batch: int) -> bool:
    """Whether dense training is faster with the factors of the matrices' gradients in bfloat16."""
    return FAST_BFLOAT16 and network.inputs >= MIN_BFLOAT16_INPUTS and block_rows(batch) == BLOCK


def block_rows(batch: int) -> int:
    """The rows that a kernel computes of each block. Each number needs a kernel of its own."""
    return next((rows for rows in (BLOCK // 4, BLOCK // 2) if batch <= rows), BLOCK)


class KernelTrainer:
    """Its arguments have been checked. Any number of threads may call it."""

    def __init__(
        self, network: Network, recipe: Recipe, rows: int, skip_idle: bool, bfloat16: bool
    ) -> None:
        self.batch = min(recipe.batch_size, rows)
        self._network, self._recipe = network, recipe
        self._schedule = adam.schedule(recipe).ravel()
        self._overhead = overhead(network, rows, self.batch, recipe.steps)
        self._dense_layout = partial(
            layout_of,
            for_training=True,
            skip_idle=skip_idle and skips_in_training(network),
            bfloat16=bfloat16 and worth_bfloat16(network, self.batch),
        )
        self._layout = (
            SparseLayout(network, skip_idle)
            if worth_sparsity(network)
            else self._dense_layout(network)
        )

    def train(self, weights: Array, examples: Examples, keys: Array) -> Array:
        if self._network.inputs <= self._overhead:
            return self._call(self._layout, weights, examples, keys)
        x, y, source = examples.x, examples.y, examples.source
        changes, trained = 1 + np.flatnonzero(np.diff(source)), []
        for start, stop in pairwise([0, *changes, len(source)]):
            own = slice(source[start], source[start] + 1)
            one_set = Examples(x[own], y[own], np.zeros(stop - start, np.int64))
            trained.append(self._train_on_one_set(weights[start:stop], one_set, keys[start:stop]))
        return np.concatenate(trained)

    def _train_on_one_set(self, weights: Array, examples: Examples, keys: Array) -> Array:
        inputs = split_inputs(examples.x[0], self.batch, self._overhead)
        if inputs is None:
            return self._call(self._layout, weights, examples, keys)
        layout = self._dense_layout(
            replace(self._network, inputs=inputs.dense.shape[1]),
            differenced=len(inputs.differences.usual),
        )
        order, dense = inputs.order(self._network), replace(examples, x=inputs.dense)
        trained = np.empty_like(weights)
        trained[:, order] = self._call(layout, weights[:, order], dense, keys, inputs.differences)
        return trained

    def _call(
        self,
        layout: Buffer,
        weights: Array,
        examples: Examples,
        keys: Array,
        differences: SparseDifferences = NO_DIFFERENCES,
    ) -> Array:
        network, recipe, sparse = self._network, self._recipe, isinstance(layout, SparseLayout)
        choices = sparse, BLOCK if sparse else block_rows(self.batch)
        _, rows, targets = examples.y.shape
        bits, trained = randomness.order_bits(rows), np.empty(weights.shape, np.float32)
        compiled(kernels.train, network.activation, network.has_skips, *choices)(
            layout.table,
            layout.buffer(),
            len(weights),
            weights.ravel(),
            examples.source,
            examples.x.ravel(),
            examples.y.ravel(),
            *differences,
            rows,
            targets,
            randomness.key_halves(keys).ravel(),
            np.empty(2**bits, np.uint32),
            bits,
            recipe.steps,
            self.batch,
            self._schedule,
            LOSSES.index(recipe.loss),
            recipe.beta,
            randomness.threshold(recipe.dropout),
            1 / (1 - recipe.dropout),
            trained.ravel(),
        )
        return trained
