"""From a file to a model and its predictions, with a smaller search than the real one."""

import io
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import bdl_assets
from bdl_assets.cli import main
from bdl_assets.library import known_studies
from bdl_assets.store.layout import Layout
from bdl_assets.tabular import design
from bdl_assets_tests.studies import BRIEF, OF_A_MODEL, rows

AWKWARD = "<b>$x^{'=1"


def bdl(*arguments, code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("tables")), pytest.MonkeyPatch.context() as patch:
        for name, values in (("WIDTHS", (4, 16)), ("DEPTHS", (2,)), ("STEPS", (10, 500))):
            patch.setattr(design, name, values)
        yield


@pytest.fixture(scope="module")
def fitted():
    bdl("example")
    pd.read_csv("pumps.csv").rename(columns={"valve": AWKWARD}).to_csv("pumps.csv", index=False)
    return bdl("fit", "pumps.csv", "--target", "Power", "--out", "my model").stdout


def test_the_command_and_the_estimator_make_one_model(fitted):
    printed = bdl("predict", "my model", "pumps.csv").stdout
    assert printed.startswith(
        "mean,std,lower,upper,epistemic_std,aleatoric_std,extrapolating,log_density\n"
    )
    assert printed.count(",false,") == 400
    table = pd.read_csv("pumps.csv")
    model = bdl_assets.BayesianRegressor().fit(table.drop(columns="power"), table["power"])
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), model.predict_table(table))


def test_the_search_and_the_scores_are_in_the_warehouse(fitted):
    assert rows("warehouse", "SELECT count(*) FROM fits") == [(2 * 2 * 2 * 5,)]
    assert rows("warehouse", "SELECT steps FROM candidates WHERE chosen") == [(500,)]
    [(coverage, count)] = rows(
        "warehouse",
        "SELECT avg((y BETWEEN lower AND upper)::INT), count(*) FROM predictions WHERE predictor ="
        " 'model'",
    )
    assert count == 400 and f"held {coverage:.1%} of 400" in fitted
    [name] = (name for name in known_studies(Layout.at())[0] if name.startswith("fit-my-model-"))
    assert "0 trained now" in bdl("run", name).stdout
    assert "Fits (40)" in bdl("lineage", name, "search").stdout


@pytest.mark.parametrize("name", OF_A_MODEL)
def test_each_figure_s_sql_gives_its_data(fitted, name):
    with bdl_assets.connect() as connection:
        [(queries,)] = connection.execute(
            "SELECT queries FROM figures WHERE figure = ?", [name]
        ).fetchall()
        for statement in connection.extract_statements(queries):
            assert connection.execute(statement).fetchall()


def test_the_report_keeps_a_column_s_name_as_text(fitted):
    page = Path("my model/report.html").read_text()
    assert page.count("<img") == 3 and "<b>$" not in page


def test_a_baseline_that_wins_is_said_first_and_time_splits_forward():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 60)
    line = pd.DataFrame({"t": range(60), "x": x, "y": 3 * x + rng.normal(0, 1e-3, 60)})
    line.to_parquet("line.parquet")
    arguments = [
        "--target",
        "y",
        "--time",
        "t",
        "--drop",
        "t",
        "--out",
        "line",
        "--warehouse",
        "w2",
    ]
    assert bdl("fit", "line.parquet", *arguments).stdout.startswith("- Baselines. A baseline wins")
    assert rows("w2", "SELECT min(row), count(DISTINCT predictor) FROM predictions") == [(31, 5)]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["fit", "pumps.csv", "--target", "power", "--out", "."], "left as it is"),
        (["fit", "pumps.csv", "--target", "power", "--out", "pumps.csv"], "is a file"),
        (["fit", "absent.csv", "--target", "power", "--out", "new"], "No such file"),
        (["predict", "my model", "pumps.csv", "--level", "0.999"], "Too few rows"),
        (["predict", "my model", "pumps.csv", "--no-header"], "'kind' is not a column"),
        (["predict", "warehouse", "pumps.csv"], "not a saved model"),
        (["example"], "exists already"),
    ],
)
def test_bad_input_names_its_cause(fitted, arguments, said):
    assert said in bdl(*arguments, code=2).stderr
    assert not Path("new").exists()


def test_a_study_file_compares_methods_on_a_table(fitted):
    methods = "".join(
        f"[methods.{name}]\n" + "".join(f"{key} = {value}\n" for key, value in BRIEF[name].items())
        for name in ("mc_dropout", "hmc")
    )
    Path("own.toml").write_text(
        'name = "own"\nreplicates = 6\n[[data]]\nsignal = "table"\nfile = "pumps.csv"\n'
        'target = "power"\ngroup = "kind"\n[grid]\nwidths = [8]\ndepths = [1, 2, 3]\n'
        f"ensemble_sizes = [1, 2, 4]\n[training]\nsteps = 50\n{methods}"
    )
    printed = bdl("run", "own.toml", "--warehouse", "w3").stdout
    assert "folds of the same rows" in printed and "nan" not in printed
    assert rows("w3", "SELECT DISTINCT metric, split FROM verdicts") == [("l1", "test")]
    assert rows("w3", "SELECT count(*) FROM scores WHERE value IS NULL OR split = 'ood'") == [(0,)]
    assert rows("w3", "SELECT DISTINCT signal, snr_db FROM datasets") == [("table", None)]
