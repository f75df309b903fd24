"""Frames and weights as people have them, and the habits of the tools around an estimator."""

import io
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_info, threadpool_limits

from bdl_assets import BayesianClassifier, BayesianRegressor
from bdl_assets.cli import main
from bdl_assets.core.process_state import ONE_BLAS_THREAD
from bdl_assets.models.fit import recipes
from bdl_assets.models.frames import from_any_frame
from bdl_assets.models.predict.reference import Marginal
from bdl_assets.models.table import prepare
from bdl_assets.tables.categories import Levels
from bdl_assets.tables.columns import NumberColumn
from bdl_assets.tables.options import Reading, Roles

EDGES, WORDS = [0, 20, 40, 60, 80], ["red pump", "blue valve", "green motor", "black filter"]
X = np.random.default_rng(0).uniform(0, 3, (90, 1))


@pytest.fixture(scope="module", autouse=True)
def _one_recipe():
    with pytest.MonkeyPatch.context() as patch:
        for file, name in (("recipes.toml", "linear"), ("class_recipes.toml", "smooth")):
            patch.setitem(recipes.RECIPES, file, {name: recipes.RECIPES[file][name]})
        yield


def bdl(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).stdout


def frame_of(rows):
    """Each column gets the dtype that these rows alone give it."""
    frame = pd.DataFrame(rows, columns=["band", "code", "x", "note", "years"])
    return frame.assign(band=pd.cut(frame["band"], EDGES), x=frame["x"].astype(float))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("frames")
    ages, codes, x = rng.uniform(1, 80, 240), rng.integers(1, 4, 240), rng.normal(size=240)
    notes = [f"{WORDS[at % 4]} {''.join(rng.choice(list('abc'), 5))}" for at in range(240)]
    frame = frame_of(list(zip(ages, codes, x, notes, rng.uniform(1, 2, 240), strict=True)))
    y = rng.poisson((np.array([1, 8, 2, 5])[frame["band"].cat.codes] + codes) * frame["years"])
    model = BayesianRegressor(budget=0.2, exposure="years")
    model.fit(frame.astype({"code": "category"}), pl.Series(y)).save(folder / "model")
    return model, folder


ROW = st.tuples(
    st.sampled_from([10, 30, 50, 70, 90]),
    st.sampled_from([1, 2, 9, None]),
    st.sampled_from([0.25, -1.0, 40.0, None]),
    st.sampled_from(["red pump", "zzz", None]),
    st.sampled_from([0, 1, 2.5]),
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.lists(ROW, min_size=2, max_size=4))
def test_a_row_is_predicted_the_same_alone_and_in_any_company(fitted, rows):
    model, folder = fitted
    alone = pd.concat([model.predict_table(frame_of([row])) for row in rows]).to_numpy(float)
    frame = frame_of(rows)
    plain = frame.astype({"band": "string"})
    held = frame, frame.convert_dtypes(), pl.from_pandas(plain), pa.Table.from_pandas(plain)
    found = [model.predict_table(each) for each in held]
    frame.to_csv(folder / "new.csv", index=False)
    plain.to_parquet(folder / "new.parquet")
    for name in ("new.csv", "new.parquet"):
        found.append(pd.read_csv(io.StringIO(bdl("predict", folder / "model", folder / name))))
    for table in found:
        np.testing.assert_allclose(table.to_numpy(float), alone, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("known", "new"),
    [
        ("(0, 20]", "(0.0, 20.0]"),
        ("10000000000000000", "1e+16"),
        ("0.1", "0.10000000149011612"),
        ("2024-01-02", "2024-01-02t00:00:00.000"),
        ("2024-01-02 03:04:05.5+00:00", "2024-01-02 03:04:05.500z"),
    ],
)
def test_a_level_is_known_however_its_dtype_writes_it(known, new):
    assert list(map(Levels(["other", known]).index, [new, "[0, 20)"])) == [1, -1]


def test_weights_act_as_copies_in_what_describes_the_table():
    rng, far = np.random.default_rng(0), np.arange(400) % 2
    frame = pd.DataFrame({"x": 10 * far + rng.normal(0, 0.3, 400)})
    y, weights = frame["x"] + rng.normal(0, 0.1, 400), 9 - 8 * far
    model = BayesianRegressor(budget=0.3).fit(frame, y, weights)
    assert model.explain(frame[:1])["base"].item() == pytest.approx(1, abs=0.2)
    assert abs(model._model.encoding.columns[0].fill) < 0.2
    assert model.evaluate(frame, y, weights)["drifted"] == []
    assert model.evaluate(frame, y, 1 + 8 * far)["drifted"] == ["x"]
    model.fit(pd.DataFrame({"kind": np.array(["a", "b"])[far]}), y, weights + 0.01)
    with pytest.warns(UserWarning, match="not seen"):
        assert model.predict(pd.DataFrame({"kind": ["c"]})).item() == pytest.approx(1, abs=0.7)


