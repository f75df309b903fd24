"""JAX: the whole training is one jitted scan, vmapped over networks or called for each.

`jax.random` would take much of a small network's step and of its compilation, so this peer is
given the engines' batches and their cheap masks, with the random words drawn outside the timing.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.nets import randomness
from benchmarks.work import Training, Work


def prepare(work: Work, device: str, vmap: bool) -> Training:
    layers = work.network.unflatten(work.weights)
    given = layers, work.examples.x, work.examples.y, (work.batches, *work.factors)
    if vmap:
        calls = [given]
    else:
        calls = [jax.tree.map(lambda a, i=i: a[i], given) for i in range(work.networks)]
    calls = jax.device_put(calls, jax.devices(device)[0])
    loss = partial(_loss, getattr(jax.nn, work.network.activation), work.dropout)
    train = partial(_train, np.array(work.rates, np.float32), loss)
    with jax.default_matmul_precision("float32"):
        compiled = jax.jit(jax.vmap(train) if vmap else train).lower(*calls[0]).compile()
    return lambda: np.vstack([compiled(*call) for call in calls])


def _loss(activate: Any, dropout: float, layers: Any, *batch: Any) -> Any:
    x, y, by_row, by_unit = batch
    *hidden, (last_matrix, last_bias) = layers
    for layer, (matrix, bias) in enumerate(hidden):
        kept = by_row[:, None] * by_unit[layer] >= np.uint32(randomness.threshold(dropout))
        x = jnp.where(kept, activate(x @ matrix + bias) * (1 / (1 - dropout)), 0)
    return jnp.square(x @ last_matrix + last_bias - y).mean() / 2


def _train(rates: Array, loss: Any, layers: Any, x: Any, y: Any, draws: Any) -> Any:
    def step(state: Any, given: Any) -> Any:
        (layers, means, squares), (number, rate, rows, by_row, by_unit) = state, given
        gradient = jax.grad(loss)(layers, x[rows], y[rows], by_row, by_unit)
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
