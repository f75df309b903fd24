"""Which rows a model learns from, and how recipes are mixed."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bdl_assets.models.fit.mixture import Forecasts
from bdl_assets.models.fit.relevance import relevance
from bdl_assets.models.predict.features import Features
from bdl_assets.models.predict.quantiles import LEVELS, Quantiles
from bdl_assets.models.rows import ModelRows
from bdl_assets.models.table import prepare
from bdl_assets.models.tasks import NumberTask
from bdl_assets.tables.options import Reading, Roles
from bdl_assets.tables.outliers import far_values, lone_values

FRAME = pd.DataFrame(np.random.default_rng(0).normal(5, 1, (300, 3)), columns=["a", "b", "y"])


def rows_of(frame, **roles):
    return ModelRows.of(prepare(frame, Reading(), Roles("y", **roles)), seed=0)


def test_lone_cells_are_named_by_row_and_column_and_no_row_is_left_out():
    frame = FRAME.copy()
    frame.loc[[2, 16, 40], "y"], frame.loc[99, "b"] = [np.nan, 5000, -999], 99999
    rows = rows_of(frame)
    assert [each.text.flags.partition(". ")[0] for each in rows.remarks if each.warning] == [
        "Warning: 'y' is 5000 in row 17 and -999 in row 41, far from what the other rows suggest",
        "Warning: 'b' is 99999 in row 100, far from its other values",
    ]
    assert set(range(1, 301)) - set(rows.table.rows[rows.positions]) == {3}
    assert (rows.observed.min(), rows.observed.max()) == (-999, 5000)
    assert 1 < rows.y.min() < rows.y.max() < 9 and rows.encoding.columns[1].high < 10


def bounded_rows(frame):
    rows = rows_of(frame)
    assert len(rows) == len(frame)
    return set(rows.positions[rows.y != rows.observed])


@pytest.mark.parametrize(
    ("transform", "noise", "factor"),
    [(np.exp, 0.4, 1000), (np.exp, 0.4, 1e-3), (np.asarray, 0.02, -1), (np.asarray, 0.02, 3)],
)
def test_a_target_that_only_its_inputs_give_away_is_bounded(transform, noise, factor):
    y = transform(1.5 * FRAME["a"] + FRAME["b"] + noise * (FRAME["y"] - 5)).copy()
    assert not bounded_rows(FRAME.assign(y=y))
    y[7] *= factor
    assert bounded_rows(FRAME.assign(y=y)) == {7}


def test_far_targets_that_resemble_each_other_are_data():
    frame = pd.concat([FRAME + shift for shift in (0, 0.01, 0.02, 0.03)], ignore_index=True)
    special = frame.index % 120 == 0
    assert not bounded_rows(frame.assign(special=special, y=frame["y"] + 100 * special))
    assert not bounded_rows(frame.assign(y=frame["y"] + 100 * special))
    values = np.r_[FRAME["y"], 900, 1000, 1e6, -900]
    assert values[lone_values(values)].tolist() == [1e6, -900]


@pytest.mark.parametrize(
    ("law", "floor"),
    [
        (stats.norm(15, 3), -np.inf),
        (stats.uniform(5, 20), -np.inf),
        (stats.uniform(0, 20), 0),
        (stats.halfnorm(), 0),
        (stats.lognorm(0.4), 0),
        (stats.poisson(3), 0),
    ],
)
def test_a_positive_target_has_a_floor_only_if_it_piles_up_or_thins_out_there(law, floor):
    assert rows_of(FRAME.assign(y=law.ppf(np.linspace(0.002, 0.998, 300)))).task.floor == floor


def test_a_scale_s_crowded_ends_are_bounds():
    rows = rows_of(FRAME.assign(y=FRAME["y"].round().clip(4, 6)))
    assert (rows.task.floor, rows.task.ceiling) == (4, 6)


@pytest.mark.parametrize(
    "law", [stats.norm(), stats.lognorm(2), stats.pareto(1), stats.poisson(0.1), stats.t(2)]
)
@pytest.mark.parametrize("rows", [30, 1000])
def test_honest_tails_are_seldom_suspected(law, rows):
    samples = law.rvs((300, rows), random_state=0).astype(float)
    assert np.mean([far_values(sample).any() for sample in samples]) <= 0.02


def test_the_order_of_rows_does_not_matter_and_copies_are_weights():
    copied = pd.concat([FRAME, FRAME[:5]]).sample(frac=1, random_state=0)
    weighted = FRAME.assign(w=[2] * 5 + [1] * 295)
    assert rows_of(copied).fingerprint == rows_of(weighted, weight="w").fingerprint
    assert rows_of(copied).fingerprint != rows_of(FRAME).fingerprint
    assert "5 repeated rows" in rows_of(copied).remarks[-1].text.flags


def test_equal_rows_of_coarse_columns_stay_separate_observations():
    rows = rows_of(FRAME.round().clip(4, 6))
    assert len(rows) == 300 and rows.folding.by == "rows"
    indicators = pd.get_dummies(np.arange(300) % 12, dtype=float).add_prefix("is")
    assert rows_of(indicators.assign(y=FRAME["y"])).folding.by == "rows"


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2] * 150, "-2 in row 1"),
        ([1, None] * 150, "missing in row 1"),
        (0, "zero in every row"),
        ("heavy", "must hold numbers"),
        ([1] * 3 + [0] * 297, "too few rows"),
    ],
)
def test_wrong_weights_are_refused_with_their_cause(weights, message):
    with pytest.raises(ValueError, match=message):
        rows_of(FRAME.assign(w=weights), weight="w")


def test_relevance_finds_the_columns_that_matter_without_the_held_out_targets():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(800, 12))).add_prefix("x")
    rows = rows_of(frame.assign(y=frame["x3"] ** 2 + frame["x7"]))
    features, training = Features.learn(rows.inputs, 8, 1.0, 500), rows.training(0)
    found = relevance(rows, rows.inputs, features, training, key=0)
    assert found[[3, 7]].min() > 4 * np.delete(found, [3, 7]).max()
    rows.y[rows.folds == 0] = 0
    np.testing.assert_array_equal(relevance(rows, rows.inputs, features, training, key=0), found)


def test_opposite_errors_are_mixed_to_cancel_and_weights_decide_whose_rows_count():
    y = np.random.default_rng(0).normal(size=4000)
    guesses = [Quantiles(np.tile(stats.norm.ppf(LEVELS) + bias, (4000, 1))) for bias in (-3, 7, 30)]
    values = np.stack([NumberTask().forecast(guess, y) for guess in guesses])
    loss, costs = NumberTask().loss, np.ones(3)
    assert Forecasts(values, y, np.ones(4000), loss, costs).shares().tolist() == [0.7, 0.3, 0]
    y[:40] += 30
    weights = np.where(np.arange(4000) < 40, 1e6, 1)
    assert Forecasts(values, y, weights, loss, costs).shares().tolist() == [0, 0, 1]


@pytest.mark.parametrize(("bias", "expected"), [(0.02, [0, 1]), (0.2, [0.5, 0.5])])
def test_the_costlier_of_two_candidates_stays_only_if_it_matters(bias, expected):
    y = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    guesses = [Quantiles(np.tile(stats.norm.ppf(LEVELS) + b, (4000, 1))) for b in (-bias, bias)]
    values = np.stack([NumberTask().forecast(guess, y) for guess in guesses])
    forecasts = Forecasts(values, y, np.ones(4000), NumberTask().loss, np.array([9, 1]))
    assert forecasts.shares().tolist() == expected
