"""Workbooks, Parquet and Feather keep their meaning, and so do stamps with a zone."""

import datetime as dt
import uuid
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt

from bdl_assets.core.errors import InputError
from bdl_assets.models.table import prepare, read_table
from bdl_assets.tables.files import read_cells
from bdl_assets.tables.options import Reading, Roles, naming_flags
from bdl_assets.tables.values import Cells

STAMPS = pd.Series(pd.date_range("2024-03-01", periods=300, freq="5h", tz="Europe/Berlin"))


def read(path, **reading):
    return read_cells(path, Reading(**reading)).cells.to_dict("list")


def test_a_merged_cell_belongs_to_all_its_rows_and_a_merged_title_is_no_header(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Wells"], ["site", "low", "high"], ["a", 1, 2], [None, 3], ["b", 5, 6]]:
        book.active.append(row)
    book.active.append([None, 7, 8])
    for cells in ("A1:C1", "A3:A4", "B4:C4", "A5:A9", "F20:G21"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    expected = {"site": list("aabb"), "low": [1, 3, 5, 7], "high": [2, 3, 6, 8]}
    assert read(tmp_path / "t.xlsx") == read(tmp_path / "t.xlsx", skip=1) == expected


def test_an_xls_workbook_is_read_with_its_merged_cells(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for row, column, value in [(0, 0, "site"), (0, 1, "y"), (1, 1, 1), (2, 1, 2.5)]:
        sheet.write(row, column, value)
    sheet.write_merge(1, 2, 0, 0, "é")
    book.save(tmp_path / "t.xls")
    assert read(tmp_path / "t.xls") == {"site": ["é", "é"], "y": [1, 2.5]}


def test_strict_ooxml_is_read_with_its_dates(tmp_path):
    book, day = openpyxl.Workbook(iso_dates=True), dt.datetime(2024, 4, 3, 6)
    book.active.append(["day", "y"])
    book.active.append([day, 2])
    book.save(tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as a, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as t:
        for name in a.namelist():
            xml = a.read(name).decode()
            for part in ("spreadsheetml", "officeDocument"):
                old = f"schemas.openxmlformats.org/{part}/2006"
                xml = xml.replace(old, f"purl.oclc.org/ooxml/{part}")
            t.writestr(name, xml)
    assert read(tmp_path / "t.xlsx") == {"day": [day], "y": [2]}


@pytest.mark.parametrize("name", ["t.parquet", "."])
def test_the_types_that_parquet_declares_are_kept(tmp_path, name):
    first = {
        "end": dt.datetime(9999, 12, 31),
        "unsigned": 2**64 - 1,
        "long": Decimal(10**20 + 1),
        "key": str(uuid.UUID(int=7)),
        "month": pd.Period("2024-04"),
    }
    columns = {
        "end": pa.array([first["end"], None]),
        "unsigned": pa.array([first["unsigned"], None], pa.uint64()),
        "long": pa.array([first["long"], None]),
        "key": pa.array([uuid.UUID(int=7).bytes, None], pa.uuid()),
        "month": pa.array(pd.Series([first["month"], None], dtype="period[M]")),
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    assert {key: cells[0] for key, cells in read(tmp_path / name).items()} == first


def test_feather_is_read_without_an_unnamed_index(tmp_path):
    frame = pd.DataFrame({"at": STAMPS[:3], "y": [1, 2, 3]}).iloc[[2, 0, 1]]
    frame.to_feather(tmp_path / "t.feather")
    assert read(tmp_path / "t.feather") == frame.to_dict("list")


def test_a_folder_gives_its_parts_in_order_with_all_their_columns(tmp_path):
    with pytest.raises(InputError, match="no Parquet parts"):
        read(tmp_path)
    (tmp_path / "site=a").mkdir()
    (tmp_path / "_SUCCESS").touch()
    pq.write_table(pa.table({"y": [1]}), tmp_path / "site=a/part.10.parquet")
    pq.write_table(pa.table({"y": [2.5], "x": [3]}), tmp_path / "site=a/part.2.parquet")
    assert read(tmp_path) == {"y": [2.5, 1], "site": ["a", "a"], "x": [3, None]}
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="deleted rows"):
        read(tmp_path)


def test_a_windows_csv_names_the_cause_and_the_exact_flag(tmp_path):
    (tmp_path / "t.csv").write_bytes("café,y\n1,2\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"not utf-8.*Windows.*--encoding cp1252"), naming_flags():
        read(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("name", "reader", "error"),
    [
        ("t.csv", "csv.reader", MemoryError),
        ("t.pq", "pyarrow.parquet.ParquetFile", pa.ArrowMemoryError),
    ],
)
def test_running_out_of_memory_is_not_blamed_on_the_file(
    tmp_path, monkeypatch, name, reader, error
):
    def fail(*args, **kwargs):
        raise error

    (tmp_path / name).write_text("x,y\n1,2\n")
    monkeypatch.setattr(reader, fail)
    with pytest.raises(InputError, match=r"the memory ran out\. Free some, or give fewer rows\.$"):
        read_table(tmp_path / name, Reading(), Roles("y"))


def learnt(stamps, **options):
    frame = pd.DataFrame({"at": stamps, "y": np.sin(np.arange(len(stamps)))})
    table = prepare(frame, Reading(), Roles("y"), **options)
    return table.columns[0], table.values["at"]


def values(column, stamps):
    return column.read(Cells.of(stamps.to_frame("at"), Reading()), "at")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", [None, "%Y-%m-%dT%H:%M:%S%z", "%d/%m/%Y %H:%M %Z"])
def test_a_model_reads_stamps_by_their_local_clock(form):
    stamps = STAMPS.dt.strftime(form) if form else STAMPS
    column, days = learnt(stamps)
    np.testing.assert_allclose(days % 1 * 24, STAMPS.dt.hour, atol=1e-6)
    for new in (stamps, STAMPS, STAMPS.astype(str)):
        np.testing.assert_array_equal(values(column, new), days)


def test_stamps_in_utc_are_moved_to_the_fitted_zone_or_refused_if_it_has_no_name():
    (column, days), utc = learnt(STAMPS), STAMPS.dt.tz_convert("UTC")
    np.testing.assert_array_equal(values(column, utc), days)
    with pytest.raises(InputError, match="in UTC in row 0"):
        values(learnt(STAMPS.astype(str))[0], utc)


def test_a_sweep_reads_stamps_in_utc_so_that_its_ids_hold():
    column, days = learnt(STAMPS, for_sweep=True)
    np.testing.assert_allclose(days % 1 * 24, STAMPS.dt.tz_convert("UTC").dt.hour, atol=1e-6)
    assert (column.zone, column.offsets) == (None, ())


def test_each_spelling_of_a_zone_gives_its_offset():
    zones = ["EST", "EDT", "UTC", "GMT+2", "UTC-05:30"]
    column, _ = learnt([f"2024-01-05 13:00 {zone}" for zone in zones] * 10)
    assert column.offsets == (-330, -300, -240, 0, 120)
