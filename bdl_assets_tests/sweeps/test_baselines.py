"""Methods without an architecture, from the study file to the report."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import bdl_assets
from bdl_assets.cli import main
from bdl_assets.core.errors import InputError
from bdl_assets.defs.events import network_partitions
from bdl_assets.kinds import parse_study, read_study
from bdl_assets.store.layout import Layout
from bdl_assets.store.verify import deleted_results
from bdl_assets_tests.figures import unpainted_figures
from bdl_assets_tests.processes import slow_study
from bdl_assets_tests.studies import compute, rows, small_study, study_text

MINE = """
import numpy as np

def level(x, y, *, seed):
    return lambda new, draws: y.mean() + np.linspace(-0.1, 0.1, draws)[:, None] + 0 * new[:, 0]

def gaussian_process(x, y, *, width, depth, seed):
    return lambda new, draws: np.full((draws, len(new)), 7.0)
"""
METHODS = {"mc_dropout": {}, "gaussian_process": {}, '"mine:level"': {}}


@pytest.fixture(scope="module")
@unpainted_figures()
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baselines")
    (folder / "mine.py").write_text(MINE)
    text = study_text(top={"replicates": 6}, training={"steps": 400}, methods=METHODS)
    (folder / "small.toml").write_text(text)
    return folder, folder / "w", bdl_assets.run_study(folder / "small.toml", folder / "w")


def test_each_is_fitted_once_a_replicate_and_has_no_width_or_verdict(ran):
    folder, warehouse, run = ran
    counts = "SELECT method, count(*), count(width), count(depth), count(parameters) FROM fits"
    assert rows(warehouse, f"{counts} GROUP BY ALL ORDER BY ALL") == [
        ("gaussian_process", 6, 0, 0, 0), ("level", 6, 0, 0, 0), ("mc_dropout", 24, 24, 24, 24),
    ]  # fmt: skip
    assert run.fits == run.trained == 36
    for table in ("verdicts", "architectures", "recommendations"):
        assert rows(warehouse, f"SELECT DISTINCT method FROM {table}") == [("mc_dropout",)]
    study, layout = read_study(folder / "small.toml"), Layout.at(warehouse)
    assert network_partitions(study, "level").get_partition_keys() == ["none"]
    assert not deleted_results(layout, layout.database)


def test_the_report_says_by_a_paired_test_which_baselines_a_network_beats(ran):
    _, warehouse, run = ran
    query = "FROM findings WHERE finding = 'a_network_beats_the_baseline' ORDER BY method"
    [(exact, gain), (level, _)] = rows(warehouse, f"SELECT verdict, effect {query}")
    assert (exact, level) == ("not_supported", "supported")
    errors = """SELECT geomean(value) FROM scores WHERE metric = 'signal_l1' AND split = 'test'
        AND ensemble_size = 4 AND (method = 'gaussian_process'
            OR (width, depth) = (SELECT (width, depth) FROM recommendations WHERE rule = 'best'))
        AND method != 'level' GROUP BY method ORDER BY method"""
    [(baseline,), (network,)] = rows(warehouse, errors)
    assert gain == pytest.approx(1 - network / baseline)
    assert "gaussian_process beats the best network" in run.answer
    assert "Does a network beat the baseline?" in run.report.read_text(encoding="utf-8")
    shown = "SELECT DISTINCT figure FROM figure_fits JOIN fits USING (fit_id) WHERE width IS NULL"
    assert {name for (name,) in rows(warehouse, shown)} == {
        "calibration_curves", "method_bands", "quality_cost", "uncertainty_shift",
    }  # fmt: skip


def test_they_are_compared_with_the_networks(ran):
    words = ["--warehouse", str(ran[1]), "compare", "small", "--format", "json"]
    found = json.loads(CliRunner().invoke(main, words).stdout)
    assert [row["model"] for row in found["models"]] == ["gaussian_process", "mc_dropout", "level"]
    assert {row["width"] for row in found["architectures"] if row["model"] == "level"} == {None}
    assert not found["notes"]


@pytest.mark.parametrize("method", ["gaussian_process", "level"])
def test_a_loaded_fit_gives_the_draws_that_were_scored_and_predicts_elsewhere(ran, method):
    scored = f"method = '{method}' AND metric = 'l1' AND split = 'test' AND ensemble_size = 4"
    fit_id, l1 = rows(ran[1], f"SELECT fit_id, value FROM scores WHERE {scored}")[0]
    fit = bdl_assets.load_fit(fit_id, ran[1])
    test = fit.data["test"]
    assert np.abs(fit.predict(test.x).mean(axis=0) - test.y).mean() == pytest.approx(l1, rel=1e-4)
    assert (fit.width, fit.depth, fit.predict([5.0], 3).shape) == (None, None, (3, 1))
    with pytest.raises(InputError, match="network"):
        fit.to_torch()


def test_a_users_method_may_have_the_baselines_name_unless_the_study_has_both(ran, tmp_path):
    own, path = {'"mine:gaussian_process"': {}}, ran[0] / "other.toml"
    assert compute(parse_study(study_text(methods=own), path=path), tmp_path) == 8
    [(fit_id,)] = rows(tmp_path, "SELECT min(fit_id) FROM fits")
    np.testing.assert_allclose(bdl_assets.load_fit(fit_id, tmp_path).predict([0.0]), 7)
    with pytest.raises(InputError, match="Rename the function"):
        parse_study(study_text(methods=own | {"gaussian_process": {}}), path=path)


@unpainted_figures()
def test_a_study_may_have_no_network(tmp_path):
    (tmp_path / "a.toml").write_text(study_text(methods={"gaussian_process": {}}))
    run = bdl_assets.run_study(tmp_path / "a.toml", tmp_path / "w")
    assert run.trained == 2 and "the study has no network" in run.answer


def test_too_many_rows_and_experiments_are_refused():
    with pytest.raises(InputError, match="gaussian_process: it takes at most 4,096 training rows"):
        small_study(data={"train_size": [128, 5000]}, methods={"gaussian_process": {}})
    with pytest.raises(InputError, match="works in a sweep only"):
        parse_study(slow_study() + "\nmethods.gaussian_process = {}")
