"""Cells that have a type of their own, as in a workbook, Parquet or a DataFrame.

Every cell can be written as text that reads back exactly: dates year first, and durations with
their days. A number is written with a point, so it is marked and never read by the table's mark.
"""

from datetime import timedelta
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_bool_dtype, is_numeric_dtype, is_object_dtype

from bdl_assets.core.arrays import Array
from bdl_assets.tables.options import TableError, Wording

_FEW_CELLS = 32


def as_text(column: pd.Series) -> pd.Series:
    """Returns the cells as text, which is empty where one is missing."""
    if is_object_dtype(column) and (durations := _instances(column, timedelta)).any():
        # Python writes two hours as `2:00:00`, which is a time of day.
        column = column.copy()
        column[durations] = [_duration_text(cell) for cell in column[durations]]
    try:
        return column.astype("string").fillna("").str.strip()
    except UnicodeError as error:
        raise TableError(
            f"{column.name!r} holds binary data. ",
            Wording(
                python="Drop it from the DataFrame.",
                flags="Leave it out with --drop.",
                keys="Leave it out with drop in [[data]].",
            ),
        ) from error


def as_written(cells: pd.DataFrame) -> pd.DataFrame:
    """The cells as text for people, with typed numbers as a spreadsheet shows them."""

    def written(column: pd.Series) -> pd.Series:
        text = as_text(column)
        numbers = typed_numbers(column) & (text != "").to_numpy(bool)
        text[numbers] = [_plain_number(each) for each in text[numbers]]
        return text

    return cells.apply(written)


def _plain_number(text: str) -> str:
    """A whole number gains no `.0`, and 0.1 + 0.2 loses its error of rounding."""
    if "." in text and len(text) > 16 and (short := f"{float(text):.10g}") == f"{float(text):.15g}":
        return short
    return text.removesuffix(".0")


def distinct_texts(column: pd.Series) -> tuple[Array, list[str]]:
    """Each cell's place in a list of texts, as `as_text` writes them. Few cells are written out."""
    if len(column) > _FEW_CELLS:
        # Among other objects and floats, equal values may be written differently: 1 and True.
        alike = isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype)
        alike |= column.dtype.kind in "biu" or infer_dtype(column) == "string"
        places, distinct = (column if alike else as_text(column)).factorize(use_na_sentinel=False)
        return places, _texts(pd.Series(distinct, name=column.name))
    return np.arange(len(column)), _texts(column)


def _texts(column: pd.Series) -> list[str]:
    cells = column.tolist()
    if all(type(cell) in (str, int, bool) for cell in cells):  # pandas has a high fixed cost
        return [str(cell).strip() for cell in cells]
    return as_text(column).tolist()


def typed_numbers(column: pd.Series) -> Array:
    """Marks the cells that are numbers by their type."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if is_object_dtype(column):
        return _instances(column, Real, Decimal) & ~_instances(column, bool)
    return np.full(len(column), is_numeric_dtype(column) and not is_bool_dtype(column))


def _instances(column: pd.Series, *classes: type) -> Array:
    codes, types = pd.factorize(column.map(type))
    return np.array([issubclass(each, classes) for each in types], bool)[codes]


def _duration_text(duration: timedelta) -> str:
    minutes, seconds = divmod(duration.seconds, 60)
    fraction = f".{duration.microseconds:06}" if duration.microseconds else ""
    sign = "+" if duration.days < 0 else ""
    return f"{duration.days} days {sign}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"
