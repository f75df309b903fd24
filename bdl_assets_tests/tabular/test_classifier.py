"""Classification, from probabilities that are known to the commands and the report."""

import io
import pickle
from contextlib import chdir
from pathlib import Path

import dagster as dg
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import entr, log_softmax, softmax
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from bdl_assets import BayesianClassifier, BayesianRegressor, load_model
from bdl_assets.cli import main
from bdl_assets.defs.instance import open_instance
from bdl_assets.library import table_files
from bdl_assets.models.fit import recipes
from bdl_assets.models.fit.screening import screen
from bdl_assets.models.predict.probabilities import ClassCalibration, TemperatureScaling
from bdl_assets.models.rows import ModelRows
from bdl_assets.models.table import prepare
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import readable_manifests
from bdl_assets.tables.options import Reading, Roles
from bdl_assets_tests.studies import rows

LABELS = np.array(["=high", "low", "rare"])


def drawn(rng, probabilities):
    return (probabilities.cumsum(axis=1) < rng.random((len(probabilities), 1))).sum(axis=1)


def table(seed, count):
    """Returns inputs, labels, and the true probabilities."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(count, 3)).round(5), columns=["a", "b", "idle"])
    truth = softmax(np.column_stack([2 * x["a"], x["b"], np.full(count, -2.0)]), axis=1)
    return x, pd.Series(LABELS[drawn(rng, truth)], name="y"), truth


@pytest.fixture(scope="module", autouse=True)
def one_recipe():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(
            recipes.RECIPES,
            "class_recipes.toml",
            {"one": recipes.RECIPES["class_recipes.toml"]["shallow"]},
        )
        patch.setitem(
            recipes.RECIPES, "recipes.toml", {"one": recipes.RECIPES["recipes.toml"]["shallow"]}
        )
        yield


@pytest.fixture(scope="module")
def model():
    return BayesianClassifier().fit(*table(0, 1500)[:2])


@parametrize_with_checks([BayesianClassifier()])
@pytest.mark.filterwarnings("ignore:.*class(es have| has) under")
def test_it_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


def test_probabilities_are_near_the_truth_and_sets_hold(model):
    x, y, truth = table(1, 4000)
    assert np.abs(model.predict_proba(x) - truth).mean() < 0.03
    for level in (0.8, 0.9, 0.99):
        sets = model.predict_set(x, level)
        assert sets.any(axis=1).all()
        held = sets[np.arange(4000), np.searchsorted(LABELS, y)].mean()
        assert held == pytest.approx(level, abs=0.02)
    assert (model.predict_set(x, 0.01) == (model.predict(x)[:, None] == LABELS)).all()


def test_the_entropy_is_split_and_more_of_it_is_epistemic_far_from_the_data(model):
    x = pd.DataFrame({"a": [0, 0], "b": [0, 0], "idle": [0, 30]})
    found = model.predict_table(x)
    entropy = entr(model.predict_proba(x)).sum(axis=1)
    np.testing.assert_allclose(found["epistemic"] + found["aleatoric"], entropy)
    assert 0 < 2 * found["epistemic"][0] < found["epistemic"][1] < found["aleatoric"][1]


def test_a_known_temperature_and_biases_are_recovered():
    rng = np.random.default_rng(0)
    logits = log_softmax(3 * rng.normal(size=(20_000, 3)), axis=1)
    y = drawn(rng, softmax(0.4 * logits + [0.5, 0, -0.5], axis=1))
    found = TemperatureScaling.fit(logits, y, np.ones(20_000))
    assert (found.factor, *found.biases) == pytest.approx([0.4, 0.5, 0, -0.5], abs=0.05)


def test_a_set_reaches_down_to_the_conformal_rank():
    true = np.arange(1, 20) / 20
    found = ClassCalibration.fit(np.column_stack([true, 1 - true]), np.zeros(19, int), np.ones(19))
    probes = np.column_stack([np.unique(found.scores), np.ones(19)])
    assert found.sets(probes, 0.9)[:, 0].sum() == 18


@pytest.mark.parametrize("labels", [[True, False], [7, -3], ["AA", "Aa"], ["1", "01"], [2.0, 5.0]])
def test_labels_come_back_with_their_type(labels, tmp_path):
    x = np.linspace(-1, 1, 40)[:, None]
    y = np.array(labels)[1 * (x[:, 0] > 0)]
    model = BayesianClassifier().fit(x, y)
    model.save(tmp_path)
    for each in (model, load_model(tmp_path), pickle.loads(pickle.dumps(model))):
        found = each.predict([[-0.9], [0.9]]).tolist()
        assert found == labels and type(found[0]) is type(labels[0])
        assert each.evaluate(x, y)["error_rate"] < 0.1


def test_folds_are_stratified_and_a_rare_class_gets_a_note():
    frame = pd.DataFrame({"x": range(200), "y": ["a"] * 150 + ["B", "b", "b"] * 15 + ["c"] * 5})
    found = ModelRows.of(prepare(frame, Reading(), Roles("y")), seed=0)
    assert found.task.classes == ("a", "b", "c")
    counts = pd.crosstab(found.folds, found.y)
    assert (counts.max() - counts.min()).max() == 1
    assert found.remarks[-1].warning == "1 class has under 10 rows: 'c' (5)"


@pytest.mark.parametrize(
    ("y", "task", "classes"),
    [
        (["TRUE", "false"], None, (False, True)),
        ([True, False], None, (False, True)),
        ([1, 0], None, ()),
        (["10", "9"], "classification", (9, 10)),
        (["01", "1", "1.10", "1.1"], "classification", ("01", "1", "1.1", "1.10")),
        (["1", "4+"], "classification", ("1", "4+")),
        (["TRUE", "NA", "FALSE", "TRUE"], None, (False, True)),
    ],
)
def test_text_and_booleans_are_classes_and_numbers_only_if_asked(y, task, classes):
    frame = pd.DataFrame({"x": np.arange(40) % 7, "y": y * (40 // len(y))})
    found = prepare(frame, Reading(), Roles("y", task=task))
    assert repr(found.task.classes) == repr(classes)
    assert ("--task classification" in found.notes[-1]) == (not classes)


def test_a_label_that_may_mean_missing_draws_a_warning():
    frame = pd.DataFrame({"x": np.arange(30) % 7, "y": ["yes", "no", "N/A"] * 10})
    assert "give --na 'N/A'" in prepare(frame, Reading(), Roles("y")).notes[-1]


@pytest.mark.parametrize(
    ("dtype", "labels"), [("boolean", [False, True]), ("Int64", [2**60, 2**60 + 1])]
)
def test_nullable_labels_keep_their_type_and_a_failed_refit_leaves_no_model(dtype, labels):
    x = np.arange(30.0)[:, None] % 7
    model = BayesianClassifier(budget=0.01).fit(x, pd.Series(labels * 15, dtype=dtype))
    assert repr(model.classes_.tolist()) == repr(labels)
    with pytest.raises(ValueError, match="too few rows"):
        model.fit(x[:3], ["x", "y", "z"])
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(x)


def test_over_a_hundred_classes_are_refused():
    with pytest.raises(ValueError, match=r"101 different values.*limit is 100"):
        BayesianClassifier().fit(np.arange(404.0)[:, None], np.arange(404) % 101)


def test_screening_keeps_the_columns_of_a_rule():
    x = pd.DataFrame(np.random.default_rng(0).random((1500, 15))).add_prefix("x")
    frame = x.assign(y=(x["x2"] > 0.7) & (x["x5"] < 0.6) | (x["x9"] > 0.9))
    found = ModelRows.of(prepare(frame, Reading(), Roles("y")), seed=0)
    kept = set(np.flatnonzero(screen(found, found.inputs, found.training(0), key=0)))
    assert {2, 5, 9} <= kept and len(kept) <= 6


@pytest.mark.parametrize("estimator", [BayesianClassifier, BayesianRegressor])
def test_a_grid_search_over_a_pipeline_prefers_enough_training(estimator):
    x = np.random.default_rng(0).normal(size=(120, 2))
    grid = {f"{estimator.__name__.lower()}__budget": [0.001, 1]}
    search = GridSearchCV(make_pipeline(StandardScaler(), estimator()), grid, cv=2)
    assert search.fit(x, 1 * (x[:, 0] > 0)).best_index_ == 1


def bdl(*arguments, code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def watch_check():
    [study] = readable_manifests(Layout.at())
    key = dg.AssetCheckKey(dg.AssetKey([study.name, "evaluation"]), "new_rows_covered")
    with open_instance(Layout.at()) as instance:
        return instance.get_latest_asset_check_evaluation_record(key).evaluation


def test_the_commands_classify_a_file_as_the_estimator_does_and_watch_another(model, tmp_path):
    with chdir(tmp_path):
        (x, y, _), (new_x, new_y, _) = table(0, 1500), table(1, 300)
        x.assign(y=y).to_csv("t.csv", index=False)
        new_x.assign(a=-new_x["a"], y=new_y).to_csv("new.csv", index=False)
        result = bdl("fit", "t.csv", "--target=y", "--out=model", "--watch=new.csv")
        printed = result.stdout
        assert "Inputs that matter: a and b." in printed and "log loss" in printed
        assert "where the true class is rare" in printed
        assert "On new.csv: The 90% sets fall short" in printed
        assert not (check := watch_check()).passed and "sets fall short" in check.description
        assert [path.name for path in table_files(readable_manifests(Layout.at())[0])] == [
            "t.csv",
            "new.csv",
        ]
        [(loss, held)] = rows(
            "warehouse",
            "SELECT avg(-ln(probability)), avg(covered::INT) FROM class_predictions"
            " WHERE predictor = 'model'",
        )
        assert f"{loss:#.3g}" in printed and f"cover {held:.1%} of held-out" in printed
        assert load_model("model").evaluate(x, y)["at_fitting"]["log_loss"] == pytest.approx(loss)
        losses = "SELECT avg(-ln(probability)) FROM class_predictions GROUP BY predictor"
        assert np.ravel(rows("warehouse", losses)) == pytest.approx([loss] * 3, rel=0.1)
        [cells] = map(pd.read_csv, Path("warehouse").rglob("classes.confusion.csv"))
        right = cells.query("label == predicted")["n"].sum() / 1500
        assert f"It is right in {right:.1%} of held-out rows" in printed
        assert "Classes and probabilities" in Path("model/report.html").read_text()

        found = pd.read_csv(io.StringIO(bdl("predict", "model", "t.csv").stdout))
        assert ",".join(found) == "class,p_=high,p_low,p_rare,set,epistemic,aleatoric,extrapolating"
        np.testing.assert_allclose(found.iloc[:, 1:4], model.predict_proba(x))
        assert set(found["class"]) == {"'=high", "low", "rare"} and "'=high|low" in set(
            found["set"]
        )
        assert (
            "need a model of a number"
            in bdl("predict", "model", "t.csv", "--above=1", code=2).stderr
        )
