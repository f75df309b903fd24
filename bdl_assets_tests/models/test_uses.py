"""Intervals where people use them: new inputs, later dates, holes, totals and rare classes."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets import BayesianClassifier, BayesianRegressor
from bdl_assets.cli import main
from bdl_assets.models.fit import recipes
from bdl_assets.models.predict.distance import Reach
from bdl_assets.models.rows import ModelRows
from bdl_assets.models.table import prepare
from bdl_assets.tables.options import Reading, Roles


@pytest.fixture(scope="module", autouse=True)
def _few_recipes():
    with pytest.MonkeyPatch.context() as patch:
        for file, names in (
            ("recipes.toml", ("binned", "linear")),
            ("class_recipes.toml", ("smooth",)),
        ):
            patch.setitem(
                recipes.RECIPES, file, {name: recipes.RECIPES[file][name] for name in names}
            )
        yield


def held(model, x, y):
    lower, upper = model.predict_interval(x).T
    return np.mean((lower <= y) & (y <= upper))


def predict(*arguments, code=0):
    result = CliRunner().invoke(main, ["predict", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stderr if code else pd.read_csv(io.StringIO(result.stdout))


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(10, 40), st.integers(2, 12), st.booleans())
def test_rows_with_equal_inputs_share_a_fold(recipes, copies, noisy):
    rng = np.random.default_rng(recipes)
    frame = pd.DataFrame(rng.normal(size=(recipes, 3)).repeat(copies, 0), columns=["a", "b", "y"])
    frame["y"] += noisy * rng.normal(size=len(frame))
    rows = ModelRows.of(prepare(frame, Reading(), Roles("y")), seed=0)
    assert pd.Series(rows.folds).groupby(rows.values[0]).nunique().max() == 1


def test_rows_go_their_own_ways_where_a_new_row_will_have_been_seen():
    rng = np.random.default_rng(0)
    kinds = rng.zipf(1.5, 2000) % 100
    by_one_category = {
        "kind": [f"k{each}" for each in kinds],
        "seats": kinds**2 + rng.random(2000) // 0.999,
    }
    observed = {
        name: rng.choice(list("abcdef"), 2000, p=[0.8, 0.1, 0.04, 0.03, 0.02, 0.01])
        for name in "pqrs"
    }
    for inputs in (by_one_category, observed):
        table = prepare(pd.DataFrame(inputs | {"y": rng.normal(size=2000)}), Reading(), Roles("y"))
        assert ModelRows.of(table, seed=0).folding.by == "rows"


def test_copies_with_random_labels_give_no_confidence():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 5)).repeat(6, 0), rng.integers(0, 2, 40).repeat(6)
    model = BayesianClassifier().fit(x, y)
    assert model.predict_proba(rng.normal(size=(200, 5))).max(axis=1).mean() < 0.7
    assert "exact copy" in " ".join(model.notes_)


def test_a_table_of_counts_learns_each_cell():
    rng = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product([list("abc"), list("wxyz")], names=["plan", "region"])
    x, truth = cells.to_frame(index=False), rng.uniform(0.08, 0.92, 12)
    counts = np.r_[500 * truth, 500 * (1 - truth)].round()
    model = BayesianClassifier().fit(pd.concat([x, x]), np.repeat([1, 0], 12), counts)
    np.testing.assert_allclose(model.predict_proba(x)[:, 1], truth, atol=0.06)


def test_new_recipes_are_covered_though_the_table_repeats_its_own():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (460, 3))
    means = x[:, 0] + rng.normal(0, 0.5, 460)
    model = BayesianRegressor().fit(x[:60].repeat(6, 0), rng.normal(means[:60].repeat(6), 0.05))
    assert held(model, x[60:], means[60:]) > 0.82
    assert np.corrcoef(model.sample(x[[60, 60]], 2000, 0))[0, 1] > 0.8


def test_a_random_walk_s_later_dates_are_noticed_with_no_option():
    covered, deviations = [], []
    for seed in range(12):
        rng, x = (
            np.random.default_rng(seed),
            pd.DataFrame({"day": pd.date_range("2020", periods=500)}),
        )
        y = rng.normal(size=500).cumsum()
        model = BayesianRegressor().fit(x[:400], y[:400])
        covered.append(held(model, x[400:], y[400:]))
        deviations.append(model.predict(x.iloc[[200, 410, 499]], return_std=True)[1])
    inside, soon, late = np.mean(deviations, axis=0)
    assert inside < soon < late
    assert np.mean(covered) > 0.8


def test_a_hole_is_flagged_and_widened_and_a_missing_input_is_named():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.uniform(0, 1, (600, 2)), columns=["dose", "idle"])
    x = x[(x["dose"] - 0.5).abs() > 0.15]
    model = BayesianRegressor().fit(x, np.sin(9 * x["dose"]) + rng.normal(0, 0.05, len(x)))
    table = model.predict_table(pd.DataFrame({"dose": [0.2, 0.5], "idle": 0.5}))
    assert table["extrapolating"].tolist() == [False, True]
    assert table["std"][1] > 3 * table["std"][0]
    with pytest.warns(
        UserWarning, match="'dose' matters to the model, and is missing in every row"
    ):
        model.predict(x.assign(dose=np.nan))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from(["normal", "lognormal", "uniform"]))
def test_rows_from_the_same_source_seldom_lie_at_a_distance(seed, law):
    values = getattr(np.random.default_rng(seed), law)(size=600)
    assert (
        np.mean(Reach.of(0, values[:300], is_time=False).distances(values[300:, None]) > 0) < 0.05
    )


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("line")
    x = pd.DataFrame({"x": rng.uniform(-1, 1, 380), "side": ["l", "r"] * 190})
    model = BayesianRegressor().fit(x[:80], x["x"][:80] + rng.normal(size=80))
    model.save(folder / "model")
    x[80:].to_csv(folder / "new.csv", index=False)
    return model, x[80:], folder


def test_joint_draws_keep_each_row_s_distribution_and_share_the_model_s_error(line):
    model, x, _ = line
    draws, (means, stds) = model.sample(x, 4000, 0), model.predict(x, return_std=True)
    lower, upper = model.predict_interval(x).T
    assert np.mean((lower[:, None] < draws) & (draws < upper[:, None])) == pytest.approx(
        0.9, abs=0.01
    )
    np.testing.assert_allclose(draws.mean(axis=1), means, atol=0.1)
    # A mean of 80 rows is wrong by 1/√80 deviations for all 300 at once.
    assert draws.sum(axis=0).std() == pytest.approx(
        stds.mean() * (300 + 300**2 / 80) ** 0.5, rel=0.15
    )


def test_the_command_gives_the_totals_of_the_draws(line):
    model, x, folder = line
    files = folder / "model", folder / "new.csv"
    [total], by_side = predict(*files, "--sum").itertuples(), predict(*files, "--sum", "--by=side")
    assert total.mean == pytest.approx(model.predict(x).sum()) == by_side["mean"].sum()
    assert total.std == pytest.approx(model.sample(x, 4000, 0).sum(axis=0).std(), rel=0.06)
    assert list(by_side) == ["side", "mean", "std", "lower", "upper"]
    assert by_side["side"].tolist() == ["l", "r"]
    assert "needs --sum" in predict(*files, "--by=side", code=2)
    assert "needs a model of classes" in predict(*files, "--per-class", code=2)


@pytest.mark.filterwarnings("ignore:.*has not seen")
@pytest.mark.parametrize("as_groups", [True, False])
def test_rows_of_one_new_school_share_its_effect(as_groups):
    rng, schools = np.random.default_rng(0), np.arange(1300) % 65
    x = pd.DataFrame({"x": rng.normal(size=1300), "school": [f"s{each}" for each in schools]})
    y = x["x"] + rng.normal(size=65)[schools] + rng.normal(size=1300)
    new = pd.DataFrame({"x": [0, 0.5, 0], "school": ["a", "a", "b"]})
    if as_groups:
        model = BayesianRegressor().fit(x[["x"]], y, groups=schools)
        draws = model.sample(new, 3000, 0, groups=new["school"])
    else:
        draws = BayesianRegressor().fit(x, y).sample(new, 3000, 0)
    assert draws[0].mean() == pytest.approx(y.mean(), abs=0.35)
    assert draws[0].std() == pytest.approx((y - x["x"]).std(), rel=0.3)
    same, other = np.corrcoef(draws)[0, 1:]
    assert same == pytest.approx(0.5, abs=0.2) and other < same - 0.2


def test_sets_per_class_hold_a_rare_class(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.random(8000) < 0.03
    x = pd.DataFrame({"x": rng.normal(1.0 * y)})
    model = BayesianClassifier().fit(x[:3000], y[:3000])
    usual, per_class = (model.predict_set(x[3000:], 0.9, each) for each in (False, True))
    assert usual[y[3000:], 1].mean() < 0.3 and per_class[y[3000:], 1].mean() > 0.82
    model.save(tmp_path / "model")
    x[3000:].to_csv(tmp_path / "new.csv", index=False)
    sets = predict(tmp_path / "model", tmp_path / "new.csv", "--per-class")["set"]
    np.testing.assert_array_equal(
        sets.astype(str).str.lower().str.contains("true"), per_class[:, 1]
    )
