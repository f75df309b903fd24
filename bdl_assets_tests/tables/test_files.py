"""From a file to its cells: packing, encodings, comments, units, sheets and types."""

import csv
import datetime as dt
import gzip
import io
import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.core.errors import InputError
from bdl_assets.models.table import prepare
from bdl_assets.tables import archives, limits
from bdl_assets.tables.files import read_cells
from bdl_assets.tables.header import match
from bdl_assets.tables.options import Reading, Roles, naming_flags

ROWS = "1,2.5\n3,4.5\n"
CSV = "x,y\n" + ROWS
CELLS = {"x": ["1", "3"], "y": ["2.5", "4.5"]}
SHEET = [["x", "y"], [1, 2.5], [3, 4.5]]
NUMBERS = {"x": [1, 3], "y": [2.5, 4.5]}


@pytest.fixture(scope="module")
def read_sheet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read(content, name="t.csv", **reading):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with naming_flags():
            return read_cells(folder / name, Reading(**reading))

    return read


@pytest.fixture(scope="module")
def read(read_sheet):
    return lambda *file, **reading: read_sheet(*file, **reading).cells


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def xlsx(hidden=(), **sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    book.save(stream)
    return stream.getvalue()


def edited_xlsx(pattern, replacement):
    with zipfile.ZipFile(io.BytesIO(xlsx(data=SHEET))) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    part = "xl/worksheets/sheet1.xml"
    members[part], count = re.subn(pattern, replacement, members[part])
    assert count
    return zipped(members)


def xlsx_with_rows(xml):
    return edited_xlsx("</sheetData>", xml + "</sheetData>")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (gzip.compress(CSV.encode()), "t.CSV.GZ"),
        (zipped({"t.csv": CSV}), "t.zip"),
        (zipped({"a/": "", "a/t.txt": CSV, "__MACOSX/a/._t.txt": "\0", ".DS_Store": ""}), "t.zip"),
        (("\ufeff" + CSV.replace(",", "\t").replace("\n", "\r\n")).encode("utf-16-le"), "t.txt"),
        (("\ufeff" + CSV).encode("utf-16-be"), "t.csv"),
        (gzip.compress(CSV.encode("utf-16")), "t.csv.gz"),
        (CSV.encode("utf-32"), "t.csv"),
    ],
    ids=range(7),
)
def test_packing_and_marks_leave_the_cells_as_they_are(read_sheet, content, name):
    sheet = read_sheet(content, name)
    assert (sheet.cells.to_dict("list"), sheet.notes) == (CELLS, ())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_outranks_the_stated_encoding(read, encoding):
    assert list(read("é,y\n1,2\n".encode(encoding), encoding="cp1252")) == ["é", "y"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_is_never_guessed(read, encoding):
    # From its NUL byte, a guess would take the first letter for the other byte order.
    content = ("一" + CSV).encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert list(read(content, encoding=encoding)) == ["一x", "y"]


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_points_between_semicolons_need_the_decimal_mark(read_sheet, name):
    text = "# Cars\nkm;price\n" + "".join(f"2{i}.100;{i + 1}.200\n" for i in range(10))
    sheet = read_sheet(gzip.compress(text.encode()) if name.endswith("gz") else text, name)
    with pytest.raises(InputError, match="--decimal"), naming_flags():
        prepare(sheet.cells, sheet.reading, Roles("price"))
    assert prepare(sheet.cells, replace(sheet.reading, decimal=","), Roles("price")).y[0] == 1200
    sheet = read_sheet(text.replace(";", ","))
    assert prepare(sheet.cells, sheet.reading, Roles("price")).y[0] == 1.2


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (
            '# Station: 5" gauge; a; b\n#\n\n# lat, lon, height\n' + CSV,
            r"^Comments.* 3 line.*'# Station",
        ),
        ('"# saved, by Excel",\n#,\n' + CSV, "^Comments.* 2 lines"),
        ("# a remark\n" * 300 + CSV, "^Comments.* 300 lines"),
        ("# Title\n# Oslo, Norway\n#\n" + CSV, "^Comments.* 3 line.*'# Oslo, Norway'"),
        ("Pumps\nMay,\n" + CSV, "^A title of 2 rows.*'May'"),
        ("x,y\n1,2.5\nx,y\n3,4.5\n", "^Repeats of the header are left out: 1 row"),
    ],
    ids=range(6),
)
def test_every_line_that_is_left_out_is_counted_in_a_note(read_sheet, text, note):
    sheet = read_sheet(text)
    assert sheet.cells.to_dict("list") == CELLS
    [only_note] = sheet.notes
    assert re.search(note, only_note)


