"""`bdl ui` from a wheel, in an empty folder: a real web server, daemon and run launcher."""

import compileall
import shutil
import subprocess
import sys
import time
import urllib.request
import zipfile
from pathlib import Path
from signal import SIG_IGN

import dagster as dg
import duckdb
import psutil
import pytest
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.remote_origin import RemoteInstigatorOrigin
from dagster._core.scheduler import instigation

import bdl_assets
from bdl_assets.defs.instance import open_instance
from bdl_assets.kinds import read_study
from bdl_assets.store.layout import Layout
from bdl_assets_tests.figures import blank_figures
from bdl_assets_tests.processes import free_port, slow_study, started
from bdl_assets_tests.servers import NO_PROXY, SITECUSTOMIZE, Server
from bdl_assets_tests.studies import TABLE, compute, rows, write_table

ROOT = Path(__file__).parents[2]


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
    (site / "sitecustomize.py").write_text(SITECUSTOMIZE)
    compileall.compile_dir(site, quiet=1)  # as pip does
    return site


def switch_on(instance, beside, name, data=None):
    origin = RemoteInstigatorOrigin(beside.origin.repository_origin, name)
    kind = InstigatorType.SCHEDULE if data else InstigatorType.SENSOR
    running = instigation.InstigatorStatus.RUNNING
    instance.add_instigator_state(instigation.InstigatorState(origin, kind, running, data))


def capped(steps):
    return slow_study("capped", steps, "replicates = 1\nmax_replicates = 2")


@pytest.fixture(scope="module")
def ui(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ui")
    warehouse, port, studies = folder / "warehouse", free_port(), folder / "studies"
    studies.mkdir()
    (studies / "capped.toml").write_text(capped(steps=30))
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
        yield Server(folder, port, process, instance).loaded()
        services = psutil.Process(process.pid).children()
        process.terminate()
        assert process.wait(240) == 0
        assert not any(service.is_running() for service in services)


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


def test_a_report_s_link_opens_on_the_same_port(ui):
    report = ui.instance.get_latest_materialization_event(dg.AssetKey(["capped", "report"]))
    link = report.asset_materialization.metadata["report"].url
    page = urllib.request.build_opener(NO_PROXY).open(f"http://127.0.0.1:{ui.port}{link}").read()
    assert page == (ui.warehouse / "reports" / "capped" / "index.html").read_bytes()


def test_a_reload_reaches_the_daemon_which_shows_an_edit_as_missing(ui):
    assert ui.materialised("capped/mc_dropout/networks") == 4
    (ui.folder / "studies" / "capped.toml").write_text(capped(steps=31))
    ui.reload()
    ui.until(lambda: ui.materialised("capped/mc_dropout/networks") == 0)
