"""Reading the target, as numbers or as classes, and the rows' weights."""

import re

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.tables.categories import BOOLEANS, as_categories, category_indices
from bdl_assets.tables.limits import MAX_CLASSES
from bdl_assets.tables.notes import Note
from bdl_assets.tables.options import Roles, TableError, Wording, mark_as_missing
from bdl_assets.tables.typed import as_text
from bdl_assets.tables.values import Cells

Label = str | bool | int | float
_FEW_VALUES, _ROWS_PER_VALUE = 10, 10  # whole numbers like these look like classes
_AS_CLASSES = Wording(
    python="use BayesianClassifier.",
    flags="give --task classification.",
    keys='set task = "classification" in [[data]].',
)


def classifies(cells: Cells, roles: Roles) -> bool:
    """Unless the task is given, text and booleans are classes."""
    if roles.task:
        return roles.task == "classification"
    return cells.kind(roles.target) == "category" and bool(len(cells.written(roles.target)))


def read_numbers(cells: Cells, name: str) -> Array:
    """Returns the target, which is NaN where it is missing."""
    if (kind := cells.kind(name)) != "number":
        content = "nothing"
        if example := next(filter(None, cells.categories(name)), "")[:40]:
            noun = "text" if kind == "category" else f"{kind}s"
            content = f"{noun}, such as {example!r}"
        raise TableError(
            f"the target {name!r} holds {content}, and must hold numbers.", suggests_misreading=True
        )
    return cells.values(name, "number")


def read_labels(cells: Cells, name: str, keep_case: bool) -> pd.Series:
    """Each row's class, or None. Spellings of one category all become the commonest of them.

    If all are booleans, or plainly written numbers, they get that type, and `NA` is missing.
    """
    categories = cells.categories(name, keep_case)
    written = set(categories[cells.written(name).index])
    labels: dict[str, Label | None] = {each: _number(each) for each in written}
    if written == BOOLEANS.keys():
        labels = {category: bool(value) for category, value in BOOLEANS.items()}
    elif None in labels.values() or not written:
        spellings = pd.DataFrame({"category": categories, "text": cells.text(name)})
        commonest = spellings.value_counts().sort_index().groupby("category").idxmax()
        labels = {category: text for category, text in commonest if category}
    return pd.Series([labels.get(category) for category in categories], dtype=object)


def _number(text: str) -> int | float | None:
    """It is None if the number would be written another way, as `01` and `1.10` would."""
    if not re.fullmatch(r"-?\d{1,18}(\.\d+)?", text):
        return None
    number = float(text) if "." in text else int(text)
    return number if str(number) == text else None


def missing_like_notes(cells: Cells, name: str, classes: tuple[Label, ...]) -> list[Note]:
    """Among other text, `NA` may be a class. This says that it was taken for one."""
    doubtful = set(classes) & (set(cells.text(name)) - set(cells.written(name)))
    return [
        Note.warn(
            f"{label!r} is read as a class of {name!r}",
            "If it means missing, ",
            mark_as_missing(label, quoted=True),
            ".",
            hashed=False,
        )
        for label in sorted(map(str, doubtful))
    ]


def as_classes(labels: pd.Series, name: str) -> tuple[tuple[Label, ...], Array]:
    """The classes in order, and each row's index among them."""
    indices, classes = pd.factorize(labels, sort=True)
    if len(classes) == 1:
        raise InputError(f"the target {name!r} is constant: every row has the same class.")
    if len(classes) > MAX_CLASSES:
        raise TableError(
            f"the target {name!r} has {len(classes):,} different values, such as"
            f" {str(classes[0])[:40]!r}, and the limit is {MAX_CLASSES} classes.",
            suggests_misreading=True,
        )
    return tuple(classes), indices


def class_indices(cells: Cells, name: str, classes: tuple[Label, ...]) -> Array:
    """Each new row's class, however it is spelt. It is −1 if unknown, and NaN if missing."""
    text, known = cells.text(name), as_text(pd.Series(classes, dtype=object))
    indices = np.full(len(text), -1)
    for keep_case in (True, False):  # the exact spelling comes first
        if (spellings := as_categories(known, keep_case)).is_unique:
            found = category_indices(as_categories(text, keep_case), spellings.tolist())
            indices = np.where(indices < 0, found, indices)
    missing = (text == "").to_numpy(bool)
    if not isinstance(classes[0], str):
        missing = ~text.index.isin(cells.written(name).index)
    return np.where(missing, np.nan, indices)


def check_rows(count: int, name: str, least: int) -> None:
    if count < least:
        raise InputError(
            f"too few rows: the target {name!r} has {count} sample(s), and {least} are needed."
        )


def check_varies(y: Array, name: str) -> None:
    if not y.std() > 1e-14 * np.abs(y).max():
        raise InputError(f"the target {name!r} is constant: it is {y[0]:g} in every row.")


def class_like_notes(y: Array, name: str) -> list[Note]:
    values = np.unique(y)
    if len(values) > min(_FEW_VALUES, len(y) // _ROWS_PER_VALUE) or (values % 1).any():
        return []
    lead = f"{name!r} has only {len(values)} whole values, and is predicted as a number."
    return [Note.on_reading(f"{lead} If they are classes, ", _AS_CLASSES)]


def read_weights(cells: Cells, name: str, has_target: Array) -> Array:
    subject = Wording(python="sample_weight", flags=f"the weight {name!r}", keys=f"weight {name!r}")
    if cells.kind(name) != "number":
        raise TableError(subject, " must hold numbers.")
    weights = cells.values(name, "number")
    if (wrong := has_target & ~(weights >= 0)).any():
        weight, row = weights[wrong][0], cells.frame.index[wrong.argmax()]
        content = "missing" if np.isnan(weight) else f"{weight:g}"
        raise TableError(subject, f" is {content} in row {row}, and must be 0 or more.")
    if not weights[has_target].any():
        raise TableError(subject, " is zero in every row.")
    return weights
