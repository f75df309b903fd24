"""Which columns of a table become inputs, and of what kind."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy  # which loads `stats` only when it is used

from bdl_assets.core.arrays import Array
from bdl_assets.tables.columns import (
    NAMED_ROWS,
    CategoryColumn,
    Column,
    DateColumn,
    NumberColumn,
    UnusableColumnError,
    learn_column,
)
from bdl_assets.tables.limits import MAX_INDICATORS, MAX_LEVELS
from bdl_assets.tables.text import TextColumn
from bdl_assets.tables.values import Cells

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|index|idx|rownames?|row|uuid|nr|no\.?)|row.?(number|num)|unnamed: \d+|#)"
    r"|.*[a-z](Id|ID)"
)
_TIME_NAME = re.compile(r"(?i)[xt]\d*|c\d+|.*(time|year|month|week|day|hour|step|period|age).*")
_ONLY_AN_ID = "it looks like a row counter or an id, which tells nothing of new rows"
_SPELLING_ALPHA = 1e-3


@dataclass(frozen=True)
class ColumnChooser:
    """It leaves out only what cannot help on new rows."""

    cells: Cells
    responses: Array  # [row, response]: the target, as the task's `responses` gives it
    offered: list[str]

    def learn(self, name: str, keep_case: bool, may_be_id: bool) -> tuple[Column, Array]:
        cells = self.cells
        if cells.input_kind(name) != "category":
            column, values = learn_column(cells, name)
            if isinstance(column, DateColumn):
                return column.on_local_clock(cells, values)
            if may_be_id and column.kind == "number" and self._is_id(name, values):
                raise UnusableColumnError(_ONLY_AN_ID)
            return column, values
        keep_case = keep_case or self._case_matters(name)
        levels = cells.categories(name, keep_case)
        counts = levels.value_counts()
        if len(counts) > min(MAX_INDICATORS, len(levels) // 2):
            if cells.holds_durations(name):
                return NumberColumn.learn(cells, name, keep_case)
            names = pd.Series(counts.index)
            if len(counts) > 0.95 * len(levels) and _are_codes(names):
                raise UnusableColumnError(_ONLY_AN_ID)
            if _are_words(names) or len(counts) > MAX_LEVELS:
                return TextColumn.learn(cells, name, keep_case)
            if counts.iloc[0] == 1:
                raise UnusableColumnError("no two rows have the same value")
        return CategoryColumn.of_levels(name, levels, keep_case)

    def _is_id(self, name: str, values: Array) -> bool:
        """Whether distinct whole numbers are named as an id, or count rows sorted by target."""
        if (
            len(self.offered) == 1
            or (values % 1 != 0).any()
            or len(np.unique(values)) < len(values)
        ):
            return False
        if _ID_NAME.fullmatch(name):
            return True
        if _TIME_NAME.fullmatch(name) or (np.diff(values) == 1).mean() < 0.9:
            return False
        # Sorted draws rise by erratic steps. In a trend, even a curved one, each is like the last.
        steps = np.diff(self.responses[:, 0])
        in_order = min((steps < 0).sum(), (steps > 0).sum()) <= 1
        return bool(in_order and np.abs(np.diff(steps)).sum() > 0.6 * np.abs(steps).sum())

    def _case_matters(self, name: str) -> bool:
        """Whether the target differs between spellings that differ only in case, by an F test."""
        exact, merged = (
            pd.factorize(self.cells.categories(name, keep))[0] for keep in (True, False)
        )
        if not (extra := exact.max() - merged.max()) or len(exact) <= exact.max() + 1:
            return False
        if not merged.max():  # it would otherwise be constant
            return bool((np.bincount(exact) >= NAMED_ROWS).sum() > 1)
        residuals = pd.DataFrame(self._residuals())
        wide, narrow = (
            np.square(residuals - residuals.groupby(codes).transform("mean")).sum().to_numpy()
            for codes in (merged, exact)
        )
        left = len(exact) - exact.max() - 1
        statistic = (wide - narrow) / extra / np.maximum(narrow / left, 1e-12)
        p_value = scipy.stats.f.sf(statistic, extra, left).min() * len(statistic)
        return bool(p_value < _SPELLING_ALPHA)

    def _residuals(self) -> Array:
        """The responses' ranks, less what a straight line in the columns of numbers explains."""
        cells, ranks = self.cells, pd.DataFrame(self.responses).rank(pct=True).to_numpy()
        numbers = {n: cells.values(n, "number") for n in self.offered if cells.kind(n) == "number"}
        x = pd.DataFrame(numbers, range(len(ranks))).rank(pct=True).fillna(0.5).assign(one=1.0)
        if x.shape[1] > len(x) // 10:
            return ranks
        return ranks - x.to_numpy() @ np.linalg.lstsq(x, ranks)[0]


def _only_digits_differ(names: pd.Series) -> bool:
    return names.str.replace(r"\d+", "", regex=True).nunique() == 1


def _are_codes(names: pd.Series) -> bool:
    """Such as `P00123` or `Customer 17`."""
    return bool(_only_digits_differ(names) or names.str.fullmatch(r"\S*\d\S*").mean() > 0.9)


def _are_words(names: pd.Series) -> bool:
    """Whether different values are long enough to have parts in common."""
    return bool(names.str.count(r"[^\W\d_]").mean() >= 5) and not _only_digits_differ(names)