@pytest.mark.parametrize("separator", [",", "whitespace"])
def test_rows_between_two_stray_quotes_are_noted(read_sheet, separator):
    text = 'x,town\n1,Ely\n2,"\n3,"\n'
    sheet = read_sheet(text if separator == "," else text.replace(",", " "), separator=separator)
    assert sheet.notes[0].startswith("Quotes span several lines in 1 cell,")


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(
    st.lists(st.text('a ,;\t\n"', max_size=6), min_size=2, max_size=2),
    st.sampled_from([",", " , ", ";", "\t", " \t "]),
    st.sampled_from(["", "  "]),
)
def test_a_cell_in_quotes_reads_back_however_it_is_padded(read, cells, between, edge):
    rows = [["x", "y"], *([f"b{cell}b", f"{cell}c"] for cell in cells)]
    quoted = [['"' + cell.replace('"', '""') + '"' for cell in row] for row in rows]
    text = "".join(edge + between.join(row) + edge + "\n" for row in quoted)
    found = read(text, separator={" \t ": "whitespace", " , ": ","}.get(between, between))
    assert found.to_numpy().tolist() == [[cell.strip() for cell in row] for row in rows[1:]]


def test_a_long_cell_is_read_and_the_limit_of_csv_is_left_as_it_was(read):
    limit = csv.field_size_limit()
    assert read(f"x,y\n1,{'a' * (limit + 1)}\n").loc[1, "y"] == "a" * (limit + 1)
    assert csv.field_size_limit() == limit


def test_text_is_read_without_duckdb_pyarrow_or_calamine(tmp_path):
    (tmp_path / "t.csv").write_text("x;y\n1;2,5\n3;\n")
    program = """
import pathlib, sys
sys.modules.update(duckdb=None, pyarrow=None, python_calamine=None)
from bdl_assets.tables import files, options, values
sheet = files.read_cells(pathlib.Path(sys.argv[1]), options.Reading())
print(values.Cells.of(sheet.cells, sheet.reading).values("y", "number").tolist())
"""
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "t.csv"])
    assert printed.strip() == b"[2.5, nan]"


def test_a_commented_out_row_does_not_come_back(read):
    assert read("# x y\n# 9 9\n1 2.5\n3 4.5\n", separator="whitespace").to_dict("list") == CELLS
    assert len(read("# 9 9\n1 2\n", separator="whitespace", header=False)) == 1


def test_the_row_of_formats_in_a_usgs_file_is_left_out(read):
    cells = read("# Gauge\n#\nagency\tday\tflow\n5s\t20d\t14n\nUSGS\t2024-01-01\t31\n")
    assert cells.to_dict("list") == {"agency": ["USGS"], "day": ["2024-01-01"], "flow": ["31"]}


def test_the_table_chosen_in_a_zip_file_is_named(read_sheet):
    sheet = read_sheet(zipped({"README.txt": "Hello", "t.xlsx": xlsx(data=SHEET)}), "t.zip")
    assert sheet.cells.to_dict("list") == NUMBERS
    assert sheet.notes == ("Of the 2 files in the zip file, 't.xlsx' was read.",)
    assert list(read_sheet(zipped({"README.txt": "Hello", "t.txt": CSV}), "t.zip").cells) == list(
        NUMBERS
    )


@pytest.mark.parametrize(
    ("text", "reading", "names", "rows"),
    [
        ("#,name,price\n1,a,3\n2,b,4\n", {}, ["#", "name", "price"], 2),
        ("#,name,price\n#1,a,3\n#2,b,4\n3,c,5\n", {}, ["#", "name", "price"], 3),
        ("#,name\n#1,a\n#2,b\n", {}, ["#", "name"], 2),
        ("# of rooms,price\nstudio,1\n" + ROWS, {}, ["# of rooms", "price"], 3),
        ("# of rooms,price\n1,2,\n3,4,\n", {}, ["# of rooms", "price"], 2),
        ("# of rooms,price\nNA,NA\n" + ROWS, {}, ["# of rooms", "price"], 3),
        ("# of rooms,price\n,USD\n" + ROWS, {}, ["# of rooms", "price"], 2),
        ("# of rooms,town\nfew,Ely\n", {}, ["# of rooms", "town"], 1),
        ("# of rooms\n3\n", {}, ["# of rooms"], 1),
        ("# Title\n# x,y\n# ---\n" + ROWS, {}, ["# x", "y"], 2),
        ("# Title\n# x y\n1 2\n3 4\n", {"separator": "whitespace"}, ["x", "y"], 2),
        ("#YY WSPD\n#yr m/s\n2020 2\n2021 4\n", {"separator": "whitespace"}, ["#YY", "WSPD"], 2),
        ("# Title\n# x,y\n" + ROWS, {"header": False}, ["c1", "c2"], 2),
        ("#ff0000,1\nred,2\nblue,3\n", {"header": False}, ["c1", "c2"], 3),
        ("#ff0000,ND\nred,2\nblue,3\n", {"header": False}, ["c1", "c2"], 3),
        ("#ff0000,\nred,2\nblue,3\n", {"header": False}, ["c1", "c2"], 3),
    ],
)
def test_a_header_or_a_row_that_starts_with_a_hash_is_kept(read, text, reading, names, rows):
    cells = read(text, **reading)
    assert (list(cells), len(cells)) == (names, rows)


