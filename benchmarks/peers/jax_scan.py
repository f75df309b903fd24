"""JAX: the whole training is one jitted scan, vmapped over networks or called for each.

`jax.random` would take much of a small network's step and of its compilation, so this peer is
given the engines' batches and their cheap masks, with the random words drawn outside the timing.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bdl_assets.arrays import Array
from bdl_assets.nets import randomness
from benchmarks.work import BATCH, DROPOUT, ROWS, Training, Work


def prepare(work: Work, vmap: bool) -> Training:
    draws = zip(*(_draws(work, int(key)) for key in work.keys), strict=True)
    layers = work.network.unflatten(work.weights)
    given = layers, work.examples.x, work.examples.y, tuple(map(np.stack, draws))
    if vmap:
        calls = [given]
    else:
        calls = [jax.tree.map(lambda a, i=i: a[i], given) for i in range(work.networks)]
    calls = jax.device_put(calls)
    train = partial(_train, np.float32(work.rates))
    compiled = jax.jit(jax.vmap(train) if vmap else train).lower(*calls[0]).compile()
    return lambda: np.vstack([compiled(*call) for call in calls])


def _draws(work: Work, key: int) -> tuple[Array, Array, Array]:
    """Each step's rows, and the factors of its rows and of its units."""
    epochs = [randomness.epoch_order(key, e, ROWS) for e in range(work.steps * BATCH // ROWS)]
    high, low = np.array(divmod(key, 2**32), np.uint32)
    steps, hidden = np.arange(work.steps, dtype=np.uint32), (work.network.depth, work.network.width)

    def factors(stream: int, count: int) -> Array:
        seeds = randomness.seed((low, high), stream, steps[:, None])
        return randomness.factor(seeds, np.arange(count, dtype=np.uint32))

    by_unit = factors(randomness.UNITS, hidden[0] * hidden[1]).reshape(-1, *hidden)
    return np.concatenate(epochs).reshape(-1, BATCH), factors(randomness.ROWS, BATCH), by_unit


def _loss(layers: Any, x: Any, y: Any, by_row: Any, by_unit: Any) -> Any:
    *hidden, (last_matrix, last_bias) = layers
    for layer, (matrix, bias) in enumerate(hidden):
        kept = by_row[:, None] * by_unit[layer] >= np.uint32(randomness.threshold(DROPOUT))
        x = jnp.where(kept, jax.nn.relu(x @ matrix + bias) / (1 - DROPOUT), 0)
    return jnp.square(x @ last_matrix + last_bias - y).mean() / 2


def _train(rates: Array, layers: Any, x: Any, y: Any, draws: Any) -> Any:
    def step(state: Any, given: Any) -> Any:
        (layers, means, squares), (number, rate, rows, by_row, by_unit) = state, given
        gradient = jax.grad(_loss)(layers, x[rows], y[rows], by_row, by_unit)
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradient)
        squares = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, squares, gradient)
        rate, scale = rate / (1 - 0.9**number), 1 / (1 - 0.999**number)
        layers = jax.tree.map(
            lambda w, m, s: w - rate * m / (jnp.sqrt(s * scale) + 1e-8), layers, means, squares
        )
        return (layers, means, squares), None

    zeros = jax.tree.map(jnp.zeros_like, layers)
    numbers = jnp.arange(1.0, len(rates) + 1)
    (layers, _, _), _ = jax.lax.scan(step, (layers, zeros, zeros), (numbers, rates, *draws))
    return jnp.concatenate([part.ravel() for part in jax.tree.leaves(layers)])
