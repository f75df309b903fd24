"""The linearised Laplace approximation (MacKay 1992; Immer et al. 2021).

Linearised about its trained weights, a network has an exact posterior and evidence. The linear
model's own mode is the default centre, since training ends only near it (Antorán et al. 2022).
Several members, each about its own network, make an equal mixture (Eschenhagen et al. 2021).
"""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from importlib import import_module
from typing import Literal, NamedTuple

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.inference import evidence, members
from bdl_assets.inference.linearisation import Linearisation
from bdl_assets.inference.method import Capabilities, Cost, Evidence, Fit, Problems
from bdl_assets.inference.prior import Blocks, PriorConfig, prior_variance
from bdl_assets.inference.settings import Training, setting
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
    _: KW_ONLY
    members: int = setting(1, ge=1, le=40)


Config = LaplaceConfig


def _linearisation(network: Network, config: LaplaceConfig) -> Linearisation:
    large = network.parameters > MAX_PARAMETERS
    return Linearisation(network, large if config.subset == "auto" else config.subset != "full")


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    """A fit's members lie end to end along the second axis of each array."""
    network, config = problems.network, problems.config
    linearisation = _linearisation(network, config)
    weights = members.train(problems, keys, engine, config.members)
    outputs = members.outputs(network, weights, problems.x, engine)
    trained = problems.likelihood.predictive(outputs, np.ones(1))
    noise_stds = np.sqrt(np.broadcast_to(trained.noise, trained.draws.shape))
    solutions = [
        _fit_member(problems, linearisation, weights[i, member], i, noise_stds[i, member], engine)
        for i, member in np.ndindex(weights.shape[:2])
    ]
    arrays = {}
    for name in solutions[0]:
        stacked = np.array([solution[name] for solution in solutions])
        arrays[name] = stacked.reshape(len(keys), -1, *stacked.shape[2:])
    if config.members == 1:
        arrays["noise"] = arrays["noise"][:, 0]
    diagnostics = {
        "log_marginal_likelihood": arrays.pop("evidence").mean(axis=1),
        "last_layer": np.full(len(keys), linearisation.last_layer, np.int64),
    }
    return Fit(network, problems.likelihood, config, keys, arrays, diagnostics)


def _fit_member(
    problems: Problems,
    linearisation: Linearisation,
    weights: Array,
    dataset: int,
    std: Array,
    engine: Engine,
) -> dict[str, Array | float]:
    """`std` is each row's noise, up to one factor."""
    network, config, free = problems.network, problems.config, linearisation.free
    x, y = problems.x[dataset], problems.y[dataset]

    def residuals(at: Array) -> Array:
        return (y - engine.predict(network, at[None], x[None])[0, 0, :, 0]) / std

    def jacobian(at: Array) -> Array:
        return linearisation.jacobian(at, x, engine).astype(np.float64)

    variance, learnt = prior_variance(network, config.prior_scale), {}
    if config.learns_prior:
        blocks = Blocks(network)
        if problems.likelihood.constant_noise:
            regression = evidence.Regression(residuals, jacobian, free)
            weights, squared_scales = evidence.learn_prior(regression, blocks, weights)
        else:  # the trained weights stay, since they give the noise too
            errors, slopes = residuals(weights), jacobian(weights) / std[:, None]
            regression = evidence.Regression(
                lambda at: errors - slopes @ (at - weights)[free], lambda at: slopes, free
            )
            _, squared_scales = evidence.learn_prior(regression, blocks, weights)
        variance, learnt = blocks.variance(squared_scales), {"squared_scales": squared_scales}
    prior_std = np.sqrt(variance)[free]
    design, start = jacobian(weights) * prior_std / std[:, None], weights[free] / prior_std
    mode, shrink, noise, log_evidence = _linear_regression(
        design, residuals(weights) + design @ start
    )
    return {
        "weights": weights,
        "shift": ((mode - start) * prior_std * (config.centre == "mode")).astype(np.float32),
        "shrink": shrink.astype(np.float32),
        "noise": noise,
        "evidence": log_evidence - np.log(std).sum(),
        **learnt,
    }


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