def test_the_first_name_of_a_commented_out_header_is_found_without_its_mark():
    assert match("x", ["# x", "y"]) == "# x"
    assert match("x", ["# x", "x"]) == "x"


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.lists(st.text("ab1 ,;\t|\"#:'", max_size=12), max_size=5), st.sampled_from(",;\t"))
def test_no_comment_changes_the_table_below_it(read, comments, separator):
    text = "".join(f"# Note {comment}\n" for comment in comments) + CSV.replace(",", separator)
    assert read(text).to_dict("list") == CELLS


@pytest.mark.parametrize("units", ["m/s,°C", "[-],[kg]", ",%", "kg,kg", "1/s,furlongs"])
def test_a_row_of_units_is_left_out_and_noted(read_sheet, units):
    for sheet, expected in (
        (read_sheet(f"x,y\n{units}\n1,2.5\nx,y\n{units}\n3,4.5\n"), CELLS),
        (read_sheet(xlsx(data=[SHEET[0], units.split(","), *SHEET[1:]]), "t.xlsx"), NUMBERS),
    ):
        assert sheet.cells.to_dict("list") == expected
        assert units.split(",")[1] in sheet.notes[-1]


@pytest.mark.parametrize(
    "row",
    ["NA,?", "ND,ND", "ND,BDL", "5kg,3m", "Oslo,m", "kg,7", "<5,<0.1", "12 kg,3 m", "lost,void"],
)
def test_a_first_row_of_data_is_not_taken_for_units(read_sheet, row):
    sheet = read_sheet(f"x,y\n{row}\n{ROWS}", na=("lost", "void"))
    assert (len(sheet.cells), sheet.notes) == (3, ())


def test_cells_of_xlsx_keep_their_types(read):
    day = dt.datetime(2024, 4, 3)
    mixed = [1.234, "3,5", None, True, day, dt.time(6, 30), dt.timedelta(hours=30), "#DIV/0!"]
    rows = [[2020, day, 1.5], *([1.234, cell, " a "] for cell in mixed)]
    cells = read(xlsx(data=rows), "t.xlsx")
    assert list(cells) == ["2020", match("2024-04-03", cells), "1.5"]
    assert cells["2020"].dtype == float and set(cells["2020"]) == {1.234}
    assert [(type(cell), cell) for cell in cells.iloc[:, 1]] == [(type(c), c) for c in mixed]
    assert set(cells["1.5"]) == {"a"}


def test_columns_of_parquet_keep_their_types(read):
    moment = pd.Timestamp("2024-04-03 12:00", tz="Asia/Tokyo")
    columns = {
        "decimal": pa.array([Decimal("1.234"), None]),
        "code": pa.array(["01", "02"]).dictionary_encode(),
        "time": pa.array([3600 * 10**9 + 1, None], pa.time64("ns")),
        "duration": pa.array([dt.timedelta(hours=30), None]),
        "moment": pa.array([moment, None]),
    }
    stream = io.BytesIO()
    pq.write_table(pa.table(columns), stream)
    cells = read(stream.getvalue(), "t.parquet")
    assert list(cells.loc[1]) == [1.234, "01", dt.time(1), dt.timedelta(hours=30), moment]
    assert cells["decimal"].dtype == float and cells["code"].dtype == "category"
    assert str(cells["moment"].dt.tz) == "Asia/Tokyo"


def test_the_first_visible_sheet_is_read_unless_one_is_named(read_sheet):
    book = xlsx(hidden=["old"], old=[["a"], [1]], data=SHEET, more=[["b"], [2]])
    sheet = read_sheet(book, "t.xlsx")
    assert sheet.cells.to_dict("list") == NUMBERS
    assert sheet.notes == ("Of the 3 sheets, the first visible one, 'data', was read.",)
    assert [list(read_sheet(book, "t.xlsx", sheet=name).cells) for name in ("More", "old")] == [
        ["b"],
        ["a"],
    ]
    with pytest.raises(InputError, match=r"'nope'.*--sheet among 'old' \(hidden\), 'data', 'more'"):
        read_sheet(book, "t.xlsx", sheet="nope")
    assert "Of the 2 sheets" in read_sheet(xlsx(data=SHEET, more=SHEET), "t.xlsx").notes[0]


