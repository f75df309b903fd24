"""A table as a study's data. Each replicate holds out two of its folds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import slug
from bdl_assets.core.identity import content_id, digest
from bdl_assets.data.dataset import Dataset, Split
from bdl_assets.data.spec import DataSpec
from bdl_assets.models.table import Table, read_table
from bdl_assets.tables.options import Reading, Roles, TaskName, naming_keys


@dataclass(frozen=True, kw_only=True)
class TableSpec(DataSpec):
    """A table is identified by its encoded rows, so saving the file another way changes no id."""

    signal: str = "table"
    fingerprint: str
    table: Table = field(compare=False, repr=False)
    name: str = field(compare=False)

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
        splits = self.table.folding.split(seed, number)
        return {split: int(rows.sum()) for split, rows in splits.items()}

    def draw(self, number: int, seed: int) -> Dataset:
        """A table has no ood rows, and its signal is unknown."""
        table = self.table
        return {
            split: Split(table.x[rows], table.y[rows], np.full(rows.sum(), np.nan))
            for split, rows in table.folding.split(seed, number).items()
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


def table_of_block(
    block: Any, where: str, folder: Path, task: TaskName | None = "regression"
) -> Table:
    """Reads the file that a [[data]] block names. `task` serves if the block names none."""
    roles = Roles(
        target=block.target,
        drop=tuple(block.drop),
        group=block.group,
        time=block.time,
        category=tuple(block.category),
        keep_case=tuple(block.keep_case),
        weight=block.weight,
        task=block.task or task,
    )
    try:
        with naming_keys():
            return read_table(folder / Path(block.file).expanduser(), reading_of(block), roles)
    except InputError as error:
        raise InputError(f"{where}.file: {error}") from error
