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


def draws(
    model: Model, rows: NewRows, count: int, random: np.random.RandomState, groups: Array | None
) -> Iterator[tuple[slice, Array]]:
    """[row, draw] for one part of the rows after another. `groups` numbers the rows' groups."""
    encoding, dependence = model.encoding, model.dependence
    if groups is None and dependence.by == "inputs":
        groups = pd.util.hash_pandas_object(pd.DataFrame(rows.inputs), index=False).to_numpy()
    groups = np.zeros(len(rows), int) if groups is None else groups
    of_groups, of_levels = (_SharedNormals(random.randint(2**31), count) for _ in range(2))
    slopes = random.standard_normal((len(encoding.mean), count))
    level, shift = random.standard_normal((2, count))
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
            scores += np.sqrt(dependence.share) * of_groups.of(groups[part])
        scores += np.sqrt(of_mean) * level + directions @ slopes
        scores /= np.sqrt(1 + of_mean + np.minimum(leverages, _MAX_LEVERAGE))
        if (is_new := rows.new_levels[part] > 0).any():
            share = (model.level_variances(inputs[is_new]) / variances[is_new]).clip(0, 0.95)
            shared = of_levels.of(rows.new_levels[part][is_new])
            scores[is_new] = _blended(scores[is_new], shared, share)
        off_the_data = (widening(model.reaches, inputs) > 1) * (epistemic / variances).clip(0, 1)
        scores = _blended(scores, shift, _SHARED_SHIFT * off_the_data)
        yield part, prediction.at_logits(log_ndtr(scores) - log_ndtr(-scores))


def _blended(scores: Array, shared: Array, share: Array) -> Array:
    return np.sqrt(1 - share[:, None]) * scores + np.sqrt(share[:, None]) * shared


def totals(
    model: Model, rows: NewRows, by: Array, level: float, groups: Array | None
) -> pd.DataFrame:
    """The `mean`, `std`, `lower` and `upper` of the sum of the rows with each number in `by`."""
    model.support.check(level)
    count = by.max(initial=0) + 1
    sums = np.zeros((count, _TOTAL_DRAWS))
    for part, drawn in draws(model, rows, _TOTAL_DRAWS, np.random.RandomState(0), groups):
        np.add.at(sums, by[part], drawn)
    lower, upper = np.quantile(sums, [(1 - level) / 2, (1 + level) / 2], axis=1, method="nearest")
    means = np.bincount(by, model.ask(rows, lambda each: each.mean), count)
    return pd.DataFrame({"mean": means, "std": sums.std(axis=1), "lower": lower, "upper": upper})
