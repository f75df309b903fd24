import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.stats.race import FIRST_ROUND, Race, Standings


def raced(errors):
    race = Race(*errors.shape, alpha=0.05, margin=0.1)
    while not race.is_over:
        race.advance(errors)
    return race.counts


def noisy(means, noise=0.01, replicates=10, seed=0):
    rng = np.random.default_rng(seed)
    of_the_data = rng.normal(size=(replicates, 1))  # which pairing removes
    return np.array(means) + of_the_data + rng.normal(0, noise, (replicates, len(means)))


def test_the_poor_and_the_needlessly_dear_stop_after_the_first_round():
    assert raced(noisy([0.5, 0.3, 0.0, 0.02, 0.01, 0.4])).tolist() == [2, 2, 10, 2, 2, 2]


def test_a_favourite_that_began_with_luck_is_found_out():
    errors = noisy([0.15, 0.0], noise=0.005)
    errors[:FIRST_ROUND, 0] -= 0.11
    assert raced(errors)[1] == 10


def test_a_dear_one_that_is_better_by_the_margin_goes_on_alone():
    assert raced(noisy([0.5, 0.2, 0.2, 0.0])).tolist() == [2, 2, 2, 10]


def test_nothing_stops_while_noise_hides_the_differences():
    assert (raced(noisy([0.0] * 4, noise=1.0)) > FIRST_ROUND).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(3, 20), st.integers(2, 12), st.floats(0, 0.3))
def test_it_ends_with_a_favourite_that_none_it_stopped_can_beat_and_reads_only_what_it_ran(
    seed, replicates, candidates, noise
):
    errors = noisy(np.random.default_rng(seed).uniform(0, 0.4, candidates), noise, replicates, seed)
    counts = raced(errors)
    assert counts.min() >= FIRST_ROUND and counts.max() == replicates
    was_run = np.arange(replicates)[:, None] < counts
    final = Standings(np.where(was_run, errors, np.nan), 0.05, 0.1)
    assert counts[final.favourite] == replicates
    assert (final.upper[final.favourite, counts < replicates] < np.log1p(0.1)).all()
    others = np.where(was_run, errors, -9.0)
    assert raced(others).tolist() == counts.tolist()


def test_a_bound_covers_the_true_excess_as_often_as_it_says():
    means = np.array([0.0, 0.01, 0.02, 0.03, 0.04])
    bounds = [Standings(noisy(means, 0.02, 2, seed), 0.05, 0.1).upper for seed in range(400)]
    covered = np.array(bounds) >= means[:, None] - means
    assert covered[:, ~np.eye(5, dtype=bool)].mean() == pytest.approx(0.95, abs=0.02)
