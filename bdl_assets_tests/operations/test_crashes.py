"""One warehouse goes through every kind of crash in turn."""

import random
import signal
import time

import dagster as dg
import psutil
import pytest

from bdl_assets.defs.instance import IN_PROGRESS, open_instance
from bdl_assets.store.layout import Layout
from bdl_assets.store.shards import read_table
from bdl_assets.store.verify import verify_shards
from bdl_assets_tests.processes import SCORES, batches, started, undisturbed, wait_until
from bdl_assets_tests.studies import compute, rows, small_study


def kill(process):
    process.kill()
    assert process.wait() == -signal.SIGKILL


def interrupt(process):
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert "run again to resume" in process.output()


def fill_the_disk(process):
    psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (2000, 2000))  # room for the message
    assert process.wait(60) == 1
    assert "Is the disk full, or closed to you?" in process.output()


MOMENTS = [
    (kill, "dagster/.*.tmp/history/*.db"),  # Dagster is creating its tables
    (interrupt, "shards/fits/*/*/*.parquet"),
    (fill_the_disk, "shards/fits/*/*/*.parquet"),
    (kill, "shards/fits/*/*/*.parquet"),
    (kill, "cache/.*.tmp"),  # the database is half built
]


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux, to fail a write")
def test_no_crash_loses_a_batch_or_changes_a_score(tmp_path):
    expected, warehouse, rng = undisturbed(tmp_path), tmp_path / "warehouse", random.Random(0)
    finished = set()
    for crash, pattern in MOMENTS:
        before = set(warehouse.glob(pattern))
        with started(tmp_path, "bdl", "run", "slow.toml") as process:
            wait_until(lambda p=pattern, old=before: set(warehouse.glob(p)) - old, process)
            time.sleep(rng.uniform(0, 0.03))
            finished |= batches(tmp_path)
            crash(process)
            assert "Traceback" not in process.output()
    with started(tmp_path, "bdl", "run", "slow.toml") as process:
        assert process.wait(240) == 0, process.output()

    assert finished <= batches(tmp_path)
    stored = [f for path in batches(tmp_path) for f in read_table(path)["fit_id"].to_pylist()]
    assert len(stored) == len(set(stored)) == 16
    assert rows(warehouse, SCORES) == expected
    assert not verify_shards(Layout.at(warehouse)).faults
    with open_instance(Layout.at(warehouse)) as instance:
        assert not instance.get_runs(dg.RunsFilter(statuses=IN_PROGRESS))
        assert instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))


def test_ctrl_c_ends_a_long_query(tmp_path):
    compute(small_study(), tmp_path / "warehouse")
    with started(tmp_path, "bdl", "sql", "SELECT sum(hash(range)) FROM range(1e15::BIGINT)") as sql:
        wait_until(lambda: psutil.Process(sql.pid).cpu_times().user > 2, sql)
        sql.send_signal(signal.SIGINT)
        assert (sql.wait(30), sql.output()) == (-signal.SIGINT, "")
