"""`bdl predict` gives the same wherever a file is cut into parts."""

import datetime as dt
import gzip
import io
import os
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from pyarrow import feather

from bdl_assets import BayesianRegressor
from bdl_assets.cli import main
from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import count
from bdl_assets.models.fit import recipes
from bdl_assets.models.formats import folder as model_folder
from bdl_assets.tables import header, limits, notes
from bdl_assets.tables.files import open_table, read_cells
from bdl_assets.tables.options import Reading

SEEDED = {"derandomize": True, "deadline": None, "database": None}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("streaming"), np.random.default_rng(0)
    days = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 700, 120), "D")
    x = pd.DataFrame({"x": rng.normal(size=120), "day": days, "kind": ["a", "b", "c"] * 40})
    y = (x["x"] + (x["kind"] == "a") + days.year + rng.normal(0, 0.3, 120)).rename("y")
    with pytest.MonkeyPatch.context() as patch:
        linear = {"linear": recipes.RECIPES["recipes.toml"]["linear"]}
        patch.setitem(recipes.RECIPES, "recipes.toml", linear)
        model = BayesianRegressor(budget=0.1, random_state=0)
        model.fit(x, y, groups=pd.Series(np.arange(120) // 2, name="site")).save(folder / "model")
    return folder


def predict(file, *options, rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "PART_ROWS", rows)
        patch.setattr(header, "_HEADER_ROWS", 1)  # or the first part would hold a small file
        patch.setattr(header, "_UNITS_ROWS", 1)
        arguments = ["predict", file.parent / "model", file, "--level=0.8", *options]
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def assert_same_in_parts(file, *options, rows=2):
    whole, cut = (predict(file, *options, rows=each) for each in (1000, rows))
    assert (cut.exit_code, cut.stderr) == (whole.exit_code, whole.stderr)
    if whole.stdout:
        tables = (pd.read_csv(io.StringIO(each.stdout)) for each in (cut, whole))
        assert_frame_equal(*tables, rtol=1e-4, atol=1e-5)
    return cut


def written(folder, **columns):
    rows = len(next(iter(columns.values())))
    table = pd.DataFrame({"x": ["1"] * rows, "day": "2020-05-06", "kind": "a"} | columns)
    table.to_csv(folder / "t.csv", index=False, sep=";")
    return folder / "t.csv"


@settings(max_examples=25, **SEEDED)
@given(
    st.sampled_from(["", "# A remark\n", "Title\n\n"]),
    st.lists(
        st.sampled_from(
            ["1,2,", "3,,", ",,", "", "x,y,", "kg,m,", '"a\n ""b" , "\n",', "4,5,6", "7,8,,9"]
        ),
        max_size=9,
    ),
    st.integers(1, 3),
)
def test_a_file_s_parts_join_to_the_whole(folder, top, lines, rows):
    (folder / "t.csv.gz").write_bytes(gzip.compress("\n".join([top + "x,y,", *lines]).encode()))

    def read(rows, whole):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(limits, "PART_ROWS", rows)
            patch.setattr(header, "_HEADER_ROWS", 3)
            patch.setattr(header, "_UNITS_ROWS", 2)
            try:
                with open_table(folder / "t.csv.gz", Reading(), whole=whole) as table:
                    cells = pd.concat(table).to_dict()
                return cells, table.notes, table.empty_rows, table.reading
            except InputError as error:
                return str(error)

    assert read(rows, whole=False) == read(1000, whole=True)


@settings(max_examples=6, **SEEDED)
@given(st.integers(0, 1000), st.integers(2, 4))
@example(450, 2)  # an empty row among the others
@example(418, 2)  # an empty last row
def test_predictions_are_those_of_the_whole_table(folder, seed, rows):
    rng = np.random.default_rng(seed)
    columns = {
        "x": rng.choice(["1", "", "0,5", "-2", "1,25"], 8),
        "day": rng.permutation(["13/04/21", *rng.choice(["03/04/21", "", "05/06/35"], 7)]),
        "kind": rng.choice(["a", "B", "new", "=other", ""], 8),
        "y": rng.choice(["2020", "2021,5", ""], 8),
    }
    file, empty = written(folder, **columns), int((pd.DataFrame(columns) == "").all(axis=1).sum())
    cut = predict(file, rows=rows)
    model, sheet, warnings = model_folder.load(folder / "model"), read_cells(file, Reading()), []
    expected = model.predict(model.read(sheet.cells, sheet.reading, warnings.append), 0.8)
    assert_frame_equal(pd.read_csv(io.StringIO(cut.stdout)), expected, rtol=1e-4, check_dtype=False)
    if gaps := sheet.empty_rows:  # those after the last values are not counted
        warnings.append(f"There is no prediction for {count(gaps, 'empty row')} of {file}.")
    *remarks, summary = cut.stderr.splitlines()
    assert sorted(remarks) == sorted(warnings)
    assert summary.startswith(f"{expected['extrapolating'].sum()} of {8 - empty} rows")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": ["1,250", "2", "3", "0,5"]}, "may set off decimals or thousands"),
        ({"x": ["true", "false", "2", "3"]}, "row 1 has 'true'"),
        ({"x": ["1", "2", "3", "3 days"]}, "row 4 has '3 days'"),
        ({"day": ["13/01/2020", "", "", "01/13/2020"]}, "mixes two orders"),
        ({"day": ["01.02.2020", "", "", "02/02/2020"]}, "may begin with the day or the month"),
        ({"x": ["", "", "", ""]}, "missing in every row"),
        ({"x": ["", "", "", "1.250"]}, "is read as a decimal mark"),
    ],
)
def test_a_late_cell_counts_for_the_parts_before_it(folder, columns, message):
    assert message in assert_same_in_parts(written(folder, **columns)).stderr


