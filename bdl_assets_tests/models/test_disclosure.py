"""A saved model, its pickle and its report hold no value that is one training row's own."""

import base64
import pickle
import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets import BayesianClassifier, load_model
from bdl_assets.cli import main
from bdl_assets.models.formats import folder as model_folder
from bdl_assets.models.rows import ModelRows
from bdl_assets.models.table import prepare
from bdl_assets.tables.disclosure import LEAST_ROWS, smoothed
from bdl_assets.tables.options import Reading, Roles
from bdl_assets_tests.figures import unpainted_figures
from bdl_assets_tests.studies import rows, without_dagster

SECOND = Path(__file__).parents[1] / "formats" / "2"
NUMBERS = ["income", "score", "gappy", "cost", "weight"]


def people(count=240):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "income": rng.lognormal(13, 0.7, count).round(2),
            "score": rng.normal(5e5, 1e5, count).round(2),
            "gappy": np.where(rng.random(count) < 0.1, np.nan, rng.uniform(1e5, 9e5, count)),
            "born": pd.Timestamp("1930") + pd.to_timedelta(rng.integers(0, 25_000, count), "D"),
            "town": ["Lonely", *rng.choice(["North", "South"], count - 1)],
            "weight": rng.uniform(1e5, 2e5, count).round(2),
        }
    )
    table["cost"] = (table["income"] + table["score"] + rng.normal(0, 5e4, count)).round(2)
    table.loc[7, "income"] = 98_765_432_109.87  # a suspect, which a note names
    return table.assign(same_weight=table["weight"])


@unpainted_figures()
@without_dagster()
def fit(*options):
    arguments = ["fit", "people.csv", "--target=cost", "--out=model", "--budget=0.05", *options]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("people")):
        people().to_csv("people.csv", index=False)
        yield fit("--weight=weight", "--drop=same_weight")


def numbers_in(text):
    found = re.findall(r"\d[\d,]*(?:\.\d+)?(?:e\+?\d+)?", text) + re.findall(r"\d+\.?\d*", text)
    return np.array([float(each.replace(",", "")) for each in found])


def own_values_among(numbers, table, within):
    values = table[NUMBERS].to_numpy().ravel()
    return {value for value in values if (np.abs(numbers - value) <= within).any()}


def stored_numbers(files):
    """Every number of the description and of the arrays."""
    [arrays] = (content for name, content in files.items() if name.endswith(".safetensors"))
    loaded = [each.ravel() for each in safetensors.numpy.load(arrays).values()]
    return np.concatenate([*loaded, numbers_in(files["model.json"].decode())])


def test_a_saved_model_holds_no_value_of_its_table(printed):
    numbers = stored_numbers({path.name: path.read_bytes() for path in Path("model").iterdir()})
    table = people()
    assert not own_values_among(numbers, table, within=1e-4)
    days = (table["born"] - pd.Timestamp("1970")).dt.days
    assert days.isin(numbers).mean() < 0.05  # a smoothed day is someone's birthday by chance
    assert not days.agg(["min", "max"]).isin(numbers).any()


def test_the_report_holds_no_value_of_its_table_though_the_terminal_names_a_suspect(printed):
    page, table = Path("model/report.html").read_text(), people()
    downloads = re.findall(r"data:text/csv;base64,([\w+/=]+)", page)
    assert len(downloads) >= 6
    text = re.sub(r"base64,[\w+/=]+", "", page)
    text += "\n".join(base64.b64decode(each).decode().replace(",", ";") for each in downloads)
    # Figures are rounded, so one of their numbers may lie this near to a value by chance.
    assert len(own_values_among(numbers_in(text), table, within=0.5)) <= 2
    ends = table["born"].agg(["min", "max"]).dt.strftime("%Y-%m-%d")
    for secret in ("9.876543211e+10", *ends):
        assert secret in printed and secret not in text
    assert "far from its other values in row 8" in text


def test_a_refit_with_another_column_of_the_same_weights_names_that_column(printed):
    fit("--weight=same_weight", "--drop=weight")
    assert model_folder.load(Path("model")).reference.weight_column == "same_weight"
    assert rows("warehouse", "SELECT count(*) FROM fits") == [(140,)]


