"""Folds keep groups together, and never train on the future."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.models.folds import Folding

quick = settings(derandomize=True, deadline=None, max_examples=30, database=None)


def shuffled_units(count, seed):
    rng = np.random.default_rng(seed)
    return rng.permutation(np.repeat(np.arange(count), rng.integers(1, 9, count)))


@quick
@given(st.integers(3, 40), st.integers(0, 99), st.integers(0, 12))
def test_no_group_is_in_two_splits(count, seed, replicate):
    groups = shuffled_units(count, seed)
    split = Folding.by_group("g", groups).split(seed, replicate)
    members = [set(groups[rows]) for rows in split.values()]
    assert all(members) and sum(map(len, members)) == count


@quick
@given(st.integers(20, 90), st.integers(0, 99), st.integers(0, 12))
def test_nothing_is_learnt_from_the_future(count, seed, replicate):
    times = shuffled_units(count, seed) * 0.5
    train, validation, test = Folding.by_time("t", times).split(seed, replicate).values()
    assert (
        times[train].max() < times[validation].min() <= times[validation].max() < times[test].min()
    )


def test_five_replicates_hold_out_every_row_once():
    folding = Folding(by="rows", column=None, units=np.arange(47))
    splits = [folding.split(0, replicate) for replicate in range(5)]
    assert (sum(split["validation"].astype(int) + split["test"] for split in splits) == 1).all()
