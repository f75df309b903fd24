"""Large categories, text, codes and ids, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from bdl_assets import BayesianClassifier, BayesianRegressor, load_model
from bdl_assets.models.effects import _Regression
from bdl_assets.models.fit.lengths import importances
from bdl_assets.models.rows import ModelRows
from bdl_assets.models.table import prepare
from bdl_assets.tables.encoding import learnt_inputs
from bdl_assets.tables.options import Reading, Roles
from bdl_assets.tabular.baselines import baseline_inputs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table_of(frame):
    return prepare(frame, Reading(), Roles("y"))


def rmse(found, truth):
    return np.sqrt(np.square(found - truth).mean())


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 2**32))
def test_conjugate_gradients_solve_each_weighted_ridge_regression(seed):
    rng = np.random.default_rng(seed)
    dense, tokens = rng.normal(size=(60, 3)), np.eye(12)[rng.integers(0, 12, 60)]
    y, weights, precisions = (
        rng.normal(size=(60, 2)),
        rng.random((60, 2)),
        rng.uniform(1, 5, (2, 2)),
    )
    regression = _Regression(dense, sparse.csr_array(tokens), np.repeat([0, 1], [3, 12]))
    x, found = np.hstack([dense, tokens]), regression.solve(y, weights, precisions, None)
    for at in range(2):
        gram = x.T * weights[:, at] @ x + np.diag(precisions[regression.blocks, at])
        exact = np.linalg.solve(gram, x.T @ (weights * y)[:, at])
        np.testing.assert_allclose(found[:, at], exact, atol=3e-3)


def test_the_prior_variance_of_the_levels_is_recovered():
    rng, codes = np.random.default_rng(0), np.arange(3000) % 600
    y = rng.normal(0, 0.5, 600)[codes] + rng.normal(size=3000)
    regression = _Regression(
        np.ones((3000, 1)), sparse.csr_array(np.eye(600)[codes]), np.r_[0, [1] * 600]
    )
    assert regression.priors(y[:, None], np.ones((3000, 1)))[0][1, 0] == pytest.approx(4, rel=0.25)


def test_no_effect_has_seen_its_own_row_or_the_fold_that_is_held_out():
    rng = np.random.default_rng(0)
    levels = pd.Series(rng.integers(0, 300, 900)).map("s{}".format)
    rows = ModelRows.of(table_of(pd.DataFrame({"shop": levels, "y": rng.normal(size=900)})), 0)
    effect = np.flatnonzero(learnt_inputs(rows.encoding.columns))[0]
    for inputs in (rows.inputs, rows.inputs_for(0)):
        assert abs(np.corrcoef(inputs[:, effect], rows.y)[0, 1]) < 0.1
    codes, training = rows.values[0], rows.training(0)
    only_held_out = ~np.isin(codes, codes[training])
    assert only_held_out.any() and not rows.inputs_for(0)[only_held_out, effect].any()


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """300 shops of four rows, one of two and one of one, and a note of two words."""
    rng = np.random.default_rng(0)
    codes, truth = np.r_[np.arange(1200) % 300, 300, 300, 301], rng.normal(0, 2, 302)
    truth[300] = 4
    names = np.array([f"s{code}" for code in range(300)] + ["Zanzibar", "Quixote"])
    grades = rng.choice(["senior", "junior"], len(codes))
    notes = [f"{grade} clerk{row}x" for row, grade in enumerate(grades)]
    y = truth[codes] + 3 * (grades == "senior") + rng.normal(0, 0.3, len(codes))
    folder = tmp_path_factory.mktemp("shops")
    BayesianRegressor(budget=0.3).fit(pd.DataFrame({"shop": names[codes], "note": notes}), y).save(
        folder
    )
    return load_model(folder), names, truth, folder


def test_levels_of_four_rows_and_the_words_of_a_text_are_learnt(shops):
    model, names, truth, _ = shops
    for note, extra in (("Senior driver", 3), ("junior driver", 0)):
        assert rmse(model.predict(pd.DataFrame({"shop": names, "note": note})), truth + extra) < 0.5


def test_a_new_level_is_as_uncertain_as_the_levels_differ(shops):
    rows = pd.DataFrame({"shop": ["s1", "unknown"], "note": "junior clerk"})
    known, new = shops[0].predict_table(rows).itertuples()
    assert known.std < 0.7 and 1.5 < new.std < 3.5 and new.extrapolating
    np.testing.assert_allclose(shops[0].explain(rows).sum(axis=1), [known.mean, new.mean])


def test_a_level_or_a_word_of_one_or_two_rows_is_used_but_not_stored_in_the_clear(shops):
    model, _, _, folder = shops
    stored = b"".join(path.read_bytes() for path in folder.iterdir()).lower()
    assert b"s17" in stored and b"senior" in stored
    assert not any(secret in stored for secret in (b"zanzibar", b"quixote", b"clerk17x"))
    assert model.predict(pd.DataFrame({"shop": ["ZANZIBAR"], "note": "junior"})).item() > 2.5


def test_a_classifier_learns_from_a_large_category_alone():
    rng, codes = np.random.default_rng(0), np.arange(1300) % 130
    x, classes = pd.DataFrame({"code": [f"k{code}" for code in codes]}), rng.integers(0, 3, 130)
    assert (
        BayesianClassifier(budget=0.3).fit(x, classes[codes]).predict(x) == classes[codes]
    ).all()


@pytest.mark.parametrize("jumps", [0, 1])
def test_a_number_is_also_a_code_only_where_the_target_jumps(jumps):
    rng, codes = np.random.default_rng(0), np.arange(600) % 50
    y = codes / 20 + jumps * rng.normal(size=50)[codes] + rng.normal(0, 0.3, 600)
    [column] = ModelRows.of(table_of(pd.DataFrame({"x": codes, "y": y})), 0).encoding.columns
    assert len(column.codes) == 50 * jumps


@pytest.mark.parametrize(("gap", "levels"), [(0, ("aa", "bb")), (1, ("AA", "aa", "bb"))])
def test_spellings_are_merged_only_where_the_target_does_not_tell_them_apart(gap, levels):
    rng = np.random.default_rng(0)
    gene, x = rng.choice(["AA", "aa", "bb"], 150), rng.normal(size=150)
    y = 3 * x + gap * (gene == "AA") + rng.normal(0, 0.5, 150)
    assert table_of(pd.DataFrame({"gene": gene, "x": x, "y": y})).columns[0].categories == levels


NOISE = np.random.default_rng(0).normal(size=100)


@pytest.mark.parametrize(
    ("name", "values", "y", "kept"),
    [
        ("rownames", np.r_[85:145, 4:44], NOISE, False),
        ("customerID", np.arange(100) * 7, NOISE, False),
        ("code", [f"P{row:04d}" for row in range(100)], np.sort(NOISE), False),
        ("patient", np.arange(100), np.sort(NOISE), False),
        ("patient", np.arange(100), np.repeat(["a", "b"], 50), False),
        ("dose", np.arange(100), np.arange(100) + NOISE / 10, True),
        ("year", np.arange(1900, 2000), np.sort(NOISE), True),
        ("shop_id", np.arange(100) % 10, NOISE, True),
        ("lipid", np.arange(100), NOISE, True),
    ],
)
def test_only_a_column_that_names_or_numbers_the_rows_is_left_out(name, values, y, kept):
    table = table_of(pd.DataFrame({name: values, "other": NOISE[::-1], "y": y}))
    assert (name in table.values) == kept


def test_the_lengths_find_two_interactions_among_32_inputs():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (270, 32))
    y = 2 * np.sin(3 * x[:, 0]) * x[:, 1] + np.cos(3 * x[:, 2]) * x[:, 3] + rng.normal(0, 0.1, 270)
    assert np.flatnonzero(importances(x, y)).tolist() == [0, 1, 2, 3]


def test_a_name_that_two_rows_share_has_an_effect_and_is_concealed(tmp_path):
    rng, codes = np.random.default_rng(0), np.arange(400) // 2
    truth = rng.normal(size=200)[codes]
    x = pd.DataFrame({"who": [f"{('north', 'south')[code % 2]} {code}" for code in codes]})
    model = BayesianRegressor(budget=0.1, random_state=0).fit(x, truth + rng.normal(0, 0.1, 400))
    model.save(tmp_path / "model")
    assert rmse(load_model(tmp_path / "model").predict_table(x)["mean"], truth) < 0.25
    assert "south 17" not in (tmp_path / "model" / "model.json").read_text()


def test_copies_of_one_row_do_not_put_its_words_in_the_vocabulary():
    notes = [f"usual remark {at}" for at in range(40)] + ["mortimer quibble"]
    frame = pd.DataFrame({"note": notes, "y": np.random.default_rng(0).normal(size=41)})
    rows = ModelRows.of(table_of(frame.iloc[[*range(41), 40, 40]].reset_index(drop=True)), 0)
    vocabulary = " ".join(rows.encoding.columns[0].vocabulary)
    assert "usual" in vocabulary
    assert "qui" not in vocabulary


def test_a_mean_is_proportional_to_an_exposure_that_is_the_only_column():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"years": rng.uniform(0.1, 2, 100)})
    model = BayesianRegressor(budget=0.1, exposure="years").fit(x, rng.poisson(3 * x["years"]))
    one, ten = model.predict(pd.DataFrame({"years": [1.0, 10.0]}))
    assert ten == pytest.approx(10 * one, rel=1e-5)


def test_a_mistyped_input_hardly_changes_what_the_baselines_see():
    x = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"x": np.r_[98765.4, x[1:]], "y": x})
    rows = ModelRows.of(table_of(frame), 0)
    assert np.corrcoef(baseline_inputs(rows, 0)[:, 0], rows.y)[0, 1] > 0.95


def test_names_that_differ_only_in_digits_are_levels():
    frame = pd.DataFrame({"who": [f"customer {at // 2}" for at in range(400)], "y": range(400)})
    assert table_of(frame).columns[0].kind == "category"


@pytest.mark.parametrize("seed", range(3))
def test_a_counter_is_an_id_beside_sorted_draws_and_an_input_beside_a_curved_trend(seed):
    rng, dose = np.random.default_rng(seed), np.arange(1, 101)
    frame = pd.DataFrame({"dose": dose, "other": rng.normal(size=100)})
    for y in (dose**3, 1.1**dose, np.log(dose)):
        assert "dose" in table_of(frame.assign(y=y)).values
    for y in (rng.normal(size=100), rng.lognormal(size=100), rng.poisson(2, 100)):
        assert "dose" not in table_of(frame.assign(y=np.sort(y))).values
