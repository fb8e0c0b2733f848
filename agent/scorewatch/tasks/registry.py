"""Every task, by the name that a config gives it."""

from scorewatch.tasks.binary.task import Binary
from scorewatch.tasks.multiclass.task import Multiclass
from scorewatch.tasks.protocol import Task
from scorewatch.tasks.ranking.task import Ranking
from scorewatch.tasks.regression.task import Regression

TASKS: dict[str, type[Task]] = {task.name: task for task in (Binary, Multiclass, Regression, Ranking)}
