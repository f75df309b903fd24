import multiprocessing
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from bdl_assets.pipeline.drawing import drawing_ahead
from bdl_assets.pipeline.results import open_results
from bdl_assets.reporting import processes, render
from bdl_assets.store.layout import Layout
from bdl_assets_tests.studies import compute, small_study


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "usable_cores", lambda: 3)
    compute(study := small_study(), tmp_path)
    return study


def children():
    return {psutil.Process(each.pid) for each in multiprocessing.active_children()}


def test_others_draw_the_same_bytes_a_fault_is_met_here_and_no_process_is_left(
    study, tmp_path, monkeypatch
):
    layout, specs = Layout.at(tmp_path), {each.name: each for each in study.kind.figures(study)}
    sound, faulty = specs["width_breakdown"], replace(specs["frontier"], module="math")
    with open_results(study, layout) as results:
        expected = render.draw(results.reader, sound).files
    others = children()
    with drawing_ahead([sound, faulty]) as drawings, open_results(study, layout) as results:
        drawings.start(results)
        with monkeypatch.context() as patch:
            patch.setattr(render, "draw", None)
            png = drawings.figure(study, layout, sound).png
        started = children() - others
        assert len(started) == 2
        with pytest.raises(AttributeError, match="'math' has no attribute 'read'"):
            drawings.figure(study, layout, faulty)
    assert {end: png.with_suffix(f".{end}").read_bytes() for end in expected} == expected
    _, alive = psutil.wait_procs(started, timeout=2)
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


def test_if_the_processes_die_the_figure_is_drawn_here(study, tmp_path):
    specs, others = study.kind.figures(study)[:2], children()
    with drawing_ahead(specs) as drawings, open_results(study, Layout.at(tmp_path)) as results:
        (children() - others).pop().kill()
        drawings.start(results)
        assert drawings.figure(study, results.layout, specs[0]).png.read_bytes()[1:4] == b"PNG"


UNGUARDED = """
import os
from bdl_assets.reporting import processes
from bdl_assets.reporting.figure import CHAINS
print("started", flush=True)
processes.usable_cores = lambda: 2
with processes.drawing_pool([CHAINS, CHAINS]) as pool:
    print(pool.submit(os.getpid).result(), flush=True)
    input()
"""


def test_a_script_without_a_guard_runs_once_and_its_processes_end_when_it_is_killed(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, script], text=True, **pipes) as run:
        assert run.stdout.readline() == "started\n"
        assert int(run.stdout.readline()) != run.pid
        run.kill()
        run.wait()
        assert run.communicate(timeout=60)[0] == ""  # the pipe closes with the last process
