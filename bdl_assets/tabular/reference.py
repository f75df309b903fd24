"""What a model remembers of its table, to explain itself and to judge new rows."""

from dataclasses import dataclass

import numpy as np

from bdl_assets.core.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Reference:
    """Models save these fields."""

    # [row, column], as `Column.read` gives them. Each column is shuffled on its own, so this has
    # the columns' distributions and none of the table's rows.
    values: Array
    importances: Array  # [column, (importance, low, high)]
    correlated: tuple[tuple[str, ...], ...]  # groups of columns that stand in for each other
    errors: dict[str, float]  # out of fold, by the names that an evaluation gives them
    weight_column: str | None
    group_column: str | None

    @property
    def ranking(self) -> Array:
        """The columns' indices, the most important first."""
        return np.argsort(-self.importances[:, 0], kind="stable")
