"""Studies merged with a project's own definitions."""

import os
import re
from pathlib import Path

import dagster as dg
import pytest

import bdl_assets
from bdl_assets_tests.figures import blank_figures
from bdl_assets_tests.studies import study_text


@pytest.fixture
def file(tmp_path):
    (file := tmp_path / "mine.toml").write_text(study_text(grid={"widths": [4], "depths": [1]}))
    return file


def test_they_merge_with_a_project_that_uses_our_names_and_touch_nothing(file, monkeypatch):
    @dg.op(required_resource_keys={"warehouse", "compute"})
    def rerun(): ...

    @dg.job
    def rerun_job():
        rerun()

    theirs = dg.Definitions(
        jobs=[rerun_job],
        sensors=[
            dg.sensor(name=name, job=rerun_job)(lambda: None)
            for name in ("refresh_results", "table_changed")
        ],
        schedules=[
            dg.ScheduleDefinition("nightly_replicates", job=rerun_job, cron_schedule="@daily")
        ],
        resources={"warehouse": "theirs", "compute": "theirs"},
        executor=dg.multiprocess_executor,
    )
    monkeypatch.setenv("DAGSTER_HOME", str(file.parent))
    monkeypatch.setenv("BDL_WAREHOUSE", str(file))  # an error, if it were read
    before = dict(os.environ)
    merged = dg.Definitions.merge(theirs, bdl_assets.build_definitions([file], file.parent / "w"))
    dg.Definitions.validate_loadable(merged)
    assert merged.resolve_job_def("bdl_rerun_job").executor_def.name == "multiprocess"
    assert (dict(os.environ), list(file.parent.iterdir())) == (before, [file])


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_only_steps_that_train_ask_for_a_gpu_and_only_if_one_is_wanted(file, device):
    built = bdl_assets.build_definitions(
        file, file.parent / "w", device=device, training_tags={"team": "a"}
    )
    ops = [asset.op for asset in built.assets] + [job.nodes[0].definition for job in built.jobs]
    training = [op for op in ops if op.pool == "gpu"]
    assert len(training) == 2 + 3
    assert [op for op in ops if "bdl/trains" in op.tags and "team" in op.tags] == training
    for tag, value in {
        "dagster-celery/queue": "gpu",
        "dagster-k8s/config": "nvidia.com/gpu",
    }.items():
        asking = [op for op in ops if value in op.tags.get(tag, "")]
        assert asking == (training if device == "cuda" else [])


def test_two_studies_of_one_name_are_refused(file):
    with pytest.raises(ValueError, match=re.escape(f'name = "small" is taken by {file}')):
        bdl_assets.build_definitions([file, file], file.parent / "w")


@pytest.mark.parametrize("url", [None, "https://example.org/bdl/"])
def test_a_job_uses_the_instance_of_its_run_and_links_to_the_deployment_s_reports(file, url):
    warehouse, instance = file.parent / "w", dg.DagsterInstance.ephemeral()
    built = bdl_assets.build_definitions([file], warehouse, reports_url=url)
    config = {"ops": {"bdl_rerun": {"config": {"study": "small"}}}}
    with blank_figures("fits"):
        built.resolve_job_def("bdl_rerun_job").execute_in_process(config, instance=instance)
    event = instance.get_latest_materialization_event(dg.AssetKey(["small", "report"]))
    link = event.asset_materialization.metadata["report"].value
    if url:
        assert link == "https://example.org/bdl/small/index.html"
    else:
        assert Path(link) == warehouse / "reports" / "small" / "index.html"
    assert not (warehouse / "dagster").exists()
    assert not any(run.run_op_concurrency for run in instance.get_runs() if "small" in run.job_name)


def test_an_empty_list_of_studies_is_refused(tmp_path):
    with pytest.raises(ValueError, match="studies is empty"):
        bdl_assets.build_definitions([], tmp_path)
