import json
import shutil
import subprocess
import sys

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest
from safetensors import safe_open

from bdl_assets.core.errors import InputError
from bdl_assets.pipeline import fit
from bdl_assets.store.layout import Layout
from bdl_assets.store.publish import publish
from bdl_assets.store.reader import connect
from bdl_assets_tests.studies import compute, rows, small_study

CONTRACT = {
    "datasets": "study dataset dataset_id signal poly_order noise snr_db replicate",
    "points": "dataset_id split x y signal",
    "fits": "study dataset dataset_id fit_id replicate method variant width depth parameters"
    " status engine seconds",
    "scores": "study dataset poly_order noise snr_db replicate method variant width depth"
    " ensemble_size split metric value fit_id",
    "landscape": "study dataset poly_order noise snr_db method variant width depth ensemble_size"
    " split metric mean stderr n n_collapsed n_diverged",
    "settings": "study method variant key value",
    "figures": "study figure path queries",
    "figure_fits": "study figure fit_id",
}
SCORES = "FROM scores ORDER BY ALL"


def test_the_file_alone_has_the_public_columns_each_with_a_comment(computed, tmp_path):
    shutil.move(computed / "bdl.duckdb", tmp_path / "moved.duckdb")
    shutil.rmtree(computed)
    with duckdb.connect(tmp_path / "moved.duckdb", read_only=True) as connection:
        columns = connection.sql(
            "SELECT table_name, column_name, comment FROM duckdb_columns() WHERE NOT internal"
        ).fetchall()
        assert connection.sql("SELECT count(*) FROM points").fetchall() == [(640,)]
    assert all(comment for _, _, comment in columns)
    for table, names in CONTRACT.items():
        assert set(names.split()) <= {column for name, column, _ in columns if name == table}


def test_the_landscape_is_the_mean_and_standard_error_over_replicates(computed):
    cell = "width = 8 AND depth = 2 AND ensemble_size = 4 AND split = 'ood' AND metric = 'bd'"
    values = np.ravel(rows(computed, f"SELECT value FROM scores WHERE {cell}"))
    [found] = rows(computed, f"SELECT mean, stderr, n FROM landscape WHERE {cell}")
    assert found == pytest.approx((values.mean(), values.std(ddof=1) / np.sqrt(2), 2))


def test_a_study_shows_only_its_latest_definition_and_leaves_others_alone(computed):
    compute(small_study(name="other"), computed)
    compute(small_study(grid={"widths": [4]}, data={"orders": [2]}), computed)
    assert rows(computed, "SELECT DISTINCT study, poly_order, width FROM scores ORDER BY ALL") == [
        ("other", 3, 4),
        ("other", 3, 8),
        ("small", 2, 4),
    ]
    assert rows(computed, "SELECT count(*) FROM points") == [(2 * 640,)]


def test_publishing_restores_a_deleted_database(computed):
    before = rows(computed, SCORES)
    (computed / "bdl.duckdb").unlink()
    shutil.rmtree(computed / "cache")
    publish(Layout.at(computed))
    assert rows(computed, SCORES) == before


def test_a_fit_stored_twice_is_published_once(computed, monkeypatch):
    before = rows(computed, SCORES)
    monkeypatch.setattr(
        fit, "untrained", lambda study, method, shape, *_: study.cells(method, shape)
    )
    assert compute(small_study(), computed) == 8
    assert rows(computed, SCORES) == before


def test_an_open_connection_keeps_its_view_and_holds_nothing_up(computed):
    with connect(computed) as held:
        compute(small_study(top={"replicates": 3}), computed)
        assert held.sql("SELECT count(*) FROM fits").fetchall() == [(8,)]
        assert rows(computed, "SELECT count(*) FROM fits") == [(12,)]


def test_a_client_that_holds_the_file_for_writing_holds_nothing_up(computed):
    hold = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", hold, computed / "bdl.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        client.stdout.readline()
        assert rows(computed, "SELECT count(*) FROM fits") == [(8,)]
        compute(small_study(top={"replicates": 3}), computed)
        assert rows(computed, "SELECT count(*) FROM fits") == [(12,)]
        client.communicate(b"\n")


@pytest.mark.parametrize(
    "pattern", ["fits/*/*/*.safetensors", "fits/*/*/*.parquet", "scores/*/*/*"]
)
def test_a_damaged_shard_is_named_and_once_deleted_is_computed_again(computed, pattern):
    study = small_study(grid={"ensemble_sizes": [1, 2, 4]})
    shard = min((computed / "shards").glob(pattern))
    shard.write_bytes(shard.read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{shard.name} is damaged"):
        compute(study, computed)
    shard.unlink()
    compute(study, computed)
    assert rows(computed, "SELECT count(*) FROM scores WHERE metric = 'l1'") == [(8 * 3 * 3,)]


def test_everything_stored_carries_its_format(computed):
    files = [path for path in (computed / "shards").rglob("*") if path.is_file()]
    formats = {
        ".parquet": lambda path: pq.ParquetFile(path).schema_arrow.metadata[b"bdl_format"],
        ".safetensors": lambda path: safe_open(path, "numpy").metadata()["bdl_format"],
        ".json": lambda path: json.loads(path.read_bytes())["format"],
    }
    assert {int(formats[path.suffix](path)) for path in files} == {1}
    assert rows(computed, "FROM warehouse") == [(1,)]


def test_a_newer_format_is_refused(computed):
    (computed / "format.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="has format 2"):
        compute(small_study(), computed)


def test_a_cursor_finds_the_tables(computed):
    with connect(computed) as connection:
        assert connection.cursor().execute("SELECT count(*) FROM fits").fetchall() == [(8,)]


def test_a_users_own_table_is_kept_aside(computed):
    compute(small_study(name="second"), computed)
    assert not list(computed.glob("yours-*"))
    with duckdb.connect(computed / "bdl.duckdb") as connection:
        connection.execute("CREATE TABLE notes AS SELECT 'mine' AS note")
    publish(Layout.at(computed))
    [kept] = computed.glob("yours-*")
    with duckdb.connect(kept) as connection:
        assert connection.sql("FROM notes").fetchall() == [("mine",)]
    assert rows(computed, "SELECT count(*) FROM fits") == [(16,)]
