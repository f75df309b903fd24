"""From a file to a model and its predictions, with a smaller search than the real one."""

import io
import json
import re
import shutil
from contextlib import chdir
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from click.testing import CliRunner
from scipy.stats import binom

import bdl_assets
from bdl_assets.cli import main
from bdl_assets.core.formatting import escape_formula
from bdl_assets.library import known_studies
from bdl_assets.models.fit import recipes
from bdl_assets.models.formats.folder import load
from bdl_assets.pipeline.reproduction import reproduce
from bdl_assets.reporting.figure import literal
from bdl_assets.reporting.reader import Reader
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import study_names
from bdl_assets.tables.notes import placeholder_warnings, total_warnings
from bdl_assets.tabular import fold_fits
from bdl_assets.tabular.kind import MODELS
from bdl_assets.work.runner import Runner
from bdl_assets_tests.brief import BRIEF
from bdl_assets_tests.figures import unpainted_figures
from bdl_assets_tests.studies import OF_A_MODEL, rows, without_dagster

AWKWARD = "<b>$x^{'=1"


def bdl(*arguments, code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("tables")), pytest.MonkeyPatch.context() as patch:
        few = {
            name: recipes.RECIPES["recipes.toml"][name] for name in ("smooth", "brief_histogram")
        }
        few["untrained"] = recipes.RECIPES["recipes.toml"]["shallow"] | {"steps": 1}
        patch.setitem(recipes.RECIPES, "recipes.toml", few)
        yield


@pytest.fixture(scope="module")
def fitted():
    bdl("example")
    pd.read_csv("pumps.csv").rename(columns={"valve": AWKWARD}).to_csv("pumps.csv", index=False)
    return bdl("fit", "pumps.csv", "--target", "Power", "--out", "my model").stdout


def study_name():
    [name] = (name for name in study_names(Layout.at()) if name.startswith("fit-my-model-"))
    return name


def figure_data(figure, query):
    return pd.read_csv(Layout.at().figures(study_name()) / f"{figure}.{query}.csv")


