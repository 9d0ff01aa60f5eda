"""The types of queued task. ``registry/tasks.py`` gives each its handler."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class TaskType:
    name: str
    """Stored in the queue and shown in ``survey.work``, so changing it needs a migration."""
    batch_size: int = 1
    max_batch_size: int = 0
    """Batches grow up to this while the queue is long, which spreads their fixed cost."""
    blocked_by: tuple[TaskType, ...] = ()
    """It starts only when no task of these types is pending."""
    is_awaited: bool = False
    """Derived data are not current until it is done."""


DOWNLOAD = TaskType("download", batch_size=16, is_awaited=True)
REPARSE = TaskType("reparse", batch_size=64, is_awaited=True)
SUPERNOVA = TaskType(
    "supernova", batch_size=16, max_batch_size=64, blocked_by=(REPARSE,), is_awaited=True
)

_DATA_CHANGES = (REPARSE, SUPERNOVA)
FPCA_BASIS = TaskType("FPCA basis", blocked_by=_DATA_CHANGES, is_awaited=True)
NEW_MEMBERS = TaskType("newcomers", blocked_by=_DATA_CHANGES, is_awaited=True)
"""Its target is the one supernova that has changed, or 0 for any. So is FORWARD_RECORD's."""
UPGRADE_CHANGES = TaskType(
    "upgrade changes", blocked_by=(*_DATA_CHANGES, DOWNLOAD, FPCA_BASIS), is_awaited=True
)
SCHEDULE = TaskType("schedule", blocked_by=_DATA_CHANGES)
FORWARD_RECORD = TaskType("forward record", blocked_by=_DATA_CHANGES)
RUN = TaskType("run")
RUN_CHUNK = TaskType("piece of a run")
POWER_CURVE = TaskType("power curve")

TASK_TYPES = (
    DOWNLOAD,
    REPARSE,
    SUPERNOVA,
    FPCA_BASIS,
    UPGRADE_CHANGES,
    NEW_MEMBERS,
    RUN,
    SCHEDULE,
    FORWARD_RECORD,
    RUN_CHUNK,
    POWER_CURVE,
)
"""In order of priority."""
