"""What an experiment measures of each fit: risks, bands, and what attacks do to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import mannwhitneyu

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.data.dataset import Dataset
from bdl_assets.evaluation import attacks
from bdl_assets.inference import members
from bdl_assets.inference.method import Fit, Predictive
from bdl_assets.inference.posterior import prior_variance
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.perturbation import Ball, Box
from bdl_assets.work.fitted import FittedModel

VERSION = 1  # raise it when a measurement is added or changed
_SPLITS = ("train", "validation", "test")
_X = np.linspace(-1, 1, 201)[:, None]
_PRIOR_DRAWS = 500


@dataclass(frozen=True)
class Attacks:
    radii: tuple[float, ...]
    steps: int = 20
    restarts: int = 3
    points: int = 256  # the first so many of a split


@dataclass(frozen=True)
class Probe:
    draws: int
    curve: bool = False  # trace a function of one input
    attacks: Attacks | None = None
    every_attack: bool = False  # on test rows; or else PGD alone, on every split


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
        found = [*_risks(model), *(_bands(model) if probe.curve else ())]
        if probe.attacks:
            attack = _every_attack if probe.every_attack else _robust_risks
            found += attack(model, probe.attacks, Box(*task.box))
        results.append(found)
    return results


def _risks(model: FittedModel) -> Iterator[Measurement]:
    for split in _SPLITS:
        points = model.dataset[split]
        yield Measurement(split, "risk", model.risk(points.x, points.y))
        if points.has_signal:
            yield Measurement(split, "excess_risk", model.risk(points.x, points.signal))


def _bands(model: FittedModel) -> Iterator[Measurement]:
    functions = {"": model.outputs(_X)[..., 0]}
    if scale := getattr(model.fit.config, "prior_scale", None):
        # Without data, the posterior is the prior, and so is its mean-field approximation.
        network, rng = model.fit.network, generator("prior", int(model.fit.keys[0]))
        weights = rng.standard_normal((1, _PRIOR_DRAWS, network.parameters), np.float32)
        weights *= np.sqrt(prior_variance(network, scale))
        outputs = members.outputs(network, weights, model.scaling.inputs(_X), model.engine)
        functions["prior_"] = model.scaling.restore(Predictive.of(outputs, np.ones(1))).draws[0]
    for prefix, draws in functions.items():
        for name, values in (("mean", draws.mean(axis=0)), ("std", draws.std(axis=0))):
            for x, value in zip(_X[:, 0], values, strict=True):
                yield Measurement(None, prefix + name, value, x=x)


def _robust_risks(model: FittedModel, settings: Attacks, box: Box) -> Iterator[Measurement]:
    rng = generator("attacks", int(model.fit.keys[0]))
    for split in _SPLITS:
        x, y = _first(model, split, settings)
        for radius in settings.radii:
            ball, aim = Ball.about(x, radius, box), attacks.away_from(y)
            moved, _ = attacks.pgd(model, aim, x, ball, settings.steps, settings.restarts, rng)
            yield Measurement(split, "risk", model.risk(moved, y), "pgd", radius)


def _every_attack(model: FittedModel, settings: Attacks, box: Box) -> Iterator[Measurement]:
    rng, (x, y) = generator("attacks", int(model.fit.keys[0])), _first(model, "test", settings)
    aim, clean = attacks.away_from(y), model.doubts(x)[0]

    def doubts(
        at: Array, split: str, attack: str | None = None, radius: float | None = None
    ) -> Iterator[Measurement]:
        whole, disagreement = model.doubts(at)
        detection = mannwhitneyu(whole, clean).statistic / (len(at) * len(x))  # the AUROC
        values = {"uncertainty": whole, "disagreement": disagreement, "detection": detection}
        for metric, value in values.items():
            yield Measurement(split, metric, float(np.mean(value)), attack, radius)

    for radius in (0.0, *settings.radii):
        ball, steps = Ball.about(x, radius, box), settings.steps if radius else 0
        moved = {
            "noise": attacks.noise(ball, rng),
            "fgsm": attacks.fgsm(model, aim, x, ball),
            "pgd": attacks.pgd(model, aim, x, ball, steps, settings.restarts, rng)[0],
        }
        for name, at in moved.items():
            yield Measurement("test", "risk", model.risk(at, y), name, radius)
        yield from doubts(moved["pgd"], "test", "pgd", radius)
    yield from doubts(_first(model, "ood", settings)[0], "ood")

    start = model.outputs(x).mean(axis=0)[:, 0]
    if model.classifies:
        count = model.fit.network.outputs
        target = (y + rng.integers(1, count, len(y))) % count
    else:  # one standard deviation of y, towards its mean and so within reach
        target = start + np.copysign(model.scaling.y_std[0], model.scaling.y_mean[0] - start)
    aim = attacks.towards(target, start)
    _, distances = attacks.smallest_perturbation(model, aim, x, box, settings.steps, rng)
    median = np.median(np.minimum(distances, box.high - box.low))
    yield Measurement("test", "smallest_radius", float(median), "targeted")
    yield Measurement("test", "reached", float(np.isfinite(distances).mean()), "targeted")


def _first(model: FittedModel, split: str, settings: Attacks) -> tuple[Array, Array]:
    points = model.dataset[split]
    return points.x[: settings.points], points.y[: settings.points]