def assert_stored_in(warehouse, model):
    """The model's networks are those that `model_fits` lists as saved, read from their shards."""
    fits = rows(
        warehouse,
        "SELECT variant, list(shard ORDER BY fold) FROM model_fits WHERE saved GROUP BY 1",
    )
    stored = {
        name: np.concatenate(
            [safetensors.numpy.load_file(Path(warehouse, shard))["weights"] for shard in shards]
        )
        for name, shards in fits
    }
    np.testing.assert_equal(
        {each.name: each.weights for each in load(Path(model)).components}, stored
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
    assert rows("warehouse", "SELECT count(*) FROM fits") == [(3 * 10,)]
    assert rows("warehouse", "SELECT variant FROM candidates WHERE chosen") == [("smooth",)]
    [(coverage, count)] = rows(
        "warehouse",
        "SELECT avg((y BETWEEN lower AND upper)::INT), count(*) FROM predictions WHERE predictor ="
        " 'model'",
    )
    assert count == 400 and f"cover {coverage:.1%} of held-out" in fitted
    name = study_name()
    assert "0 trained now" in bdl("run", name).stdout
    assert "Fits (30)" in bdl("lineage", name, "search").stdout


def test_the_saved_model_s_weights_are_those_of_its_stored_fits(fitted):
    assert_stored_in("warehouse", "my model")
    shares = {each.name: each.share for each in load(Path("my model")).components}
    assert (
        dict(rows("warehouse", "SELECT variant, share FROM candidates WHERE share > 0")) == shares
    )
    assert rows("warehouse", "FROM fits SEMI JOIN model_fits USING (fit_id)") == []


@pytest.mark.parametrize("figure", ["coverage", "residuals"])
def test_lineage_lists_the_fits_of_the_model_with_their_keys_and_shards(fitted, figure):
    printed = bdl("lineage", study_name(), figure).stdout
    [(blocks,)] = rows("warehouse", "SELECT count(*) FROM model_fits WHERE fold < 0")
    fits = blocks + 10 * len(load(Path("my model")).components)
    assert "Fits (30)" in printed and f"Fits of the model ({fits})" in printed
    for fit_id, shard in rows("warehouse", "SELECT fit_id, shard FROM model_fits"):
        assert fit_id in printed and shard in printed


@unpainted_figures()
@without_dagster()
def test_only_a_fold_whose_fit_is_lost_is_trained_again(fitted, monkeypatch):
    trained, train_fold = [], fold_fits.train_recipe

    def counting(task, engine):
        trained.append(task.folds[0].key)
        return train_fold(task, engine)

    monkeypatch.setattr(fold_fits, "train_recipe", counting)
    [(key, shard)] = rows(
        "warehouse", "SELECT key, shard FROM model_fits WHERE fold = 3 AND variant = 'smooth'"
    )
    bdl("gc", "--delete")  # which must keep them all
    Path("warehouse", shard).unlink()
    bdl("run", study_name())
    assert trained == [key]
    assert_stored_in("warehouse", "my model")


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
    points = pd.DataFrame(
        rows(
            "warehouse",
            "SELECT y, mean, y BETWEEN lower AND upper FROM predictions WHERE predictor = 'model'"
            " ORDER BY row",
        ),
        columns=["y", "mean", "inside"],
    )
    np.testing.assert_allclose(points["y"], pd.read_csv("pumps.csv")["power"], rtol=1e-6)
    groups, in_order = figure_data("residuals", "groups"), points.sort_values("mean")
    assert groups["n"].tolist() == [16] * 25
    np.testing.assert_allclose(
        groups["target"], in_order["y"].to_numpy().reshape(25, 16).mean(axis=1), rtol=1e-5
    )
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
    assert len(candidates) == 3 and candidates["share"].sum() == pytest.approx(1)
    [chosen] = candidates[candidates["chosen"]].itertuples()
    assert chosen.parameters == 2434  # 7 inputs, three layers of 32, and 2 outputs


def test_quantiles_and_exceedances_are_added_as_columns(fitted):
    options = ["--quantile=0.05", "--quantile=0.5", "--above=100", "--above=-2.5"]
    table = pd.read_csv(io.StringIO(bdl("predict", "my model", "pumps.csv", *options).stdout))
    assert list(table)[-4:] == ["q0.05", "q0.5", "p_above_100", "p_above_-2.5"]
    np.testing.assert_allclose(table["q0.05"], table["lower"])
    assert ((table["p_above_100"] > 0.5) == (table["q0.5"] > 100)).all()
    below = bdl_assets.load_model("my model").predict_cdf(pd.read_csv("pumps.csv"), [100, -2.5])
    np.testing.assert_allclose(table.iloc[:, -2:], 1 - below, atol=1e-12)


def test_the_recipes_are_scored_as_any_study_s_fits_and_reproduce(fitted):
    [(held, crps)] = rows(
        "warehouse",
        """SELECT avg(value) FILTER (metric = 'coverage_90'), avg(value) FILTER (metric = 'crps')
        FROM scores WHERE variant = 'smooth' AND split = 'test'""",
    )
    [(model_crps,)] = rows("warehouse", "SELECT avg(crps) FROM predictions")
    assert held == pytest.approx(0.9, abs=0.07) and crps == pytest.approx(model_crps, rel=0.3)
    study = known_studies(Layout.at())[0][study_name()]
    assert reproduce(study, Layout.at(), Runner("fused"), 3, "").summary.startswith("3 of 3")


@unpainted_figures()
@without_dagster()
def test_weights_groups_and_the_budget_reach_the_report(fitted):
    table = pd.read_csv("pumps.csv")[:120]
    table.assign(site=table.index % 4, hours=table.index % 3).to_csv("sites.csv", index=False)
    options = ["--group=site", "--weight=hours", "--budget=0.1", "--warehouse=w4"]
    printed = bdl("fit", "sites.csv", "--target=power", "--out=sites", *options).stdout
    assert "groups support no level above" in printed
    assert "40 with a weight of 0" in Path("sites/report.html").read_text()
    [(rmse, weights)] = rows(
        "w4",
        "SELECT weighted_avg((y - mean) ** 2, weight) ** 0.5, list_sort(list(DISTINCT weight))"
        " FROM predictions WHERE predictor = 'model'",
    )
    assert f"{rmse:#.3g}" in printed and weights == pytest.approx([2 / 3, 4 / 3])
    assert rows("w4", "SELECT max(steps) FROM candidates") == [(19,)]
    assert "Too few groups" in bdl("predict", "sites", "sites.csv", code=2).stderr


def test_the_answer_names_the_saved_model_and_its_error_on_untouched_rows(fitted):
    folds, members, _ = load(Path("my model")).components[0].weights.shape
    [(rmse,)] = rows(
        "warehouse",
        "SELECT avg((y - mean) ** 2) ** 0.5 FROM predictions WHERE predictor='model' AND NOT chose",
    )
    with bdl_assets.connect() as connection:
        answer = MODELS.answer(Reader(connection, study_name()))
    assert answer.headline.startswith(f"Built {members * folds} networks of width 32 and depth 3")
    assert f"{rmse:#.3g}" in answer.headline and answer.figure in OF_A_MODEL
    assert answer.notes[-1].startswith("Inputs that matter: ")


def test_the_numbers_of_the_findings_are_those_of_their_figures_csv_files(fitted):
    with bdl_assets.connect() as connection:
        text = {p.topic: p.text for p in MODELS.findings(Reader(connection, study_name()))}
    errors = figure_data("baselines", "errors").groupby("predictor")[["loss", "weight"]].sum()
    rmse = (errors["loss"] / errors["weight"]) ** 0.5
    numbers = set(re.findall(r"\d+\.\d+", text["Baselines"]))
    assert f"{rmse['model']:#.3g}" in numbers and numbers <= {f"{each:#.3g}" for each in rmse}
    coverages = figure_data("coverage", "coverages").query("level == 0.9")
    [overall] = coverages[coverages["split_by"].isna()].itertuples()
    assert f"held {overall.coverage:.1%} of {overall.n} held-out" in text["Coverage"]
    regions = coverages.dropna(subset="split_by")
    short = binom.cdf((regions["coverage"] * regions["n"]).round(), regions["n"], 0.9)
    short = (short * len(regions) < 0.05).sum()
    assert f"in {short or 'any'} of {len(regions)} regions" in text["Regions"]
    low = figure_data("importance", "importances")["low"]
    assert text["Inputs"].startswith(f"Of {len(low)} inputs, {(low > 0).sum()} are shown")
    [main] = figure_data("search", "candidates").query("chosen").itertuples()
    assert f"{main.share:.0%} of the model, is {main.variant!r}:" in text["Architecture"]
    assert f"width {main.width} and depth {main.depth}" in text["Architecture"]


def test_the_study_and_the_methods_agree_with_the_headline(fitted):
    page, built = Path("my model/report.html").read_text(), re.match(r"Built (.+?)\. ", fitted)[1]
    assert f"The model has {built}." in page and "Ensemble sizes" not in page
    assert "32 × 3" in page and "3 × 32" not in page
    assert "In a rough test off the data" in fitted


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
    assert "is tied with" in answer and "is tied with" in findings[0].text


def test_the_answer_stays_short_however_many_and_long_the_table_s_warnings(fitted, tmp_path):
    notes = [
        *placeholder_warnings("a. b " * 60, np.array([-999.0] * 3 + [1, 2, 3, 4, 5, 6])),
        *total_warnings(np.array([1.0] * 9 + [9])),
    ]
    values = ", ".join(f"('{study_name()}', 'warning', {literal(note.warning)})" for note in notes)
    insert = f"INSERT INTO findings (study, finding, statement) VALUES {values}"
    answer, _ = answer_after(insert, tmp_path)
    assert "Warning: 'a. b a. b" in answer and "The findings have 1 more." in answer
    assert len(answer.split()) <= 135


def test_the_report_keeps_a_column_s_name_as_text(fitted):
    page = Path("my model/report.html").read_text()
    assert page.count("<img") >= len(OF_A_MODEL) and "<b>$" not in page


@unpainted_figures()
@without_dagster()
def test_a_baseline_that_wins_is_reported_first_and_time_splits_forward():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 60)
    line = pd.DataFrame({"t": range(60), "x": x, "y": 3 * x + rng.normal(0, 1e-3, 60)})
    line.to_parquet("line.parquet")
    arguments = ["--target=y", "--time=t", "--drop=t", "--out=line", "--warehouse=w2"]
    printed = json.loads(bdl("fit", "line.parquet", *arguments, "--format=json").stdout)
    assert "A baseline wins" in printed["answer"].splitlines()[0]
    assert printed["findings"][0].startswith("Baselines. A baseline wins")
    assert rows("w2", "SELECT min(row), count(DISTINCT predictor) FROM predictions") == [(31, 5)]
    roles = rows(
        "w2",
        "SELECT saved, count(DISTINCT fold) FROM model_fits WHERE fold >= 0 GROUP BY 1 ORDER BY 1",
    )
    assert roles == [(False, 10), (True, 10)]
    assert_stored_in("w2", "line")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "pumps.csv", "--target", "power", "--out", "."], "left as it is"),
        (["fit", "pumps.csv", "--target", "power", "--out", "pumps.csv"], "is a file"),
        (["fit", "absent.csv", "--target", "power", "--out", "new"], "No such file"),
        (["predict", "my model", "pumps.csv", "--level", "0.999"], "Too few rows"),
        (["predict", "my model", "pumps.csv", "--no-header"], "'kind' is not a column"),
        (["predict", "warehouse", "pumps.csv"], "not a saved model"),
        (["predict", "my model", "pumps.csv", "--quantile", "95"], "level is 95"),
        (["fit", "pumps.csv", "--target=power", "--out=new", "--budget=nan"], "--budget is nan"),
        (["fit", "pumps.csv", "--target=power", "--out=new", "--weight=kind"], "hold numbers"),
        (["example"], "exists already"),
    ],
)
def test_bad_input_names_its_cause(fitted, arguments, message):
    assert message in bdl(*arguments, code=2).stderr
    assert not Path("new").exists()


