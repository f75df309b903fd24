import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from bdl_assets import run_study
from bdl_assets.cli import main
from bdl_assets.core.errors import InputError
from bdl_assets.defs.instance import open_instance
from bdl_assets.defs.outcome import remembered
from bdl_assets.kinds import parse_study
from bdl_assets.library import find_study
from bdl_assets.pipeline.batches import ignore_progress
from bdl_assets.pipeline.growth import is_due
from bdl_assets.pipeline.rounds import next_round, train_rounds
from bdl_assets.store.errors import write_errors
from bdl_assets.store.inventory import progress_of, state_of
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import manifest_of, manifest_path
from bdl_assets.store.publish import publish
from bdl_assets.store.reader import connect
from bdl_assets.store.registration import register
from bdl_assets.sweeps.analysis.cube import read_cubes
from bdl_assets.sweeps.race import Contest, with_race
from bdl_assets.work.runner import Runner
from bdl_assets_tests.figures import unpainted_figures
from bdl_assets_tests.studies import compute, rows, study_text

SETTINGS = {
    "top": {"replicates": 6},
    "data": {"snr_db": [10]},
    "grid": {"widths": [1, 16, 24], "depths": [1, 2]},
    "training": {"steps": 400, "learning_rate": 0.02},
}
TEXT = study_text(**SETTINGS)


def run_race(study, layout):
    return train_rounds(with_race(study), layout, Runner())


def state(layout):
    manifest = manifest_of(layout, "small")
    return state_of(layout, manifest, progress_of(layout, manifest))


def finished(study, layout, error_of, status_of=lambda width: "ok"):
    """A contest in which a cell has this error, or its code raised if that is None."""
    contest = Contest(study, *study.data, *study.variants)
    for architecture in study.architectures:
        for cell in study.cells("mc_dropout", architecture):
            if (error := error_of(architecture.width, cell.replicate.number)) is None:
                contest.record(cell, None, np.nan, finished=True)
            else:
                contest.record(cell, status_of(architecture.width), error, finished=True)
    contest.replay(layout)
    return contest


@pytest.fixture(scope="module")
@unpainted_figures()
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


def test_no_tie_is_said_to_be_shown(raced):
    folder, run = raced
    assert "shown" not in run.answer and "may be better" in run.answer
    assert rows(folder / "w", "SELECT DISTINCT excess_high FROM architectures") == [(None,)]


def test_a_race_is_answered_from_its_record_after_another_study_has_run(raced):
    with open_instance(layout := Layout.at(raced[0] / "w")) as instance:
        instance.daemon_cursor_storage.set_cursor_values({"another": "study"})
    assert remembered(with_race(find_study(raced[0] / "small.toml", layout)), layout)


def test_only_a_race_that_has_ended_is_called_raced(raced, tmp_path):
    assert state(Layout.at(raced[0] / "w")) == "raced"
    run_race(parse_study(TEXT), layout := Layout.at(tmp_path))
    assert state(layout) == "incomplete"


def test_a_manifest_that_marks_its_race_only_by_the_column_is_read_as_raced(raced, tmp_path):
    layout = Layout.at(shutil.copytree(raced[0] / "w", tmp_path / "w"))
    stored = json.loads((path := manifest_path(layout, "small")).read_bytes())
    del stored["partial_state"], stored["checksum"]
    path.write_text(json.dumps(stored))
    assert state(layout) == "raced"
    assert not is_due(manifest_of(layout, "small"), parse_study(TEXT).kind, layout)


def test_a_race_that_is_cut_short_resumes_and_ends_where_a_whole_one_does(raced, tmp_path):
    def stop_at_the_second(number, study):
        if number == 2:
            raise KeyboardInterrupt
        return ignore_progress

    study, layout = with_race(parse_study(TEXT)), Layout.at(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        train_rounds(study, layout, Runner(), begin=stop_at_the_second)
    resumed, trained = train_rounds(study, layout, Runner())
    assert trained == raced[1].fits - 12
    assert resumed == next_round(study, Layout.at(raced[0] / "w"))


def test_a_study_that_is_no_longer_raced_does_not_judge_the_finalists_extra_fits(raced, tmp_path):
    layout, study = Layout.at(shutil.copytree(raced[0] / "w", tmp_path / "w")), parse_study(TEXT)
    register(layout, study)
    publish(layout)
    with connect(layout.root) as connection:
        [cube] = read_cubes(connection, study)
    assert (np.isfinite(cube.scores("l1", "test")).sum(axis=0) == 2).all()


def test_an_architecture_on_which_own_code_raises_is_not_stopped(tmp_path):
    def error_of(width, replicate):
        return None if width == 24 and replicate < 2 else 1 / width

    contest = finished(parse_study(TEXT), Layout.at(tmp_path), error_of)
    by_width = {
        each.width: n for each, n in zip(contest.architectures, contest.race.counts, strict=True)
    }
    assert (by_width[1], by_width[24]) == (2, 6)


def test_a_round_is_over_once_own_code_has_raised_on_its_cells(tmp_path):
    study, layout = with_race(parse_study(TEXT)), Layout.at(tmp_path).create()
    first = next_round(study, layout)
    for architecture in study.architectures:
        errors = {cell.fit_id: "It raised." for cell in first.cells("mc_dropout", architecture)}
        write_errors(layout, "mc_dropout", architecture.key, errors)
    assert (first.fits, next_round(study, layout).fits) == (12, 18)


def test_a_fit_that_is_stored_after_a_gap_stays_in_the_study(tmp_path):
    def error_of(width, replicate):
        return None if width == 1 and replicate in (2, 5) else 1 / width

    stops = finished(parse_study(TEXT), Layout.at(tmp_path), error_of).stops()
    assert [(stop.width, stop.replicates) for stop in stops] == [(1, 5), (1, 5)]


def test_racing_again_trains_nothing_and_a_whole_run_adds_the_rest(raced, tmp_path):
    folder, run = raced
    warehouse, study = shutil.copytree(folder / "w", tmp_path / "w"), parse_study(TEXT)
    work = study, Layout.at(warehouse)
    again, trained = run_race(*work)
    assert (again.fits, trained) == (run.fits, 0)
    assert compute(study, warehouse) == 36 - run.fits
    assert run_race(*work) == (study, 0)  # it leaves out nothing that is stored
    larger = parse_study(
        study_text(**SETTINGS | {"grid": SETTINGS["grid"] | {"ensemble_sizes": [9]}})
    )
    assert run_race(larger, *work[1:]) == (larger, 0)  # even if it is not yet scored


def test_an_architecture_that_always_collapses_is_no_favourite(tmp_path):
    def status_of(width):
        return "collapsed" if width == 1 else "ok"

    contest = finished(parse_study(TEXT), Layout.at(tmp_path), lambda *_: 1.0, status_of)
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
    raced, _ = run_race(study, Layout.at(tmp_path))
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
