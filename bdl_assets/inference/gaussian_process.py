"""A Gaussian process with an RBF kernel (Rasmussen and Williams 2006). It has no architecture.

The length scale, the amplitude and the noise maximise the evidence. A pivoted Cholesky factor gives
features whose products are the kernel to 12 digits. A smooth kernel needs few, so it is quick.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh, lapack, solve_triangular, svd
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.inference.method import Capabilities, Cost, Fit, Problems
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Predictive

VERSION = 1
CITATION = "Rasmussen and Williams 2006"
CAPABILITIES = Capabilities(classifies=False, has_architecture=lambda config: False)
MAX_ROWS = 4096

_TOLERANCE = 1e-12  # of the kernel's variance, which the features may leave out at a training row
_LOG_LENGTHS = np.log(np.geomspace(0.03, 30, 7))  # on standardised inputs, ÷ √inputs
_LOG_RATIOS = np.log(np.geomspace(1e-10, 1e4, 29))  # the noise's variance ÷ the kernel's
_LEAST_VARIANCE = 1e-12  # a constant target has none
_WAVES = 16  # random Fourier features in each draw
_POINTS_AT_ONCE = 2048


@dataclass(frozen=True)
class Config:
    """The evidence chooses everything."""


class _Kernel(NamedTuple):
    length: float
    amplitude: float  # a variance
    noise: float  # likewise


def _correlations(x: Array, other: Array, length: float) -> Array:
    # Far smaller values would be subnormal in products, and those are slow.
    return np.exp(np.maximum(cdist(x, other, "sqeuclidean") / (-2 * length**2), -100))


@dataclass(frozen=True)
class _Features:
    pivots: Array  # [feature]: the rows that they are built from
    values: Array  # [row, feature]

    @classmethod
    def of(cls, correlations: Array) -> Self:
        factor, order, rank, _ = lapack.dpstrf(correlations, tol=_TOLERANCE, lower=True)
        return cls(order[:rank] - 1, np.tril(factor[:, :rank])[order.argsort()])


def _minimum(function: Callable[[float], float], grid: Array) -> tuple[float, float]:
    """Where a function is least, and its value there. The grid keeps it from a local minimum."""
    best = int(np.argmin([function(each) for each in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    result = minimize_scalar(function, bounds=bounds, method="bounded", options={"xatol": 5e-3})
    return result.x, result.fun


def _best_at(length: float, x: Array, y: Array) -> tuple[float, _Kernel]:
    """The best kernel of this length, after twice its negative log evidence less a constant."""
    correlations, rows = _correlations(x, x, length), len(y)
    features = _Features.of(correlations).values
    if features.shape[1] < rows / 3:
        vectors, roots, _ = svd(features, full_matrices=False)
        eigenvalues = roots**2
    else:
        eigenvalues, vectors = eigh(correlations, driver="evd")
    along = y @ vectors
    across, eigenvalues = np.square(y - vectors @ along).sum(), eigenvalues.clip(0)

    def amplitude(ratio: float) -> float:
        fitted = (along**2 / (eigenvalues + ratio)).sum() + across / ratio
        return max(fitted / rows, _LEAST_VARIANCE)

    def loss(log_ratio: float) -> float:
        ratio = np.exp(log_ratio)
        log_determinant = np.log1p(eigenvalues / ratio).sum() + rows * log_ratio
        return rows * np.log(amplitude(ratio)) + log_determinant

    log_ratio, least = _minimum(loss, _LOG_RATIOS)
    ratio = np.exp(log_ratio)
    return least, _Kernel(length, amplitude(ratio), ratio * amplitude(ratio))


def _best_kernel(x: Array, y: Array) -> _Kernel:
    grid = _LOG_LENGTHS + np.log(x.shape[1]) / 2
    log_length, _ = _minimum(lambda each: _best_at(np.exp(each), x, y)[0], grid)
    return _best_at(np.exp(log_length), x, y)[1]


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    x, y = problems.x.astype(np.float32), problems.y.astype(np.float32)
    kernels = [_best_kernel(*rows) for rows in zip(x.astype(float), y.astype(float), strict=True)]
    arrays = {"x": x, "y": y, "kernel": np.array(kernels, np.float32)}
    return Fit(problems.network, problems.likelihood, problems.config, keys, arrays)


def predict(fit: Fit, x: Array, draws: int, engine: Engine) -> Predictive:
    rows, targets, kernels = (fit.arrays[name].astype(float) for name in ("x", "y", "kernel"))
    values = [
        _draws(_Kernel(*kernels[i]), rows[i], targets[i], x[i], int(key), draws)
        for i, key in enumerate(fit.keys)
    ]
    noise = np.repeat(fit.arrays["kernel"][:, None, 2:], draws, axis=1)
    return Predictive(np.array(values, np.float32), noise)


def _draws(kernel: _Kernel, x: Array, y: Array, new: Array, key: int, draws: int) -> Array:
    """[draw, point]. Each is one function, whatever points are asked for.

    The features' weights come from their posterior. Away from the rows some of the prior's variance
    lies outside the features, and random waves of the kernel's length carry it. So each point's
    distribution is exact, and only the correlations of that part are approximate.
    """
    features = _Features.of(_correlations(x, x, kernel.length))
    ratio = kernel.noise / kernel.amplitude
    left, roots, right = svd(features.values, full_matrices=False)
    mean = roots * (y @ left) / (roots**2 + ratio)
    normal = np.array([generator("weights", key, i).normal(size=len(roots)) for i in range(draws)])
    # The symmetric root does not depend on the signs that LAPACK gives its vectors.
    weights = (mean + normal @ right.T * np.sqrt(kernel.noise / (roots**2 + ratio))) @ right
    shape = draws, _WAVES, x.shape[1] + 2
    cosines, sines, *frequencies = generator("waves", key).normal(size=shape).transpose(2, 0, 1)
    heights, phases = np.hypot(cosines, sines) / np.sqrt(_WAVES), np.arctan2(sines, cosines)

    def at(points: Array) -> Array:
        across = _correlations(x[features.pivots], points, kernel.length)
        basis = solve_triangular(features.values[features.pivots], across, lower=True)
        outside = np.sqrt(kernel.amplitude * (1 - np.square(basis).sum(axis=0)).clip(0))
        angles = np.tensordot(points / kernel.length, frequencies, 1) + phases
        return weights @ basis + outside * (heights * np.cos(angles)).sum(axis=2).T

    starts = range(0, len(new), _POINTS_AT_ONCE)
    return np.hstack([at(new[i : i + _POINTS_AT_ONCE].astype(float)) for i in starts])


def cost(network: Network, training: Training, config: Config, rows: int) -> Cost:
    refusal = None
    if rows > MAX_ROWS:
        refusal = f"it takes at most {MAX_ROWS:,} training rows, and the data has {rows:,}."
    return Cost(
        training_rows=100 * rows**2,  # it has no passes; so many would take as long
        stored_floats=rows * (network.inputs + 1) + len(_Kernel._fields),
        working_floats=12 * rows**2,
        refusal=refusal,
    )
