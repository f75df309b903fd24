"""What the UI does after a study is edited, or is stopped."""

import shutil
import time

import dagster as dg
import pytest
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.execution.api import execute_run

import bdl_assets
from bdl_assets.defs import events, jobs
from bdl_assets.defs.assets import study_assets
from bdl_assets.defs.deployment import OWN
from bdl_assets.defs.instance import open_instance
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.defs.sensors import refresh_sensor
from bdl_assets.defs.status import correct_status
from bdl_assets.kinds import parse_study
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import manifest_of
from bdl_assets_tests.figures import blank_figures
from bdl_assets_tests.studies import rows, study_text

DATASETS, NETWORKS, ENSEMBLES, FIGURE, REPORT = (
    dg.AssetKey.from_user_string(f"small/{name}")
    for name in (
        "datasets",
        "mc_dropout/networks",
        "mc_dropout/ensembles",
        "figures/l1_heatmaps",
        "report",
    )
)


def text(widths=(4, 8), **changes):
    return study_text(grid={"widths": widths, "depths": [1], "ensemble_sizes": [4]}, **changes)


def study(**changes):
    return parse_study(text(**changes))


def resources(folder):
    return {"warehouse": Warehouse(folder=str(folder)), "compute": Compute()}


def job_of(study, folder, asset):
    job = dg.define_asset_job("job", [asset])
    definitions = dg.Definitions(
        study_assets(study),
        jobs=[job],
        resources=resources(folder),
        executor=dg.in_process_executor,
    )
    return definitions.resolve_job_def("job")


def span(first, last):
    return {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}


