"""One class for each kind of target. No other code asks what kind a target is."""

from bdl_assets.models.tasks.classes import ClassTask
from bdl_assets.models.tasks.number import NumberTask
from bdl_assets.models.tasks.task import Task
from bdl_assets.tables.options import Roles
from bdl_assets.tables.values import Cells

TASKS: tuple[type[Task], ...] = (ClassTask, NumberTask)


def choose_task(cells: Cells, roles: Roles) -> type[Task]:
    """The task that the user named, or else the first that suits the target's cells."""
    if roles.task:
        return next(task for task in TASKS if task.name == roles.task)
    return next(task for task in TASKS if task.suits(cells, roles.target))
