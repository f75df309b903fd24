"""A model's predictors and numbers as they stand in a sentence."""

import pandas as pd

from bdl_assets.tables.columns import Column

PREDICTORS = {
    "model": "the networks",
    "linear": "linear regression",
    "logistic": "logistic regression",
    "polynomial": "a polynomial",
    "gaussian_process": "a Gaussian process",
    "gradient_boosting": "gradient boosting",
}


def number(value: float) -> str:
    """Three significant digits, or the whole of a number from a thousand to a billion."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")


def excess_in_words(excess: float) -> str:
    """Such as `+12%`, or for a large excess the ratio, such as `×31`."""
    return f"+{excess:.0%}" if excess < 9.995 else f"×{1 + excess:.3g}"


def cell_in_words(column: Column, value: float) -> str:
    """One of a column's values, as `Column.read` gives it."""
    if column.kind == "category":
        return column.categories[int(value)] or "missing"
    return value_in_words(value, column.kind)


def value_in_words(value: float, kind: str) -> str:
    if kind == "number":
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
    moment = pd.Timestamp("1970") + pd.Timedelta(round(value * 86_400), "s")
    return moment.strftime("%Y-%m-%d" if kind == "date" else "%H:%M")