def test_warnings_come_once_and_count_the_whole_file(folder, monkeypatch):
    file = written(folder, kind=[*"pqpqrstuv"])
    result = assert_same_in_parts(file, "--quantile=0.9999", "--above=2020", "--keep=kind", rows=5)
    assert "in 9 rows: 'p', 'q', 'r', 's', 't' and 2 more." in result.stderr
    assert result.stderr.count("is extrapolated") == 1
    monkeypatch.setattr(notes, "MAX_COUNTED", 6)
    assert "'t' and thousands more." in predict(file, rows=5).stderr


def test_totals_do_not_depend_on_the_parts(folder):
    file = written(folder, kind=[*"abnbna"], site=[*"ppqrqp"])
    totals = pd.read_csv(io.StringIO(assert_same_in_parts(file, "--sum", "--by=kind").stdout))
    assert totals["kind"].tolist() == [*"abn"]


TYPED = pa.table(
    {
        "x": pa.array([1, 2, 3, None], pa.int32()),
        "day": pa.array([dt.datetime(2020, 5, 6)] * 3 + [dt.datetime(2020, 5, 6, 1, 2, 3, 4000)]),
        "kind": pa.array([*"aabc"]).dictionary_encode(),
        "flag": [True, False, None, True],
        "lasted": [dt.timedelta(1)] * 3 + [dt.timedelta(hours=1)],
        "clock": [None, None, dt.time(1), None],
        "id": [Decimal(1), None, Decimal(2), Decimal(10**20)],
        "tags": [None, None, ["a"], []],
    }
)
KEEP = [f"--keep={name}" for name in TYPED.column_names]


@pytest.mark.parametrize("name", ["t.parquet", "t.feather", "parts"])
def test_kept_columns_have_the_types_of_the_whole_file(folder, name):
    if name == "parts":
        (folder / name).mkdir()
        for at in range(4):
            pq.write_table(TYPED.slice(at, 1), folder / name / f"{at}.parquet")
    else:
        (pq.write_table if name == "t.parquet" else feather.write_feather)(TYPED, folder / name)
    printed = assert_same_in_parts(folder / name, *KEEP).stdout
    assert printed.splitlines()[1].startswith("1.0,2020-05-06 00:00:00.000,a,True,1 days 00:00:00,")
    assert predict(folder / name, *KEEP, "--out", folder / "out.parquet", rows=2).exit_code == 0
    expected = read_cells(folder / name, Reading()).cells.reset_index(drop=True)
    kept = pd.read_parquet(folder / "out.parquet", columns=TYPED.column_names)
    assert_frame_equal(kept.drop(columns="tags"), expected.drop(columns="tags"))
    assert kept["tags"][2] == "['a']"


@pytest.mark.parametrize("name", ["old.csv", "old.parquet"])
def test_a_late_error_names_its_row_and_leaves_the_output_as_it_was(folder, name):
    file = written(folder, x=[*"1234", "many"])
    (folder / name).write_text("as it was")
    before = sorted(folder.iterdir())
    result = predict(file, "--out", folder / name, rows=2)
    assert result.exit_code == 2 and "row 5 has 'many'" in result.stderr
    assert (folder / name).read_text() == "as it was" and sorted(folder.iterdir()) == before


def test_the_limits_of_a_fit_do_not_stop_a_prediction(folder, monkeypatch):
    for limit in ("MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_BYTES"):
        monkeypatch.setattr(limits, limit, 2)
    assert len(predict(written(folder, x=["1"] * 200), rows=100).stdout.splitlines()) == 201


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_predicted_though_it_can_be_read_only_once(folder):
    os.mkfifo(pipe := folder / "pipe")
    content = written(folder, x=[*"123"]).read_bytes()
    threading.Thread(target=pipe.write_bytes, args=(content,), daemon=True).start()
    assert len(predict(pipe, rows=2).stdout.splitlines()) == 4
