"""A rerun with nothing to do answers from a record, and any change makes it a whole run."""

import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from bdl_assets import run_study
from bdl_assets.defs import materialise, status
from bdl_assets.defs.instance import open_instance
from bdl_assets.defs.outcome import remember, remembered
from bdl_assets.library import find_study
from bdl_assets.store.layout import Layout
from bdl_assets.sweeps.race import race
from bdl_assets_tests.figures import blank_figures
from bdl_assets_tests.processes import slow_study
from bdl_assets_tests.studies import TABLE, rows, write_table

TEXT = slow_study(steps=10)


@pytest.fixture(scope="module")
@blank_figures()
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rerun")
    (folder / "slow.toml").write_text(TEXT)
    return folder, run_study(folder / "slow.toml", folder / "w")


@pytest.fixture
def copy(first, tmp_path):
    """A warehouse of its own, with the record that a run there would have left."""
    layout = Layout.at(shutil.copytree(first[0] / "w", tmp_path / "w"))
    study = find_study(first[0] / "slow.toml", layout)
    remember(first[1], study, layout)
    assert remembered(study, layout)
    return study, layout


def test_it_gives_the_same_answer_without_loading_dagster(first):
    folder, run = first
    code = (
        "import bdl_assets, sys; print(bdl_assets.run_study('slow.toml', 'w'));"
        " assert not {'dagster', 'numba', 'matplotlib'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == (repr(replace(run, trained=0, errors=())), "")


@pytest.mark.parametrize(
    "pattern",
    [
        "reports/index.html",
        "reports/slow/index.html",
        "reports/slow/figures/*.pdf",
        "shards/datasets/*",
        "shards/fits/*/*/*.safetensors",
        "shards/scores/*/*/*",
        "shards/measurements/*/*/*",
        "shards/studies/slow/derived/*/*",
        "shards/studies/slow/study.json",
        "cache/runs/*",
    ],
)
def test_a_deleted_file_is_noticed(copy, pattern):
    study, layout = copy
    next(layout.root.glob(pattern)).unlink()
    assert remembered(study, layout) is None


@pytest.mark.parametrize("pattern", ["shards/scores/*/*/*", "cache/runs/*"])
def test_a_damaged_file_is_noticed(copy, pattern):
    study, layout = copy
    path = next(layout.root.glob(pattern))
    path.write_bytes(b"1" * path.stat().st_size)
    assert remembered(study, layout) is None


def test_an_edit_or_another_flag_is_noticed(copy):
    study, layout = copy
    assert remembered(replace(study, text=TEXT + "# a comment"), layout) is None
    assert remembered(replace(study, rules=(race,)), layout) is None


@blank_figures("what_to_build")
def test_a_run_during_which_a_table_changes_leaves_no_record(tmp_path, monkeypatch):
    write_table(tmp_path, 60)
    (tmp_path / "table.toml").write_text(TABLE)
    monkeypatch.setattr(materialise, "mark_correct", lambda *_: write_table(tmp_path, 70))
    run_study(tmp_path / "table.toml", tmp_path / "w")
    assert not list(tmp_path.glob("w/cache/runs/*"))


def test_a_deleted_database_is_restored(copy):
    study, layout = copy
    layout.database.unlink()
    assert remembered(study, layout)
    assert rows(layout.root, "SELECT count(*) FROM fits") == [(16,)]


@pytest.mark.parametrize("asset", ["report", "datasets"])
def test_dagster_is_asked_once_if_its_history_changes_and_a_wipe_is_noticed(
    copy, asset, monkeypatch
):
    study, layout = copy
    with open_instance(layout) as instance:
        instance.daemon_cursor_storage.set_cursor_values({"another": "study"})
    assert remembered(study, layout)
    with monkeypatch.context() as patch:
        patch.setattr(status, "is_shown_in_full", None)
        assert remembered(study, layout)
    with open_instance(layout) as instance:
        [key] = (key for key in instance.all_asset_keys() if key.path == ["slow", asset])
        instance.wipe_assets([key])
    assert remembered(study, layout) is None