def test_a_refit_that_fails_marks_the_report_beside_the_old_model(fitted, tmp_path):
    out = shutil.copytree("my model", tmp_path / "model")
    bdl("fit", "pumps.csv", "--target", "absent", "--out", str(out), code=2)
    assert "earlier one.</strong> bdl status gives the cause." in (out / "report.html").read_text()
    assert load(out).target == "power"


@unpainted_figures()
@without_dagster()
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
    printed = bdl("run", "methods.toml", "--warehouse", "w3", "--format", "json").stdout
    assert "folds of the same rows" in printed and "nan" not in printed
    assert rows("w3", "SELECT DISTINCT metric, split FROM verdicts") == [("l1", "test")]
    assert rows("w3", "SELECT count(*) FROM scores WHERE value IS NULL OR split = 'ood'") == [(0,)]
    assert rows("w3", "SELECT DISTINCT signal, snr_db FROM datasets") == [("table", None)]


def test_lineage_reads_a_database_that_has_no_table_of_the_model_s_fits(fitted, tmp_path):
    shutil.copy("warehouse/bdl.duckdb", tmp_path)
    with duckdb.connect(tmp_path / "bdl.duckdb") as connection:
        connection.execute("DROP TABLE model_fits")
        [(name,)] = connection.sql("SELECT study FROM studies WHERE study ^@ 'fit-my'").fetchall()
    assert "Fits (30)" in bdl("lineage", name, "coverage", "--warehouse", str(tmp_path)).stdout
