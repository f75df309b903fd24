"""From a file to a model and its predictions, with a smaller search than the real one."""

import io
import json
import re
import shutil
import zlib
from base64 import b64decode
from contextlib import chdir
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from click.testing import CliRunner

import bdl_assets
from bdl_assets.cli import main
from bdl_assets.core.formatting import escape_formula
from bdl_assets.library import known_studies
from bdl_assets.reporting.figure import literal
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.wording import model_name
from bdl_assets.store.layout import Layout
from bdl_assets.tables.notes import placeholder_warnings, total_warnings
from bdl_assets.tabular import design, fold_fits
from bdl_assets.tabular.folder import load
from bdl_assets.tabular.kind import MODELS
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


def study_name():
    [name] = (name for name in known_studies(Layout.at())[0] if name.startswith("fit-my-model-"))
    return name


def figure_data(figure, query):
    return pd.read_csv(Layout.at().figures(study_name()) / f"{figure}.{query}.csv")


def saved_weights(warehouse):
    """The networks that `model_fits` says are in the model, read from their shards."""
    fits = rows(warehouse, "SELECT shard, members_used FROM model_fits WHERE saved ORDER BY fold")
    return np.stack(
        [
            safetensors.numpy.load_file(Path(warehouse, shard))["weights"][0, :members]
            for shard, members in fits
        ]
    )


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
    name = study_name()
    assert "0 trained now" in bdl("run", name).stdout
    assert "Fits (40)" in bdl("lineage", name, "search").stdout


def test_the_saved_model_s_weights_are_those_of_its_stored_fits(fitted):
    np.testing.assert_array_equal(load(Path("my model")).weights, saved_weights("warehouse"))
    assert rows("warehouse", "SELECT count(DISTINCT fit_id), bool_and(saved) FROM model_fits") == [
        (10, True)
    ]
    assert rows("warehouse", "FROM fits SEMI JOIN model_fits USING (fit_id)") == []


@pytest.mark.parametrize("figure", ["coverage", "residuals"])
def test_lineage_lists_the_fits_of_the_model_with_their_keys_and_shards(fitted, figure):
    printed = bdl("lineage", study_name(), figure).stdout
    assert "Fits (40)" in printed and "Fits of the model (10)" in printed
    for fit_id, shard in rows("warehouse", "SELECT fit_id, shard FROM model_fits"):
        assert fit_id in printed and shard in printed


def test_only_a_fold_whose_fit_is_lost_is_trained_again(fitted, monkeypatch):
    trained, train_fold = [], fold_fits.train_fold

    def counting(task, engine):
        trained.append(task.key)
        return train_fold(task, engine)

    monkeypatch.setattr(fold_fits, "train_fold", counting)
    [(key, shard)] = rows("warehouse", "SELECT key, shard FROM model_fits WHERE fold = 3")
    bdl("gc", "--delete")  # which must keep them all
    Path("warehouse", shard).unlink()
    bdl("run", study_name())
    assert trained == [key]
    np.testing.assert_array_equal(load(Path("my model")).weights, saved_weights("warehouse"))


@pytest.mark.parametrize("name", OF_A_MODEL)
def test_each_figure_s_sql_gives_the_data_of_its_csv_files(fitted, name):
    with bdl_assets.connect() as connection:
        [(script,)] = connection.execute(
            "SELECT queries FROM figures WHERE figure = ?", [name]
        ).fetchall()
        queries = re.findall(r"^-- (\w+)\n(.*?);$", script, re.MULTILINE | re.DOTALL)
        files = Layout.at().figures(study_name()).glob(f"{name}.*.csv")
        assert {f"{name}.{query}.csv" for query, _ in queries} == {file.name for file in files}
        for query, sql in queries:
            found = connection.sql(sql).df().map(escape_formula)
            assert len(found)
            pd.testing.assert_frame_equal(
                found, figure_data(name, query), check_dtype=False, rtol=1e-6
            )


