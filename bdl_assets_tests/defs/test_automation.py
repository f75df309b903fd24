from types import SimpleNamespace

import dagster as dg
import pytest

from bdl_assets.defs import jobs, sensors
from bdl_assets.defs.build import definitions_of
from bdl_assets.defs.deployment import OWN
from bdl_assets.kinds import read_study
from bdl_assets.store.layout import Layout
from bdl_assets_tests.studies import TABLE, compute, small_study, study_text, write_table

JOBS = jobs.jobs_of(OWN)
table_changed = sensors.table_sensor(JOBS.rerun, OWN)


@pytest.fixture(autouse=True)
def studies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BDL_WAREHOUSE", str(tmp_path / "warehouse"))
    (tmp_path / "studies").mkdir()
    return tmp_path / "studies"


def test_a_changed_table_is_run_until_a_run_succeeds(studies, monkeypatch):
    def tick():
        result = table_changed.evaluate_tick(dg.build_sensor_context(instance, cursors[-1]))
        cursors.append(result.cursor)
        return result.run_requests

    def end(wanted, status):
        instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus[status], tags=wanted.tags))

    write_table(studies, 60)
    (studies / "table.toml").write_text(TABLE)
    compute(read_study(studies / "table.toml"), Layout.at().root)
    instance, cursors = dg.DagsterInstance.ephemeral(), [None]
    monkeypatch.delattr("bdl_assets.models.table.read_cells")  # a sensor has no time to parse
    assert not tick()
    write_table(studies, 80)
    [first] = tick()
    end(first, "FAILURE")
    assert not tick()
    monkeypatch.setattr(sensors, "_FIRST_PAUSE_SECONDS", -1)
    [second] = tick()
    assert second.run_key != first.run_key
    assert second.run_config == first.run_config
    end(second, "SUCCESS")
    assert not tick()


def test_a_part_that_is_rewritten_in_a_folder_reruns_its_study(studies, monkeypatch):
    part = studies / "parts" / "site=a" / "0.parquet"
    part.parent.mkdir(parents=True)
    part.write_bytes(b"old")
    monkeypatch.setattr(sensors, "_SETTLED_SECONDS", 0)
    monkeypatch.setattr(sensors, "readable_manifests", lambda _: [SimpleNamespace(name="table")])
    monkeypatch.setattr(sensors, "manifest_path", lambda *_: part)
    monkeypatch.setattr(sensors, "table_files", lambda _: [studies / "parts"])
    instance = dg.DagsterInstance.ephemeral()
    cursor = table_changed.evaluate_tick(dg.build_sensor_context(instance)).cursor
    part.write_bytes(b"newer")
    assert table_changed.evaluate_tick(dg.build_sensor_context(instance, cursor)).run_requests


@pytest.mark.parametrize(
    ("job", "edit", "widths"),
    [
        (JOBS.rerun, {"name": "other", "grid": {"widths": [5]}}, (4, 8)),
        (JOBS.rerun, {"grid": {"widths": [5]}}, (5,)),
        (JOBS.add_replicates, {"grid": {"widths": [5]}}, (4, 8)),
    ],
)
def test_a_job_runs_the_study_named_and_a_schedule_no_edit(studies, monkeypatch, job, edit, widths):
    (file := studies / "small.toml").write_text(study_text())
    compute(read_study(file), Layout.at().root)
    file.write_text(study_text(**edit))
    ran = []
    monkeypatch.setattr(jobs, "_run", lambda context, study, *_: ran.append(study))
    config = jobs.request(job, "small").run_config
    definitions_of([small_study()]).resolve_job_def(job.name).execute_in_process(config)
    assert [(study.name, study.widths) for study in ran] == [("small", widths)]


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        (JOBS.rerun, "every fit that was asked for is stored"),
        (JOBS.add_replicates, "no max_replicates"),
    ],
)
def test_a_job_with_nothing_to_do_says_why(studies, monkeypatch, job, reason):
    (file := studies / "small.toml").write_text(study_text())
    compute(read_study(file), Layout.at().root)
    monkeypatch.setattr("bdl_assets.defs.materialise._run_assets", lambda *_: None)
    instance, config = dg.DagsterInstance.ephemeral(), jobs.request(job, "small").run_config
    definition = definitions_of([small_study()]).resolve_job_def(job.name)
    run_id = definition.execute_in_process(config, instance=instance).run_id
    assert reason in instance.get_run_by_id(run_id).tags["outcome"]
