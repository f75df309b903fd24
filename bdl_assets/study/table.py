"""A table as a study's data: a replicate holds out two of its folds."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from bdl_assets.core.identity import content_id, digest
from bdl_assets.data.dataset import Dataset, Split, generate
from bdl_assets.data.digits import DigitsSpec
from bdl_assets.data.spec import DataSpec, Replicate
from bdl_assets.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class TableSpec(DataSpec):
    """Known by its encoded rows, so that saving the file another way changes no id."""

    table: Table = field(compare=False, repr=False)
    name: str = field(compare=False)

    synthetic: ClassVar[bool] = False
    box: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    def inputs(self, seed: int) -> int:
        return self.table.x.shape[1]

    @classmethod
    def of(cls, table: Table, file: str, suffix: str = "") -> Self:
        folding, words = table.folding, f"table {Path(file).stem[:30]} {table.target[:30]} {suffix}"
        parts = [digest(array.tobytes()) for array in (table.x, table.y, folding.units)]
        sizes: dict[str, Any] = {f"{k}_size": int(v.sum()) for k, v in folding.split(0, 0).items()}
        return cls(
            *("table", None, "", 0.0),
            **sizes,
            ood_size=0,
            fingerprint=content_id(parts, folding.by),
            table=table,
            name=slug(words),
        )

    @cached_property
    def label(self) -> str:
        return self.name


def slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))


def sizes_of(replicate: Replicate) -> dict[str, int]:
    """Folds of groups or times differ in size, so a table's `sizes` are only typical."""
    if not isinstance(spec := replicate.spec, TableSpec):
        return spec.sizes
    chosen = spec.table.folding.split(replicate.seed, replicate.number)
    return {split: int(rows.sum()) for split, rows in chosen.items()}


def draw(replicate: Replicate) -> Dataset:
    """A table has no ood rows, and its signal is unknown."""
    if isinstance(spec := replicate.spec, DigitsSpec):
        return spec.deal(replicate.number, replicate.seed)
    if not isinstance(spec, TableSpec):
        return generate(replicate)
    table = spec.table
    return {
        split: Split(table.x[rows], table.y[rows], np.full(rows.sum(), np.nan))
        for split, rows in table.folding.split(replicate.seed, replicate.number).items()
    }
