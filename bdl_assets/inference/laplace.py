"""The linearised Laplace approximation (MacKay 1992; Immer et al. 2021).

Linearised about its trained weights, a network has an exact posterior and evidence. The linear
model's own mode is the default centre, since training ends only near it (Antorán et al. 2022).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Literal

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.inference import members
from bdl_assets.inference.linearisation import Linearisation
from bdl_assets.inference.method import Capabilities, Cost, Evidence, Fit, Problems
from bdl_assets.inference.posterior import PriorConfig, prior_variance
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Predictive
from bdl_assets.nets.startup import once

VERSION = 1
CITATION = "Immer et al. 2021"
CAPABILITIES = Capabilities(
    classifies=False,  # it linearises a single output
    linearised=True,
    evidence=Evidence("log_marginal_likelihood", sign=1, rule="marginal_likelihood"),
    prior_scale=lambda config: config.prior_scale,
)
MAX_PARAMETERS = 5_000  # above this, only the last layer
_POINTS_AT_ONCE = 512
_LOG_NOISES = np.linspace(-20, 8, 57)


@dataclass(frozen=True)
class LaplaceConfig(PriorConfig):
    subset: Literal["auto", "full", "last_layer"] = "auto"
    # Where the draws are centred. At the trained weights, their mean is the trained network.
    centre: Literal["mode", "trained"] = "mode"


Config = LaplaceConfig


def _linearisation(network: Network, config: LaplaceConfig) -> Linearisation:
    large = network.parameters > MAX_PARAMETERS
    return Linearisation(network, large if config.subset == "auto" else config.subset != "full")


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    network, config = problems.network, problems.config
    linearisation = _linearisation(network, config)
    weights = members.train(problems, keys, engine, 1)
    outputs = members.outputs(network, weights, problems.x, engine)
    trained = problems.likelihood.predictive(outputs, np.ones(1))
    residuals = problems.y - trained.draws[:, 0]
    noise_stds = np.sqrt(np.broadcast_to(trained.noise, trained.draws.shape)[:, 0])
    prior_std = np.sqrt(prior_variance(network, config.prior_scale))[linearisation.free]
    solutions = []
    for fit_weights, x, residual, std in zip(
        weights[:, 0], problems.x, residuals, noise_stds, strict=True
    ):
        jacobian = linearisation.jacobian(fit_weights, x, engine).astype(np.float64)
        design = jacobian * prior_std / std[:, None]
        start = fit_weights[linearisation.free] / prior_std
        mode, shrink, noise, evidence = _linear_regression(design, residual / std + design @ start)
        shift = ((mode - start) * prior_std * (config.centre == "mode")).astype(np.float32)
        solutions.append((shift, shrink.astype(np.float32), noise, evidence - np.log(std).sum()))
    shifts, shrinks, noises, evidences = map(np.array, zip(*solutions, strict=True))
    arrays = {"weights": weights[:, 0], "shift": shifts, "shrink": shrinks, "noise": noises}
    last_layer = np.full(len(keys), linearisation.last_layer, np.int64)
    diagnostics = {"log_marginal_likelihood": evidences, "last_layer": last_layer}
    return Fit(network, problems.likelihood, config, keys, arrays, diagnostics)


def _linear_regression(design: Array, y: Array) -> tuple[Array, Array, float, float]:
    """Bayesian linear regression with a standard normal prior, at the noise of greatest evidence.

    Returns the posterior mode, a matrix S such that I − SᵀS is the square root of the posterior
    covariance (stored as `shrink`), the noise variance and the log evidence.
    """
    rows, columns = design.shape
    if not (np.isfinite(design).all() and np.isfinite(y).all()):
        nans = np.full((min(rows, columns), columns), np.nan)
        return nans[0], nans, math.nan, math.nan
    # The smaller Gram matrix gives `axes`: the singular vectors, times their singular values.
    if rows <= columns:
        eigenvalues, left = np.linalg.eigh(design @ design.T)
        axes, y_projected = left.T @ design, left.T @ y
    else:
        eigenvalues, right = np.linalg.eigh(design.T @ design)
        values = np.sqrt(np.maximum(eigenvalues, 1e-14 * eigenvalues[-1]))
        axes, y_projected = values[:, None] * right.T, right.T @ (design.T @ y) / values
    eigenvalues, y_remainder = np.maximum(eigenvalues, 0), max(y @ y - y_projected @ y_projected, 0)

    def negative_log_evidence(log_noise: float) -> float:
        variances = eigenvalues + math.exp(log_noise)
        in_span = (np.log(variances) + np.square(y_projected) / variances).sum()
        out_of_span = (rows - len(eigenvalues)) * log_noise + y_remainder * math.exp(-log_noise)
        return (in_span + out_of_span + rows * math.log(2 * math.pi)) / 2

    coarse = min(_LOG_NOISES, key=negative_log_evidence)  # there may be two minima
    # It is slow to import, and that is no part of a fit's time.
    optimize = once("scipy.optimize", lambda: import_module("scipy.optimize"))
    best = optimize.minimize_scalar(negative_log_evidence, bounds=(coarse - 0.5, coarse + 0.5))
    noise = math.exp(best.x)
    root = np.sqrt(1 + eigenvalues / noise)
    shrink = axes / np.sqrt(noise * root * (1 + root))[:, None]
    return (y_projected / (eigenvalues + noise)) @ axes, shrink, noise, -best.fun


def _weight_offsets(fit: Fit, draws: int) -> Iterator[Array]:
    """Each fit's draws, as offsets from its trained weights: [draw, free weight]."""
    free = _linearisation(fit.network, fit.config).free
    prior_std = np.sqrt(prior_variance(fit.network, fit.config.prior_scale))[free]
    for key, shift, shrink in zip(fit.keys, fit.arrays["shift"], fit.arrays["shrink"], strict=True):
        normal = generator("draws", int(key)).standard_normal((draws, len(free)), np.float32)
        yield shift + prior_std * (normal - normal @ shrink.T @ shrink)