def test_the_figures_show_the_table_s_targets_and_the_errors_made_on_them(fitted):
    points = figure_data("residuals", "points").sort_values("row")
    np.testing.assert_allclose(points["y"], pd.read_csv("pumps.csv")["power"], rtol=1e-6)
    rmse = figure_data("residuals", "errors").set_index("predictor")["rmse"]
    assert rmse["model"] == pytest.approx(
        np.sqrt(np.mean((points["y"] - points["mean"]) ** 2)), 1e-4
    )

    coverages = figure_data("coverage", "coverages")
    [overall] = coverages[coverages["split_by"].isna() & (coverages["level"] == 0.9)].itertuples()
    assert (overall.n, overall.band_low, overall.band_high) == (400, 348 / 400, 371 / 400)
    assert overall.coverage == pytest.approx(points["inside"].mean())
    assert set(coverages.groupby("split_by")["n"].sum()) == {400}

    candidates = figure_data("search", "candidates")
    assert len(candidates) == 8
    assert set(candidates["parameters"]) == {62, 434}  # 7 inputs, two layers of 4 or 16, 2 outputs
    [chosen] = candidates[candidates["chosen"]].itertuples()
    assert chosen.width == load(Path("my model")).network.width


def test_the_explorer_ranks_the_chosen_candidate_highest(fitted):
    page = Path("my model/report.html").read_text()
    data = json.loads(re.search(r'id="explorer-data">(.*?)</script>', page)[1])
    [(variant, width)] = rows("warehouse", "SELECT variant, width FROM candidates WHERE chosen")
    high, low = np.frombuffer(zlib.decompress(b64decode(data["fits"]["rank"])), "u1").reshape(2, -1)
    ranks = (256 * high.astype(int) + low).reshape(len(data["models"]), len(data["widths"]))
    model, column = np.unravel_index(ranks.argmax(), ranks.shape)
    assert (data["models"][model], data["widths"][column]) == (
        model_name("deep_ensemble", variant),
        width,
    )


def test_the_answer_names_the_saved_model_and_its_error_on_untouched_rows(fitted):
    folds, members, _ = (model := load(Path("my model"))).weights.shape
    [(rmse,)] = rows(
        "warehouse",
        "SELECT avg((y - mean) ** 2) ** 0.5 FROM predictions WHERE predictor='model' AND NOT chose",
    )
    with bdl_assets.connect() as connection:
        answer = MODELS.answer(Reader(connection, study_name()))
    assert answer.headline.startswith(
        f"Built width {model.network.width} and depth 2, with {members} members for each of {folds}"
    )
    assert f"{rmse:#.3g}" in answer.headline and answer.figure in OF_A_MODEL
    assert answer.notes[-1].endswith("longest trained.") and "deepest" not in answer.notes[-1]


def answer_after(change, folder):
    """The answer and the findings of the model, once this SQL has changed a copy of its rows."""
    shutil.copy("warehouse/bdl.duckdb", folder)
    with duckdb.connect(folder / "bdl.duckdb") as connection:
        connection.execute(change)
        reader = Reader(connection, study_name())
        return MODELS.answer(reader).as_text(), MODELS.findings(reader)


def test_a_model_that_is_not_made_yet_has_an_answer(fitted, tmp_path):
    answer, _ = answer_after("DELETE FROM findings; DELETE FROM predictions", tmp_path)
    assert answer == "The model has not been made yet."


def test_a_stored_claim_of_a_win_gives_way_to_the_predictions(fitted, tmp_path):
    answer, findings = answer_after(
        """UPDATE findings SET statement = 'They beat every baseline.' WHERE finding = 'baselines';
        UPDATE predictions SET mean = y + 1""",
        tmp_path,
    )
    assert "are tied with" in answer and "are tied with" in findings[0].text


