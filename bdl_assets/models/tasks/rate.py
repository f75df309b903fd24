"""A count or an amount whose mean is proportional to an exposure, such as years insured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import kl_div

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.models.predict.heads import Head, HeadName, RateHead
from bdl_assets.models.predict.networks import Component
from bdl_assets.models.predict.rates import Scatter
from bdl_assets.models.tasks.number import NumberTask
from bdl_assets.models.tasks.task import Mixture
from bdl_assets.tables.notes import Note
from bdl_assets.tables.options import Roles
from bdl_assets.tables.values import Cells


@dataclass(frozen=True, kw_only=True)
class RateTask(NumberTask):
    """Its recipes predict means alone. The mixture's calibration makes distributions of them."""

    stored_name = "rate"
    recipe_file = "rate_recipes.toml"
    default_head = "rate"
    calibration_type = Scatter

    @classmethod
    def suits(cls, cells: Cells, roles: Roles) -> bool:
        return roles.exposure is not None

    @classmethod
    def read(cls, cells: Cells, roles: Roles) -> pd.Series:
        y, name = super().read(cells, roles), str(roles.exposure)
        if cells.kind(name) != "number":
            raise InputError(f"the exposure {name!r} must hold numbers.")
        unexposed = (y > 0) & (cells.values(name, "number") == 0)
        for wrong, cause in ((y < 0, "is negative"), (unexposed, "is above 0 with no exposure")):
            if wrong.any():
                row = cells.frame.index[wrong.argmax()]
                raise InputError(f"the target {roles.target!r} {cause} in row {row}.")
        return y

    def responses(self, y: Array, exposure: Array) -> tuple[Array, Array]:
        mean = y.sum() / exposure.sum()
        rates = np.divide(y, exposure, out=np.full(len(y), mean), where=exposure > 0)
        deviation = np.sqrt(np.average(np.square(rates - mean), weights=exposure)) or 1
        return ((rates - mean) / deviation)[:, None], np.maximum(exposure / exposure.mean(), 1e-9)

    def bounded_targets(self, inputs: Array, y: Array) -> Array:
        return y  # the loss bounds each row's pull on the networks, and totals need every row

    def of_rows(self, inputs: Array, y: Array) -> tuple[Self, list[Note]]:
        return replace(self, floor=0.0), []

    def head(self, name: HeadName, y: Array, exposure: Array) -> Head:
        return RateHead.learn(y, exposure)

    def calibrated(
        self, component: Component, outputs: Array, y: Array, masses: Array
    ) -> Component:
        means = component.head.centres(outputs).mean(axis=0)
        factor = (masses @ y + 1e-300) / (masses @ means + 1e-300)
        return replace(component, head=replace(component.head, rate=component.head.rate * factor))

    def of_outputs(self, component: Component, outputs: Array) -> Any:
        means = component.head.centres(np.concatenate(outputs))
        return sum(means) / len(means)

    def forecast(self, prediction: Any, y: Array) -> Array:
        return prediction[:, None]

    def loss(self, forecasts: Array, y: Array, weights: Array) -> Array:
        """The Poisson deviance."""
        return 2 * np.average(kl_div(y, forecasts[..., 0].clip(1e-300)), axis=1, weights=weights)

    def mix(self, parts: Sequence[Any], shares: Sequence[float] | Array) -> Any:
        return sum(share * part for share, part in zip(shares, parts, strict=True))

    def bounded(self, prediction: Any) -> Any:
        return prediction

    def predict(self, mixture: Mixture, inputs: Array, wanted: Array) -> Any:
        return mixture(inputs, wanted)

    def widened(self, prediction: Any, variances: Array) -> Any:
        return replace(prediction, added=prediction.added + variances)
