"""A target of whole numbers, such as a count or a rating."""

from dataclasses import dataclass

from bdl_assets.models.tasks.number import NumberTask
from bdl_assets.tables.options import Roles
from bdl_assets.tables.values import Cells


@dataclass(frozen=True, kw_only=True)
class CountTask(NumberTask):
    """It is predicted as a number that is then rounded, and it is calibrated as such."""

    stored_name = "count"
    whole = True

    @classmethod
    def suits(cls, cells: Cells, roles: Roles) -> bool:
        y = cls.read(cells, roles).dropna()
        return bool(((y % 1 == 0) & (y.abs() < 1e12)).all())
