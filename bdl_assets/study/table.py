"""A table as a study's data. Each replicate holds out two of its folds."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import slug
from bdl_assets.core.identity import content_id, digest
from bdl_assets.data.dataset import Dataset, Split
from bdl_assets.data.spec import DataSpec
from bdl_assets.models.folds import MIN_GROUPS
from bdl_assets.models.table import Table, read_table
from bdl_assets.tables.options import Reading, Roles, naming_keys

_TUNING_FOLDS = 5  # one of so many is set aside for tuning


@dataclass(frozen=True, kw_only=True)
class TableSpec(DataSpec):
    """A table is identified by its encoded rows, so saving the file another way changes no id."""

    signal: str = "table"
    fingerprint: str
    table: Table = field(compare=False, repr=False)
    name: str = field(compare=False)
    # Whether some rows are set aside to validate tuning. In the study's replicates they only train.
    tunes: bool = False

    box: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    @classmethod
    def of(cls, table: Table, file: str, suffix: str = "") -> Self:
        """The sizes are those of the first replicate, since folds of groups or times differ."""
        folding = table.folding
        hashes = [digest(array.tobytes()) for array in (table.x, table.y, folding.units)]
        splits = folding.split(0, 0)
        return cls(
            train_size=int(splits["train"].sum()),
            validation_size=int(splits["validation"].sum()),
            test_size=int(splits["test"].sum()),
            ood_size=0,
            fingerprint=content_id(hashes, folding.by),
            table=table,
            name=cls.name_of(table, file, suffix),
        )

    def for_tuning(self, source: str) -> Self:
        if (units := self.table.folding.units.max() + 1) <= MIN_GROUPS:
            raise InputError(
                f"{source}: [tuning] sets some of a table aside, for which it needs more than"
                f" {MIN_GROUPS} rows or groups, and {self.label} has {units}."
            )
        spec = replace(self, tunes=True)
        sizes: dict[str, Any] = {f"{split}_size": n for split, n in spec.sizes_of(0, 0).items()}
        return replace(spec, **sizes)

    def _splits(self, number: int, seed: int) -> dict[str, Array]:
        """Marks each split's rows. A replicate with a negative number is one that tunes."""
        folding = self.table.folding
        if not self.tunes:
            return folding.split(seed, number)
        if folding.by == "time":  # the end of the earlier half, which no fold holds out
            tenth = folding.units * 2 * _TUNING_FOLDS // (folding.units.max() + 1)
            aside, others = tenth == _TUNING_FOLDS - 1, tenth < _TUNING_FOLDS - 1
        else:
            aside = replace(folding, most=_TUNING_FOLDS).folds(seed, shuffle=-1) == 0
            others = ~aside
        if number < 0:  # every dataset has test rows, though no trial is scored on them
            return {"train": others, "validation": aside, "test": aside}
        if folding.by == "time":
            return folding.split(seed, number)
        units = np.unique(folding.units[others], return_inverse=True)[1]
        splits = {"train": aside, "validation": np.zeros_like(aside), "test": np.zeros_like(aside)}
        for split, rows in replace(folding, units=units, strata=None).split(seed, number).items():
            splits[split][others] = rows
        return splits

    @staticmethod
    def name_of(table: Table, file: str, suffix: str = "") -> str:
        return slug(f"table {Path(file).stem[:30]} {table.target[:30]} {suffix}")

    @property
    def label(self) -> str:
        return self.name

    @property
    def overlap(self) -> float:
        return self.test_size / self.train_size

    def inputs(self, seed: int) -> int:
        return self.table.x.shape[1]

    def sizes_of(self, number: int, seed: int) -> dict[str, int]:
        return {split: int(rows.sum()) for split, rows in self._splits(number, seed).items()}

    def draw(self, number: int, seed: int) -> Dataset:
        """A table has no ood rows, and its signal is unknown."""
        table = self.table
        return {
            split: Split(table.x[rows], table.y[rows], np.full(rows.sum(), np.nan))
            for split, rows in self._splits(number, seed).items()
        }


def reading_of(block: Any) -> Reading:
    return Reading(
        separator=block.separator,
        decimal=block.decimal,
        encoding=block.encoding,
        skip=block.skip,
        header=block.header,
        na=tuple(block.na),
        dates=block.dates,
        sheet=block.sheet,
    )


def table_of_block(block: Any, where: str, folder: Path, *, for_sweep: bool = True) -> Table:
    """Reads the file that a [[data]] block names."""
    roles = Roles(
        target=block.target,
        drop=tuple(block.drop),
        group=block.group,
        time=block.time,
        category=tuple(block.category),
        keep_case=tuple(block.keep_case),
        weight=block.weight,
        task=block.task or ("regression" if for_sweep else None),
        exposure=block.exposure,
    )
    try:
        with naming_keys():
            path = folder / Path(block.file).expanduser()
            return read_table(path, reading_of(block), roles, for_sweep=for_sweep)
    except InputError as error:
        raise InputError(f"{where}.file: {error}") from error
