import numpy as np
import pytest
from scipy import stats

from bdl_assets.nets.randomness import batch_rows, epoch_order, kept_units

RATE = 0.2


@pytest.fixture(scope="module")
def dropped():
    """[network, step, layer, row, unit]; keys differ by single bits of either half."""
    keys = [0, 1, 2, 3, 2**32, 2**33, 2**32 + 1, 2**63]
    return ~np.array([[kept_units(k, s, 32, 6, 12, RATE) for s in range(48)] for k in keys])


def test_units_are_dropped_at_the_rate(dropped):
    assert stats.binomtest(int(dropped.sum()), dropped.size, RATE).pvalue > 1e-3


@pytest.mark.parametrize("axis", range(5), ids=["network", "step", "layer", "row", "unit"])
def test_masks_are_uncorrelated(dropped, axis):
    series = np.moveaxis(dropped, axis, 0).reshape(dropped.shape[axis], -1)
    correlations = np.corrcoef(series)[np.triu_indices(len(series), 1)]
    assert np.abs(correlations).max() * np.sqrt(series.shape[1]) < 4.5


@pytest.mark.parametrize("rows", [1, 7, 256, 1025])
def test_an_epoch_visits_each_row_once(rows):
    batches = [batch_rows(5, step, rows, 64) for step in range(-(-rows // 64))]
    assert sorted(np.concatenate(batches)) == list(range(rows))


def test_any_two_rows_are_as_likely_to_open_an_epoch():
    first, second = np.array([epoch_order(5, epoch, 10)[:2] for epoch in range(3000)]).T
    counts = np.bincount(first * 10 + second, minlength=100).reshape(10, 10)
    assert stats.chisquare(counts[~np.eye(10, dtype=bool)]).pvalue > 1e-3
