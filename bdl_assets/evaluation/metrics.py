"""Every metric of the `scores` table: its meaning, its better direction and its function."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum

from bdl_assets.core.arrays import Array
from bdl_assets.evaluation import accuracy, classification, order, uncertainty
from bdl_assets.evaluation.calibration import Calibrated
from bdl_assets.evaluation.ensemble import Ensemble


class Better(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"
    NEAR_TARGET = "near_target"
    NEITHER = "neither"


@dataclass(frozen=True)
class Metric:
    """A metric is computed wherever it has a function for the kind of prediction at hand."""

    name: str
    meaning: str  # a sentence for users
    better: Better
    _: KW_ONLY
    target: float | None = None  # the ideal value, with Better.NEAR_TARGET
    needs_signal: bool = False  # it needs the targets without their noise
    of_mean: Callable[[Ensemble], Array] | None = None
    of_predictive: Callable[[Calibrated], Array] | None = None
    of_polynomial: Callable[[Ensemble], Array] | None = None  # predictions at `order.NODES`
    of_logits: Callable[[Array, Array], float] | None = None  # one fit's logits, and the classes
    against_reference: Callable[[Ensemble, Ensemble], Array] | None = None


# Scores are stored in this order. Raise `work.scoring.VERSION` after adding or changing one.
_ALL = (
    Metric(
        "l1", "The mean absolute error of the mean prediction.", Better.LOWER, of_mean=accuracy.l1
    ),
    Metric(
        "l2",
        "The root mean squared error of the mean prediction.",
        Better.LOWER,
        of_mean=accuracy.l2,
    ),
    Metric(
        "signal_l1",
        "The mean absolute error against the true signal, without its noise.",
        Better.LOWER,
        of_mean=accuracy.signal_l1,
        needs_signal=True,
    ),
    Metric(
        "bd",
        "The Bhattacharyya distance between the residuals and the true noise, from their means"
        " and variances.",
        Better.LOWER,
        of_mean=accuracy.bd,
        needs_signal=True,
    ),
    Metric(
        "bd_literal",
        "The Bhattacharyya distance with the paper's sign of the residual, prediction minus"
        " target.",
        Better.LOWER,
        of_mean=accuracy.bd_literal,
        needs_signal=True,
    ),
    Metric(
        "bd_shape",
        "The Bhattacharyya distance between the histograms of the residuals and of the true noise.",
        Better.LOWER,
        of_mean=accuracy.bd_shape,
        needs_signal=True,
    ),
    Metric(
        "member_mse",
        "The mean squared error of a single draw, averaged over the draws.",
        Better.LOWER,
        of_mean=accuracy.member_mse,
    ),
    Metric(
        "ambiguity",
        "The variance of the draws about their mean, averaged over the points.",
        Better.NEITHER,
        of_mean=accuracy.ambiguity,
    ),
    Metric(
        "error_rate",
        "The share of points whose most probable class is wrong.",
        Better.LOWER,
        of_logits=classification.error_rate,
    ),
    Metric(
        "nll",
        "The mean negative log likelihood of the targets under the predictive distribution.",
        Better.LOWER,
        of_predictive=uncertainty.nll,
        of_logits=classification.nll,
    ),
    Metric(
        "crps",
        "The continuous ranked probability score of the predictive distribution, in the target's"
        " units.",
        Better.LOWER,
        of_predictive=uncertainty.crps,
    ),
    Metric(
        "coverage_90",
        "The share of targets inside the calibrated 90% interval.",
        Better.NEAR_TARGET,
        target=0.9,
        of_predictive=uncertainty.coverage_90,
    ),
    Metric(
        "interval_width_90",
        "The mean width of the calibrated 90% interval. Narrower is better only at equal coverage.",
        Better.LOWER,
        of_predictive=uncertainty.interval_width_90,
    ),
    Metric(
        "calibration_error",
        "The mean gap between nominal and observed coverage, at levels from 10% to 90%.",
        Better.LOWER,
        of_predictive=uncertainty.calibration_error,
    ),
    Metric(
        "epistemic_std",
        "The standard deviation due to uncertainty about the model, after calibration.",
        Better.NEITHER,
        of_predictive=uncertainty.epistemic_std,
    ),
    Metric(
        "aleatoric_std",
        "The standard deviation due to noise in the data, after calibration.",
        Better.NEITHER,
        of_predictive=uncertainty.aleatoric_std,
    ),
    Metric(
        "raw_coverage_90",
        "The share of targets inside the 90% interval before calibration.",
        Better.NEAR_TARGET,
        target=0.9,
        of_predictive=uncertainty.raw_coverage_90,
    ),
    Metric(
        "raw_epistemic_std",
        "The standard deviation between the draws, before calibration.",
        Better.NEITHER,
        of_predictive=uncertainty.raw_epistemic_std,
    ),
    Metric(
        "raw_aleatoric_std",
        "The method's estimate of the noise standard deviation, before calibration.",
        Better.NEITHER,
        of_predictive=uncertainty.raw_aleatoric_std,
    ),
    Metric(
        "mixture_nll",
        "The mean negative log likelihood under the equal mixture of the draws, each with its own"
        " noise, before calibration.",
        Better.LOWER,
        of_predictive=uncertainty.mixture_nll,
    ),
    Metric(
        "joint_nll",
        "The same for pairs of nearby points together, per point. It is below mixture_nll if the"
        " draws know which errors go together.",
        Better.LOWER,
        of_predictive=uncertainty.joint_nll,
    ),
    Metric(
        "recovered_order",
        "The highest polynomial degree found in the mean prediction. It should equal the true"
        " order.",
        Better.NEITHER,
        of_polynomial=order.recovered_order,
    ),
    Metric(
        "coefficient_error",
        "The distance between the Legendre coefficients of the mean prediction and the true ones.",
        Better.LOWER,
        of_polynomial=order.coefficient_error,
    ),
    Metric(
        "hmc_distance",
        "The 2-Wasserstein distance between the method's draws and HMC's, each taken as a"
        " Gaussian.",
        Better.LOWER,
        against_reference=uncertainty.reference_distance,
    ),
    Metric(
        "hmc_spread_ratio",
        "The standard deviation between the draws, divided by HMC's. Below 1, the method is more"
        " confident than HMC.",
        Better.NEAR_TARGET,
        target=1.0,
        against_reference=uncertainty.reference_spread_ratio,
    ),
)
METRICS: dict[str, Metric] = {metric.name: metric for metric in _ALL}
REFERENCE_METRICS: tuple[str, ...] = tuple(m.name for m in _ALL if m.against_reference)


def accuracy_scores(ensemble: Ensemble, has_signal: bool) -> dict[str, Array]:
    """The metrics of the mean prediction, each [fit]."""
    return {
        m.name: m.of_mean(ensemble)
        for m in _ALL
        if m.of_mean and (has_signal or not m.needs_signal)
    }


def uncertainty_scores(predictive: Calibrated) -> dict[str, Array]:
    """The metrics of the predictive distribution, each [fit]."""
    return {m.name: m.of_predictive(predictive) for m in _ALL if m.of_predictive}


def polynomial_scores(at_nodes: Ensemble) -> dict[str, Array]:
    """How well the predictions at `order.NODES` recover a polynomial, each [fit]."""
    return {m.name: m.of_polynomial(at_nodes) for m in _ALL if m.of_polynomial}


def classification_scores(logits: Array, y: Array) -> dict[str, float]:
    """The metrics of one classifier, from its logits [draw, point, class]."""
    return {m.name: m.of_logits(logits, y) for m in _ALL if m.of_logits}


def reference_scores(ensemble: Ensemble, reference: Ensemble) -> dict[str, Array]:
    """How far the uncalibrated draws are from those of a reference posterior, each [fit]."""
    return {m.name: m.against_reference(ensemble, reference) for m in _ALL if m.against_reference}