def test_hidden_rows_are_read_and_a_formula_without_a_result_is_empty(read):
    book = xlsx_with_rows(
        '<row r="4" hidden="1"><c r="A4"><f>A3+2</f><v>5</v></c><c r="B4"><f>B3</f></c></row>'
    )
    cells = read(book, "t.xlsx")
    assert list(cells["x"]) == [1, 3, 5] and list(cells["y"].isna()) == [False, False, True]


def test_a_workbook_with_only_the_last_cell_is_refused_without_a_full_scan(read):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active["XFD1048576"] = 1
    book.save(stream)
    assert len(stream.getvalue()) < 6000
    with pytest.raises(InputError, match="reaches to row 1,048,576 and column 16,384"):
        read(stream.getvalue(), "t.xlsx")


def test_empty_rows_and_columns_of_a_sheet_are_counted(read_sheet):
    book = xlsx(data=[["Title"], [None, 1, 2], [], [], [None, 3, 4]])
    sheet = read_sheet(book, "t.xlsx", header=False, skip=1)
    assert sheet.cells.to_dict("list") == {"c1": ["", ""], "c2": [1, 3], "c3": [2, 4]}
    assert sheet.empty_rows == 2


@pytest.mark.parametrize(
    "content",
    [
        edited_xlsx('ref="A1:B3"', 'ref="A1:XFD1048576"'),
        edited_xlsx('ref="A1:B3"', 'ref="A1:A1"'),
        xlsx_with_rows('<row r="1048576"><c r="XFD1048576" s="0"/></row>'),
    ],
    ids=["claims too much", "claims too little", "formatted last cell"],
)
def test_only_cells_with_a_value_decide_the_size_of_a_sheet(read, content):
    assert read(content, "t.xlsx").to_dict("list") == NUMBERS


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>', "Cell limit exceeded"),
        ("<row/>" * 2_000_000, "unpacks to 12 MB"),
        ('<row><c t="s"><v>99</v></c></row>', "not a readable workbook"),
        ("<row><!--", "not a readable workbook"),
    ],
    ids=range(4),
)
def test_a_vast_or_damaged_sheet_is_refused(read, xml, message):
    with pytest.raises(InputError, match=message):
        read(xlsx_with_rows(xml), "t.xlsx")


@pytest.mark.parametrize(
    ("content", "name", "reading", "message"),
    [
        (zipped({"a.csv": CSV, "b.csv": CSV}), "t.zip", {}, "one table.*'a.csv', 'b.csv'"),
        (zipped({}), "t.zip", {}, "holds no file"),
        (CSV, "t.zip", {}, "not a readable .zip"),
        (CSV, "t.csv.gz", {}, "not a readable .gz"),
        (gzip.compress(CSV.encode())[:-9], "t.csv.gz", {}, "not a readable .gz"),
        (CSV, "t.csv", {"sheet": "a"}, "only a workbook has sheets"),
        (xlsx(cover=[], data=SHEET), "t.xlsx", {}, "'cover' has no rows.*--sheet"),
        (xlsx(data=[]), "t.xlsx", {}, "no rows"),
        (gzip.compress(b"1\n" * 10**6), "t.csv.gz", {}, "at most 1 MB"),
        (zipped({"t.csv": "1\n" * 10**6}), "t.zip", {}, "at most 1 MB"),
        (xlsx_with_rows(" " * 10**6), "t.xlsx", {}, "at most 1 MB"),
        (gzip.compress(b""), "t.tar.gz", {}, "no tar archive"),
        (CSV, "t.csv.xz", {}, "only .gz and .zip"),
        (CSV.encode("utf-16")[:-1], "t.csv", {}, "mark of utf-16.*cut short"),
        (CSV + ROWS * 200 + "5,6,7\n", "t.csv", {}, "do not form one table.*'5 6 7' has 3"),
        (CSV + ROWS * 2000 + "5,6,7\n", "t.csv", {}, "'5 6 7' has 3 cell"),
        (CSV + '5,"6\n7,8\n', "t.csv", {}, "stray quote"),
        (CSV + '5,"6\n7,"8"\n', "t.csv", {}, "stray quote"),
        (CSV + ROWS * 200 + "," * 500, "t.csv", {}, "limit of 500 columns"),
        (CSV + "# The end\n", "t.csv", {}, "'# The end' has 1 cell"),
        (b"\xd0\xcf\x11\xe0", "t.xls", {}, "not a readable workbook"),
    ],
    ids=range(21),
)
def test_what_holds_no_one_table_names_the_cause(
    read, monkeypatch, content, name, reading, message
):
    for module in (limits, archives):
        monkeypatch.setattr(module, "MAX_BYTES", 10**6)
    with pytest.raises(InputError, match=message):
        read(content, name, **reading)