def test_the_answer_stays_short_however_many_and_long_the_table_s_warnings(fitted, tmp_path):
    notes = [
        *placeholder_warnings("a. b " * 60, np.array([-999.0] * 3 + [1, 2, 3, 4, 5, 6])),
        *total_warnings(np.array([1.0] * 9 + [9])),
    ]
    values = ", ".join(f"('{study_name()}', 'warning', {literal(note.warning)})" for note in notes)
    insert = f"INSERT INTO findings (study, finding, statement) VALUES {values}"
    answer, _ = answer_after(insert, tmp_path)
    assert "Warning: 'a. b a. b" in answer and "The findings have 1 more." in answer
    assert len(answer.split()) <= 105


def test_the_report_keeps_a_column_s_name_as_text(fitted):
    page = Path("my model/report.html").read_text()
    assert page.count("<img") >= len(OF_A_MODEL) and "<b>$" not in page


def test_a_baseline_that_wins_is_reported_first_and_time_splits_forward():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 60)
    line = pd.DataFrame({"t": range(60), "x": x, "y": 3 * x + rng.normal(0, 1e-3, 60)})
    line.to_parquet("line.parquet")
    arguments = ["--target=y", "--time=t", "--drop=t", "--out=line", "--warehouse=w2"]
    assert "A baseline wins" in bdl("fit", "line.parquet", *arguments).stdout.splitlines()[0]
    assert rows("w2", "SELECT min(row), count(DISTINCT predictor) FROM predictions") == [(31, 5)]
    roles = rows("w2", "SELECT saved, count(DISTINCT fit_id) FROM model_fits GROUP BY 1 ORDER BY 1")
    assert roles == [(False, 10), (True, 10)]
    np.testing.assert_array_equal(load(Path("line")).weights, saved_weights("w2"))


@pytest.mark.parametrize(
    ("arguments", "message"),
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
def test_bad_input_names_its_cause(fitted, arguments, message):
    assert message in bdl(*arguments, code=2).stderr
    assert not Path("new").exists()


def test_a_refit_that_fails_marks_the_report_beside_the_old_model(fitted, tmp_path):
    out = shutil.copytree("my model", tmp_path / "model")
    bdl("fit", "pumps.csv", "--target", "absent", "--out", str(out), code=2)
    assert "The last run failed" in (out / "report.html").read_text()
    assert load(out).target == "power"


def test_a_study_file_compares_methods_on_a_table(fitted):
    methods = "".join(
        f"[methods.{name}]\n" + "".join(f"{key} = {value}\n" for key, value in BRIEF[name].items())
        for name in ("mc_dropout", "hmc")
    )
    Path("methods.toml").write_text(
        'name = "mine"\nreplicates = 6\n[[data]]\nsignal = "table"\nfile = "pumps.csv"\n'
        'target = "power"\ngroup = "kind"\n[grid]\nwidths = [8]\ndepths = [1, 2, 3]\n'
        f"ensemble_sizes = [1, 2, 4]\n[training]\nsteps = 50\n{methods}"
    )
    printed = bdl("run", "methods.toml", "--warehouse", "w3").stdout
    assert "folds of the same rows" in printed and "nan" not in printed
    assert rows("w3", "SELECT DISTINCT metric, split FROM verdicts") == [("l1", "test")]
    assert rows("w3", "SELECT count(*) FROM scores WHERE value IS NULL OR split = 'ood'") == [(0,)]
    assert rows("w3", "SELECT DISTINCT signal, snr_db FROM datasets") == [("table", None)]


def test_lineage_reads_a_database_that_has_no_table_of_the_model_s_fits(fitted, tmp_path):
    shutil.copy("warehouse/bdl.duckdb", tmp_path)
    with duckdb.connect(tmp_path / "bdl.duckdb") as connection:
        connection.execute("DROP TABLE model_fits")
        [(name,)] = connection.sql("SELECT study FROM studies WHERE study ^@ 'fit-my'").fetchall()
    assert "Fits (40)" in bdl("lineage", name, "coverage", "--warehouse", str(tmp_path)).stdout
