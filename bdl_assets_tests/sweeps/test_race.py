import shutil

import pytest
from click.testing import CliRunner

from bdl_assets import run_study
from bdl_assets.cli import main
from bdl_assets.core.errors import InputError
from bdl_assets.kinds import parse_study
from bdl_assets.store.layout import Layout
from bdl_assets.sweeps.race import contests_of, run_race
from bdl_assets.work.runner import Runner
from bdl_assets_tests.studies import compute, rows, study_text

SETTINGS = {
    "top": {"replicates": 6},
    "data": {"snr_db": [10]},
    "grid": {"widths": [1, 16, 24], "depths": [1, 2]},
    "training": {"steps": 400, "learning_rate": 0.02},
}
TEXT = study_text(**SETTINGS)


@pytest.fixture(scope="module")
def raced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("race")
    (folder / "small.toml").write_text(TEXT)
    return folder, run_study(folder / "small.toml", folder / "w", race=True)


def test_it_trains_fewer_fits_and_the_report_says_where_it_stopped(raced):
    folder, run = raced
    counts = rows(folder / "w", "SELECT width, depth, replicates FROM race ORDER BY ALL")
    assert counts == rows(
        folder / "w", "SELECT width, depth, count(*) FROM fits GROUP BY ALL ORDER BY ALL"
    )
    assert counts[:2] == [(1, 1, 2), (1, 2, 2)]
    assert run.trained == run.fits == sum(count for *_, count in counts) < 36
    assert f"{run.fits} of 36 fits" in run.answer
    page = run.report.read_text()
    assert 'id="race"' in page and 'id="figure-race"' in page and 'id="missing"' not in page
    finalists = [(width, depth) for width, depth, count in counts if count == 6]
    assert rows(folder / "w", "SELECT width, depth FROM architectures ORDER BY ALL") == finalists


def test_nothing_is_judged_that_needs_the_cells_left_out(raced):
    warehouse = raced[0] / "w"
    for table in ("verdicts", "pooled", "findings", "rules"):
        assert not rows(warehouse, f"FROM {table}")
    rules = {rule for (rule,) in rows(warehouse, "SELECT rule FROM recommendations")}
    assert rules == {"best", "cheapest_tied", "smallest_ensemble"}
    compared = CliRunner().invoke(main, ["compare", "small", "--warehouse", str(warehouse)])
    assert compared.exit_code == 2 and "was raced" in compared.output


def test_racing_again_trains_nothing_and_a_whole_run_adds_the_rest(raced, tmp_path):
    folder, run = raced
    warehouse, study = shutil.copytree(folder / "w", tmp_path / "w"), parse_study(TEXT)
    work = study, Layout.at(warehouse), Runner(), lambda line: None
    again, trained = run_race(*work)
    assert (again.fits, trained) == (run.fits, 0)
    assert compute(study, warehouse) == 36 - run.fits
    assert run_race(*work) == (study, 0)  # it leaves out nothing that is stored
    larger = parse_study(
        study_text(**SETTINGS | {"grid": SETTINGS["grid"] | {"ensemble_sizes": [9]}})
    )
    assert run_race(larger, *work[1:]) == (larger, 0)  # even if it is not yet scored


def test_an_architecture_that_always_collapses_is_no_favourite(tmp_path):
    study = parse_study(TEXT)
    [contest] = contests_of(study, layout := Layout.at(tmp_path))
    for architecture in study.architectures:
        for cell in study.cells("mc_dropout", architecture):
            contest.record(cell, "collapsed" if architecture.width == 1 else "ok", 1.0)
    while not contest.race.is_over:
        contest.race.advance(contest.log_errors(layout))
    assert contest.race.counts.tolist() == [2, 2, 6, 2, 2, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"race": True, "datasets": "poly03"}, "covers all"), ({"device": "gpu"}, "not a device")],
)
def test_a_wrong_option_is_refused_and_is_no_failure_of_the_study(raced, options, message):
    folder, run = raced
    with pytest.raises(InputError, match=message):
        run_study(folder / "small.toml", folder / "w", **options)
    assert 'id="failed"' not in run.report.read_text()


def test_diverged_fits_race_as_the_constant_does(tmp_path):
    study = parse_study(study_text(**SETTINGS | {"training": {"learning_rate": 1e30}}))
    raced, _ = run_race(study, Layout.at(tmp_path), Runner(), lambda line: None)
    assert [stop.replicates for stop in raced.stopped] == [2] * 5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "replicates = 2 it could save nothing"),
        ({"grid": {"widths": [4], "depths": [1]}}, "needs two architectures"),
        (None, "Only a sweep"),
    ],
)
def test_what_cannot_be_raced_is_refused_before_any_work(changes, message, tmp_path):
    (tmp_path / "small.toml").write_text(study_text(**changes or {}))
    study = "generalization" if changes is None else tmp_path / "small.toml"
    with pytest.raises(InputError, match=message):
        run_study(study, tmp_path / "w", race=True)
    assert not (tmp_path / "w").exists()
