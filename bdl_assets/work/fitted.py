"""One stored fit as a function of inputs in the data's own units."""

from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace

import numpy as np

from bdl_assets.core.arrays import Array, library_of
from bdl_assets.data.dataset import Dataset
from bdl_assets.evaluation import classification
from bdl_assets.evaluation.attacks import DifferentiableModel, ModelStep
from bdl_assets.inference import METHODS
from bdl_assets.inference.method import Fit
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Likelihood, Predictive
from bdl_assets.nets.loops import Loop, Passes
from bdl_assets.work.predicting import drawn
from bdl_assets.work.scaling import Scaling, stack


@dataclass(frozen=True)
class FittedModel(DifferentiableModel):
    method: str
    fit: Fit  # of one problem
    dataset: Dataset
    draws: int
    engine: Engine
    diverged: bool = False  # a diverged fit is treated as the constant predictor

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.of(stack([self.dataset], "train"), self.likelihood)

    @property
    def likelihood(self) -> Likelihood:
        return self.fit.likelihood

    def outputs(self, x: Array) -> Array:
        draws = self._predictive(x).draws[0]
        return draws if self.likelihood.classifies else draws[..., None]

    def input_gradient(self, x: Array, errors: Array) -> Array:
        if self.diverged:
            return np.zeros_like(x)
        method, scaling = METHODS[self.method], self.scaling
        gradient = method.input_gradient(self.fit, scaling.inputs(x), errors[None], self.engine)
        return (gradient * scaling.y_std / scaling.x_std)[0]

    def loop(self, step: ModelStep) -> Loop:
        """The torch engine keeps the draws on its device, unless they are linearised."""
        method, fit, scaling = METHODS[self.method], self.fit, self.scaling
        if self.engine.name != "torch" or self.diverged or method.CAPABILITIES.linearised:
            return super().loop(step)
        loop = self.engine.loop(
            fit.network,
            self.likelihood.loss,
            lambda passes, now: step(_DrawnNetworks(passes, now, self.likelihood), now),
        )
        model = {
            name: getattr(scaling, name).copy() for name in ("x_mean", "x_std", "y_mean", "y_std")
        }
        model["weights"] = method.drawn_weights(fit, self.draws).copy()
        return lambda state, given: loop({**state, **model}, given)

    def risk(self, x: Array, y: Array) -> float:
        """The error rate, or the mean squared error."""
        if self.likelihood.classifies:
            return classification.error_rate(self.outputs(x), y)
        return float(np.square(self.outputs(x)[..., 0].mean(axis=0) - y).mean())

    def uncertainties(self, x: Array) -> tuple[Array, Array]:
        """The total and the epistemic uncertainty at each point."""
        if self.likelihood.classifies:
            logits = self.outputs(x)
            return classification.entropy(logits), classification.mutual_information(logits)
        predictive = self._predictive(x)
        spread = predictive.draws[0].var(axis=0)
        return np.sqrt(spread + predictive.noise[0].mean(axis=0)), np.sqrt(spread)

    def _predictive(self, x: Array) -> Predictive:
        if self.diverged:
            outputs = np.zeros((1, self.draws, len(x), self.likelihood.outputs))
            return self.scaling.restore(self.likelihood.predictive(outputs, np.ones((1, 1, 1))))
        return drawn(self.method, self.fit, self.scaling, x, self.draws, self.engine)


@dataclass(frozen=True)
class _DrawnNetworks(DifferentiableModel):
    """A fitted model within a loop's step, where `now` holds its weights and its scaling."""

    passes: Passes
    now: SimpleNamespace
    likelihood: Likelihood

    def outputs(self, x: Array) -> Array:
        now = self.now
        outputs = self.passes.outputs(now.weights, (x - now.x_mean) / now.x_std)
        return outputs[0, ..., : self.likelihood.prediction_outputs] * now.y_std + now.y_mean

    def input_gradient(self, x: Array, errors: Array) -> Array:
        now, xp = self.now, library_of(errors)
        of_noise = [xp.zeros_like(errors)] * (self.likelihood.outputs - errors.shape[-1])
        errors = xp.concatenate([errors, *of_noise], axis=-1)[None]
        gradients = self.passes.input_gradient(now.weights, (x - now.x_mean) / now.x_std, errors)
        return (gradients.sum(axis=1) * now.y_std / now.x_std)[0]
