"""The tasks by name."""

from models.tasks.ranking import Ranking
from models.tasks.rating import Rating
from models.tasks.task import Task

TASKS: dict[str, Task] = {task.name: task for task in (Rating(), Ranking())}
