"""What `load_fit` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError, needs_extra
from bdl_assets.core.formatting import listed
from bdl_assets.data.dataset import Dataset
from bdl_assets.inference import METHODS, black_box, method_named
from bdl_assets.inference.chains import SamplingConfig
from bdl_assets.inference.method import Fit
from bdl_assets.inference.settings import Training
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.work.predicting import drawn
from bdl_assets.work.scaling import Scaling, stack


@dataclass(frozen=True, kw_only=True, eq=False)
class LoadedFit:
    """One stored fit. Its fields are those of its row in the table `fits`.

    `data` holds the rows of each split, as in `data["test"].x` and `data["test"].y`.
    """

    fit_id: str
    method: str
    variant: str
    width: int | None
    depth: int | None
    dataset: str
    replicate: int
    status: str
    data: Dataset = field(repr=False)
    _fit: Fit = field(repr=False)
    _size: int = field(repr=False)  # the largest ensemble of its study

    def predict(self, x: Any, draws: int | None = None) -> Array:
        """[draw, point] in the data's units, without the noise; a classifier's logits have a
        third axis.

        x is [point, input], or [point] if there is one input. `draws` defaults to the study's
        largest ensemble, and fewer draws are the first of more.
        """
        x, count = self._inputs(x), self._draws(draws)
        if self._is_black_box:
            is_stored = black_box.stored_at(self._fit, self._scaling.inputs(x)) is not None
            if not is_stored or count > self._fit.config.draws:
                return self._trained_again(x, max(count, self._fit.config.draws))[:count]
        return drawn(self.method, self._fit, self._scaling, x, count, FusedEngine()).draws[0]

    def to_torch(self, draws: int | None = None) -> list[Any]:
        """A `torch.nn.Module` for each draw, from [point, input] to [point, output].

        They take and give the data's own units. The output is the mean, or a logit for each class.
        """
        if self._is_black_box:
            raise InputError(f"{self.method} is your own method, so its networks are unknown.")
        if self.method not in METHODS:
            raise InputError(f"{self.method} is not a network. Use predict.")
        from bdl_assets.export.torch_modules import modules_of  # torch is slow to import

        return modules_of(METHODS[self.method], self._fit, self._scaling, self._draws(draws))

    def to_arviz(self) -> Any:
        """A sampler's chains, as the `xarray.DataTree` that ArviZ takes.

        `posterior` has the predictions at the points where the chains agree least, in and out of
        distribution. `kept` has the weights and the noise of the draws that predict. It
        stands in for `posterior` if the fit has no trace.
        """
        config, arrays = self._fit.config, self._fit.arrays
        if not isinstance(config, SamplingConfig):
            samplers = [
                name for name, each in METHODS.items() if issubclass(each.Config, SamplingConfig)
            ]
            raise InputError(
                f"{self.method} has no chains. Those that have are {listed(samplers)}."
            )
        try:
            from arviz_base import from_dict
        except ImportError:
            raise InputError(f"to_arviz {needs_extra('arviz')}") from None

        def by_chain(values: Array) -> Array:
            """The draws alternate between the chains, from their ends backwards."""
            whole = values[: len(values) - len(values) % config.chains]
            return whole.reshape(-1, config.chains, *values.shape[1:])[::-1].swapaxes(0, 1)

        mean, std = self._scaling.y_mean.item(), self._scaling.y_std.item()
        kept = {"weights": by_chain(arrays["weights"][0])}
        if self._fit.likelihood.constant_noise:
            kept["noise_std"] = std * np.sqrt(by_chain(arrays["noise"][0]))
        traces = arrays["trace"][0] * std + mean if "trace" in arrays else ()
        posterior = dict(zip(("prediction", "prediction_ood"), traces, strict=False)) or kept
        return from_dict({"posterior": posterior, "kept": kept}, dims={"weights": ["weight"]})

    @property
    def _is_black_box(self) -> bool:
        return isinstance(self._fit.config, black_box.BlackBoxConfig)

    @cached_property
    def _scaling(self) -> Scaling:
        return Scaling.of(stack([self.data], "train"), self._fit.likelihood)

    @cached_property
    def _trained_again(self) -> Callable[[Array, int], Array]:
        fit, train = self._fit, self.data["train"]
        return black_box.trained(fit.config, fit.network, train.x, train.y, int(fit.keys[0]))

    def _inputs(self, x: Any) -> Array:
        inputs = self._fit.network.inputs
        try:
            x = np.asarray(x, float)
        except (TypeError, ValueError):
            raise InputError("x must be an array of numbers.") from None
        x = x.reshape(-1, 1) if inputs == 1 and x.ndim < 2 else x
        if x.ndim != 2 or x.shape[1] != inputs or not len(x):
            raise InputError(f"x has the shape {x.shape}, and must be [point, {inputs}].")
        if not np.isfinite(x).all():
            raise InputError("x holds a value that is missing or infinite.")
        return x

    def _draws(self, draws: int | None) -> int:
        if draws is None:
            return self._size
        if not isinstance(draws, Integral) or draws < 1:
            raise InputError(f"draws is {draws!r}; it must be a whole number above 0.")
        fit = self._fit
        method = method_named(self.method, fit.config)
        key = method.cost(fit.network, Training(), fit.config, 1).draws_setting
        if key and draws > (most := getattr(fit.config, key)):
            raise InputError(f"draws is {draws}, and this fit has {key} = {most}.")
        return int(draws)
