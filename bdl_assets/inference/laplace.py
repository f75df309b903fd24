"""The linearised Laplace approximation (MacKay 1992; Immer et al. 2021).

About its trained weights a network is a linear model, whose posterior and evidence are exact.
Its own mode is used, since training ends near the mode and not on it (Antorán et al. 2022).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import minimize_scalar

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.inference import members
from bdl_assets.inference.linearisation import Linearisation
from bdl_assets.inference.method import Capabilities, Cost, Evidence, Fit, Problems
from bdl_assets.inference.posterior import Prior, prior_variance
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Predictive

VERSION = 1
CAPABILITIES = Capabilities(
    classifies=False,  # it linearises a single output
    evidence=Evidence("log_marginal_likelihood", sign=1, rule="marginal_likelihood"),
    prior_scale=lambda config: config.prior_scale,
)
MOST_PARAMETERS = 5_000  # above this, only the last layer
_POINTS_AT_ONCE = 512
_LOG_NOISES = np.linspace(-20, 8, 57)


@dataclass(frozen=True)
class LaplaceConfig(Prior):
    subset: Literal["auto", "full", "last_layer"] = "auto"


Config = LaplaceConfig


def _linearisation(network: Network, config: LaplaceConfig) -> Linearisation:
    large = network.parameters > MOST_PARAMETERS
    return Linearisation(network, large if config.subset == "auto" else config.subset != "full")


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    network, config = problems.network, problems.config
    linear, weights = _linearisation(network, config), members.train(problems, keys, engine, 1)
    outputs = members.outputs(network, weights, problems.x, engine)
    trained = problems.likelihood.predictive(outputs, np.ones(1))
    residuals = problems.y - trained.draws[:, 0]
    noise_stds = np.sqrt(np.broadcast_to(trained.noise, trained.draws.shape)[:, 0])
    prior_std = np.sqrt(prior_variance(network, config.prior_scale))[linear.free]
    solved = []
    for own, x, residual, std in zip(weights[:, 0], problems.x, residuals, noise_stds, strict=True):
        design = linear.jacobian(own, x, engine).astype(np.float64) * prior_std / std[:, None]
        start = own[linear.free] / prior_std
        mode, shrink, noise, evidence = _regress(design, residual / std + design @ start)
        shift = ((mode - start) * prior_std).astype(np.float32)
        solved.append((shift, shrink.astype(np.float32), noise, evidence - np.log(std).sum()))
    shifts, shrinks, noises, evidences = map(np.array, zip(*solved, strict=True))
    arrays = {"weights": weights[:, 0], "shift": shifts, "shrink": shrinks, "noise": noises}
    last_layer = np.full(len(keys), linear.last_layer, np.int64)
    diagnostics = {"log_marginal_likelihood": evidences, "last_layer": last_layer}
    return Fit(network, problems.likelihood, config, keys, arrays, diagnostics)


def _regress(design: Array, y: Array) -> tuple[Array, Array, float, float]:
    """Linear regression under a standard normal prior, at the noise that has the most evidence.

    Returns the mode, S such that I − SᵀS is the covariance's root, the noise and the log evidence.
    """
    rows, columns = design.shape
    if not (np.isfinite(design).all() and np.isfinite(y).all()):
        nothing = np.full((min(rows, columns), columns), np.nan)
        return nothing[0], nothing, math.nan, math.nan
    # The smaller Gram matrix gives `axes`: the singular vectors, times their singular values.
    if rows <= columns:
        squares, left = np.linalg.eigh(design @ design.T)
        axes, along = left.T @ design, left.T @ y
    else:
        squares, right = np.linalg.eigh(design.T @ design)
        values = np.sqrt(np.maximum(squares, 1e-14 * squares[-1]))
        axes, along = values[:, None] * right.T, right.T @ (design.T @ y) / values
    squares, across = np.maximum(squares, 0), max(y @ y - along @ along, 0)

    def surprise(log_noise: float) -> float:
        total = squares + math.exp(log_noise)
        inside = (np.log(total) + np.square(along) / total).sum()
        outside = (rows - len(squares)) * log_noise + across * math.exp(-log_noise)
        return (inside + outside + rows * math.log(2 * math.pi)) / 2

    near = min(_LOG_NOISES, key=surprise)  # there may be two minima
    best = minimize_scalar(surprise, bounds=(near - 0.5, near + 0.5))
    noise = math.exp(best.x)
    root = np.sqrt(1 + squares / noise)
    shrink = axes / np.sqrt(noise * root * (1 + root))[:, None]
    return (along / (squares + noise)) @ axes, shrink, noise, -best.fun


def _moves(fit: Fit, draws: int) -> Iterator[Array]:
    """Each fit's draws, as steps from its trained weights: [draw, free weight]."""
    free = _linearisation(fit.network, fit.config).free
    prior_std = np.sqrt(prior_variance(fit.network, fit.config.prior_scale))[free]
    for key, shift, shrink in zip(fit.keys, fit.arrays["shift"], fit.arrays["shrink"], strict=True):
        normal = generator("draws", int(key)).standard_normal((draws, len(free)), np.float32)
        yield shift + prior_std * (normal - normal @ shrink.T @ shrink)


def predict(fit: Fit, x: Array, draws: int, engine: Engine) -> Predictive:
    linear, weights = _linearisation(fit.network, fit.config), fit.arrays["weights"]
    trained = fit.likelihood.predictive(engine.predict(fit.network, weights, x), np.ones(1))
    values = np.repeat(trained.draws, draws, axis=1)
    for i, moves in enumerate(_moves(fit, draws)):
        for start in range(0, x.shape[1], _POINTS_AT_ONCE):
            some = slice(start, start + _POINTS_AT_ONCE)
            values[i, :, some] += moves @ linear.jacobian(weights[i], x[i, some], engine).T
    return Predictive(values, fit.arrays["noise"][:, None, None] * trained.noise)


def input_gradient(fit: Fit, x: Array, errors: Array, engine: Engine) -> Array:
    linear, moves = _linearisation(fit.network, fit.config), _moves(fit, errors.shape[1])
    fits = zip(fit.arrays["weights"], moves, x, errors[..., 0], strict=True)
    return np.stack([linear.input_gradient(*one) for one in fits])


def cost(network: Network, training: Training, config: LaplaceConfig, rows: int) -> Cost:
    last_layer = _linearisation(network, config).last_layer
    free = network.layers[-1][0] + 1 if last_layer else network.parameters
    rank = min(rows, free)
    too_large = (
        f'the network has {free:,} parameters, and the limit of subset = "full" is'
        f' {MOST_PARAMETERS:,}. Use subset = "last_layer" or "auto".'
    )
    algebra = (rows * free + 4 * rank**2) * rank  # takes as long as so many weights in a row
    return Cost(
        training_rows=training.rows_passed(rows) + 100 * rows + 2 * algebra / network.parameters,
        stored_floats=network.parameters + (rank + 1) * free,
        working_floats=6 * network.parameters + 10 * max(rows, _POINTS_AT_ONCE) * free,
        refusal=too_large if free > MOST_PARAMETERS else None,
    )
