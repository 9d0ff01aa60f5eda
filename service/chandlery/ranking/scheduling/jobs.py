"""The jobs that a schedule can run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, select

from chandlery.fpca.bases import train_and_activate_basis
from chandlery.fpca_analysis.distance_models import run_distance_models
from chandlery.ranking.request import ModelSelection, RunRequest, RunType
from chandlery.ranking.runs.duplicates import find_identical_run
from chandlery.ranking.runs.storage import create_run, freeze_request
from chandlery.ranking.tables import RunRow
from chandlery.samples.cuts import Cuts
from chandlery.work import queue, task_types
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.storage.settings_format import deserialize_settings


@dataclass(frozen=True, slots=True)
class ScheduledExecution:
    snapshot: Connection
    """A snapshot in which the derived data are current."""
    schedule: Any
    """The row of ``store.schedule``."""
    cuts: Cuts


def start_ranking(conn: Connection, execution: ScheduledExecution) -> str:
    """Create and enqueue a run, unless the latest run of the same request had the same inputs."""
    snapshot, schedule = execution.snapshot, execution.schedule
    settings = deserialize_settings(schedule.settings)
    selection = ModelSelection(RunType.RANK, tuple(schedule.models), settings)
    frozen = freeze_request(snapshot, RunRequest(selection, execution.cuts, schedule.sample))
    if previous_run := find_identical_run(snapshot, frozen):
        if previous_run.error:
            raise ChandleryError(f"Run {previous_run.run_id} failed: {previous_run.error}")
        return f"The sample is as it was in run {previous_run.run_id}."
    # Counted in the snapshot, so that concurrent workers conflict on the same sequence number.
    count_runs = select(func.count()).where(RunRow.schedule_id == schedule.schedule_id)
    sequence_number = (snapshot.scalar(count_runs) or 0) + 1
    if (run_id := create_run(conn, frozen, schedule.schedule_id, sequence_number)) is None:
        return "Another worker had just started the run."
    # A later task splits the run, so that the outcome returned here cannot overwrite a failure.
    queue.enqueue_tasks(conn, task_types.RUN, [run_id])
    return f"Started run {run_id} on {len(frozen.sample):,} supernovae."


def _train_fpca_basis(conn: Connection, execution: ScheduledExecution) -> str:
    return f"Basis {train_and_activate_basis(conn)} is current."


def _fit_fpca_models(conn: Connection, execution: ScheduledExecution) -> str:
    return f"FPCA run {run_distance_models(conn, execution.snapshot, execution.cuts)} is current."


SCHEDULED_JOBS: dict[str, Callable[[Connection, ScheduledExecution], str]] = {
    "rank": start_ranking,
    "fpca-train": _train_fpca_basis,
    "fpca-models": _fit_fpca_models,
}
"""By stored name. Each runs in a worker's transaction and returns a description of its outcome.
A ChandleryError is listed in ``survey.problem``."""