@pytest.fixture(scope="module", autouse=True)
def _blank_figures():
    with blank_figures("what_to_build", "l1_heatmaps", "frontier"):
        yield


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = Layout.at(tmp_path_factory.mktemp("edits")).create().root
    (folder / "small.toml").write_text(text())
    bdl_assets.run_study(folder / "small.toml", folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


@pytest.fixture
def instance(folder):
    with open_instance(Layout.at(folder)) as opened:
        yield opened


@pytest.mark.parametrize("asset", [FIGURE, REPORT])
def test_after_a_width_is_added_the_report_and_recommendations_are_kept(folder, instance, asset):
    report = folder / "reports/small/index.html"
    before = report.read_text(), rows(folder, "FROM recommendations ORDER BY ALL")
    with pytest.raises(dg.Failure, match="report is kept"):
        job_of(study(widths=[4, 6, 8]), folder, asset).execute_in_process(instance=instance)
    assert before[1]
    assert (report.read_text(), rows(folder, "FROM recommendations ORDER BY ALL")) == before


@pytest.mark.parametrize("asset", [FIGURE, REPORT])
def test_after_a_width_is_removed_the_recommendations_are_computed_anew(folder, instance, asset):
    job_of(study(widths=[4]), folder, asset).execute_in_process(instance=instance)
    assert rows(folder, "SELECT DISTINCT width FROM recommendations") == [(4,)]
    assert "Nothing to build" not in (folder / "reports/small/index.html").read_text()


def test_a_status_that_was_read_during_a_wipe_mends_itself(folder):
    edited, layout = study(data={"orders": [2, 3]}), Layout.at(folder)
    partitions = events.ensemble_partitions(edited, "mc_dropout")
    instance = dg.DagsterInstance.ephemeral()  # not the warehouse's own, so events must prove it

    class ReadDuringAWipe(dg.MultiPartitionsDefinition):
        def filter_valid_partition_keys(self, keys):
            """Dagster calls it once it has read the events, and before it caches the status."""
            correct_status([edited], layout, instance, time.time())
            return super().filter_valid_partition_keys(keys)

    def green(reader):
        shown = instance.get_status_by_partition(ENSEMBLES, reader.get_partition_keys(), reader)
        return [key for key, status in (shown or {}).items() if status]

    tags = span("w0004-d01|m004", "w0008-d01|m004") | {"bdl/study": "small"}
    job_of(study(), folder, ENSEMBLES).execute_in_process(instance=instance, tags=tags)
    dimensions = {each.name: each.partitions_def for each in partitions.partitions_defs}
    green(ReadDuringAWipe(dimensions))
    # Dagster turns to its cache again once the asset has a new event.
    job = job_of(edited, folder, ENSEMBLES)
    job.execute_in_process(instance=instance, partition_key="w0004-d01|m004")
    assert len(green(partitions)) == 2
    correct_status([edited], layout, instance, time.time())
    assert green(partitions) == ["w0004-d01|m004"]


@pytest.mark.parametrize(("asset", "size"), [(NETWORKS, ""), (ENSEMBLES, "|m004")])
def test_a_range_that_an_edit_has_widened_asks_for_a_reload(folder, instance, asset, size):
    loaded, edited = (job_of(study(widths=w), folder, asset) for w in ([4, 8], [4, 6, 8]))
    tags = span(f"w0004-d01{size}", f"w0008-d01{size}")
    run = instance.create_run_for_job(loaded, tags=tags)
    result = execute_run(InMemoryJob(edited), run, instance)
    [failure] = result.get_step_failure_events()
    assert "Reload definitions" in failure.step_failure_data.error.message
    assert not (folder / "shards/fits/mc_dropout/w0006-d01").exists()
    edited.execute_in_process(instance=instance, tags=tags)
    assert (folder / "shards/fits/mc_dropout/w0006-d01").exists()


def test_replicates_are_added_up_to_a_cap_that_is_new_in_the_file(original, folder, instance):
    (original / "small.toml").write_text(text(top={"max_replicates": 4}))
    job = jobs.jobs_of(OWN).add_replicates
    config = jobs.request(job, "small").run_config
    try:
        job.execute_in_process(config, instance, resources=resources(folder))
    finally:
        (original / "small.toml").write_text(text())
    assert len(manifest_of(Layout.at(folder), "small").datasets) == 4


def test_a_refresh_that_was_stopped_is_resumed_at_once_but_not_for_ever(folder, monkeypatch):
    monkeypatch.setenv("BDL_WAREHOUSE", str(folder))
    instance, assets = dg.DagsterInstance.ephemeral(), study_assets(study())
    job_of(study(), folder, NETWORKS).execute_in_process(
        instance=instance, partition_key="w0004-d01"
    )
    sensor = refresh_sensor([study()], assets)
    definitions = dg.Definitions(assets, sensors=[sensor], resources=resources(folder))

    def tick():
        context = dg.build_sensor_context(instance, definitions=definitions)
        return sensor.evaluate_tick(context).run_requests

    for _ in range(3):
        [wanted] = tick()
        run = dg.DagsterRun("job", status=dg.DagsterRunStatus.STARTED, tags=wanted.tags)
        instance.report_run_failed(instance.add_run(run))
    assert not tick()


def test_a_dataset_that_was_trained_alone_has_its_scores_on_its_partition(folder):
    (file := folder / "two.toml").write_text(text(name="two", data={"orders": [2, 3]}))
    bdl_assets.run_study(file, folder, datasets="poly03")
    with open_instance(Layout.at(folder)) as instance:
        key = dg.AssetKey(["two", "datasets"])
        [made] = instance.fetch_materializations(key, 9).records
        [seen] = instance.fetch_observations(key, 9).records
    # The UI shows the observations that follow a partition's materialisation, and no others.
    assert seen.partition_key == made.partition_key and seen.timestamp > made.timestamp
    table = seen.asset_observation.metadata["test scores of mc_dropout so far"]
    cells = "study = 'two' AND split = 'test' AND metric = 'l1'"
    means = rows(folder, f"SELECT width, mean FROM landscape WHERE {cells}")
    expected = {f"w{width:04d}-d01|m004": mean for width, mean in means}
    shown = {row.data["ensemble"]: row.data["l1"] for row in table.records}
    assert len(shown) == 2 and shown == pytest.approx(expected, rel=1e-3)
