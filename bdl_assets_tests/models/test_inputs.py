"""What the estimator and the commands accept as a table, and what they say of it."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from bdl_assets import BayesianRegressor, load_model
from bdl_assets.cli import main

rng = np.random.default_rng(0)
ROWS = 30
X = pd.DataFrame(
    {
        "size": rng.integers(1000, 9999, ROWS) / 1000,
        "gene": ["AA", "Aa", "aa"] * 10,
        "town": ["Oslo", "OSLO", "Bern"] * 10,
        "code": pd.Categorical(rng.choice(["02134", "10001"], ROWS)),
        "flag": rng.random(ROWS) < 0.5,
        "when": pd.date_range("2024-01-05 12:00", periods=ROWS, tz="America/New_York"),
        "wait": pd.to_timedelta(rng.integers(1, 9, ROWS), unit="D"),
        "same": 1,
    }
)
Y = X["size"].rename("y") + rng.normal(size=ROWS)
NUMBERED = X[["size", "gene", "flag"]].set_axis(range(3), axis=1)


def fit(table, y=Y, **options):
    """Returns a barely trained estimator, and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = BayesianRegressor(budget=0.001).fit(table, y, **options)
    return model, [str(each.message) for each in caught if each.filename == __file__]


@pytest.fixture(scope="module")
def fitted():
    return fit(X, keep_case="gene")


@pytest.fixture(scope="module")
def model(fitted):
    return fitted[0]


def test_fitting_warns_of_losses_and_guesses_and_keeps_every_note(fitted):
    model, (merged, set_aside) = fitted
    assert set_aside == "'same' is set aside: it is constant."
    assert "'OSLO' and 'Oslo' are read as one" in merged and "keep_case=['town']" in merged
    assert {"Read 30 rows.", set_aside, f"Warning: {merged}"} < set(model.notes_)
    assert "'wait' holds durations, which are read as seconds." in model.notes_
    by_year = [note.replace("-01-05", "").replace("-02-03", "") for note in model.notes_]
    assert pickle.loads(pickle.dumps(model)).notes_ == by_year


@pytest.mark.filterwarnings("error")
def test_codes_and_booleans_may_come_back_as_numbers(model):
    rewritten = X.assign(code=X["code"].astype(int), flag=X["flag"].astype(int))
    np.testing.assert_array_equal(model.predict(rewritten), model.predict(X))


def test_a_warning_names_the_column_and_the_unseen_categories(model):
    with pytest.warns(UserWarning, match=r"'town'.* in 2 row.*'Rome' and 'Riga'") as caught:
        table = model.predict_table(X[:3].assign(town=["Rome", "oslo", "Riga"]))
    assert table["extrapolating"].tolist() == [True, False, True]
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_array_with_text_dates_and_booleans_predicts_as_its_frame(model):
    np.testing.assert_array_equal(model.predict(X.to_numpy()), model.predict(X))


def test_a_stored_model_remembers_case_zones_and_durations(model, tmp_path):
    model.save(tmp_path)
    for copy in (model, load_model(tmp_path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))
        assert len(set(copy.predict(X.iloc[[0, 0, 0]].assign(gene=["AA", "Aa", "aa"])))) == 3
        with pytest.raises(ValueError, match="dates of 'when' have no time zone"):
            copy.predict(X.assign(when=X["when"].dt.tz_localize(None)))


def test_the_command_predicts_a_csv_file_as_the_frame_and_says_what_it_doubts(model, tmp_path):
    def predict(frame, separator):
        frame.to_csv(tmp_path / "rows.csv", index=False, sep=separator)
        arguments = ["predict", str(tmp_path / "model"), str(tmp_path / "rows.csv")]
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
        return result

    model.save(tmp_path / "model")
    means = [float(line.split(",")[0]) for line in predict(X, ",").stdout.splitlines()[1:]]
    np.testing.assert_allclose(means, model.predict(X), rtol=1e-5)
    remarks = predict(X[:1].assign(size=2.125, town="Rome"), ";").stderr
    assert "'town' has categories" in remarks and "'Rome'" in remarks
    assert "'2.125' in 'size' is read as a decimal mark" in remarks


def test_columns_named_by_integers_may_hold_text():
    model, caught = fit(NUMBERED, keep_case=1)
    assert caught == []
    means = model.predict(NUMBERED)
    np.testing.assert_array_equal(model.predict(NUMBERED.to_numpy()), means)
    np.testing.assert_array_equal(model.predict(NUMBERED.to_numpy().tolist()), means)
    assert len(set(model.predict([[2.0, gene, True] for gene in ("AA", "Aa", "aa")]))) == 3


def test_a_model_of_an_array_takes_a_frame_by_position_and_a_duration_as_its_target():
    frame, hours = X[["size", "flag"]], pd.to_timedelta(Y + 100, unit="h")
    model, caught = fit(frame.to_numpy(), hours)
    assert caught == ["The target holds durations, which are read as seconds."]
    means = model.predict(frame.to_numpy(float))
    assert means.mean() == pytest.approx(hours.dt.total_seconds().mean(), rel=0.05)
    with pytest.warns(UserWarning, match="fitted without feature names"):
        np.testing.assert_array_equal(model.predict(frame), means)
    np.testing.assert_array_equal(model.predict(frame.set_axis(["c1", "c2"], axis=1)), means)
    with (
        pytest.warns(UserWarning, match="fitted without feature names"),
        pytest.raises(ValueError, match="expecting 2 features"),
    ):
        model.predict(frame.assign(more=1))