def drawn_weights(fit: Fit, draws: int) -> Array:
    weights = np.repeat(fit.arrays["weights"][:, None], draws, axis=1)
    free = _linearisation(fit.network, fit.config).free
    weights[..., free] += np.stack(list(_weight_offsets(fit, draws)))
    return weights


def predict(fit: Fit, x: Array, draws: int, engine: Engine) -> Predictive:
    linearisation, weights = _linearisation(fit.network, fit.config), fit.arrays["weights"]
    trained = fit.likelihood.predictive(engine.predict(fit.network, weights, x), np.ones(1))
    values = np.repeat(trained.draws, draws, axis=1)
    for i, offsets in enumerate(_weight_offsets(fit, draws)):
        for start in range(0, x.shape[1], _POINTS_AT_ONCE):
            chunk = slice(start, start + _POINTS_AT_ONCE)
            jacobian = linearisation.jacobian(weights[i], x[i, chunk], engine)
            values[i, :, chunk] += offsets @ jacobian.T
    return Predictive(values, fit.arrays["noise"][:, None, None] * trained.noise)


def input_gradient(fit: Fit, x: Array, errors: Array, engine: Engine) -> Array:
    linearisation = _linearisation(fit.network, fit.config)
    offsets = _weight_offsets(fit, errors.shape[1])
    fits = zip(fit.arrays["weights"], offsets, x, errors[..., 0], strict=True)
    return np.stack([linearisation.input_gradient(*arguments) for arguments in fits])


def cost(network: Network, training: Training, config: LaplaceConfig, rows: int) -> Cost:
    last_layer = _linearisation(network, config).last_layer
    free = network.layers[-1][0] + 1 if last_layer else network.parameters
    rank = min(rows, free)
    too_large = (
        f'the network has {free:,} parameters, and the limit of subset = "full" is'
        f' {MAX_PARAMETERS:,}. Use subset = "last_layer" or "auto".'
    )
    # The linear algebra, as the number of training rows that take as long.
    algebra_rows = 2 * (rows * free + 4 * rank**2) * rank / network.parameters
    return Cost(
        training_rows=training.rows_passed(rows) + 100 * rows + algebra_rows,
        stored_floats=network.parameters + (rank + 1) * free,
        working_floats=6 * network.parameters + 10 * max(rows, _POINTS_AT_ONCE) * free,
        refusal=too_large if free > MAX_PARAMETERS else None,
    )
