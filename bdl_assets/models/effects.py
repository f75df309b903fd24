"""The effects of levels, words and codes on the target, learnt by a linear mixed model.

A column of many levels becomes a few inputs: its effect on each response, and how well that is
known. Each block of tokens has a prior variance of its own, found by MacKay's (1992) updates, so a
rare level is shrunk toward the rest by as much as the data ask. No row's input has seen its target.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.models.predict.features import Features
from bdl_assets.tables.columns import Column, NumberColumn

_BINS, _MAX_FEATURES, _MAX_VALUES = 6, 150, 10_000_000  # of the other columns, held equal
_UPDATES, _MAX_STEPS, _TOLERANCE = 6, 120, 1e-3
_PRECISIONS = 1e-2, 1e4  # of a prior, relative to the noise's
_INNER_FOLDS, _FEW_ROWS = 5, 1500  # with few rows there are twice as many
_VALUES_AT_ONCE = 10_000_000
# A number acts as a code if its values' effects have this variance, as a share of the noise's, and
# together this many degrees of freedom.
_CODE_VARIANCE, _CODE_DEGREES = 0.1, 6


@dataclass(frozen=True)
class _Regression:
    """Ridge regressions on one design, each with its own row weights and prior, solved together."""

    dense: Array  # [row, feature]
    tokens: sparse.csr_array  # [row, token]
    blocks: Array  # [feature or token]: the index of its prior

    def times(self, coefficients: Array) -> Array:
        cut = self.dense.shape[1]
        return self.dense @ coefficients[:cut] + self.tokens @ coefficients[cut:]

    def transposed_times(self, values: Array) -> Array:
        return np.concatenate([self.dense.T @ values, self.tokens.T @ values])

    def counts(self, weights: Array) -> Array:
        """The diagonal of the weighted Gram matrix, [feature or token, problem]."""
        return np.concatenate([np.square(self.dense).T @ weights, self.tokens.power(2).T @ weights])

    def solve(self, y: Array, weights: Array, precisions: Array, start: Array | None) -> Array:
        """By conjugate gradients. y and weights are [row, problem]; precisions [block, problem]."""
        penalty = precisions[self.blocks]
        scale = 1 / (self.counts(weights) + penalty)

        def gram(vectors: Array) -> Array:
            return self.transposed_times(weights * self.times(vectors)) + penalty * vectors

        wanted = self.transposed_times(weights * y)
        solution = np.zeros_like(wanted) if start is None else start.copy()
        residual = wanted - gram(solution)
        direction = scale * residual
        size, enough = (residual * direction).sum(0), _TOLERANCE**2 * (scale * wanted**2).sum(0)
        for _ in range(_MAX_STEPS):
            if (size <= enough).all():
                break
            product = gram(direction)
            step = size / (direction * product).sum(0).clip(1e-300)
            solution += step * direction
            residual -= step * product
            last, size = size, (scale * residual**2).sum(0)
            direction = scale * residual + size / last.clip(1e-300) * direction
        return solution

    def priors(self, responses: Array, weights: Array) -> tuple[Array, Array]:
        """Each block's precision and degrees of freedom, [block, problem], for each weighting.

        The degrees are a trace, which one random probe estimates.
        """
        random, problems = generator("effects"), weights.shape[1]
        y = responses @ random.choice([-1.0, 1.0], responses.shape[1])
        probe = random.choice([-1.0, 1.0], (len(self.blocks), 1))
        targets = np.repeat(np.column_stack([y, self.times(probe)]), problems, axis=1)
        sums = sparse.csr_array((np.ones(len(self.blocks)), (self.blocks, range(len(self.blocks)))))
        precisions, rows, solution = np.full((sums.shape[0], problems), 3.0), weights.sum(0), None
        for _ in range(_UPDATES):
            solution = self.solve(targets, np.tile(weights, 2), np.tile(precisions, 2), solution)
            fitted, probed = np.split(solution, 2, axis=1)
            degrees = (sums @ (probe * probed)).clip(0.1)
            squares = (weights * np.square(y[:, None] - self.times(fitted))).sum(0)
            noise = squares / np.maximum(rows - degrees.sum(0), rows / 20)
            precisions = (noise * degrees / (sums @ fitted**2).clip(1e-300)).clip(*_PRECISIONS)
        return precisions, degrees

    def effects(
        self, responses: Array, weights: Array, precisions: Array, usual: Array
    ) -> list[Array]:
        """For each weighting, [token, response and then how well the token is known, 0 to 1].

        The latter is under the `usual` precisions, so that it means the same in every fold.
        """
        count, cut, effects = responses.shape[1], self.dense.shape[1], []
        at_once = max(1, _VALUES_AT_ONCE // (count * (len(weights) + len(self.blocks))))
        for first in range(0, weights.shape[1], at_once):
            w, prior = (each[:, first : first + at_once] for each in (weights, precisions))
            y = np.tile(responses, w.shape[1])
            solution = self.solve(y, w.repeat(count, 1), prior.repeat(count, 1), None)
            counts = self.counts(w)
            known = counts / (counts + usual[self.blocks])
            parts = zip(np.split(solution, w.shape[1], axis=1), known.T, strict=True)
            effects += [np.column_stack(part)[cut:] for part in parts]
        return effects


@dataclass(frozen=True)
class Effects:
    columns: list[Column]  # with the effects that all rows give
    # [row, input], for the inputs that are effects. Each row's are learnt without its fold.
    held_out: Array
    by_fold: list[Array]  # the same while a fold is held out, so learnt without that fold either

    @classmethod
    def learn(
        cls,
        columns: Sequence[Column],
        values: Sequence[Array],
        responses: Array,
        weights: Array,
        folds: Array,
        training: Sequence[Array],
        units: Array,
    ) -> Self:
        """`training` marks each fold's training rows. Rows of one unit are held out together."""
        columns, rows = _with_codes(columns, values, responses, weights), len(responses)
        tokens = {at: c.tokens(values[at]) for at, c in enumerate(columns) if len(c.token_kinds)}
        if not tokens:
            return cls(columns, np.empty((rows, 0)), [np.empty((rows, 0))] * len(training))
        regression = _regression(columns, values, tokens)
        ends = np.cumsum([each.shape[1] for each in tokens.values()])[:-1]

        def inputs(effects: Array, chosen: Array) -> Array:
            parts = zip(tokens.values(), np.split(effects, ends), strict=True)
            return np.hstack([matrix[chosen] @ part for matrix, part in parts])

        outer = weights[:, None] * np.column_stack([*training, np.ones(rows)])
        precisions, _ = regression.priors(responses, outer)
        usual = precisions[:, -1:]
        *of_folds, of_all = regression.effects(responses, outer, precisions, usual)
        count = _INNER_FOLDS * (2 if rows < _FEW_ROWS else 1)
        inner = (generator("inner folds").permutation(units.max() + 1) % count)[units]
        by_fold = []
        for fold, effects in enumerate(of_folds):
            without = outer[:, [fold]] * (inner[:, None] != np.arange(count))
            found = regression.effects(responses, without, precisions[:, [fold] * count], usual)
            by_fold.append(inputs(effects, np.arange(rows)).astype(np.float32))
            for number, inner_effects in enumerate(found):
                chosen = np.flatnonzero(training[fold] & (inner == number))
                by_fold[-1][chosen] = inputs(inner_effects, chosen)
        held_out = by_fold[-1].copy()  # for the rows that no fold holds out
        for fold, each in enumerate(by_fold):
            held_out[folds == fold] = each[folds == fold]
        for at, effects in zip(tokens, np.split(of_all, ends), strict=True):
            columns[at] = replace(columns[at], effects=effects.astype(np.float32))
        return cls(columns, held_out, by_fold)