@pytest.fixture(scope="module")
def classifier():
    table = people()
    x, y = table[["income", "score", "gappy", "born", "town"]], table["cost"] > 1e6
    with pytest.warns(UserWarning, match="9.876543211e"):
        return BayesianClassifier(budget=0.01).fit(x, y, table["weight"])


def test_a_pickle_holds_no_value_of_its_table(classifier):
    state, table = classifier.__getstate__(), people()
    numbers = stored_numbers(state.pop("_model_files"))
    assert not own_values_among(np.r_[numbers, numbers_in(repr(state))], table, within=1e-4)
    assert "9.876543211e" in " ".join(classifier.notes_)
    notes = " ".join(pickle.loads(pickle.dumps(classifier)).notes_)
    assert "in row 8" in notes and "9.876543211e" not in notes
    assert "dates from 1930 to 1997." in notes


def test_the_steps_of_a_classifier_s_calibration_are_not_its_rows_weights(classifier):
    assert set(np.diff(classifier._model.calibration.levels).round(6)) == {0.001}


def test_the_covariances_do_not_spell_out_the_only_row_of_a_category():
    """As they are mended in an older model, which has an indicator for every level."""
    table = people()[["score", "town", "cost"]]
    encoding = prepare(table, Reading(), Roles("cost"), for_sweep=True).encoding
    assert encoding.mean[1] == pytest.approx(1 / 240)
    assert encoding.covariance[1, 0] == pytest.approx(0, abs=1e-6)
    # The towns' indicators add up to 1, so the others' would give it away just as well.
    assert encoding.std[1:] @ encoding.covariance[1:, 0] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("others", [0, 6])
def test_the_covariances_do_not_spell_out_the_row_that_dominates_a_number(others):
    table = people(80)[["score", "cost"]].assign(bonus=0.0)
    table.loc[:others, "bonus"] = np.r_[4321.77, np.arange(others) + 300]
    encoding = ModelRows.of(prepare(table, Reading(), Roles("cost")), seed=0).encoding
    assert encoding.covariance[0, 1] == pytest.approx(0, abs=1e-6)
    assert encoding.mean[1] * 80 != pytest.approx(table["bonus"].sum(), abs=1)


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_a_model_of_format_2_is_saved_again_without_its_rows(name, tmp_path):
    shutil.copytree(SECOND / name, tmp_path, dirs_exist_ok=True)
    [old] = tmp_path.glob("*.safetensors")
    sizes, counts = np.unique(
        safetensors.numpy.load_file(old)["reference.values"][:, 0], return_counts=True
    )
    model, new_rows = load_model(tmp_path), pd.read_csv(SECOND / "rows.csv")
    model.save(tmp_path)
    [new] = tmp_path.glob("*.safetensors")
    arrays = safetensors.numpy.load_file(new)
    kept = np.concatenate([each.ravel() for key, each in arrays.items() if "reference" in key])
    assert np.isin(sizes[counts < LEAST_ROWS], kept).mean() < 0.2  # they have only two decimals
    pd.testing.assert_frame_equal(
        load_model(tmp_path).predict_table(new_rows), model.predict_table(new_rows)
    )


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(2, 300), st.floats(0, 0.6), st.integers(-12, 12))
def test_a_smoothed_column_keeps_its_shape_and_only_values_that_rows_share(
    seed, count, tied, power
):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(2, count) * 10.0**power
    values[rng.random(count) < tied] = values[0]
    curve, values = smoothed(np.r_[values, np.nan]), np.sort(values)
    distinct, counts = np.unique(values, return_counts=True)
    assert np.array_equal(np.isin(distinct, curve), counts >= LEAST_ROWS)
    assert (np.diff(curve) >= 0).all() and curve[0] <= values[0] and curve[-1] >= values[-1]
    ranks = np.arange(count)
    assert (np.searchsorted(values, curve, "left") <= ranks + 2 * LEAST_ROWS).all()
    assert (np.searchsorted(values, curve, "right") >= ranks - 2 * LEAST_ROWS).all()
