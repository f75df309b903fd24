"""The inputs of results and of candidates side by side, and which of them can guide a choice."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bdl_assets.models.suggestions.places import Places
from bdl_assets.tables.header import match
from bdl_assets.tables.values import Cells

_LEAST_COUNTED = 10
_FEW_FILLED = 0.1  # of the candidates, in a column that is filled in afterwards


@dataclass(frozen=True)
class Sides:
    """Both have the same columns. Each keeps its own way of reading."""

    results: Cells
    candidates: Cells
    unusable: dict[str, str]  # the results' columns that are left out, with the reason

    @classmethod
    def of(cls, results: Cells, candidates: Cells) -> Self:
        names = {name: own for name in results.frame if (own := match(name, candidates.frame))}
        frame = candidates.frame[list(names.values())].set_axis(list(names), axis=1)
        candidates = replace(candidates, frame=frame)
        unusable = dict(_filled_in_afterwards(results, candidates))
        kept = [name for name in names if name not in unusable]
        results, candidates = (replace(c, frame=c.frame[kept]) for c in (results, candidates))
        joined = cls(results, candidates, unusable)._joined(())
        counters = [name for name in kept if _counts_rows(joined, name)]
        return cls(
            replace(results, frame=results.frame.drop(columns=counters)),
            replace(candidates, frame=candidates.frame.drop(columns=counters)),
            unusable | dict.fromkeys(counters, "it only numbers the rows"),
        )

    def filled_candidates(self) -> pd.DataFrame:
        """Those with a value besides a name of their own, which a blank row may have too."""
        cells, labels = pd.DataFrame(index=self.candidates.frame.index), []
        for name in self.candidates.frame:
            text = self.candidates.text(name)
            is_category = self.candidates.kind(name) == "category"
            filled = text[text != ""] if is_category else self.candidates.written(name)
            cells[name] = cells.index.isin(filled.index)
            if filled.nunique() == len(cells):
                labels.append(name)
        if cells.drop(columns=labels).sum(axis=1).median() > 1:
            cells = cells.drop(columns=labels)
        return self.candidates.frame[cells.any(axis=1)]

    def places(self, categories: Collection[str], keep_case: Collection[str]) -> Places:
        """Those of the results, and then of the candidates."""
        return Places.of(self._joined(categories), keep_case)

    def _joined(self, categories: Collection[str]) -> Cells:
        codes = {*categories, *self.results.frame.select_dtypes("category")}
        sides = [each for each in (self.results, self.candidates) if len(each.frame)]
        frame = pd.concat([each.frame for each in sides])
        for name in frame:
            if name in codes:
                frame[name] = frame[name].astype("category")
            elif all(each.kind(name) == "number" or each.is_empty(name) for each in sides):
                frame[name] = np.concatenate([each.values(name, "number") for each in sides])
        return replace(self.results, frame=frame)


def _filled_in_afterwards(results: Cells, candidates: Cells) -> Iterator[tuple[str, str]]:
    """Such as a purity, a remark or a status. They tell of a result, and not of a candidate."""
    for name in results.frame:
        if name not in candidates.frame or candidates.is_empty(name):
            yield name, "no candidate has a value in it"
        elif len(results.frame):
            seen, offered = results.categories(name), candidates.categories(name)
            if (filled := (offered != "").mean()) <= _FEW_FILLED and (
                seen != ""
            ).mean() > 2 * filled:
                yield name, "few candidates have a value in it"
            elif (
                len(offered) >= _LEAST_COUNTED
                and offered.nunique() == 1
                and not seen.eq(offered.iloc[0]).any()
                and candidates.kind(name) == "category"
            ):
                yield name, "all candidates have one value in it, which no result has"


def _counts_rows(cells: Cells, name: str) -> bool:
    """Whether a column only numbers the rows, most of which the other columns tell apart."""
    if len(cells.frame) < _LEAST_COUNTED or cells.kind(name) != "number":
        return False
    # A file of candidates may list the results once more.
    numbers = cells.values(name, "number")
    distinct = np.unique(numbers)
    if (
        len(distinct) < max(_LEAST_COUNTED, len(numbers) / 2)
        or (np.diff(distinct) == 1).mean() < 0.9
    ):
        return False
    rows = cells.frame[~pd.Index(numbers).duplicated()].drop(columns=name)
    repeats_differ = len(cells.frame.astype("string").drop_duplicates()) > len(distinct)
    return not (rows.empty or repeats_differ) and rows.astype("string").duplicated().mean() < 0.5
