"""`bdl ui` from a wheel, in an empty folder: a real web server, daemon and run launcher."""

import compileall
import json
import shutil
import subprocess
import sys
import time
import urllib.request
import zipfile
from contextlib import suppress
from dataclasses import dataclass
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
from bdl_assets.store.shards import read_table
from bdl_assets_tests.figures import blank_figures
from bdl_assets_tests.processes import free_port, slow_study, started, wait_until
from bdl_assets_tests.studies import TABLE, compute, rows, study_text, write_table

ROOT = Path(__file__).parents[2]
BACKFILL = """mutation {
    launchPartitionBackfill(backfillParams: {assetSelection: [%s], partitionNames: %s}) {
        ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message }
} }"""
STATS = """{ assetNodeOrError(assetKey: {path: %s}) {
    ... on AssetNode { partitionStats { numMaterialized } }
} }"""
RELOAD = "mutation { reloadWorkspace { __typename } }"
SIZES = ("train_size", "validation_size", "test_size", "ood_size")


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
    for preset in site.glob("bdl_assets/study/presets/*.toml"):  # every launch would load them all
        if preset.stem != "quick":
            preset.unlink()
    # Each of Dagster's processes would spend half its start in the garbage collector.
    (site / "sitecustomize.py").write_text(
        "import atexit, gc\ngc.set_threshold(1_000_000)\natexit.register(gc.freeze)\n"
    )
    compileall.compile_dir(site, quiet=1)  # as pip does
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


@dataclass
class Server:
    folder: Path
    port: int
    process: subprocess.Popen
    instance: dg.DagsterInstance

    @property
    def warehouse(self):
        return self.folder / "warehouse"

    def until(self, condition):
        return wait_until(condition, self.process, seconds=400, pause=0.5)

    def succeeded(self, **tags):
        assert not self.instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
        tags = {f"dagster/{name}": value for name, value in tags.items()}
        return self.instance.get_runs(
            dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS], tags=tags)
        )

    def backfill(self, assets, partitions):
        """Launches it as the UI's dialog does, and waits for its end."""
        keys = ", ".join(f"{{path: {json.dumps(asset.split('/'))}}}" for asset in assets)
        launched = ask(self.port, BACKFILL % (keys, json.dumps(partitions)))
        backfill = launched["launchPartitionBackfill"]["backfillId"]
        self.until(lambda: self.instance.get_backfill(backfill).status.value != "REQUESTED")
        assert self.instance.get_backfill(backfill).status.value == "COMPLETED_SUCCESS"
        return backfill

    def materialised(self, asset):
        """The number of partitions that the UI shows in green."""
        found = ask(self.port, STATS % json.dumps(asset.split("/")))
        return found["assetNodeOrError"]["partitionStats"]["numMaterialized"]

    def fits_trained(self, architecture):
        shards = self.warehouse.glob(f"shards/fits/mc_dropout/{architecture}/*.parquet")
        return sum(read_table(path).num_rows for path in shards)


def four_datasets(steps):
    data = {"orders": [2, 3], "snr_db": [10, 20]} | dict.fromkeys(SIZES)
    grid = {"widths": [5], "depths": [1, 2], "ensemble_sizes": [1, 2]}
    return study_text("four", data=data, grid=grid, training={"steps": steps})


@pytest.fixture(scope="module")
def ui(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ui")
    warehouse, port, studies = folder / "warehouse", free_port(), folder / "studies"
    studies.mkdir()
    (studies / "four.toml").write_text(four_datasets(steps=20))
    (studies / "capped.toml").write_text(
        slow_study("capped", 30, "replicates = 1\nmax_replicates = 2")
    )
    (studies / "table.toml").write_text(TABLE)
    write_table(studies, 60)
    compute(read_study(studies / "table.toml"), warehouse)
    with blank_figures():
        bdl_assets.run_study(studies / "capped.toml", warehouse)
    write_table(studies, 80)

    with (
        open_instance(Layout.at(warehouse)) as instance,
        duckdb.connect(warehouse / "bdl.duckdb", read_only=True),
        started(
            folder, "bdl", "ui", "--port", port, ctrl_c=SIG_IGN, PYTHONPATH=str(installed)
        ) as process,
    ):
        server = Server(folder, port, process, instance)
        server.until(lambda: (ask(port, "{ assetNodes { id } }") or {}).get("assetNodes"))
        yield server
        process.terminate()
        process.wait(60)


def test_the_daemon_fires_a_schedule_and_the_table_s_sensor(ui):
    [refresh] = ui.until(ui.instance.all_instigator_state)  # the only one that starts switched on
    assert refresh.instigator_name == "refresh_results"
    yesterday = instigation.ScheduleInstigatorData("0 2 * * *", time.time() - 26 * 3600)
    switch_on(ui.instance, refresh, "nightly_replicates", yesterday)
    switch_on(ui.instance, refresh, "table_changed")
    ui.until(lambda: ui.succeeded(sensor_name="table_changed"))
    ui.until(lambda: ui.succeeded(schedule_name="nightly_replicates"))
    assert rows(ui.warehouse, "SELECT train_size FROM datasets WHERE study = 'table'") == [(64,)]
    replicates = "SELECT DISTINCT replicates FROM findings WHERE study = 'capped'"
    assert rows(ui.warehouse, replicates) == [(2,)]


def test_a_backfill_trains_the_chosen_dataset_once_and_an_edit_makes_it_missing(ui):
    grid = ["four/datasets", "four/mc_dropout/networks", "four/mc_dropout/ensembles"]
    ui.backfill(grid, ["poly02-gaussian-10db"])
    ui.until(lambda: ui.succeeded(sensor_name="refresh_results"))
    trained = "SELECT dataset, count(*) FROM fits WHERE study = 'four' GROUP BY ALL"
    assert rows(ui.warehouse, trained) == [("poly02-gaussian-10db", 4)]
    key = dg.AssetCheckKey(dg.AssetKey(["four", "metrics"]), "complete_grid")
    assert not ui.instance.get_latest_asset_check_evaluation_record(key).evaluation.passed
    ui.until(lambda: list(map(ui.materialised, grid)) == [1, 0, 0])

    report = ui.instance.get_latest_materialization_event(dg.AssetKey(["four", "report"]))
    link = report.asset_materialization.metadata["report"].url
    page = urllib.request.build_opener(NO_PROXY).open(f"http://127.0.0.1:{ui.port}{link}").read()
    assert page == (ui.warehouse / "reports" / "four" / "index.html").read_bytes()
    assert b"Incomplete" in page

    # Two ensemble sizes make two runs, which need the same networks.
    backfill = ui.backfill(grid[2:], [f"w0005-d0{d}|m00{m}" for d in (1, 2) for m in (1, 2)])
    assert len(ui.succeeded(backfill=backfill)) == 2
    assert ui.fits_trained("w0005-d01") == ui.fits_trained("w0005-d02") == 4 * 2
    assert list(map(ui.materialised, grid)) == [4, 2, 4]

    (ui.folder / "studies" / "four.toml").write_text(four_datasets(steps=21))
    assert ask(ui.port, RELOAD)["reloadWorkspace"]["__typename"] == "Workspace"
    ui.until(lambda: list(map(ui.materialised, grid)) == [4, 0, 0])
