import errno
import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from filelock import FileLock

import bdl_assets
from bdl_assets.cli import main
from bdl_assets.core.errors import InputError
from bdl_assets.defs.instance import open_instance
from bdl_assets.kinds import parse_study, read_study
from bdl_assets.library import known_studies
from bdl_assets.store.activity import at_work
from bdl_assets.store.layout import Layout
from bdl_assets.store.registration import register
from bdl_assets.store.verify import verify_shards
from bdl_assets_tests.figures import blank_figures
from bdl_assets_tests.processes import slow_study
from bdl_assets_tests.studies import compute, rows, small_study

RESULTS = "FROM scores ORDER BY ALL", "FROM findings ORDER BY ALL", "FROM measurements ORDER BY ALL"
SHARDS = [
    "datasets/*",
    "fits/*/w0016-d02/*.safetensors",
    "fits/*/w0020-d02/*.parquet",
    "scores/*/w0016-d03/*",
    "measurements/*/w0020-d03/*",
    "studies/*/*.parquet",
    "studies/*/study.json",
    "studies/*/derived/*/findings*",
]


def bdl(folder, *arguments):
    return CliRunner().invoke(main, [*arguments, "--warehouse", folder], catch_exceptions=False)


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in found}


def flip(path, place=None):
    content = bytearray(path.read_bytes())
    content[place if place is not None else len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.fixture(scope="module", autouse=True)
def _blank_figures():
    with blank_figures():
        yield


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = Layout.at(tmp_path_factory.mktemp("whole")).create().root
    (folder / "slow.toml").write_text(slow_study(steps=20))
    bdl_assets.run_study(folder / "slow.toml", folder)
    return folder


@pytest.fixture
def folder(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "copy")


def test_every_kind_of_damaged_shard_is_named_and_computed_again(whole, folder):
    assert bdl(folder, "verify").exit_code == 0
    damaged = [min((folder / "shards").glob(pattern)) for pattern in SHARDS]
    for path in damaged:
        flip(path, 30 if "derived" in path.parts else None)
    result = bdl(folder, "verify")
    assert result.exit_code == 1
    assert all(f"{path} is damaged" in result.stdout for path in damaged)
    assert bdl(folder, "gc", "--delete").exit_code == 2  # what the study needs is unknown
    assert bdl_assets.run_study(folder / "slow.toml", folder).trained == 4
    assert all(rows(folder, query) == rows(whole, query) for query in RESULTS)
    assert bdl(folder, "verify").exit_code == 0


def test_a_run_mends_the_damage_that_it_meets(whole, folder):
    flip(shard := min(folder.glob("shards/scores/*/*/*")))
    result = bdl(folder, "run", "slow")
    assert result.exit_code == 0
    assert f"{shard} is damaged" in result.stderr
    assert rows(folder, RESULTS[0]) == rows(whole, RESULTS[0])


def test_any_flipped_bit_of_a_dataset_or_a_definition_is_found(folder):
    rng, layout = np.random.default_rng(0), Layout.at(folder)
    shutil.rmtree(folder / "shards" / "fits")
    for path in (min(folder.glob("shards/datasets/*")), folder / "shards/studies/slow/study.json"):
        sound = path.read_bytes()
        for place in rng.integers(len(sound), size=40):
            flip(path, place)
            assert verify_shards(layout).faults == {path: "damaged"}, place
            path.write_bytes(sound)


def test_lost_weights_are_named(folder):
    (weights := min(folder.glob("shards/fits/*/*/*.safetensors"))).unlink()
    assert f"{weights} is missing" in bdl(folder, "verify").stdout
    assert bdl(folder, "status").stdout.splitlines()[4].split()[:6] == [
        *("slow", "incomplete", "2", "16", "14", "14")
    ]


@pytest.mark.parametrize("harm", ["deleted", "damaged"])
def test_the_database_is_rebuilt_from_the_shards(whole, folder, harm):
    for path in (folder / "bdl.duckdb", folder / "cache" / "snapshot.duckdb"):
        path.unlink() if harm == "deleted" else flip(path, 20_000)
    message = bdl(folder, "verify") if harm == "damaged" else bdl(folder, "sql", "FROM fits")
    assert "bdl rebuild" in message.output
    assert bdl(folder, "rebuild").exit_code == bdl(folder, "verify").exit_code == 0
    assert all(rows(folder, query) == rows(whole, query) for query in RESULTS)


def test_gc_shows_first_and_deletes_only_what_no_study_needs(tmp_path):
    kept = small_study(name="kept", grid={"widths": [4]})
    edited = small_study(grid={"widths": [6]}, top={"seed": 1})
    for study in (small_study(), kept, edited):
        compute(study, tmp_path)
    (crumb := tmp_path / "cache" / f".{'a' * 32}.tmp").write_text("cut short")
    (own := tmp_path / "shards" / "datasets" / "notes.safetensors.txt").write_text("mine")
    before = files(tmp_path)
    shown = bdl(tmp_path, "gc").stdout
    assert files(tmp_path) == before
    with at_work(Layout.at(tmp_path)):
        assert "at work" in bdl(tmp_path, "gc", "--delete").stderr
    bdl(tmp_path, "gc", "--delete")
    gone = before.keys() - files(tmp_path).keys()
    assert gone == {path for path in before if "w0008" in path.parent.name} | {crumb}
    assert all(path.name in shown for path in gone)
    assert own.exists()
    assert compute(kept, tmp_path) == compute(edited, tmp_path) == 0

    assert "It has: kept, small" in bdl(tmp_path, "gc", "--forget", "../kept").stderr
    bdl(tmp_path, "gc", "--forget", "kept", "--delete")
    assert rows(tmp_path, "SELECT DISTINCT study FROM fits") == [("small",)]
    assert len(list(tmp_path.glob("shards/datasets/*.safetensors"))) == 2
    assert compute(edited, tmp_path) == 0


def test_gc_keeps_a_batch_of_which_any_fit_is_needed(computed):
    register(Layout.at(computed), fewer := small_study(top={"replicates": 1}))
    assert "fits" not in bdl(computed, "gc", "--delete").stdout
    assert compute(fewer, computed) == 0


@pytest.mark.parametrize("command", ["status", "verify", "gc --delete", "rebuild", "run slow"])
def test_a_newer_format_is_refused_untouched(folder, command):
    (folder / "format.json").write_text(json.dumps({"format": 2}))
    before, result = files(folder), bdl(folder, *command.split())
    assert (result.exit_code, files(folder)) == (2, before)
    assert "format 2" in result.stderr


@pytest.mark.parametrize("command", ["status", "verify", "gc", "rebuild"])
def test_no_warehouse_is_made_by_looking(tmp_path, command):
    assert "no results" in bdl(tmp_path, command).output
    assert not list(tmp_path.iterdir())


def test_files_of_other_people_are_left_alone_by_every_command(whole, folder):
    shards = [min((folder / "shards").glob(pattern)) for pattern in SHARDS]
    theirs = [folder / "models" / "mine" / "notes.txt", folder / "shards" / "notes.damaged"]
    theirs += [path.with_name(f"._{path.name}") for path in shards]  # as macOS leaves them
    theirs += [path.with_name(f"mine{path.suffix}") for path in shards]
    theirs += [folder / "shards" / "studies" / "slow" / "derived" / "mine" / "a.parquet"]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    for command in ("status", "verify", "rebuild", "run slow", "gc --delete"):
        assert bdl(folder, *command.split()).exit_code == 0, command
    assert all(path.read_text() == "mine" for path in theirs)
    assert rows(folder, RESULTS[0]) == rows(whole, RESULTS[0])


@pytest.mark.parametrize("pattern", [each for each in SHARDS if "study.json" not in each])
def test_verify_fails_when_a_shard_is_deleted(folder, pattern):
    min((folder / "shards").glob(pattern)).unlink()
    result = bdl(folder, "verify")
    assert result.exit_code == 1
    assert "are gone" in result.stdout or "is missing" in result.stdout


def test_a_study_that_was_cut_short_is_no_fault(folder):
    register(Layout.at(folder), small_study())
    result = bdl(folder, "verify")
    assert (result.exit_code, "small is incomplete" in result.stdout) == (0, True)


def test_a_read_only_warehouse_is_verified_and_left_as_it_is(folder, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    # Permissions do not bind root, so the calls that would write are refused instead.
    monkeypatch.setattr(FileLock, "acquire", refuse)
    monkeypatch.setattr(Path, "replace", refuse)
    assert bdl(folder, "verify").exit_code == bdl(folder, "status").exit_code == 0
    flip(shard := min(folder.glob("shards/fits/*/*/*.parquet")))
    before, result = files(folder), bdl(folder, "verify")
    assert (result.exit_code, files(folder)) == (1, before)
    assert f"{shard} is damaged" in result.stdout


def test_a_failed_run_marks_the_study_and_its_report_until_one_succeeds(folder, monkeypatch):
    def state():
        return bdl(folder, "status").stdout.splitlines()[4].split()[1]

    def fail(*_):
        raise InputError("no <room>")

    report = Layout.at(folder).report("slow")
    with monkeypatch.context() as patch:
        patch.setattr("bdl_assets.defs.run.find_study", fail)
        assert bdl(folder, "run", "slow").exit_code == bdl(folder, "run", "slow").exit_code == 2
    assert state() == "failed"
    assert report.read_text().count("earlier one.</strong> no &lt;room&gt;") == 1
    assert bdl(folder, "run", "slow").exit_code == 0
    assert state() == "complete"
    assert "last run failed" not in report.read_text()
    register(Layout.at(folder), parse_study(slow_study(steps=20, top="replicates = 1")))
    assert state() == "stale"


@pytest.mark.parametrize("wanted", ["studies/file.toml", "file", "slow"])
def test_a_broken_file_marks_its_study_however_that_is_named(folder, monkeypatch, wanted):
    monkeypatch.chdir(folder)
    (file := folder / "studies" / "file.toml").parent.mkdir()
    file.write_text(slow_study(steps=20))
    register(Layout.at(folder), read_study(file))
    file.write_text("name = ")
    assert bdl(folder, "run", wanted).exit_code == 2
    assert "The last run of slow failed" in bdl(folder, "status").stdout


def test_a_failure_in_training_marks_the_report(folder, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("bdl_assets.defs.materialise.pending_ranges", fail)
    assert bdl(folder, "run", "slow").exit_code == 1
    assert "Is the disk full" in bdl(folder, "status").stdout
    assert "last run failed" in Layout.at(folder).report("slow").read_text()


def test_the_database_is_in_the_storage_format_of_duckdb_1_0(whole):
    # The header holds a checksum, four magic bytes and the format's number.
    assert struct.unpack_from("<8x4sQ", (whole / "bdl.duckdb").read_bytes()) == (b"DUCK", 64)


def test_a_path_that_looks_like_a_pattern_or_a_url_is_only_a_path(whole, tmp_path):
    odd = tmp_path / "a [1] %20?*#"
    shutil.copytree(whole / "shards", odd / "shards")
    assert bdl_assets.run_study("slow", odd).trained == 0
    assert all(rows(odd, query) == rows(whole, query) for query in RESULTS)
    with open_instance(Layout.at(odd)) as instance:
        assert instance.get_runs_count() > 0
        assert not instance.telemetry_enabled
    assert list(tmp_path.iterdir()) == [odd]


@pytest.mark.parametrize("pattern", ["study.json", "*.parquet"])
@pytest.mark.parametrize("harm", [flip, Path.unlink])
def test_one_damaged_study_hides_no_other(folder, pattern, harm):
    layout = Layout.at(folder)
    register(layout, small_study(name="broken"))
    harm(next((layout.studies / "broken").glob(pattern)))
    status = bdl(folder, "status")
    assert status.stdout.splitlines()[4].split()[:2] == ["slow", "complete"]
    assert "broken" in status.stderr
    assert "slow" in known_studies(layout)[0]
    assert bdl(folder, "plan", "slow").exit_code == 0
