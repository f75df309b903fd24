"""What Dagster shows of a study is what the store holds."""

import shutil
import threading
import time

import dagster as dg
import pytest

import bdl_assets
from bdl_assets.defs import pool
from bdl_assets.defs.assets import study_assets
from bdl_assets.defs.events import asset_key, partition_key
from bdl_assets.defs.instance import open_instance
from bdl_assets.defs.materialise import materialise_study
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.defs.status import correct_status, unpublished_training
from bdl_assets.kinds import parse_study
from bdl_assets.store.activity import taking_turns
from bdl_assets.store.layout import Layout
from bdl_assets_tests.figures import blank_figures
from bdl_assets_tests.studies import rows, study_text

DATA, GRID = {"orders": [2, 3]}, {"widths": [4, 8], "depths": [1], "ensemble_sizes": [1, 4]}
FIRST, SECOND = (
    f"poly0{order}-gaussian-20db-train128-validation64-test96-ood32" for order in (2, 3)
)
DATASETS, NETWORKS, ENSEMBLES, REPORT = (
    dg.AssetKey.from_user_string(f"small/{name}")
    for name in ("datasets", "mc_dropout/networks", "mc_dropout/ensembles", "report")
)


def text(**changes):
    return study_text(**{"data": DATA, "grid": GRID} | changes)


def shown(folder):
    with open_instance(Layout.at(folder)) as instance:
        return [instance.get_materialized_partitions(k) for k in (DATASETS, NETWORKS, ENSEMBLES)]


def reload(folder, study, read_at=None):
    with open_instance(layout := Layout.at(folder)) as instance:
        correct_status([study], layout, instance, read_at or time.time())


def materialise(folder, study, asset, **options):
    resources = {"warehouse": Warehouse(folder=str(folder)), "compute": Compute()}
    with open_instance(Layout.at(folder)) as instance:
        assets = study_assets(study)
        dg.materialize(assets, selection=[asset], resources=resources, instance=instance, **options)


