import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.core.formatting import significant
from bdl_assets.tabular.candidates import tied_with_best
from bdl_assets.tabular.comparison import BaselineComparison, Standing, fold_errors
from bdl_assets.tabular.wording import excess_in_words

STEADY = np.array([1.0, 1.02, 0.98, 1.01, 0.99])
UNSTEADY = np.array([0.7, 1.6, 0.8, 1.7, 1.0])


def compared(selected_folds=5, **errors):
    """Each predictor's error by fold. On the folds of the selection, the networks are exact."""
    rows = [
        (name, fold, fold >= 5, error)
        for name, untouched in errors.items()
        for fold, error in enumerate([*untouched, *[0 if name == "model" else 9] * 5])
    ]
    predictions = pd.DataFrame(rows, columns=["predictor", "fold", "chose", "mean"])
    predictions["chose"] |= predictions["fold"] >= 10 - selected_folds
    return BaselineComparison.of(fold_errors(predictions.assign(y=0.0, weight=1.0)))


@pytest.mark.parametrize(
    ("linear", "polynomial", "words", "verdict", "rival"),
    [
        (2 * STEADY, 3 * STEADY, "The model beats every", "supported", "linear"),
        (STEADY, 3 * STEADY, "The model is tied", "inconclusive", "linear"),
        (np.ones(5), 3 * STEADY, "The model is tied", "inconclusive", "linear"),
        (1.1 * STEADY, UNSTEADY, "The model is tied", "inconclusive", "polynomial"),
        (0.8 * UNSTEADY, 3 * STEADY, "The model is tied", "inconclusive", "linear"),
        (0.6 * UNSTEADY, 3 * STEADY, "The model cannot be told apart", "inconclusive", "linear"),
        (2 * STEADY, 0.5 * STEADY, "A baseline wins", "not_supported", "polynomial"),
        (np.zeros(5), STEADY, "A baseline wins", "not_supported", "linear"),
    ],
)
def test_only_a_gap_beyond_noise_on_untouched_rows_is_a_win(
    linear, polynomial, words, verdict, rival
):
    comparison = compared(model=np.ones(5), linear=linear, polynomial=polynomial)
    finding = comparison.finding
    assert finding.statement.startswith(words) and finding.estimate.verdict == verdict
    assert (comparison.rival, comparison.rows, comparison.scores["model"]) == (rival, 5, 1)


@pytest.mark.parametrize("selected_folds", [8, 10])
def test_without_enough_untouched_folds_nothing_wins(selected_folds):
    comparison = compared(selected_folds, model=STEADY, linear=5 * STEADY, polynomial=6 * STEADY)
    assert comparison.standing is Standing.UNTESTED and comparison.rows == 10
    assert "beat" not in comparison.finding.statement


def test_a_baseline_as_good_as_the_networks_is_seldom_said_to_be_beaten():
    errors = np.random.default_rng(0).lognormal(0, 0.3, (100, 2, 5))
    standings = [compared(model=ours, linear=theirs).standing for ours, theirs in errors]
    assert standings.count(Standing.NETWORKS_WIN) <= 6 and standings.count(Standing.TIED) >= 88


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(0, 1e300))
def test_a_number_of_any_size_is_short(value):
    assert len(significant(value)) <= 13 and len(excess_in_words(value)) <= 11


def test_noise_alone_makes_no_tie():
    errors = np.array([[1, 1.02, 0.5, 1.2], [1, 1.03, 2.1, 1.2]] * 3) * np.arange(1, 7)[:, None]
    assert tied_with_best(errors[:, [0, 1, 3]]).tolist() == [True, True, False]
    # The wild third one is not tied. It may even be far the best, so neither is the second.
    assert tied_with_best(errors).tolist() == [True, False, False, False]
