import sys
from dataclasses import replace

import psutil
import pytest

from bdl_assets.pipeline.drawing import drawing_ahead
from bdl_assets.pipeline.results import open_results
from bdl_assets.reporting import processes, render
from bdl_assets.store.layout import Layout
from bdl_assets_tests.studies import compute, small_study

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux draws in processes")


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "usable_cores", lambda: 2)
    compute(study := small_study(), tmp_path)
    return study


def drawing_processes():
    ours = psutil.Process().children(recursive=True)
    return [each for each in ours if processes.__name__ in each.cmdline()]


def test_others_draw_the_same_bytes_a_fault_is_met_here_and_no_process_is_left(
    study, tmp_path, monkeypatch
):
    layout, specs = Layout.at(tmp_path), {each.name: each for each in study.kind.figures(study)}
    sound, faulty = specs["width_breakdown"], replace(specs["frontier"], module="math")
    with open_results(study, layout) as results:
        expected = render.draw(results.reader, sound).files
    with drawing_ahead([sound, faulty]) as drawings, open_results(study, layout) as results:
        drawings.start(results)
        with monkeypatch.context() as patch:
            patch.setattr(render, "draw", None)
            png = drawings.figure(study, layout, sound).png
        started = drawing_processes()
        assert len(started) == 2
        with pytest.raises(AttributeError, match="'math' has no attribute 'read'"):
            drawings.figure(study, layout, faulty)
    assert {end: png.with_suffix(f".{end}").read_bytes() for end in expected} == expected
    _, alive = psutil.wait_procs(started, timeout=2)
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


@pytest.mark.parametrize("python", ["/bin/false", "/no/such/python"])
def test_if_no_process_runs_the_figure_is_drawn_here(study, tmp_path, monkeypatch, python):
    monkeypatch.setattr(processes.sys, "executable", python)
    specs = study.kind.figures(study)[:2]
    with drawing_ahead(specs) as drawings, open_results(study, Layout.at(tmp_path)) as results:
        drawings.start(results)
        assert drawings.figure(study, results.layout, specs[0]).png.read_bytes()[1:4] == b"PNG"
