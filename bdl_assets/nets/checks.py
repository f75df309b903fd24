"""Checks of an engine's arguments. The kernels trust their sizes, so these come first."""

from dataclasses import replace
from typing import get_args

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.nets.architecture import Activation, Network
from bdl_assets.nets.descent import Descent, Steps
from bdl_assets.nets.dynamics import Dynamics, Path, Trajectories
from bdl_assets.nets.engine import Examples, Recipe
from bdl_assets.nets.loss import Loss, outputs_per_target

ACTIVATIONS, LOSSES = get_args(Activation), get_args(Loss)


def shaped(name: str, array: Array, dtype: type, *shape: int | None) -> Array:
    """The array, contiguous and of the given type. None stands for any length."""
    array = np.ascontiguousarray(array, dtype)
    if array.ndim == len(shape):
        for length, wanted in zip(array.shape, shape, strict=True):
            if wanted is not None and length != wanted:
                break
        else:
            return array
    expected = ", ".join("any" if length is None else str(length) for length in shape)
    raise InputError(f"{name} has shape {array.shape}; expected ({expected}).")


def checked_weights(network: Network, weights: Array) -> Array:
    if network.activation not in ACTIVATIONS:
        raise InputError(f"The activation {network.activation!r} is not one of {ACTIVATIONS}.")
    narrowest = min(network.inputs, network.outputs, network.width if network.depth else 1)
    if narrowest < 1 or min(network.depth, network.width) < 0:
        raise InputError(f"{network} has a negative size, or a layer without units.")
    return shaped("weights", weights, np.float32, None, network.parameters)


def checked_examples(
    network: Network, networks: int, examples: Examples, loss: Loss
) -> tuple[Array, Array, Array]:
    if loss not in LOSSES:
        raise InputError(f"The loss {loss!r} is not one of {LOSSES}.")
    each = outputs_per_target(loss)
    targets, left_over = divmod(network.outputs, each)
    if left_over:
        raise InputError(f"The {loss} loss needs {each} outputs per target, not {network.outputs}.")
    x = shaped("x", examples.x, np.float32, None, None, network.inputs)
    y = shaped("y", examples.y, np.float32, *x.shape[:2], targets)
    source = shaped("source", examples.source, np.int64, networks)
    sets = source.tolist()  # min and max are quicker on a short list than on an array
    if sets and not 0 <= min(sets) <= max(sets) < len(x):
        raise InputError(f"source must name sets from 0 to {len(x) - 1}.")
    return x, y, source


def check_recipe(recipe: Recipe, rows: int) -> None:
    if recipe.steps < 0:
        raise InputError(f"steps is {recipe.steps}; it cannot be negative.")
    if recipe.batch_size < 1:
        raise InputError(f"batch_size is {recipe.batch_size}; it must be at least 1.")
    if not 0 <= recipe.dropout < 1:
        raise InputError(f"dropout is {recipe.dropout}; it must be at least 0 and below 1.")
    if not 0 <= recipe.adam_beta2 < 1:
        raise InputError(f"adam_beta2 is {recipe.adam_beta2}; it must be at least 0 and below 1.")
    if rows == 0:
        raise InputError("There are no rows to train on.")


def checked_steps(
    network: Network, networks: int, rows: int, descent: Descent, given: Steps
) -> Steps:
    sizes = shaped("sizes", given.sizes, np.int64, None)
    each = networks, len(sizes)
    chosen = shaped("rows", given.rows, np.int64, *each, None)
    if ((chosen < 0) | (chosen >= rows)).any() or ((sizes < 1) | (sizes > chosen.shape[2])).any():
        raise InputError(f"Each batch needs a row, and rows are numbered from 0 to {rows - 1}.")
    units, inputs = network.depth * network.width, chosen.shape[2] * network.inputs
    return Steps(
        rates=shaped("rates", given.rates, np.float64, len(sizes)),
        decays=shaped("decays", given.decays, np.float64, len(sizes)),
        sizes=sizes,
        rows=chosen,
        masks=shaped("masks", given.masks, np.float32, *each, units * bool(descent.dropout)),
        starts=shaped("starts", given.starts, np.float32, *each, inputs * bool(descent.radius)),
    )


def checked_chains(
    network: Network,
    chains: int,
    velocity: Array,
    loss: Loss,
    dynamics: Dynamics,
    trajectories: Trajectories,
    *,
    keyed: bool = False,
) -> tuple[Dynamics, Trajectories, Path]:
    """The arguments that only sampling has, and the empty path that starts from them.

    If `keyed`, the trajectories have keys in the place of their normals.
    """
    dynamics = _checked_dynamics(network, chains, loss, dynamics)
    trajectories = _checked_trajectories(network, chains, trajectories, keyed)
    velocity = shaped("velocity", velocity, np.float32, chains, network.parameters)
    return dynamics, trajectories, Path.empty(velocity, trajectories)


def _checked_dynamics(network: Network, chains: int, loss: Loss, dynamics: Dynamics) -> Dynamics:
    if dynamics.marginalised and not (loss == "squared" and network.depth and network.outputs == 1):
        raise InputError("Marginalising needs the squared loss, a hidden layer and one output.")
    variance = dynamics.prior_variance  # the same for all chains, or each chain's own
    if np.ndim(variance) == 1:
        variance = np.tile(variance, (chains, 1))
    return replace(
        dynamics,
        prior_variance=shaped("variance", variance, np.float32, chains, network.parameters),
        scale=shaped("scale", dynamics.scale, np.float32, chains, network.parameters),
    )


def _checked_trajectories(
    network: Network, chains: int, given: Trajectories, keyed: bool
) -> Trajectories:
    steps = shaped("steps", given.steps, np.int64, None)
    if not len(steps) or steps.min() < 1:
        raise InputError("There must be at least one trajectory, and a step in each.")
    each = chains, len(steps)
    dtype, normals = (np.uint64, 1) if keyed else (np.float32, network.parameters)
    return Trajectories(
        steps=steps,
        step_size=shaped("step_size", given.step_size, np.float64, *each),
        persistence=shaped("persistence", given.persistence, np.float32, chains),
        normal=shaped("normal", given.normal, dtype, *each, normals),
        gamma=shaped("gamma", given.gamma, np.float64, *each),
        tolerance=shaped("tolerance", given.tolerance, np.float64, *each),
    )
