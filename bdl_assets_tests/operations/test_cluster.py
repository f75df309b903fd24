"""A real scheduler, and workers in folders of their own."""

import os
import socket
import sys
from contextlib import ExitStack

import numpy as np
import pytest

import bdl_assets
from bdl_assets.core.errors import InputError, RunError
from bdl_assets.kinds import parse_study
from bdl_assets.work import cluster, connection
from bdl_assets.work.cluster import Cluster
from bdl_assets_tests.brief import BRIEF
from bdl_assets_tests.processes import SCORES, batches, free_port, started, undisturbed, wait_until
from bdl_assets_tests.studies import compute, rows, small_study, study_text

distributed = pytest.importorskip("distributed", reason="needs the dask extra")
QUIET = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    port = free_port()
    address, workers = f"tcp://127.0.0.1:{port}", {}
    with ExitStack() as stack:

        def start(name, *arguments):
            folder = tmp_path_factory.mktemp(name)
            return stack.enter_context(started(folder, "dask", *arguments, *QUIET))

        scheduler = start("scheduler", "scheduler", "--port", port)
        for name, resources in (("plain", "CPU=1"), ("declared", "GPU=1")):
            options = "--nthreads", 1, "--no-nanny", "--name", name, "--resources", resources
            workers[name] = start(name, "worker", address, *options)
        client = stack.enter_context(distributed.Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield address, client, workers, scheduler


def test_every_method_scores_on_the_cluster_as_it_does_here(team, tmp_path):
    study = small_study(grid={"widths": [4], "depths": [1]}, methods=BRIEF)
    compute(study, tmp_path / "here")
    compute(study, tmp_path / "there", Cluster("auto", "cpu", address=team[0]))
    here, there = (rows(tmp_path / side, "FROM scores ORDER BY ALL") for side in ("here", "there"))
    assert here == there


def test_a_users_method_runs_on_workers_that_lack_its_files(team, tmp_path):
    (tmp_path / "helper").mkdir()
    (tmp_path / "helper" / "__init__.py").write_text("SLOPE = 2")
    (tmp_path / "mine.py").write_text(
        "import helper, numpy, os\n"
        "def line(x, y, *, width, depth, seed):\n"
        f"    assert width == 4 and os.getpid() != {os.getpid()}\n"
        "    return lambda new, draws: numpy.tile(helper.SLOPE * new[:, 0], (draws, 1))\n"
    )
    study = parse_study(study_text(methods={'"mine:line"': {}}), path=tmp_path / "small.toml")
    (tmp_path / "helper" / "__init__.py").write_text("raise ValueError('edited after planning')")
    compute(study, tmp_path / "w", Cluster("auto", "cpu", address=team[0]))
    assert rows(tmp_path / "w", "SELECT width, count(*) FROM fits GROUP BY ALL") == [(4, 4)]
    [(message,)] = rows(tmp_path / "w", "SELECT DISTINCT message FROM errors")
    assert "mine.py, line 3: assert width == 4" in message


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_gpu_work_goes_to_the_worker_that_declares_one(team, device, tmp_path):
    runner = Cluster("auto", device, address=team[0])
    assert (runner.on_gpu, runner.workers) == (True, 1)
    if not pytest.importorskip("torch").cuda.is_available():
        with pytest.raises(InputError, match=r"The worker declared: .* finds no GPU"):
            compute(small_study(), tmp_path, runner)


def test_each_worker_of_a_machine_takes_a_card_of_its_own(team):
    def card():
        from unittest.mock import patch

        from bdl_assets.work import remote

        with patch.object(remote, "gpu_count", lambda: 2):
            return remote._own_card.__wrapped__()

    for _ in range(2):
        asked = [team[1].submit(card, workers=[name], pure=False) for name in team[2]]
        assert sorted(team[1].gather(asked)) == ["cuda:0", "cuda:1"]


def test_a_worker_with_other_code_is_refused(team, monkeypatch):
    monkeypatch.setattr(cluster, "code_id", lambda: "other")
    with pytest.raises(InputError, match="another release"):
        list(Cluster("fused", address=team[0]).map(np.add, [(None, 1)]))


def test_a_worker_that_is_killed_midway_changes_no_score(team, tmp_path, monkeypatch):
    address, client, workers, _ = team
    expected = undisturbed(tmp_path)
    options = "--scheduler", address, "--device", "cpu"
    with started(tmp_path, "bdl", "run", "slow.toml", *options) as process:
        wait_until(lambda: batches(tmp_path) and all(client.processing().values()), process)
        workers["declared"].kill()
        assert process.wait(240) == 0, process.output()
    assert rows(tmp_path / "warehouse", SCORES) == expected
    monkeypatch.setattr(cluster, "_FIRST_WORKER_SECONDS", 0)
    with pytest.raises(InputError, match='no worker that declares --resources "GPU=1"'):
        bdl_assets.run_study("quick", tmp_path, device="cuda", scheduler=address)


@pytest.mark.parametrize(
    ("lost", "message"), [("workers", "has had no worker"), ("all", "was lost")]
)
def test_losing_the_cluster_midway_is_an_error_and_no_wait(team, monkeypatch, lost, message):
    address, _, workers, scheduler = team
    monkeypatch.setattr(cluster, "_NO_WORKER_SECONDS", 1 if lost == "workers" else 60)
    monkeypatch.setattr(Cluster, "_survey", (False, 1))

    def tasks():
        for process in workers.values() if lost == "workers" else [scheduler]:
            process.kill()
        yield None, 1

    with pytest.raises(RunError, match=message):
        list(Cluster(address=address).map(np.add, tasks()))


@pytest.mark.parametrize("listens", [False, True])
def test_a_scheduler_that_does_not_answer_is_named_and_nothing_is_stored(
    tmp_path, monkeypatch, listens
):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"):
            bdl_assets.run_study("quick", tmp_path, scheduler=address)
    assert not list(tmp_path.iterdir())


def test_without_the_extra_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install .*\[dask\]"):
        bdl_assets.run_study("quick", tmp_path, scheduler="127.0.0.1:1")
