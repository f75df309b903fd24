"""Taking in the arrays and frames that callers give the estimators."""

from datetime import date, time, timedelta
from typing import Any

import narwhals
import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import sparse
from sklearn.utils import column_or_1d

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.tables.limits import check_size


def vector(numbers: Any, name: str) -> Array:
    try:
        found = np.atleast_1d(np.asarray(numbers, float))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers.") from error
    if found.ndim > 1:
        raise InputError(f"{name} has the shape {found.shape}; it must be one list of numbers.")
    return found


def as_column(values: Any) -> Any:
    return values.array if isinstance(values, pd.Series) else column_or_1d(values, warn=True)


def has_column_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)


def holds_text_or_dates(X: Any) -> bool:
    """Whether X is a table that cannot be taken for an array of floats."""
    if isinstance(X, pd.DataFrame):
        return not all(is_numeric_dtype(dtype) for dtype in X.dtypes)
    cells = np.array(X, object) if isinstance(X, list | tuple) else X
    if not isinstance(cells, np.ndarray) or cells.ndim != 2:
        return False
    if cells.dtype != object:
        return cells.dtype.kind in "UTMm"
    return any(isinstance(cell, str | date | time | timedelta) for cell in cells.flat)


def from_any_frame(X: Any) -> Any:
    """A frame of Polars, Arrow or the like as one of pandas, and a sparse table as a dense one."""
    if sparse.issparse(X) and X.ndim == 2:
        check_size(*X.shape)
        return X.toarray()
    if isinstance(X, pd.DataFrame):
        dense = {n: t.subtype for n, t in X.dtypes.items() if isinstance(t, pd.SparseDtype)}
        return X.astype(dense) if dense else X
    frame = narwhals.from_native(X, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise InputError("X is a lazy frame. Collect it first, as Polars does with .collect().")
    if not isinstance(frame, narwhals.DataFrame):
        return X
    converted = frame.to_pandas()
    for name, dtype in frame.schema.items():
        if dtype in (narwhals.Int64, narwhals.UInt64) and frame[name].null_count():
            # A gap would make floats of them, which round a long code.
            converted[name] = pd.array(frame[name].to_list(), str(dtype))
    return converted


def as_frame(X: Any) -> pd.DataFrame:
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).infer_objects()


def default_names(count: int) -> list[str]:
    return [f"c{i + 1}" for i in range(count)]


def add_column(frame: pd.DataFrame, name: str, values: Any) -> str:
    """Returns the new column's name, which differs from every input's."""
    while name.casefold() in frame.columns.str.casefold():
        name += "_"
    frame[name] = pd.Series(values).set_axis(frame.index)
    return name
