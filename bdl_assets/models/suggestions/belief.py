"""What the results say of the candidates: the model's prediction, mixed with a Gaussian process's.

On a few dozen rows, networks agree with each other even where nothing has been tried. A process
does not, and it says how the errors of two candidates are tied. Held-out errors decide the shares.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr

from bdl_assets.core.arrays import Array
from bdl_assets.models.predict.heads import ERROR_SHAPE
from bdl_assets.models.predict.quantiles import Quantiles
from bdl_assets.models.suggestions.places import Places
from bdl_assets.models.suggestions.process import Process
from bdl_assets.models.suggestions.warp import Warp

MAX_RESULTS = 1000  # that the process sees. Half are the best, and half are drawn from the others
_DRAWS = 2048
_SHARES = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class Belief:
    """The distribution of each candidate's result, and their joint draws."""

    distribution: Quantiles
    candidates: Places
    process: Process
    skill: float  # by how much the held-out errors are smaller than a constant's, as a share

    @classmethod
    def of(
        cls,
        places: Places,
        results: pd.DataFrame,
        networks: Quantiles | None,
        sign: int,
        random: np.random.Generator,
    ) -> Self:
        """`places` are those of the results, and then of the candidates.

        `results` has `y` and the networks' `held_out` mean. `sign` is that of a better result.
        Without `networks` the distribution is the process's alone.
        """
        warp = Warp.of(results["y"].to_numpy(), sign)
        results = results.assign(z=warp(results["y"].to_numpy()), row=np.arange(len(results)))
        by_place = results.groupby(places[: len(results)].identities)
        means = by_place.mean().assign(row=by_place["row"].first(), repeats=by_place.size())
        squares = np.square(results["z"] - by_place["z"].transform("mean")).sum()
        scatter = squares / max(len(results) - len(means), 1)
        best_first, half = (
            np.argsort(-sign * means["y"].to_numpy(), kind="stable"),
            MAX_RESULTS // 2,
        )
        means = means.iloc[np.r_[best_first[:half], random.permutation(best_first[half:])[:half]]]
        rows, z, repeats = (means[name].to_numpy() for name in ("row", "z", "repeats"))
        process = Process.fit(places[rows], z, repeats, scatter, random)

        candidates = places[len(results) :]
        mean, variance = process.moments(candidates)
        own = Quantiles(warp.undone(mean + np.outer(ERROR_SHAPE, np.sqrt(variance))).T)
        means = means.assign(process=process.held_out_means)
        if networks is None:
            return cls(own, candidates, process, _share_and_skill(means, process.held_out_means)[1])
        scored = means.dropna()
        share, skill = _share_and_skill(scored, warp(scored["held_out"].to_numpy()))
        mixed = Quantiles.average([own, networks], [1 - share, share])
        return cls(mixed, candidates, process, skill)

    def draws(self, rows: Array, random: np.random.Generator, *, own_luck: bool = True) -> Array:
        """[row, draw]. The process's correlations tie the rows together, by a Gaussian copula.

        Without their `own_luck`, rows at one place have the same noise too.
        """
        variances, axes = np.linalg.eigh(self.process.covariance(self.candidates[rows]))
        root = axes * np.sqrt(variances.clip(1e-12) + own_luck * self.process.noise)
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        scores = root @ random.standard_normal((len(rows), _DRAWS // 2))
        logits = logit(ndtr(scores.clip(-7, 7)))
        return self.distribution[rows].at_logits(np.hstack([logits, -logits]))


def _share_and_skill(scored: pd.DataFrame, networks: Array) -> tuple[float, float]:
    """The networks' share is its posterior mean, if held-out errors are Laplace distributed."""
    if len(scored) < 2:
        return 1, np.nan
    y, process = scored["z"].to_numpy(), scored["process"].to_numpy()
    errors = np.abs(y - process - np.outer(_SHARES, networks - process)).mean(axis=1).clip(1e-300)
    share = np.average(_SHARES, weights=(errors.min() / errors) ** len(y))
    of_constant = np.abs(y - np.median(y)).mean().clip(1e-300)
    return float(share), float(1 - np.interp(share, _SHARES, errors) / of_constant)