def test_a_heavy_row_is_known_only_by_its_group():
    values, column = X[:, 0], NumberColumn(name="x")
    weights = np.r_[1e9, np.ones(len(X) - 1)]
    marginal = Marginal.of(column, values, weights)
    assert marginal.shares.max() <= 0.21
    assert values[0] not in (*marginal.values, column.summarised(values, weights).fill)


def test_a_class_without_weight_keeps_its_column_in_a_vote():
    y = X[:, 0].astype(int)
    vote = VotingClassifier([("ours", BayesianClassifier(budget=0.2))], voting="soft")
    with pytest.warns(UserWarning, match="under 10 rows"):
        vote.fit(X, y, sample_weight=y != 1)
    assert vote.predict([[0.2], [2.8]]).tolist() == [0, 2]
    assert vote.predict_proba(X)[:, 1].max() < 0.05


def test_a_column_may_have_no_name_and_long_codes_beside_a_gap():
    codes = [2**60 + 1, 2**60 + 2, None] * 30
    frame = from_any_frame(pl.DataFrame({"": X[:, 0], "code": codes}))
    assert frame["code"][:2].tolist() == codes[:2]
    assert BayesianRegressor(budget=0.1).fit(frame, X[:, 0]).explain()["column"][0] == ""


def test_intervals_are_class_labels():
    y = pd.cut(X[:, 0], [0, 1.5, 3])
    model = BayesianClassifier(budget=0.2).fit(X, y)
    assert model.predict([[0.1], [2.9]]).tolist() == list(y.categories)
    assert model.score(X, y) > 0.9
    assert model.evaluate(X, y)["unknown_class"] == 0


def test_it_runs_in_pipelines_searches_and_explainers():
    import shap

    frame = pd.DataFrame({"x": X[:, 0], "kind": ["a", "b", "c"] * 30})
    encoder = make_column_transformer(
        (OneHotEncoder(), ["kind"]), remainder="passthrough", sparse_threshold=1
    )
    search = GridSearchCV(BayesianRegressor(), {"budget": [0.2]}, cv=2, error_score="raise")
    predicted = make_pipeline(encoder, search).fit(frame, X[:, 0]).predict(frame)
    dense = encoder.transform(frame).toarray()
    assert (predicted == BayesianRegressor(budget=0.2).fit(dense, X[:, 0]).predict(dense)).all()
    calibrated = CalibratedClassifierCV(BayesianClassifier(budget=0.2), cv=2)
    assert calibrated.fit(frame, X[:, 0] > 1).score(frame, X[:, 0] > 1) > 0.85
    model = BayesianRegressor(budget=0.2).fit(frame, X[:, 0])
    assert (np.diff(partial_dependence(model, frame, ["x"], grid_resolution=3).average) > 0).all()
    explainer = shap.KernelExplainer(model.predict, frame[:5])
    total = explainer.shap_values(frame[5:6], silent=True).sum() + explainer.expected_value
    assert total == pytest.approx(model.predict(frame[5:6]).item())


def test_fits_in_threads_leave_the_warning_filters_as_they_were():
    frame = pd.DataFrame({"x": X[:, 0], "day": pd.date_range("2024", periods=90).astype(str)})

    def fit(_):
        return BayesianClassifier(budget=0.1).fit(frame, X[:, 0] > 1).predict(frame)

    fit(0)  # imports may add filters
    before = list(warnings.filters)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(fit, range(3)))
    assert warnings.filters == before


def test_the_last_fit_to_end_lifts_the_limit_on_blas():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        with ONE_BLAS_THREAD:
            with ONE_BLAS_THREAD:
                pass
            assert threads() == {1}
        assert threads() == {2}


def test_a_fit_without_the_compiler_says_why_it_cannot_run(monkeypatch):
    monkeypatch.setattr("numba.config.DISABLE_JIT", 1)
    with pytest.raises(ValueError, match="NUMBA_DISABLE_JIT"):
        BayesianRegressor().fit(X, X[:, 0])


def test_the_day_of_the_month_is_no_row_counter_and_ids_stay():
    frame = pd.DataFrame({"d": pd.date_range("2024", periods=90).day, "y": X[:, 0]})
    table = prepare(frame, Reading(), Roles(target="y"), for_sweep=True)
    assert "counter" not in str(table.notes)
    assert "'d' looks like a row counter" in str(table.description)


def test_the_commands_spell_booleans_alike_and_name_an_unknown_class(tmp_path):
    BayesianClassifier(budget=0.2).fit(X, X[:, 0] > 1).save(tmp_path / "model")
    (new := tmp_path / "new.csv").write_text("c1,y\n2.9,true.\n0.1,false\n")
    table = pd.read_csv(io.StringIO(bdl("predict", tmp_path / "model", new)), dtype=str)
    assert table["class"].tolist() == table["set"].tolist() == ["true", "false"]
    assert "'true.'" in bdl("evaluate", tmp_path / "model", new)
