"""What a cell means does not depend on the format that it came in, nor on the other columns."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.core.errors import InputError
from bdl_assets.models.table import prepare, read_table
from bdl_assets.tables.categories import Levels
from bdl_assets.tables.encoding import raw_inputs
from bdl_assets.tables.files import read_cells
from bdl_assets.tables.notes import prediction_warnings
from bdl_assets.tables.options import Reading, Roles, naming_flags
from bdl_assets.tables.values import Cells

FORMATS = ("csv", "xlsx", "parquet", "frame")
Y = [3.0, 1.0, 4.0, 1.5, 5.0, 9.0, 2.0, 6.0, 5.5, 3.5, 8.0, 7.0]


def saved_as(suffix, frame, folder):
    """The cells of the frame after a round trip through a file."""
    path = folder / f"table.{suffix}"
    if suffix == "frame":
        return frame
    if suffix == "csv":
        frame.to_csv(path, index=False)
    elif suffix == "parquet":
        frame.to_parquet(path)
    else:  # pandas would write a duration as a plain number
        workbook = openpyxl.Workbook()
        workbook.active.append(list(frame))
        for row in frame.astype(object).itertuples(index=False):
            workbook.active.append([None if pd.isna(cell) else cell for cell in row])
        workbook.save(path)
    return read_cells(path, Reading()).cells


def fitted(cells, **roles):
    """A table whose input `a` repeats these cells."""
    column = pd.Series(cells).iloc[np.arange(len(Y)) % len(cells)].reset_index(drop=True)
    frame = pd.DataFrame({"a": column, "b": np.sqrt(Y), "y": Y})
    with naming_flags():
        return prepare(frame, Reading(), Roles("y", **roles))


def encoded(table, frame):
    """The inputs that a model of the table would get for these rows, and its warnings."""
    columns, cells = table.encoding.columns, Cells.of(frame, Reading(), table.decimal)
    values = [column.read(cells, column.name) for column in columns]
    read = zip(columns, values, strict=True)
    warnings = [each for c, v in read for each in prediction_warnings(c, cells, c.name, v)]
    return table.encoding.standardised(raw_inputs(columns, values)), warnings


def predicted(table, cells):
    """The values of the input `a` at prediction, and the warnings."""
    frame = pd.DataFrame({"a": cells, "b": 2.0})
    values = table.encoding.columns[0].read(Cells.of(frame, Reading(), table.decimal), "a")
    return values.tolist(), encoded(table, frame)[1]


def days(*stamps):
    return [(pd.Timestamp(stamp) - pd.Timestamp("1970")) / pd.Timedelta(days=1) for stamp in stamps]


def notes(table):
    return " ".join(table.notes)


def random_table(rng, rows):
    def with_gaps(values):
        return pd.Series(values).mask(rng.random(rows) < rng.choice([0, 0.2]))

    start = pd.Timestamp("1950") + pd.Timedelta(days=int(rng.integers(30_000)))
    seconds = rng.integers(0, 86_400, rows)
    return pd.DataFrame(
        {
            "thousandths": with_gaps(rng.integers(1000, 9999, rows) / 1000),
            "wide": with_gaps([float(f"{x:.6g}") for x in rng.normal(0, 1e4, rows) ** 3]),
            "count": with_gaps(rng.integers(-50, 5000, rows)).astype("Int64"),
            "word": with_gaps(rng.choice(["café", "b, c", "None", "07x", "東京"], rows)),
            "flag": with_gaps(rng.random(rows) < 0.5).astype("boolean"),
            "day": with_gaps(start + pd.to_timedelta(rng.integers(0, 900, rows), unit="D")),
            "stamp": with_gaps(start + pd.to_timedelta(seconds * 9, unit="s")),
            "compact": [int(f"{start.year}0{m}15") for m in rng.integers(1, 10, rows)],
            "clock": with_gaps([time(s // 3600, s // 60 % 60) for s in seconds]),
            "wait": with_gaps(pd.to_timedelta(seconds * rng.choice([1, 5]), unit="s")),
            "age": pd.to_timedelta(rng.integers(0, 9000, rows), unit="D"),
            "y": rng.normal(size=rows).round(3),
        }
    )


@pytest.mark.parametrize("seed", range(2))
def test_one_table_gives_the_same_columns_from_every_format(tmp_path, seed):
    whole = random_table(np.random.default_rng(seed), 40)
    old, new = whole[:34], whole[34:]
    expected = prepare(old, Reading(), Roles("y"))
    kinds = "number number number category category date date date time number number"
    assert [column.kind for column in expected.encoding.columns] == kinds.split()
    np.testing.assert_array_equal(expected.values["thousandths"], old["thousandths"])
    np.testing.assert_array_equal(expected.values["wait"], old["wait"].dt.total_seconds())
    new_x, new_warnings = encoded(expected, new)
    for suffix in FORMATS[:-1]:
        table = prepare(saved_as(suffix, old, tmp_path), Reading(), Roles("y"))
        assert table.description == expected.description, suffix
        np.testing.assert_array_equal(table.x, expected.x, suffix)
        np.testing.assert_array_equal(table.y, expected.y, suffix)
        x, warnings = encoded(expected, saved_as(suffix, new, tmp_path))
        np.testing.assert_array_equal(x, new_x, suffix)
        assert warnings == new_warnings


@pytest.mark.parametrize("suffix", FORMATS[1:])
def test_a_typed_number_keeps_its_value_beside_text_with_a_decimal_comma(tmp_path, suffix):
    frame = pd.DataFrame({"a": [1.234, 5.678] * 6, "b": ["3,5", "4,25"] * 6, "y": Y})
    table = prepare(saved_as(suffix, frame, tmp_path), Reading(), Roles("y"))
    assert table.values["a"][:2].tolist() == [1.234, 5.678]
    assert table.values["b"][:2].tolist() == [3.5, 4.25]


@pytest.mark.parametrize("suffix", ["xlsx", "frame"])
def test_typed_cells_keep_their_values_among_text_in_one_column(tmp_path, suffix):
    mixed = {
        "a": [1.234, "3,5", Decimal("5.678")] * 4,
        "b": [datetime(2024, 3, 4), "25/12/2024", date(2024, 1, 2)] * 4,
        "c": [timedelta(hours=2), "n/a", timedelta(days=1, seconds=1)] * 4,
    }
    frame = saved_as(suffix, pd.DataFrame(mixed | {"y": Y}), tmp_path)
    a, b, c = (values[:3] for values in prepare(frame, Reading(), Roles("y")).values.values())
    assert a.tolist() == [1.234, 3.5, 5.678]
    assert b.tolist() == days("2024-03-04", "2024-12-25", "2024-01-02")
    np.testing.assert_array_equal(c, [7200, np.nan, 86_401])


@pytest.mark.parametrize(
    ("cells", "dtype", "expected"),
    [
        ([date(1970, 1, 2), date(1970, 1, 4)], "date32[pyarrow]", [1, 3]),
        ([datetime(1970, 1, 2), datetime(1970, 1, 4)], "timestamp[s][pyarrow]", [1, 3]),
        ([timedelta(seconds=1), timedelta(seconds=3)], "duration[ms][pyarrow]", [1, 3]),
        ([timedelta(seconds=1), timedelta(seconds=3)], "timedelta64[s]", [1, 3]),
        (["1970-01", "1970-02"], "period[M]", [0, 31]),
        ([1.234, 5.678], "Float64", [1.234, 5.678]),
    ],
)
def test_the_other_dtypes_of_pandas_keep_their_values(cells, dtype, expected):
    assert fitted(pd.Series(cells, dtype=dtype)).values["a"][:2].tolist() == expected


def test_points_that_may_set_off_thousands_between_semicolons_need_the_decimal_mark(tmp_path):
    path = tmp_path / "cars.csv"
    path.write_text("km;price\n" + "".join(f"{21 + 3 * i}.100;{5 + i}.200\n" for i in range(12)))

    def read(**options):
        with naming_flags():
            return read_table(path, Reading(**options), Roles("price"))

    with pytest.raises(InputError, match="--decimal"):
        read()
    assert (read(decimal=",").values["km"][0], read(decimal=",").y[0]) == (21_100, 5200)
    assert (read(decimal=".").values["km"][0], read(decimal=".").y[0]) == (21.1, 5.2)
    path.write_text(path.read_text().replace(";", "\t"))
    assert "read as a decimal mark. If it sets off thousands, give --decimal" in notes(read())
    path.write_text(path.read_text().replace("\t", ","))
    assert "decimal" not in notes(read())


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["₹70", "₹1,23,456.50", "80 ₽", "R$ 5"], [70, 123_456.5, 80, 5]),
        (["20240428", "20231201"], days("2024-04-28", "2023-12-01")),
        ([20240428, 20231201], days("2024-04-28", "2023-12-01")),
        ([20240428, 20231301], [20240428, 20231301]),
        (["Jan-20", "Dec-99"], days("2020-01-01", "1999-12-01")),
        (["01/2020", "11/2021"], days("2020-01-01", "2021-11-01")),
        (
            ["2024-01-05 13:00 EST", "2024-07-05 2:00 PM EDT", "2024-01-05 06:00:00 UTC"],
            days("2024-01-05 13:00", "2024-07-05 14:00", "2024-01-05 06:00"),
        ),
        (
            ["2024-01-05 14:00 GMT+2", "2024-01-05 13:00 UTC-05:00"],
            days("2024-01-05 14:00", "2024-01-05 13:00"),
        ),
        (["0 days 02:00:00", "-1 days +23:00:00", "2 days, 0:00:01"], [7200, -3600, 172_801]),
    ],
)
def test_a_value_reads_as_people_write_it(cells, expected):
    table = fitted(cells)
    assert table.values["a"][: len(cells)].tolist() == pytest.approx(expected, rel=1e-15)
    assert predicted(table, cells[:1]) == (table.values["a"][:1].tolist(), [])


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        ([20240428, 20231201], "such as 20240428, are read as year, month and day"),
        (["2024-01-05 13:00 EST", "2024-02-05 13:00 EST"], "EST as UTC-05:00"),
        (pd.to_timedelta([1, 2], unit="h"), "'a' holds durations, which are read as seconds"),
        (["03/04/75", "25/12/31", "01/01/01", "01/01/50"], "years of 'a' are read as 1931 to 2001"),
        (["03/04/24", "25/12/35"], "two-digit years of 'a' are read as 2024 to 2035"),
        (["AA", "Aa", "aa"], "letter case tells categories apart"),
        (["b", "AA", "aa"], "'AA' and 'aa' are read as one.*--keep-case 'a'"),
        (["AA", "aa", "b"], "'AA' and 'aa' are read as one.*--keep-case 'a'"),
        (["a  b", "a b", "c"], "are read as one. They differ only in spaces"),
    ],
)
def test_what_was_assumed_is_stated_in_a_note(cells, note):
    assert re.search(note, notes(fitted(cells)))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2024-01-05 13:00 EST", "2024-01-06 13:00"], "'a' mixes dates with a time zone"),
        (["2024-01-05 13:00 EST", "2024-01-06 13:00 EST", "2024-01-07 13:00 XYZ"], "13:00 XYZ"),
        (["1", "2", "3 days"], "'a' holds numbers, but row 2 has '3 days'"),
        ([timedelta(1), timedelta(2), 3], "'a' holds durations, but row 2 has '3'"),
    ],
)
def test_a_column_that_mixes_units_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        fitted(cells)


def test_a_two_digit_year_is_predicted_in_the_century_nearest_to_the_fitted_dates():
    table = fitted(["25/12/31", "03/04/75", "01/01/01", "01/01/50"])
    assert table.values["a"][1] == days("1975-04-03")[0]
    assert predicted(table, ["03/04/32"]) == (days("1932-04-03"), [])
    values, [warning] = predicted(table, ["03/04/12"])
    assert values == days("2012-04-03") and "'03/04/12' is read as in 2012" in warning


def test_genotypes_stay_apart_if_their_case_is_kept():
    table = fitted(["AA", "Aa", "aa"], keep_case=("a",))
    assert table.encoding.columns[0].categories == ("AA", "Aa", "aa")
    assert "read as one" not in notes(table)
    values, [warning] = predicted(table, ["aa", "AA", "aA"])
    assert values == [2, 0, -1] and "'a' has categories" in warning and "'aA'" in warning


def test_a_few_terms_in_days_stay_categories():
    assert fitted(["30 days", "60 days"]).encoding.columns[0].categories == ("30 days", "60 days")


def test_durations_and_plain_numbers_are_not_confused_at_prediction():
    durations, numbers = fitted(pd.to_timedelta([1, 2], unit="D")), fitted([1, 2])
    assert predicted(durations, ["2 days"]) == ([172_800], [])
    values, [warning] = predicted(durations, [90_000])
    assert values == [90_000] and "its numbers are seconds" in warning
    with pytest.raises(InputError, match=r"'a' holds durations.*plain numbers"):
        predicted(numbers, pd.to_timedelta([1], unit="D"))


@pytest.mark.parametrize("written", [pd.Series, lambda stamps: stamps.astype(str)])
def test_dates_need_a_zone_at_prediction_exactly_if_they_had_one_at_fitting(written):
    naive = pd.date_range("2024-01-05 12:00", periods=3)
    zoned = naive.tz_localize("America/New_York")
    table = fitted(written(zoned))
    assert predicted(table, written(zoned.tz_convert("Asia/Tokyo")))[0] == pytest.approx(
        days("2024-01-05 12:00", "2024-01-06 12:00", "2024-01-07 12:00"), abs=1e-9
    )
    assert np.isnan(predicted(table, [pd.NaT])[0]).all()
    with pytest.raises(InputError, match="dates of 'a' have no time zone"):
        predicted(table, written(naive))
    with pytest.raises(InputError, match="dates of 'a' have a time zone"):
        predicted(fitted(written(naive)), written(zoned))


@pytest.mark.parametrize(
    ("at_fitting", "at_prediction", "indices"),
    [
        (["02134", "10001"], [2134, 10001], [0, 1]),
        (["02134", "10001"], [2134.0, np.nan], [0, -1]),
        ([10001, 2134], ["02134"], [1]),
        (["01", "1", "2"], ["01", "1", "001"], [0, 1, -1]),
        ([False, True], [1, 0], [1, 0]),
        ([0, 1], [True, False], [1, 0]),
        ([0, 1], ["TRUE"], [1]),
    ],
)
def test_a_code_is_the_same_category_however_it_is_written(at_fitting, at_prediction, indices):
    values, warnings = predicted(fitted(at_fitting, category=("a",)), at_prediction)
    assert values == indices
    assert len(warnings) == (-1 in indices)


CELLS = {
    "str": st.sampled_from(
        ["a", " A\u00a0", "a  b", "a\tb", "ß", "SS", "1.0", "1", "N/A", "", None]
    ),
    "Int64": st.sampled_from([1, -3, None]),
    "int64": st.sampled_from([1, -3]),
    "float32": st.sampled_from([1, 0.1, -0.0, 0.0, None]),
    "boolean": st.sampled_from([True, False, None]),
    "object": st.sampled_from([1, 1.0, True, "1", " a", date(2024, 1, 2), timedelta(1), None]),
}


@pytest.mark.parametrize("dtype", CELLS)
@settings(derandomize=True, deadline=None, max_examples=12)
@given(data=st.data(), copies=st.sampled_from([1, 40]), categorical=st.booleans())
def test_looking_up_distinct_cells_finds_each_cell_s_own_category(dtype, data, copies, categorical):
    column = pd.Series(data.draw(st.lists(CELLS[dtype], max_size=4)) * copies, dtype=dtype)
    frame = column.astype("category" if categorical else dtype).to_frame("a")
    cells = Cells.of(frame, Reading(na=("n/a",)))
    written = cells.categories("a").tolist()
    known = sorted(set(written))
    assert [known[at] for at in cells.indices("a", Levels(known), keep_case=False)] == written
    assert cells.is_empty("a") == (known == [""])


@pytest.mark.parametrize("space", ["\t", "\v", "\x85", "\u2028", "\u00a0", " \n "])
def test_any_white_space_in_a_category_is_one_space(space):
    cells = Cells.of(pd.DataFrame({"a": [f"Süd{space}Ost"]}), Reading())
    assert cells.indices("a", Levels(["nord", "süd ost"]), keep_case=False).tolist() == [1]
