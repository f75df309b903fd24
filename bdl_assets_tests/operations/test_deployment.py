"""A team's own deployment: plain `dagster dev` on PostgreSQL, with a study merged into it."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import pytest

from bdl_assets_tests.processes import free_port, started, wait_until
from bdl_assets_tests.servers import SITECUSTOMIZE, Server
from bdl_assets_tests.studies import rows, study_text

pytest.importorskip("dagster_postgres", reason="needs the extra `postgres`")
INITDB = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
pytestmark = pytest.mark.skipif(not INITDB, reason="needs PostgreSQL's server, and its initdb")

ZONE = "America/Los_Angeles"
SIZES = ("train_size", "validation_size", "test_size", "ood_size")
GRID = ["four/datasets", "four/mc_dropout/networks", "four/mc_dropout/ensembles"]
SETTINGS = """
storage: {postgres: {postgres_url: "%s"}}
telemetry: {enabled: false}
run_queue: {dequeue_interval_seconds: 1}
"""
PROJECT = """
import dagster as dg
import bdl_assets
from bdl_assets.sweeps.kind import SWEEPS

# Each figure takes a process. Two show that they can be drawn at once.
every_figure = SWEEPS.figures
SWEEPS.figures = lambda study: every_figure(study)[:2]

METRICS = dg.AssetKey(["four", "metrics"])

@dg.asset(deps=[METRICS], required_resource_keys={"warehouse"})
def summary(context):
    with bdl_assets.connect(context.resources.warehouse) as connection:
        [(l1,)] = connection.sql(%r).fetchall()
    return dg.MaterializeResult(metadata={"l1": l1})

@dg.schedule(
    job=dg.define_asset_job("rerun_job", [summary]),
    cron_schedule="* * * * *",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
def nightly_replicates(context):
    made = context.instance.get_latest_materialization_event
    if made(METRICS) and not made(summary.key):
        yield dg.RunRequest()

mine = dg.Definitions(
    assets=[summary],
    schedules=[nightly_replicates],
    resources={"warehouse": "warehouse"},
    executor=dg.multiprocess_executor.configured(
        # Each step has a process of its own, but need not import the libraries anew.
        {"max_concurrent": 2, "start_method": {"forkserver": {"preload_modules": ["project"]}}}
    ),
)
ours = bdl_assets.build_definitions(["four.toml"], "warehouse", reports_url="https://example.org/r")
defs = dg.Definitions.merge(mine, ours)
"""
SCORE = "SELECT min(value) FROM scores WHERE metric = 'l1' AND dataset = 'poly02-gaussian-10db'"
SCORE += " AND ensemble_size = 1"


@contextmanager
def postgres():
    """The address of a server of its own. It refuses to run as root."""
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": log, "stderr": log}
        create = [INITDB, "-D", folder, "-U", "team", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, check=True, **options)
        address = ["-h", "127.0.0.1", "-p", str(port)]
        serve = [Path(INITDB).with_name("postgres"), "-D", folder, *address, "-k", "", "-F"]
        with subprocess.Popen([*serve, "-c", f"timezone={ZONE}"], **options) as server:
            server.output = lambda: (log.seek(0), log.read())[1]
            ready = [Path(INITDB).with_name("pg_isready"), "-q", *address]
            try:
                wait_until(lambda: subprocess.call(ready) == 0, server, pause=0.1)
                yield f"postgresql+psycopg2://team@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGINT)


def four_datasets(steps):
    data = {"orders": [2, 3], "snr_db": [10, 20]} | dict.fromkeys(SIZES)
    grid = {"widths": [5], "depths": [1, 2], "ensemble_sizes": [1, 2]}
    return study_text("four", data=data, grid=grid, training={"steps": steps})


@pytest.fixture
def team(tmp_path):
    (home := tmp_path / "home").mkdir()
    (tmp_path / "four.toml").write_text(four_datasets(steps=20))
    (tmp_path / "project.py").write_text(PROJECT % SCORE)
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    path = os.pathsep.join(map(str, [tmp_path, Path(__file__).parents[2]]))
    environment = {"DAGSTER_HOME": str(home), "TZ": ZONE, "PYTHONPATH": path}
    port = free_port()
    command = "dagster", "dev", "-m", "project", "-a", "defs", "-h", "127.0.0.1", "-p", port
    with postgres() as url:
        (home / "dagster.yaml").write_text(SETTINGS % url)
        with dg.DagsterInstance.from_config(str(home)) as instance:
            instance.report_runless_asset_event(dg.AssetMaterialization("orders"))
            for status in (dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED):
                instance.add_run(dg.DagsterRun("theirs", status=status))
            with started(tmp_path, *command, **environment) as process:
                yield Server(tmp_path, port, process, instance).loaded()
                process.terminate()
                process.wait(240)


def their_history(instance):
    runs = instance.get_run_records(dg.RunsFilter(job_name="theirs"))
    logs = [instance.all_logs(run.dagster_run.run_id) for run in runs]
    return runs, logs, instance.fetch_materializations(dg.AssetKey("orders"), 10).records


def test_a_study_is_backfilled_read_and_edited_beside_a_project_that_is_left_alone(team):
    instance, before = team.instance, their_history(team.instance)
    latest = instance.get_latest_materialization_event
    team.backfill(GRID, ["poly02-gaussian-10db"])
    [refresh] = team.until(lambda: team.succeeded(sensor_name="bdl_refresh_results"))
    assert any("multiprocess executor" in log.message for log in instance.all_logs(refresh.run_id))
    trained = "SELECT dataset, count(*) FROM fits WHERE study = 'four' GROUP BY ALL"
    assert rows(team.warehouse, trained) == [("poly02-gaussian-10db", 4)]
    key = dg.AssetCheckKey(dg.AssetKey(["four", "metrics"]), "complete_grid")
    assert not instance.get_latest_asset_check_evaluation_record(key).evaluation.passed
    team.until(lambda: list(map(team.materialised, GRID)) == [1, 0, 0])

    report = latest(dg.AssetKey(["four", "report"])).asset_materialization
    assert report.metadata["report"].url == "https://example.org/r/four/index.html"
    assert b"Incomplete" in (team.warehouse / "reports" / "four" / "index.html").read_bytes()

    # Two ensemble sizes make two runs, which need the same networks.
    backfill = team.backfill(GRID[2:], [f"w0005-d0{d}|m00{m}" for d in (1, 2) for m in (1, 2)])
    assert len(team.succeeded(backfill=backfill)) == 2
    assert team.fits_trained("w0005-d01") == team.fits_trained("w0005-d02") == 4 * 2
    assert list(map(team.materialised, GRID)) == [4, 2, 4]

    team.until(lambda: team.succeeded(schedule_name="nightly_replicates"))
    l1 = latest(dg.AssetKey("summary")).asset_materialization.metadata["l1"].value
    assert l1 > 0 and rows(team.warehouse, SCORE) == [(l1,)]

    (team.folder / "four.toml").write_text(four_datasets(steps=21))
    team.reload()
    team.until(lambda: list(map(team.materialised, GRID)) == [4, 0, 0])

    assert all(before) and their_history(instance) == before
    assert not (team.warehouse / "dagster").exists()
