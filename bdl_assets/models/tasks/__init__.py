"""One class for each kind of target. No other code asks what kind a target is."""

from bdl_assets.models.tasks.classes import ClassTask
from bdl_assets.models.tasks.count import CountTask
from bdl_assets.models.tasks.number import NumberTask
from bdl_assets.models.tasks.rate import RateTask
from bdl_assets.models.tasks.task import Task
from bdl_assets.tables.options import Roles
from bdl_assets.tables.values import Cells

TASKS: tuple[type[Task], ...] = (RateTask, ClassTask, CountTask, NumberTask)


def choose_task(cells: Cells, roles: Roles) -> type[Task]:
    """The first that suits the target, among those of the name that the user gave."""
    return next(
        task for task in TASKS if roles.task in (None, task.name) and task.suits(cells, roles)
    )
