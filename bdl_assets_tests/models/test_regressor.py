import io
import json
import os
import pickle
import pickletools
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import bdl_assets
from bdl_assets.models.fit import recipes

rng = np.random.default_rng(0)


def rows(count):
    x, kind = rng.uniform(-1, 1, count), rng.choice(["a", "b"], count)
    twin, std = x + rng.normal(0, 0.05, count), 0.1 + 0.4 * (x > 0)
    y = 100 + np.sin(3 * x) + (kind == "a") + std * rng.standard_t(5, count)
    return pd.DataFrame({"x": x, "twin": twin, "kind": kind, "y": y})


TRAIN, TEST = rows(600), rows(3000)


@pytest.fixture(scope="module")
def model():
    return bdl_assets.BayesianRegressor(budget=0.1).fit(TRAIN.drop(columns="y"), TRAIN["y"])


@parametrize_with_checks([bdl_assets.BayesianRegressor(budget=0.2)])
def test_it_passes_the_checks_of_scikit_learn(estimator, check, monkeypatch):
    # The checks fit about a hundred times.
    monkeypatch.setitem(
        recipes.RECIPES,
        "recipes.toml",
        {"one": recipes.RECIPES["recipes.toml"]["shallow"] | {"steps": 2000}},
    )
    check(estimator)


def test_intervals_hold_on_fresh_rows_where_the_noise_is_low_and_where_it_is_high(model):
    table = model.predict_table(TEST)
    inside, loud = TEST["y"].between(table["lower"], table["upper"]), TEST["x"] > 0
    assert inside.groupby(loud).mean().tolist() == pytest.approx([0.9, 0.9], abs=0.045)
    assert table["aleatoric_std"][loud].median() > 3 * table["aleatoric_std"][~loud].median()
    np.testing.assert_allclose(
        table["std"] ** 2, table["epistemic_std"] ** 2 + table["aleatoric_std"] ** 2
    )
    assert table["log_density"].mean() == pytest.approx(-0.13, abs=0.15)  # the true density's
    assert table["extrapolating"].mean() < 0.01


def test_a_row_s_prediction_does_not_depend_on_the_other_rows(model):
    whole = model.predict_table(TEST)
    for some in (TEST[::-7], TEST[5:6]):
        part = model.predict_table(some[["y", "kind", "twin", "x"]].rename(columns=str.upper))
        pd.testing.assert_frame_equal(part, whole.loc[some.index], check_exact=True)


def test_rows_unlike_those_seen_are_flagged(model):
    odd = {
        "x": [0, 1.2, 0, None, 0.8, 1e60],
        "twin": [0, 1.2, 0, 0, -0.8, 0],
        "kind": list("Aacaaa"),
    }
    table = model.predict_table(pd.DataFrame(odd))
    assert table["extrapolating"].tolist() == [False] + [True] * 5
    assert np.isfinite(table.drop(columns="extrapolating")).all(axis=None)
    with pytest.raises(ValueError, match="'twin' is not a column"):
        model.predict(TEST.drop(columns="twin"))


def test_a_saved_model_predicts_the_same_and_replaces_only_a_model(model, tmp_path):
    model.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    model.save(tmp_path)
    pd.testing.assert_frame_equal(
        bdl_assets.load_model(tmp_path).predict_table(TEST), model.predict_table(TEST)
    )
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors", ".txt"]
    (tmp_path / "model.json").write_text('{"someone": "else"}')
    for place in (tmp_path, tmp_path / "notes.txt", tmp_path / "notes.txt" / "below"):
        with pytest.raises(ValueError, match="left as it is"):
            model.save(place)


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("*.json", lambda b: b[:-9], "damaged: model.json"),
        (
            "*.json",
            lambda b: json.dumps(json.loads(b) | {"target": "x"}).encode(),
            "damaged: model.json",
        ),
        ("*.json", lambda b: b.replace(b'"format": 3', b'"format": 9'), "has format 9"),
        ("*.safetensors", lambda b: b[:99], "cut short"),
        ("*.safetensors", lambda b: b[:-1] + bytes([b[-1] ^ 1]), "safetensors was changed"),
    ],
)
def test_a_damaged_model_names_the_cause(model, tmp_path, pattern, damage, message):
    model.save(tmp_path)
    [path] = tmp_path.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        bdl_assets.load_model(tmp_path)


def test_a_pickled_model_predicts_exactly_the_same(model):
    buffer = io.BytesIO()
    joblib.dump(model, buffer)
    buffer.seek(0)
    for copy in (pickle.loads(pickle.dumps(model)), joblib.load(buffer)):
        assert copy.get_params() == model.get_params()
        pd.testing.assert_frame_equal(
            copy.predict_table(TEST), model.predict_table(TEST), check_exact=True
        )


def test_a_pickle_holds_the_saved_files_and_names_only_the_public_class(model, tmp_path):
    operations = list(pickletools.genops(pickle.dumps(model, protocol=3)))  # 3 spells names out
    names = {argument for opcode, argument, _ in operations if opcode.name == "GLOBAL"}
    assert {name for name in names if not name.startswith("numpy")} == {
        "bdl_assets BayesianRegressor"
    }
    model.save(tmp_path)
    contents = {argument for _, argument, _ in operations if isinstance(argument, bytes)}
    files = {path.read_bytes() for path in tmp_path.iterdir()}
    assert len(files) == 2 and files <= contents


def test_a_pickle_of_a_newer_format_is_refused(model):
    newer = pickle.dumps(model).replace(b'"format": 3', b'"format": 9')
    with pytest.raises(ValueError, match=r"this pickle has format 9.*Upgrade bdl-assets"):
        pickle.loads(newer)


def test_fitting_leaves_no_files_and_needs_no_dagster(tmp_path):
    script = (
        "import sys, bdl_assets, numpy as np; x = np.arange(20.0);"
        " bdl_assets.BayesianRegressor(budget=0.001).fit(x[:, None], x);"
        " print('dagster' in sys.modules)"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert printed.strip() == b"False"
    assert list(tmp_path.iterdir()) == []


def test_groups_keep_a_subject_s_offset_from_narrowing_the_intervals():
    subject = np.repeat(np.arange(12), 20)
    x, y = np.eye(12)[subject], rng.normal(size=12)[subject] + rng.normal(0, 0.05, 240)
    leaky, honest = (
        bdl_assets.BayesianRegressor(budget=0.02).fit(x, y, groups=groups)
        for groups in (None, subject)
    )
    assert (
        np.ptp(honest.predict_interval(x), axis=1).mean()
        > 3 * np.ptp(leaky.predict_interval(x), axis=1).mean()
    )
