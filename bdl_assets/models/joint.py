"""Joint draws of many rows, in which each row keeps its own calibrated distribution.

A Gaussian copula ties the rows together. Each row's normal score is the sum of its own noise and of
errors that it shares: the model's, its group's or its new level's, and that of being off the data.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from bdl_assets.core.arrays import Array
from bdl_assets.models.model import Model, NewRows
from bdl_assets.models.predict.distance import widening

_MAX_LEVERAGE = 0.5  # of a row's inputs. The networks shrink more than least squares would
_SHARED_SHIFT = 0.7  # the part of the error off the data that is the same for all such rows
_TOTAL_DRAWS, _VALUES_AT_ONCE = 2000, 2_000_000


@dataclass(frozen=True)
class _SharedNormals:
    """A standard normal for each draw of each group, the same wherever the group recurs."""

    seed: int
    count: int

    def of(self, groups: Array) -> Array:
        distinct, places = np.unique(groups, return_inverse=True)
        streams = (np.random.default_rng([self.seed, int(each)]) for each in distinct)
        return np.array([each.standard_normal(self.count) for each in streams])[places]


class _Draws:
    """What all rows share is drawn once, so they may come in any number of calls."""

    def __init__(self, model: Model, count: int, random: np.random.RandomState) -> None:
        self._model, self._count, self._random = model, count, random
        self._of_groups, self._of_levels = (
            _SharedNormals(random.randint(2**31), count) for _ in range(2)
        )
        self._slopes = random.standard_normal((len(model.encoding.mean), count))
        self._level, self._shift = random.standard_normal((2, count))

    def of(self, rows: NewRows, groups: Array | None) -> Iterator[tuple[slice, Array]]:
        model, count, random = self._model, self._count, self._random
        encoding, dependence = model.encoding, model.dependence
        if groups is None and dependence.by == "inputs":
            groups = pd.util.hash_pandas_object(pd.DataFrame(rows.inputs), index=False).to_numpy()
        groups = np.zeros(len(rows), int) if groups is None else groups
        # The variance of a mean of the training rows, as a share of one row's.
        of_mean = dependence.share / dependence.groups + (1 - dependence.share) / model.support.rows
        for part in rows.parts(max(1, _VALUES_AT_ONCE // count)):
            inputs = rows.inputs[part]
            prediction, epistemic = model.forecast(inputs)
            variances = np.square(prediction.std).clip(1e-300)
            # As in a linear regression, errors are alike where inputs are.
            directions = encoding.whitened(inputs) * np.sqrt(of_mean)
            leverages = np.square(directions).sum(axis=1, keepdims=True)
            directions *= np.sqrt(_MAX_LEVERAGE / np.maximum(leverages, _MAX_LEVERAGE))
            scores = np.sqrt(1 - dependence.share) * random.standard_normal((len(inputs), count))
            if dependence.share and len(inputs):
                scores += np.sqrt(dependence.share) * self._of_groups.of(groups[part])
            scores += np.sqrt(of_mean) * self._level + directions @ self._slopes
            scores /= np.sqrt(1 + of_mean + np.minimum(leverages, _MAX_LEVERAGE))
            if (is_new := rows.new_levels[part] > 0).any():
                share = (model.level_variances(inputs[is_new]) / variances[is_new]).clip(0, 0.95)
                shared = self._of_levels.of(rows.new_levels[part][is_new])
                scores[is_new] = _blended(scores[is_new], shared, share)
            off_the_data = (widening(model.reaches, inputs) > 1) * (epistemic / variances).clip(
                0, 1
            )
            scores = _blended(scores, self._shift, _SHARED_SHIFT * off_the_data)
            yield part, prediction.at_logits(log_ndtr(scores) - log_ndtr(-scores))


def draws(
    model: Model, rows: NewRows, count: int, random: np.random.RandomState, groups: Array | None
) -> Iterator[tuple[slice, Array]]:
    """[row, draw] for one part of the rows after another. `groups` numbers the rows' groups."""
    return _Draws(model, count, random).of(rows, groups)


def _blended(scores: Array, shared: Array, share: Array) -> Array:
    return np.sqrt(1 - share[:, None]) * scores + np.sqrt(share[:, None]) * shared


class Totals:
    """The sums of rows, which are added part by part. It holds the draws of each sum."""

    def __init__(self, model: Model) -> None:
        self._model, self._draws = model, _Draws(model, _TOTAL_DRAWS, np.random.RandomState(0))
        self._sums, self._means = np.zeros((0, _TOTAL_DRAWS)), np.zeros(0)

    def add(self, rows: NewRows, by: Array, groups: Array | None) -> None:
        """`by` numbers the sum that each row belongs to."""
        if (more := by.max(initial=0) + 1 - len(self._means)) > 0:
            self._sums = np.pad(self._sums, ((0, more), (0, 0)))
            self._means = np.pad(self._means, (0, more))
        for part, drawn in self._draws.of(rows, groups):
            np.add.at(self._sums, by[part], drawn)
        np.add.at(self._means, by, self._model.ask(rows, lambda each: each.mean))

    def table(self, level: float) -> pd.DataFrame:
        """The `mean`, `std`, `lower` and `upper` of each sum."""
        self._model.support.check(level)
        ends = [(1 - level) / 2, (1 + level) / 2]
        lower, upper = np.quantile(self._sums, ends, axis=1, method="nearest")
        std = self._sums.std(axis=1)
        return pd.DataFrame({"mean": self._means, "std": std, "lower": lower, "upper": upper})
