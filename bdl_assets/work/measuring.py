"""What an experiment measures of each fit: risks, uncertainty bands, and robustness to attacks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.data.dataset import Dataset
from bdl_assets.evaluation import attacks
from bdl_assets.inference import METHODS, members
from bdl_assets.inference.method import Fit
from bdl_assets.inference.prior import LEARNT, prior_variance
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.perturbation import Ball, Box
from bdl_assets.work.fitted import FittedModel

VERSION = 1  # raise it when a measurement is added or changed
_SPLITS = ("train", "validation", "test")
_CURVE_X = np.linspace(-1, 1, 201)[:, None]
_PRIOR_DRAWS = 500


@dataclass(frozen=True)
class Attacks:
    radii: tuple[float, ...]
    steps: int = 20
    restarts: int = 3
    points: int = 256  # how many of a split's first rows are attacked


@dataclass(frozen=True)
class Probe:
    draws: int
    curve: bool = False  # record the mean and the standard deviation along a single input
    attacks: Attacks | None = None
    every_attack: bool = False  # run all attacks on the test rows, not just PGD on every split


class Measurement(NamedTuple):
    split: str | None
    metric: str
    value: float
    attack: str | None = None
    radius: float | None = None
    x: float | None = None


@dataclass(frozen=True)
class MeasureTask:
    method: str
    fit: Fit
    datasets: list[Dataset]
    diverged: list[bool]
    probe: Probe
    box: tuple[float, float]


@np.errstate(all="ignore")
def measure_batch(task: MeasureTask, engine: Engine) -> list[list[Measurement]]:
    results, probe = [], task.probe
    for i, (dataset, diverged) in enumerate(zip(task.datasets, task.diverged, strict=True)):
        fit = task.fit.take(slice(i, i + 1))
        model = FittedModel(task.method, fit, dataset, probe.draws, engine, diverged)
        measurements = list(_risks(model))
        if probe.curve:
            measurements += _bands(model)
        if probe.attacks:
            attack = _every_attack if probe.every_attack else _robust_risks
            measurements += attack(model, probe.attacks, Box(*task.box))
        results.append(measurements)
    return results


def _risks(model: FittedModel) -> Iterator[Measurement]:
    for split in _SPLITS:
        points = model.dataset[split]
        yield Measurement(split, "risk", model.risk(points.x, points.y))
        if points.has_signal:
            yield Measurement(split, "excess_risk", model.risk(points.x, points.signal))


def _bands(model: FittedModel) -> Iterator[Measurement]:
    draws_by_prefix = {"": model.outputs(_CURVE_X)[..., 0]}
    scale = METHODS[model.method].CAPABILITIES.prior_scale(model.fit.config)
    if scale and scale != LEARNT:  # a learnt prior has no band before the data
        draws_by_prefix["prior_"] = _prior_draws(model, scale)
    for prefix, draws in draws_by_prefix.items():
        for name, values in (("mean", draws.mean(axis=0)), ("std", draws.std(axis=0))):
            for x, value in zip(_CURVE_X[:, 0], values, strict=True):
                yield Measurement(None, prefix + name, value, x=x)


def _prior_draws(model: FittedModel, scale: float) -> Array:
    """[draw, point]. Without data the posterior is the prior, and so is its approximation."""
    network, rng = model.fit.network, generator("prior", int(model.fit.keys[0]))
    weights = rng.standard_normal((1, _PRIOR_DRAWS, network.parameters), np.float32)
    weights *= np.sqrt(prior_variance(network, scale))
    outputs = members.outputs(network, weights, model.scaling.inputs(_CURVE_X), model.engine)
    return model.scaling.restore(model.likelihood.predictive(outputs, np.ones(1))).draws[0]


def _robust_risks(model: FittedModel, settings: Attacks, box: Box) -> Iterator[Measurement]:
    rng = generator("attacks", int(model.fit.keys[0]))
    for split in _SPLITS:
        x, y = _attacked_rows(model, split, settings)
        objective = attacks.untargeted(model.likelihood, y)
        for radius in settings.radii:
            ball = Ball.about(x, radius, box)
            perturbed, _ = attacks.pgd(
                model, objective, x, ball, settings.steps, settings.restarts, rng
            )
            yield Measurement(split, "risk", model.risk(perturbed, y), "pgd", radius)


def _every_attack(model: FittedModel, settings: Attacks, box: Box) -> Iterator[Measurement]:
    rng = generator("attacks", int(model.fit.keys[0]))
    x, y = _attacked_rows(model, "test", settings)
    objective = attacks.untargeted(model.likelihood, y)
    clean_uncertainty, _ = model.uncertainties(x)
    for radius in (0.0, *settings.radii):
        ball, steps = Ball.about(x, radius, box), settings.steps if radius else 0
        perturbed = {
            "noise": attacks.random_corner(ball, rng),
            "fgsm": attacks.fgsm(model, objective, x, ball),
            "pgd": attacks.pgd(model, objective, x, ball, steps, settings.restarts, rng)[0],
        }
        for attack, inputs in perturbed.items():
            yield Measurement("test", "risk", model.risk(inputs, y), attack, radius)
        for metric, value in _uncertainty(model, perturbed["pgd"], clean_uncertainty).items():
            yield Measurement("test", metric, value, "pgd", radius)
    ood_x, _ = _attacked_rows(model, "ood", settings)
    for metric, value in _uncertainty(model, ood_x, clean_uncertainty).items():
        yield Measurement("ood", metric, value)
    yield from _targeted_attack(model, x, y, box, settings.steps, rng)


def _uncertainty(model: FittedModel, x: Array, clean_uncertainty: Array) -> dict[str, float]:
    """The mean uncertainties at x, and the AUROC with which they tell x from clean rows."""
    from scipy.stats import mannwhitneyu  # slow to import

    total, epistemic = model.uncertainties(x)
    auroc = mannwhitneyu(total, clean_uncertainty).statistic / (len(x) * len(clean_uncertainty))
    return {
        "uncertainty": float(total.mean()),
        "disagreement": float(epistemic.mean()),
        "detection": float(auroc),
    }


def _targeted_attack(
    model: FittedModel, x: Array, y: Array, box: Box, steps: int, rng: np.random.Generator
) -> Iterator[Measurement]:
    start = model.outputs(x).mean(axis=0)[:, 0]
    if model.likelihood.classifies:  # a random wrong class
        classes = model.likelihood.outputs
        target = (y + rng.integers(1, classes, len(y))) % classes
    else:  # one standard deviation of y away, towards its mean so that the model can attain it
        target = start + np.copysign(model.scaling.y_std[0], model.scaling.y_mean[0] - start)
    objective = attacks.targeted(model.likelihood, target, start)
    _, distances = attacks.smallest_perturbation(model, objective, x, box, steps, rng)
    median = np.median(np.minimum(distances, box.high - box.low))
    yield Measurement("test", "smallest_radius", float(median), "targeted")
    yield Measurement("test", "reached", float(np.isfinite(distances).mean()), "targeted")


def _attacked_rows(model: FittedModel, split: str, settings: Attacks) -> tuple[Array, Array]:
    points = model.dataset[split]
    return points.x[: settings.points], points.y[: settings.points]
