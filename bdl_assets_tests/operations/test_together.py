import time
from contextlib import ExitStack

import duckdb

from bdl_assets.store.shards import read_table
from bdl_assets_tests.processes import SCORES, batches, slow_study, started, undisturbed
from bdl_assets_tests.studies import compute, rows, small_study

WHOLE = """
SELECT study, count(*), (SELECT sum(n) FROM landscape WHERE study = scores.study AND metric = 'l1')
FROM scores WHERE metric = 'l1' GROUP BY study
"""


def test_runs_at_once_all_succeed_while_a_reader_sees_only_whole_databases(tmp_path):
    expected, warehouse = undisturbed(tmp_path, steps=2000), tmp_path / "warehouse"
    (tmp_path / "other.toml").write_text(slow_study("other", steps=50))
    compute(small_study(), warehouse)
    seen = set()
    with ExitStack() as stack:
        held = stack.enter_context(duckdb.connect(warehouse / "bdl.duckdb", read_only=True))
        files = "slow.toml", "slow.toml", "other.toml"
        runs = [stack.enter_context(started(tmp_path, "bdl", "run", file)) for file in files]
        while any(run.poll() is None for run in runs):
            seen |= set(rows(warehouse, WHOLE))
            time.sleep(0.2)
        assert [run.returncode for run in runs] == [0] * 3, [run.output() for run in runs]
        assert held.sql("SELECT study FROM studies").fetchall() == [("small",)]

    assert {study for study, *_ in seen} == {"small", "slow", "other"}
    assert all(scores == summarised for _, scores, summarised in seen)
    assert rows(warehouse, SCORES) == expected
    assert sum(read_table(path).num_rows for path in batches(tmp_path)) == 8 + 16 + 16
    index = (warehouse / "reports" / "index.html").read_text()
    assert "slow/index.html" in index
    assert "other/index.html" in index