@pytest.fixture(scope="module", autouse=True)
def _blank_figures():
    with blank_figures("what_to_build", "l1_heatmaps", "frontier"):
        yield


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A study that was run on one dataset and then on both, and what was shown in between."""
    folder = Layout.at(tmp_path_factory.mktemp("status")).create().root
    (file := folder / "small.toml").write_text(text())
    partial = bdl_assets.run_study(file, folder, datasets="poly02")
    between = shown(folder), rows(folder, "SELECT dataset, count(*) FROM fits GROUP BY ALL")
    return folder, partial, between, bdl_assets.run_study(file, folder)


@pytest.fixture
def finished(history, tmp_path):
    return shutil.copytree(history[0], tmp_path / "copy")


def test_one_dataset_is_trained_alone_and_leaves_the_grid_missing(history):
    folder, partial, (partitions, fits), whole = history
    assert (partial.fits, partial.trained, fits) == (4, 4, [(FIRST, 4)])
    assert partitions == [{FIRST}, set(), set()]
    assert (whole.fits, whole.trained) == (8, 4)
    assert list(map(len, shown(folder))) == [2, 2, 4]


def test_an_ensemble_shows_the_test_scores_of_the_landscape(history):
    with open_instance(Layout.at(history[0])) as instance:
        wanted = dg.AssetRecordsFilter(ENSEMBLES, asset_partitions=["w0008-d01|m004"])
        metadata = (
            instance.fetch_materializations(wanted, 1).records[0].asset_materialization.metadata
        )
    cell = "width = 8 AND ensemble_size = 4 AND split = 'test' AND metric = 'l1'"
    expected = dict(rows(history[0], f"SELECT dataset, mean FROM landscape WHERE {cell}"))
    table = {r.data["dataset"]: r.data["l1"] for r in metadata["test scores by dataset"].records}
    assert table == pytest.approx(expected, rel=1e-3)
    assert metadata[f"test_l1 on {SECOND}"].value == table[SECOND]
    assert metadata["test_l1"].value == pytest.approx(sum(expected.values()) / 2, rel=1e-3)


def test_runs_are_named_for_their_study_and_stage_and_results_carry_the_answer(history):
    with open_instance(Layout.at(history[0])) as instance:
        names = {run.job_name for run in instance.get_runs()}
        events = instance.get_latest_materialization_events(
            [REPORT, dg.AssetKey(["small", "optimality"])]
        )
    stages = ("datasets", "mc_dropout__networks", "mc_dropout__ensembles", "results")
    assert names == {f"small__{stage}" for stage in stages}
    for event in events.values():
        markdown = event.asset_materialization.metadata["answer"].value.replace("\\", "")
        headline = event.asset_materialization.metadata["headline"].value
        assert history[3].answer.startswith(headline) and " ".join(headline.split()) in markdown
        assert " ".join(history[3].findings[0].partition(". ")[2].split()) in markdown


def test_an_edit_of_every_fit_makes_the_grid_missing_and_the_report_is_kept(finished):
    edited, report = (
        parse_study(text(training={"steps": 61})),
        finished / "reports/small/index.html",
    )
    before = report.read_text(), rows(finished, "FROM scores ORDER BY ALL")
    reload(finished, edited)
    assert shown(finished) == [{FIRST, SECOND}, set(), set()]
    materialise(finished, edited, DATASETS, partition_key=FIRST)
    with pytest.raises(dg.Failure, match=r"report is kept.*Materialise its ensembles first"):
        materialise(finished, edited, REPORT)
    materialise(finished, edited, NETWORKS, partition_key="w0004-d01")
    with pytest.raises(dg.Failure, match="report is kept"):
        materialise(finished, edited, REPORT)
    assert (report.read_text(), rows(finished, "FROM scores ORDER BY ALL")) == before


def test_undoing_an_edit_shows_the_stored_partitions_again(finished):
    before = shown(finished)
    reload(finished, parse_study(text(training={"steps": 61})))
    reload(finished, parse_study(text()))
    assert shown(finished) == before


def test_a_refresh_stays_due_when_the_partitions_of_a_dataset_s_backfill_are_wiped(tmp_path):
    study, tags = parse_study(text()), {"dagster/backfill": "b", "bdl/datasets": f'["{FIRST}"]'}
    materialise(
        tmp_path, study, ENSEMBLES, partition_key=partition_key(("w0008-d01", "m004")), tags=tags
    )
    assert shown(tmp_path)[2] == {"w0008-d01|m004"}
    reload(tmp_path, study)
    assert shown(tmp_path) == [{FIRST}, set(), set()]
    with open_instance(Layout.at(tmp_path)) as instance:
        assert unpublished_training(study, instance)


def test_a_job_in_the_pool_does_not_wait_for_a_run_that_waits_for_the_pool(finished, monkeypatch):
    monkeypatch.setattr("bdl_assets.defs.materialise._run_assets", lambda *_: None)
    layout, study = Layout.at(finished), parse_study(text())
    with taking_turns(layout, "small", waiting=pytest.fail):
        instance = dg.DagsterInstance.ephemeral()
        assert materialise_study(study, layout, Compute(), within=instance).trained == 0


def test_only_the_partitions_that_no_longer_hold_become_missing(finished):
    before = shown(finished)
    reload(finished, parse_study(text(grid=GRID | {"widths": [4, 6, 8]})))
    assert shown(finished) == before
    shutil.rmtree(finished / "shards/scores/mc_dropout/w0004-d01")
    reload(finished, parse_study(text()))
    assert shown(finished) == [*before[:2], {"w0008-d01|m001", "w0008-d01|m004"}]


def test_a_ui_that_has_not_loaded_the_latest_edit_leaves_its_results_alone(finished):
    before = shown(finished)
    reload(finished, parse_study(text(training={"steps": 59})), read_at=1.0)
    assert shown(finished) == before


def test_the_datasets_and_networks_behind_an_ensemble_are_shown_as_materialised(tmp_path):
    study = parse_study(text())
    key = partition_key(("w0008-d01", "m004"))
    materialise(tmp_path, study, asset_key(study, "mc_dropout", "ensembles"), partition_key=key)
    assert shown(tmp_path) == [{FIRST, SECOND}, {"w0008-d01"}, {key}]


def test_a_figure_that_no_longer_applies_is_removed_and_a_user_s_file_is_not(finished):
    figures = finished / "reports/small/figures"
    assert list(figures.glob("frontier.*"))
    (figures / "mine.png").write_bytes(b"mine")
    materialise(finished, parse_study(text(grid=GRID | {"widths": [4]})), REPORT)
    assert not list(figures.glob("frontier.*"))
    assert (figures / "mine.png").exists() and (figures / "l1_heatmaps.png").exists()


def test_a_run_outside_the_daemon_waits_for_the_run_that_holds_the_pool(finished):
    messages, study = [], parse_study(text(training={"steps": 61}))
    resources = {"warehouse": Warehouse(folder=str(finished)), "compute": Compute()}
    with open_instance(Layout.at(finished)) as instance:
        trained = instance.get_runs(dg.RunsFilter(job_name="small__mc_dropout__networks"))[0]
        holder = instance.add_run(
            dg.DagsterRun(
                "other",
                status=dg.DagsterRunStatus.STARTED,
                run_op_concurrency=trained.run_op_concurrency,
            )
        )
        shards = sorted(finished.glob("shards/fits/*/*/*"))

        def end_the_holder(message):
            messages.append((message, sorted(finished.glob("shards/fits/*/*/*")) == shards))
            threading.Timer(0.1, instance.report_run_failed, [holder]).start()

        dg.materialize(
            study_assets(study, pool.Terminal(on_wait=end_the_holder)),
            selection=[NETWORKS],
            partition_key="w0004-d01",
            resources=resources,
            instance=instance,
        )
        assert instance.get_run_by_id(holder.run_id).is_finished
    assert messages == [(f"Waiting for the run other ({holder.run_id[:8]}) in the pool gpu.", True)]