class _Share(NamedTuple):
    """The draws that one member gives to one fit. The members take turns."""

    fit: int
    draws: slice
    weights: Array  # those that it is linearised about
    offsets: Array  # [draw, free weight]


def _shares(fit: Fit, draws: int) -> Iterator[_Share]:
    free, count = _linearisation(fit.network, fit.config).free, fit.config.members
    for i, key in enumerate(fit.keys):
        normals = generator("draws", int(key)).standard_normal((draws, len(free)), np.float32)
        parts = {name: np.split(np.atleast_1d(each[i]), count) for name, each in fit.arrays.items()}
        for member in range(min(count, draws)):
            own = {name: part[member] for name, part in parts.items()}
            if fit.config.learns_prior:
                variance = Blocks(fit.network).variance(own["squared_scales"])
            else:
                variance = prior_variance(fit.network, fit.config.prior_scale)
            turns, shrink = slice(member, None, count), own["shrink"]
            shrunk = normals[turns] - normals[turns] @ shrink.T @ shrink
            offsets = own["shift"] + np.sqrt(variance)[free] * shrunk
            yield _Share(i, turns, own["weights"], offsets)


def linearised_about(fit: Fit, draws: int) -> Array:
    """The weights of each draw's member, [fit, draw, parameter]."""
    weights = fit.arrays["weights"].reshape(len(fit.keys), fit.config.members, -1)
    return weights[:, np.arange(draws) % fit.config.members].copy()


def drawn_weights(fit: Fit, draws: int) -> Array:
    weights, free = linearised_about(fit, draws), _linearisation(fit.network, fit.config).free
    for share in _shares(fit, draws):
        weights[share.fit, share.draws][:, free] += share.offsets
    return weights


def predict(fit: Fit, x: Array, draws: int, engine: Engine) -> Predictive:
    linearisation, count = _linearisation(fit.network, fit.config), fit.config.members
    outputs = members.outputs(fit.network, linearised_about(fit, count), x, engine)
    trained, turns = fit.likelihood.predictive(outputs, np.ones(1)), np.arange(draws) % count
    values = np.take(trained.draws, turns, axis=1)
    for share in _shares(fit, draws):
        for start in range(0, x.shape[1], _POINTS_AT_ONCE):
            chunk = slice(start, start + _POINTS_AT_ONCE)
            jacobian = linearisation.jacobian(share.weights, x[share.fit, chunk], engine)
            values[share.fit, share.draws, chunk] += share.offsets @ jacobian.T
    noise = fit.arrays["noise"].reshape(-1, count, 1) * trained.noise
    return Predictive(values, noise if count == 1 else noise[:, turns])


def input_gradient(fit: Fit, x: Array, errors: Array, engine: Engine) -> Array:
    linearisation, gradient = _linearisation(fit.network, fit.config), np.zeros(x.shape, np.float32)
    for share in _shares(fit, errors.shape[1]):
        gradient[share.fit] += linearisation.input_gradient(
            share.weights, share.offsets, x[share.fit], errors[share.fit, share.draws, :, 0]
        )
    return gradient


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
    each = training.rows_passed(rows) + 100 * rows + algebra_rows
    if config.learns_prior:  # a step takes a Jacobian, a Gram matrix and its Cholesky factor
        step_rows = 100 * rows + (rows * free + rank**2) * rank / network.parameters
        each += evidence.ROUNDS * evidence.STEPS * step_rows
    stored = network.parameters + (rank + 1) * free
    working = 6 * network.parameters + 10 * max(rows, _POINTS_AT_ONCE) * free
    return Cost(
        training_rows=config.members * each,
        stored_floats=config.members * stored,
        working_floats=working + 2 * (config.members - 1) * stored,
        refusal=too_large if free > MAX_PARAMETERS else None,
    )
