"""Successive halving (Karnin et al. 2013): the best of some candidates, from few trials of each."""

import math
from typing import NamedTuple

import numpy as np

from bdl_assets.core.arrays import Array

# The trials of a candidate after each round, as a share of the replicates that judge the winner.
# A wrong choice looks like an effect of the architecture, so it must get rarer as tests get keener.
_SHARES = (0.1, 0.2, 0.4)


class Round(NamedTuple):
    candidates: int  # the best so many take part
    trials: int  # that each of them has by its end


class Halving(NamedTuple):
    trials: tuple[int, ...]  # that each candidate is to have by now
    winner: int | None = None


def rounds(candidates: int, replicates: int) -> list[Round]:
    counts = candidates, min(candidates, math.ceil(math.sqrt(candidates)) + 1), 2
    return [Round(n, math.ceil(s * replicates)) for n, s in zip(counts, _SHARES, strict=True)]


def total_trials(schedule: list[Round]) -> int:
    before = [0, *(each.trials for each in schedule[:-1])]
    return sum(
        each.candidates * (each.trials - had) for each, had in zip(schedule, before, strict=True)
    )


def standing(errors: Array, schedule: list[Round]) -> Halving:
    """Replays the rounds as far as the log errors, [trial, candidate], go.

    An error is NaN until it is known, and infinite if the fit failed. Fewer failures go first, and
    then the lower mean over the other trials.
    """
    trials, ranked = np.zeros(errors.shape[1], int), np.arange(errors.shape[1])
    for each in schedule:
        ranked = ranked[: each.candidates]
        trials[ranked] = each.trials
        known = errors[: each.trials, ranked]
        if np.isnan(known).any():
            return Halving(tuple(trials.tolist()))
        failed = np.isposinf(known)
        means = np.where(failed, 0, known).sum(axis=0) / np.maximum((~failed).sum(axis=0), 1)
        ranked = ranked[np.lexsort((means, failed.sum(axis=0)))]
    return Halving(tuple(trials.tolist()), int(ranked[0]))
