"""One small table, saved in many ways, must give one result or a message."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.core.errors import InputError
from bdl_assets.models.table import read_table
from bdl_assets.tables import files, limits
from bdl_assets.tables.dates import date_order
from bdl_assets.tables.numbers import decimal_mark, parse_numbers
from bdl_assets.tables.options import Reading, Roles, naming_flags

PRICE = Roles("price")
rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "day": pd.date_range("2024-01-05", periods=30),
        "kind": rng.choice(["café", "b, c", "None"], 30),
        "size": np.where(np.arange(30) == 3, np.nan, rng.normal(0, 2000, 30).round(2)),
        "price": rng.normal(5, 2, 30).round(2),
    }
)


def csv(frame=CLEAN, **options):
    return frame.to_csv(index=False, **options)


def read(folder, content, roles=PRICE, name="t[1]*.csv", **reading):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with naming_flags():
        return read_table(path, Reading(**reading), roles)


def assert_clean(table):
    np.testing.assert_array_equal(table.y, CLEAN["price"])
    day, kind, size = table.values.values()
    np.testing.assert_array_equal(day, 19727 + np.arange(30))
    np.testing.assert_array_equal(size, CLEAN["size"])
    assert [table.encoding.columns[1].categories[i] for i in kind] == list(
        CLEAN["kind"].str.lower()
    )


@pytest.mark.parametrize(
    ("content", "reading"),
    [
        (csv(), {}),
        (csv(sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator="\r\n"), {}),
        (csv(sep="\t", date_format="%m/%d/%Y", na_rep="?"), {}),
        (csv(sep="|", date_format="%d %b %Y", na_rep="***"), {}),
        (csv(date_format="%B %d, %Y", na_rep="#N/A", float_format="${:,.2f}".format), {}),
        (csv(na_rep="-200.0"), {"na": ("-200",)}),
        (csv().upper(), {}),
        (csv().replace("é", "e\u0301", 1), {}),
        (re.sub(r",-([\d.]+)", r",\1-", csv()), {}),
        ("\ufeff" + csv().rstrip(), {}),
        ("Prices\n\n" + csv() + "\n\n", {}),
        ("Prices,,,\n,,,\n" + csv() + ",,,\n", {}),
        (csv().replace("\n", ",,\n"), {}),
        (csv(CLEAN[:9]) + "\n" + csv(CLEAN[9:]), {}),
        ("a, b\nc\n" + csv(sep=" ", na_rep="NA"), {"skip": 2, "separator": "whitespace"}),
        (csv().encode("cp1252"), {"encoding": "cp1252"}),
        (csv().encode("utf-16"), {"encoding": "utf-16"}),
    ],
    ids=range(17),
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, content, reading):
    assert_clean(read(tmp_path, content, **reading))


def test_parquet_and_xlsx_read_as_the_clean_file(tmp_path):
    CLEAN.to_parquet(tmp_path / "t.parquet")
    CLEAN.to_excel(tmp_path / "t.XLSX", index=False, startrow=2, startcol=1, engine="openpyxl")
    for name in ("t.parquet", "t.XLSX"):
        assert_clean(read_table(tmp_path / name, Reading(), Roles("price")))


def with_cell(column, value, row=6):
    frame = CLEAN.astype({column: object})
    frame.loc[row, column] = value
    return csv(frame)


@pytest.mark.parametrize(
    ("content", "roles", "message"),
    [
        (csv(), Roles("prize"), "'prize' is not a column. The nearest are 'price'"),
        (csv(), Roles("kind", task="regression"), "holds text"),
        (csv(), Roles("price", drop=("colour",)), "--drop 'colour' is not a column"),
        (csv(), Roles("price", drop=("day", "kind", "size")), "no column is left"),
        (csv(), Roles("price", group="kind", time="day"), "Give one"),
        (csv(), Roles("price", time="size"), "missing in row 4"),
        (csv(CLEAN.assign(price=0.1)), PRICE, "is constant"),
        (csv(CLEAN[:9]), PRICE, "too few rows"),
        (with_cell("size", "12 kg"), PRICE, "row 7 has '12 kg'.*--na"),
        (with_cell("size", "-Inf"), PRICE, "infinite value .* row 7"),
        (with_cell("price", "1e999"), PRICE, "infinite value"),
        (with_cell("day", "2024-02-31"), PRICE, "holds dates, but row 7"),
        (csv(CLEAN.assign(day=["01/02/2024", "03/04/2024"] * 15)), PRICE, "--dates"),
        (csv(CLEAN.assign(day=["13/02/2024", "02/13/2024"] * 15)), PRICE, "mixes two orders"),
        ("a;y\n" + "1,234;5\n2,000;6\n" * 9, Roles("y"), "'1,234'.*--decimal"),
        ("a,a,y\n" + "1,2,3\n4,5,6\n" * 9, Roles("y"), "2 columns are named 'a'"),
        ("a  y\n" + "1  2\n3  4\n" * 9, Roles("y"), "whitespace"),
        (csv().encode("cp1252"), PRICE, "--encoding"),
        (csv() + "1,2,3,4,5\n", PRICE, "'1 2 3 4 5' has 5 cell.*header has 4"),
        (csv() + "Source: me\n", PRICE, "'Source: me' has 1 cell"),
        (csv(CLEAN.drop(columns="kind")) + csv(), PRICE, "has 4 cell.*header has 3"),
        ("a;y\n" + "980;5\n1.010;6\n" * 9, Roles("y"), "'1.010'.*--decimal"),
        ("a,y\n" + "".join(f"ND,1\nND,2\n{i},3\n" for i in range(9)), Roles("y"), "--na 'ND'"),
        ("", PRICE, "no rows"),
    ],
    ids=range(24),
)
def test_what_cannot_be_read_names_its_cause(tmp_path, content, roles, message):
    with pytest.raises(InputError, match=f"t.1..\\.csv: .*{message}"):
        read(tmp_path, content, roles)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="not a readable"):
        read(tmp_path, csv(), name=name)


def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 20)
    with pytest.raises(InputError, match="limit of 20 rows"):
        read(tmp_path, csv())


def test_what_was_left_out_or_looks_wrong_is_noted(tmp_path):
    frame = CLEAN.assign(n=range(30), name=[f"item {i}" for i in range(30)], same=1)
    frame.loc[[0, 5], "price"] = np.nan
    table = read(tmp_path, csv(frame))
    assert list(table.values) == ["day", "kind", "size", "n"]
    assert table.rows[:5].tolist() == [2, 3, 4, 5, 7]
    notes = " ".join(table.notes)
    for note in ("30 rows; 2 without", "'size' is missing in 1", "'n' looks like a row counter"):
        assert note in notes
    assert "'name' is set aside: it looks like" in notes and "'same' is set aside" in notes


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "'."]), st.booleans())
def test_a_number_reads_back_under_any_marks(cents, marks, grouped):
    text = format(cents / 100, ",.2f" if grouped else ".2f").translate(str.maketrans(",.", marks))
    assert parse_numbers(pd.Series([text], dtype="string"), marks[1]) == [cents / 100]


def test_a_placeholder_and_a_total_are_warned_of(tmp_path):
    frame = CLEAN.assign(size=[-999] * 4 + list(range(26)))
    frame.loc[29, "price"] = frame["price"][:29].sum()
    notes = " ".join(read(tmp_path, csv(frame)).notes)
    assert "give --na -999." in notes and "If it is a total" in notes
    assert "Warning" not in " ".join(read(tmp_path, csv()).notes)


def test_codes_and_signs_can_be_categories(tmp_path):
    frame = CLEAN.assign(day=["1", "2", "5+"] * 10, size=["+", "-"] * 15)
    table = read(tmp_path, csv(frame), Roles("price", category=("day",)))
    assert [column.categories for column in table.encoding.columns[::2]] == [
        ("1", "2", "5+"),
        ("+", "-"),
    ]


def test_other_rows_never_change_how_a_model_reads_a_cell():
    def cells(*texts):
        return pd.Series(texts, dtype="string", name="a")

    assert date_order(cells("03/04/2020"), "day-first") == "day-first"
    assert decimal_mark([cells("1.250")], ".").mark == "."
    with pytest.raises(InputError, match="--dates"), naming_flags():
        date_order(cells("03/04/2020", "03/14/2020"), "day-first")
    with pytest.raises(InputError, match="--decimal"), naming_flags():
        decimal_mark([cells("1.250", "2,5")], ".")


@pytest.mark.parametrize(
    ("text", "reading", "expected"),
    [
        (",a\n0,1.5\n", {}, {"c1": ["0"], "a": ["1.5"]}),
        ("a\n1,5\n2,5\n", {"decimal": ","}, {"a": ["1,5", "2,5"]}),
        ("a, m;b, kg\n1,5;2,5\n", {}, {"a, m": ["1,5"], "b, kg": ["2,5"]}),
        ('a,b\n"x\ny",\n#2,3\n', {}, {"a": ["x\ny", "#2"], "b": ["", "3"]}),
        ("a,b\n", {}, {"a": [], "b": []}),
        ("7\n", {"header": False}, {"c1": ["7"]}),
    ],
)
def test_the_smallest_files_keep_their_cells(tmp_path, text, reading, expected):
    (tmp_path / "t").write_text(text)
    assert files.read_cells(tmp_path / "t", Reading(**reading)).cells.to_dict("list") == expected
