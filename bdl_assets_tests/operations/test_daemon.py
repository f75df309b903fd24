"""`bdl ui` from a wheel, in an empty folder: a real web server, daemon and run launcher."""

import json
import shutil
import subprocess
import sys
import time
import urllib.request
import zipfile
from contextlib import suppress
from pathlib import Path
from signal import SIG_IGN

import dagster as dg
import duckdb
import pytest
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.remote_origin import RemoteInstigatorOrigin
from dagster._core.scheduler import instigation

import bdl_assets
from bdl_assets.defs.instance import open_instance
from bdl_assets.kinds import read_study
from bdl_assets.store.layout import Layout
from bdl_assets_tests.processes import free_port, slow_study, started, wait_until
from bdl_assets_tests.studies import TABLE, compute, rows, write_table

ROOT = Path(__file__).parents[2]
BACKFILL = """mutation { launchPartitionBackfill(backfillParams: {
    assetSelection: [{path: ["grid", "mc_dropout", "ensembles"]}],
    partitionNames: ["w0016-d02|m004", "w0020-d03|m004"]
}) { ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message } } }"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    shutil.copytree(ROOT / "bdl_assets", source / "bdl_assets", ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    files = {
        p.relative_to(source).as_posix() for p in source.glob("bdl_assets/**/*") if p.is_file()
    }
    build = "from setuptools.build_meta import build_wheel; build_wheel('.')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("*.whl"))) as wheel:
        assert files <= set(wheel.namelist())
        wheel.extractall(site)
    return site


def ask(port, query):
    body, headers = json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
    request = urllib.request.Request(f"http://127.0.0.1:{port}/graphql", body, headers)
    with suppress(OSError):
        return json.load(urllib.request.build_opener(NO_PROXY).open(request))["data"]


NO_PROXY = urllib.request.ProxyHandler({})


def switch_on(instance, beside, name, data=None):
    origin = RemoteInstigatorOrigin(beside.origin.repository_origin, name)
    kind = InstigatorType.SCHEDULE if data else InstigatorType.SENSOR
    running = instigation.InstigatorStatus.RUNNING
    instance.add_instigator_state(instigation.InstigatorState(origin, kind, running, data))


def test_the_daemon_finishes_a_backfill_and_fires_a_schedule_and_the_sensors(installed, tmp_path):
    warehouse, port, studies = tmp_path / "warehouse", free_port(), tmp_path / "studies"
    studies.mkdir()
    (studies / "grid.toml").write_text(slow_study("grid", 20))
    (studies / "capped.toml").write_text(
        slow_study("capped", 30, "replicates = 1\nmax_replicates = 2")
    )
    (studies / "table.toml").write_text(TABLE)
    write_table(studies, 60)
    compute(read_study(studies / "table.toml"), warehouse)
    bdl_assets.run_study(studies / "capped.toml", warehouse)
    write_table(studies, 80)

    with (
        open_instance(Layout.at(warehouse)) as instance,
        duckdb.connect(warehouse / "bdl.duckdb", read_only=True),
        started(
            tmp_path, "bdl", "ui", "--port", port, ctrl_c=SIG_IGN, PYTHONPATH=str(installed)
        ) as ui,
    ):

        def until(condition):
            return wait_until(condition, ui, seconds=400, pause=0.5)

        def succeeded(**tags):
            assert not instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
            tags = {f"dagster/{name}": value for name, value in tags.items()}
            return instance.get_runs(
                dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS], tags=tags)
            )

        [refresh] = until(instance.all_instigator_state)  # the only one that starts switched on
        assert refresh.instigator_name == "refresh_results"
        yesterday = instigation.ScheduleInstigatorData("0 2 * * *", time.time() - 26 * 3600)
        switch_on(instance, refresh, "nightly_replicates", yesterday)
        switch_on(instance, refresh, "table_changed")
        until(lambda: (ask(port, "{ assetNodes { id } }") or {}).get("assetNodes"))
        backfill = ask(port, BACKFILL)["launchPartitionBackfill"]["backfillId"]

        until(lambda: succeeded(sensor_name="refresh_results"))
        assert instance.get_backfill(backfill).status.value == "COMPLETED_SUCCESS"
        assert len(succeeded(backfill=backfill)) == 2
        until(lambda: succeeded(sensor_name="table_changed"))
        until(lambda: succeeded(schedule_name="nightly_replicates"))
        key = dg.AssetCheckKey(dg.AssetKey(["grid", "metrics"]), "complete_grid")
        check = instance.get_latest_asset_check_evaluation_record(key)
        assert not check.evaluation.passed
        ui.terminate()
        ui.wait(60)

    assert rows(warehouse, "SELECT count(*) FROM fits WHERE study = 'grid'") == [(8,)]
    assert "Incomplete" in (warehouse / "reports" / "grid" / "index.html").read_text()
    assert rows(warehouse, "SELECT train_size FROM datasets WHERE study = 'table'") == [(64,)]
    assert rows(warehouse, "SELECT DISTINCT replicates FROM findings WHERE study = 'capped'") == [
        (2,)
    ]
