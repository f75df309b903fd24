"""Comparing several models on the same replicates: paired tests of all pairs, and mean ranks."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtr

from bdl_assets.core.arrays import Array
from bdl_assets.stats.bounds import Differences


@dataclass(frozen=True)
class Pairs:
    """The first model's loss less the second's, each [model, model].

    Bounds and p-values are two-sided, and hold for all pairs at once by Bonferroni's correction.
    """

    mean: Array
    low: Array
    high: Array
    p: Array

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")  # two models may be the same
    def of(cls, losses: Array, alpha: float, overlap: float = 0.0) -> Self:
        """`losses` is [replicate, model]."""
        pairs = math.comb(losses.shape[1], 2)
        gaps = Differences.of(losses[:, :, None] - losses[:, None], overlap)
        t = np.where(gaps.mean == 0, 0, np.abs(gaps.mean) / gaps.stderr)
        p = np.minimum(2 * pairs * stdtr(gaps.n - 1, -t), 1)
        return cls(gaps.mean, gaps.lower(alpha / 2 / pairs), gaps.upper(alpha / 2 / pairs), p)


def may_be_best(losses: Array, alpha: float, overlap: float = 0.0) -> Array:
    """The models that no other is shown to beat, which hold the true best with probability 1 − α.

    One replicate shows nothing, and gives only its own best.
    """
    gaps = Differences.of(losses[:, :, None] - losses[:, None], overlap)
    unbeaten = (gaps.lower(alpha / (losses.shape[1] - 1)) <= 0).all(axis=1)
    return np.asarray(unbeaten | (gaps.mean <= 0).all(axis=1))


def mean_ranks(losses: Array) -> Array:
    """From [block, model] to each model's mean rank, the best having 1."""
    from scipy.stats import rankdata  # slow to import

    return rankdata(losses, axis=1).mean(axis=0)


def critical_difference(models: int, blocks: float, alpha: float) -> float:
    """Nemenyi's: by chance, some two mean ranks differ by more with probability α (Demšar 2006)."""
    from scipy.stats import studentized_range

    quantile = studentized_range.ppf(1 - alpha, models, np.inf) / math.sqrt(2)
    return float(quantile * math.sqrt(models * (models + 1) / (6 * blocks)))