def _regression(
    columns: Sequence[Column], values: Sequence[Array], tokens: dict[int, sparse.csr_array]
) -> _Regression:
    rows = len(values[0])
    others = [
        column.plain_inputs(values[at])
        for at, column in enumerate(columns)
        if column.is_ordered or at not in tokens
    ]
    inputs, most = np.hstack([np.zeros((rows, 1)), *others]), _MAX_VALUES // rows
    features = Features.learn(inputs, _BINS, 1.0, min(_MAX_FEATURES, most, rows // 4))
    # The constant is large, so that its prior does not hold it back.
    dense = np.column_stack([features(inputs), np.full(rows, 30.0)])
    blocks = [np.r_[np.arange(len(features)) >= features.plain, 0].astype(int)]
    for at in tokens:
        blocks.append(max(1, *(each.max() for each in blocks)) + 1 + columns[at].token_kinds)
    return _Regression(dense, sparse.hstack(list(tokens.values()), "csr"), np.concatenate(blocks))


def _with_codes(
    columns: Sequence[Column], values: Sequence[Array], responses: Array, weights: Array
) -> list[Column]:
    """A number is also a category where the target jumps from one of its values to the next."""
    tried = [
        c.as_codes(v) if isinstance(c, NumberColumn) else c
        for c, v in zip(columns, values, strict=True)
    ]
    changed = [at for at, column in enumerate(tried) if column is not columns[at]]
    result = list(columns)
    if changed:
        tokens = {at: c.tokens(values[at]) for at, c in enumerate(tried) if len(c.token_kinds)}
        regression = _regression(tried, values, tokens)
        precisions, degrees = regression.priors(responses, weights[:, None])
        firsts = np.cumsum([regression.dense.shape[1], *(t.shape[1] for t in tokens.values())])
        for at, first in zip(tokens, firsts, strict=False):
            block = regression.blocks[first]
            if precisions[block] < 1 / _CODE_VARIANCE and degrees[block] > _CODE_DEGREES:
                result[at] = tried[at]
    return result
