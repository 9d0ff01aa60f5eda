"""The handler of each type of queued task."""

from chandlery.backend import Backend
from chandlery.changes.tracking import record_changes
from chandlery.fpca.auto_training import train_if_due
from chandlery.ingest.reparse import reparse_files
from chandlery.ranking.execution import chunks, power_curves
from chandlery.ranking.forward import predictions
from chandlery.ranking.scheduling import schedules
from chandlery.registry.downloads import run_downloads
from chandlery.registry.stages import refresh_supernovae
from chandlery.work import task_types
from chandlery.work.heartbeat import ActivityTracker
from chandlery.work.worker import TaskHandler, process_queue

TASK_HANDLERS: dict[task_types.TaskType, TaskHandler] = {
    task_types.DOWNLOAD: run_downloads,
    task_types.REPARSE: reparse_files,
    task_types.UPGRADE_CHANGES: record_changes,
    task_types.SUPERNOVA: refresh_supernovae,
    task_types.FPCA_BASIS: train_if_due,
    task_types.NEW_MEMBERS: schedules.enqueue_dependent_tasks,
    task_types.SCHEDULE: schedules.execute_schedules,
    task_types.FORWARD_RECORD: predictions.update_forward_records,
    task_types.RUN: chunks.advance_runs,
    task_types.RUN_CHUNK: chunks.compute_chunks,
    task_types.POWER_CURVE: power_curves.advance_power_curves,
}


def run_pending_tasks(
    backend: Backend, seconds: float = 5.0, activity: ActivityTracker | None = None
) -> bool:
    """Run tasks for about ``seconds``. Returns whether more may be pending."""
    return process_queue(backend.engine, TASK_HANDLERS, seconds, activity or ActivityTracker())
