"""A target that is a number. Its prediction is a quantile function."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.models.predict.heads import GaussianHead, Head, HeadName, HistogramHead
from bdl_assets.models.predict.networks import Component
from bdl_assets.models.predict.quantiles import (
    CRPS_LEVELS,
    MixtureCalibration,
    Quantiles,
    Recalibration,
    Rounded,
    crps,
)
from bdl_assets.models.tasks.bounds import bounded_targets, ceiling_of, floor_of
from bdl_assets.models.tasks.task import LEVEL, Columns, Mixture, Task
from bdl_assets.nets.likelihood import ConstantGaussian, Likelihood
from bdl_assets.tables import notes
from bdl_assets.tables.disclosure import smoothed
from bdl_assets.tables.notes import Note
from bdl_assets.tables.options import Roles, TableError
from bdl_assets.tables.outliers import lone_values
from bdl_assets.tables.values import Cells

_TAIL_INDEX = 4.0  # beyond the errors that were seen; real ones seldom fall off exponentially


@dataclass(frozen=True, kw_only=True)
class NumberTask(Task[Quantiles]):
    floor: float = -np.inf  # no prediction lies below it
    ceiling: float = np.inf
    # [2, input]: the values that were seen, rounded outwards, or NaN for an input without edges
    input_range: Array = field(default_factory=lambda: np.array([[-np.inf], [np.inf]]))

    name = "regression"
    stored_name = "number"
    whole: ClassVar[bool] = False
    region_noun = "intervals"
    importance_error = "mae"
    recipe_file = "recipes.toml"
    default_head: ClassVar[HeadName] = "gaussian"
    calibration_type: ClassVar[Any] = MixtureCalibration

    @classmethod
    def suits(cls, cells: Cells, roles: Roles) -> bool:
        return True  # `read` says what is wrong with any other column

    @classmethod
    def read(cls, cells: Cells, roles: Roles) -> pd.Series:
        name = roles.target
        if (kind := cells.kind(name)) != "number":
            content = "nothing"
            if example := next(filter(None, cells.categories(name)), "")[:40]:
                noun = "text" if kind == "category" else f"{kind}s"
                content = f"{noun}, such as {example!r}"
            raise TableError(
                f"the target {name!r} holds {content}, and must hold numbers.",
                suggests_misreading=True,
            )
        return pd.Series(cells.values(name, "number"))

    @classmethod
    def learn(cls, targets: pd.Series, name: str) -> tuple[Self, Array]:
        y = targets.to_numpy(copy=True)
        if not y.std() > 1e-14 * np.abs(y).max():
            raise InputError(f"the target {name!r} is constant: it is {y[0]:g} in every row.")
        return cls(), y

    def read_new(self, cells: Cells, name: str) -> Array:
        return cells.values(name, "number")

    def notes(self, cells: Cells, roles: Roles, y: Array, numeric: Columns) -> list[Note]:
        return [
            *notes.first_placeholder_warnings({roles.target: y} | numeric),
            *notes.total_warnings(y),
            *(() if roles.task else notes.class_like_notes(y, roles.target)),
        ]

    def bounded_targets(self, inputs: Array, y: Array) -> Array:
        return bounded_targets(inputs, y)

    def responses(self, y: Array, exposure: Array) -> tuple[Array, Array]:
        return GaussianHead.compressing(y).targets(y)[:, None].astype(float), exposure

    def of_rows(self, inputs: Array, y: Array) -> tuple[Self, list[Note]]:
        return replace(self.within(inputs), floor=floor_of(y), ceiling=ceiling_of(y)), []

    def head(self, name: HeadName, y: Array, exposure: Array) -> Head:
        if name == "histogram":
            return HistogramHead.learn(y)
        if name == "log_gaussian":
            return GaussianHead.compressing(y, may_take_logarithm=self.floor >= 0)
        return GaussianHead.learn(y)

    def pilot(self, y: Array, responses: Array) -> tuple[Likelihood, Array, Array]:
        """It learns the mean of the standardised response and rank, which no tail dominates."""
        y = responses[:, 0]
        ranks = pd.Series(y).rank().to_numpy()
        both = [((each - each.mean()) / (each.std() or 1)).clip(-4, 4) for each in (y, ranks)]
        tamed = ((both[0] + both[1]) / 2).astype(np.float32)
        return ConstantGaussian(), tamed, np.ones((len(y), 1))

    def calibrated(
        self, component: Component, outputs: Array, y: Array, masses: Array
    ) -> Component:
        """A recalibration gives the errors' shape to a Gaussian head, and tempers a histogram."""
        tuned = replace(component, head=component.head.tuned(outputs, y, masses))
        scores = self._rounded(_uncalibrated(tuned, outputs[None])).scores(y)
        return replace(tuned, calibration=Recalibration.fit(scores, masses, _TAIL_INDEX))

    def of_outputs(self, component: Component, outputs: Array) -> Quantiles:
        raw = _uncalibrated(component, outputs)
        return Quantiles.of(raw.at_logits(component.calibration.logits), self.floor)

    def disagreement(self, component: Component, outputs: Array) -> Array:
        """The variance of the networks' own predictions."""
        centres, count = component.head.centres(outputs), len(outputs)
        return np.asarray(sum(np.square(centres - sum(centres) / count))) / max(count - 1, 1)

    def point(self, component: Component, outputs: Array) -> Array:
        return component.head.mean_and_slopes(outputs, component.calibration)[0][:, None]

    def slopes(self, component: Component, outputs: Array, targets: Array) -> Array:
        return component.head.mean_and_slopes(outputs, component.calibration)[1]

    def forecast(self, prediction: Quantiles, y: Array) -> Array:
        return np.column_stack([prediction.at(CRPS_LEVELS), prediction.mean])

    def loss(self, forecasts: Array, y: Array, weights: Array) -> Array:
        """CRPS^(2/3) × RMSE^(1/3). The CRPS alone would neglect a long tail."""
        scores = np.average(crps(forecasts[..., :-1], y), axis=1, weights=weights)
        squared = np.average(np.square(forecasts[..., -1] - y), axis=1, weights=weights)
        return scores ** (2 / 3) * squared ** (1 / 6)

    def mix(self, parts: Sequence[Quantiles], shares: Sequence[float] | Array) -> Quantiles:
        return Quantiles.average(parts, shares)

    def bounded(self, prediction: Quantiles) -> Quantiles:
        return self._rounded(prediction.up_to(self.ceiling))

    def _rounded(self, prediction: Quantiles) -> Quantiles:
        return Rounded(prediction.values, prediction.floor) if self.whole else prediction

    def calibration(self, mixed: Quantiles, y: Array, masses: Array) -> Any:
        if self.whole:
            return MixtureCalibration.fit(mixed, y, masses, whole=True)
        return super().calibration(mixed, y, masses)

    def among(self, prediction: Quantiles, points: Array, doubt: Array) -> tuple[Quantiles, Array]:
        means = points[..., 0]
        variances = doubt * sum(np.square(means - prediction.mean)) / len(means)
        return self.widened(prediction, variances), variances

    def spread_out(
        self, prediction: Quantiles, epistemic: Array, factors: Array
    ) -> tuple[Quantiles, Array]:
        """The factors are on the noise, since a trend has added its own uncertainty already."""
        total = np.square(prediction.std)
        variances = np.maximum(total - epistemic, total / 20) * (np.square(factors) - 1)
        return self.widened(prediction, variances), variances

    def within(self, inputs: Array) -> Self:
        curves = (smoothed(each[~lone_values(each)]) for each in inputs.T)
        ends = np.column_stack([each[[0, -1]] if len(each) else [np.nan] * 2 for each in curves])
        return replace(self, input_range=np.where(np.isnan(self.input_range), np.nan, ends))

    def normal_scores(self, prediction: Quantiles, y: Array) -> Array:
        below = prediction.cdf(np.nextafter(y, -np.inf))
        return ndtri(((below + prediction.cdf(y)) / 2).clip(1e-4, 1 - 1e-4))

    def level_losses(self, prediction: Quantiles, y: Array) -> Array:
        """Winkler's interval score."""
        lower, upper = prediction.interval(LEVEL)
        return upper - lower + 2 / (1 - LEVEL) * np.abs(y - y.clip(lower, upper))

    def widened(self, prediction: Quantiles, variances: Array) -> Quantiles:
        plain = Quantiles(prediction.values, prediction.floor)
        wider = plain.moved(np.zeros(len(variances)), variances).values
        values = np.where(variances[:, None] > 0, wider, prediction.values)
        return self.bounded(Quantiles(values, prediction.floor))

    def predict(self, mixture: Mixture, inputs: Array, wanted: Array) -> tuple[Quantiles, Array]:
        """Beyond an input's range the networks level off and agree too well.

        So the prediction at the edge moves on by the lesser of two trends, if they agree: that
        just inside the edge, and that across the range. The greater counts as a standard deviation.
        """
        low, high = self.input_range
        edge = np.where(np.isnan(low), inputs, inputs.clip(low, high))
        if not (beyond := (np.abs(inputs - edge) > 0).any(axis=1)).any():
            distribution, variance = mixture(edge, wanted)
            return self.bounded(distribution), variance
        step = np.nan_to_num((inputs[beyond] - edge[beyond]).clip(low - high, high - low))
        reach = (np.abs(step) / np.where(high > low, high - low, 1)).max(axis=1)
        across = step / np.where(reach > 0, reach, 1)[:, None]
        probed = np.vstack([edge, edge[beyond] - step, edge[beyond] - across])
        found, variance = mixture(probed, np.r_[wanted | beyond, np.zeros(2 * len(step), bool)])
        distribution, variance = found[: len(edge)], variance[: len(edge)]
        at_edge = distribution[beyond]
        near, far = at_edge.mean - found[len(edge) :].mean.reshape(2, -1)
        far *= reach
        variance[beyond] += np.maximum(np.square(near), np.square(far))
        move = near.clip(np.minimum(far, 0), np.maximum(far, 0))
        distribution.values[beyond] = at_edge.moved(move, variance[beyond]).values
        return self.bounded(distribution), variance

    def point_of(self, prediction: Quantiles) -> Array:
        return prediction.mean[:, None]

    def uncertainty(self, prediction: Quantiles) -> Array:
        return prediction.std

    def columns(
        self, prediction: Quantiles, epistemic: Array, calibration: Any, level: float
    ) -> Columns:
        std, (lower, upper) = prediction.std, prediction.interval(level)
        epistemic_std = np.minimum(np.sqrt(epistemic), std)
        return {
            "mean": prediction.mean,
            "std": std,
            "lower": lower,
            "upper": upper,
            "epistemic_std": epistemic_std,
            "aleatoric_std": np.sqrt(np.square(std) - np.square(epistemic_std)),
        }

    def columns_given(self, prediction: Quantiles, y: Array) -> Columns:
        return {"log_density": prediction.log_density(y)}

    def covers(self, prediction: Quantiles, calibration: Any, y: Array, level: float) -> Array:
        lower, upper = prediction.interval(level)
        return (lower <= y) & (y <= upper)

    def point_scores(self, points: Array, y: Array) -> Columns:
        return {"y": y, "mean": points[:, 0]}

    def point_losses(self, points: Array, y: Array) -> Array:
        return np.abs(points[:, 0] - y)

    def scores(self, prediction: Quantiles, calibration: Any, y: Array) -> Columns:
        lower, upper = prediction.interval(LEVEL)
        return {
            "y": y,
            "mean": prediction.mean,
            "std": prediction.std,
            "lower": lower,
            "upper": upper,
            "log_density": prediction.log_density(y),
            "crps": crps(prediction.at(CRPS_LEVELS), y),
            "covered": (lower <= y) & (y <= upper),
        }

    def errors(self, scores: pd.DataFrame, weights: Array) -> dict[str, float]:
        errors = scores["y"] - scores["mean"]
        return {
            "rmse": float(np.sqrt(np.average(np.square(errors), weights=weights))),
            "mae": float(np.average(np.abs(errors), weights=weights)),
            "crps": float(np.average(scores["crps"], weights=weights)),
        }

    def misses(self, scores: pd.DataFrame) -> dict[str, float]:
        y = scores["y"]
        return {
            "above": int((y > scores["upper"]).sum()),
            "below": int((y < scores["lower"]).sum()),
        }

    def metrics(self, scores: pd.DataFrame, weights: Array) -> dict[str, float]:
        errors = self.errors(scores, weights)
        return {
            "l1": errors["mae"],
            "l2": errors["rmse"],
            "nll": -np.average(scores["log_density"], weights=weights),
            "crps": errors["crps"],
            "coverage_90": np.average(scores["covered"], weights=weights),
            "interval_width_90": np.average(scores["upper"] - scores["lower"], weights=weights),
        }


def _uncalibrated(component: Component, outputs: Array) -> Quantiles:
    parameters = np.asarray(sum(component.head.parameters(outputs.swapaxes(0, 1)))) / len(outputs)
    return Quantiles.of(component.head.quantiles(parameters), -np.inf)
