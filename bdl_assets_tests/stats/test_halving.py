import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.stats.bounds import ALPHA, Verdict
from bdl_assets.stats.halving import rounds, standing, total_trials
from bdl_assets.stats.optima import inner_optimum
from bdl_assets.stats.pooling import pooled_gain


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.integers(2, 30), st.integers(1, 50), st.integers(0, 1000))
def test_without_noise_the_best_wins_after_the_planned_trials(candidates, replicates, seed):
    schedule = rounds(candidates, replicates)
    truth = np.random.default_rng(seed).normal(size=candidates)
    known = np.full((schedule[-1].trials, candidates), np.nan)
    while (now := standing(known, schedule)).winner is None:
        known = np.where(np.arange(len(known))[:, None] < now.trials, truth, np.nan)
    assert now.winner == truth.argmin()
    assert sum(now.trials) == np.isfinite(known).sum() == total_trials(schedule)


def test_a_candidate_that_diverged_once_loses_to_one_that_never_did():
    errors = np.array([[-9, 0], [-9, 0], [np.inf, 0], [-9, 0]])
    assert standing(errors, rounds(2, 10)).winner == 1


@pytest.mark.parametrize("replicates", [10, 30])
@pytest.mark.parametrize("spread", [0.05, 0.15, 0.5])
def test_tuning_adds_no_false_valleys_to_a_flat_landscape(replicates, spread):
    """Each depth's best recipe has the same error, and the others lie about `spread` above it."""
    rng, schedule, noise = np.random.default_rng(0), rounds(9, replicates), 0.2

    def tuned_error():
        excess = np.abs(rng.normal(0, spread, 9))
        trials = excess + rng.normal(0, noise, (schedule[-1].trials, 9))
        return excess[standing(trials, schedule).winner] - excess.min()

    chosen = np.array([[tuned_error() for _ in range(5)] for _ in range(400)])
    errors = chosen + rng.normal(0, noise, (replicates, *chosen.shape))  # [replicate, case, depth]
    verdicts = [inner_optimum(case, ALPHA).verdict for case in errors.swapaxes(0, 1)]
    assert verdicts.count(Verdict.SUPPORTED) / len(verdicts) <= ALPHA
    studies = np.split(errors, 40, axis=1)
    pooled = [pooled_gain(each[..., 1:-1], each[..., [0, -1]], ALPHA).low > 0 for each in studies]
    assert np.mean(pooled) <= ALPHA
