"""Creating, triggering and executing schedules. The database holds all of their state."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from cronsim import CronSim, CronSimError
from sqlalchemy import Connection, delete, func, select, text, update
from sqlalchemy.dialects.postgresql import insert

from chandlery.backend import Backend
from chandlery.db.engine import open_snapshot
from chandlery.db.query import query_table
from chandlery.ranking.inputs.loading import load_members, resolve_indicators
from chandlery.ranking.request import RunType, build_selection
from chandlery.ranking.scheduling.jobs import SCHEDULED_JOBS, ScheduledExecution
from chandlery.ranking.tables import ScheduleRow
from chandlery.results.table import ResultTable
from chandlery.samples.resolution import load_saved_cuts
from chandlery.samples.snapshots import is_survey_current, open_current_snapshot
from chandlery.samples.user_columns import load_user_columns
from chandlery.supernovae.invalidation import enqueue_change
from chandlery.work import queue, task_types
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.storage.settings_format import serialize_settings

MAX_NEW_MEMBER_COUNT = 10**6


def set_schedule(
    backend: Backend,
    sample: str,
    job: str = "rank",
    cron: str | None = None,
    after_new: int | None = None,
    families: str | Sequence[str] = (),
    scoring_options: Mapping[str, Any] | None = None,
) -> str:
    """Create or replace the schedule of ``job`` on ``sample``, and describe when it will run."""
    if job not in SCHEDULED_JOBS:
        raise ChandleryError(f"There is no job {job!r}. The jobs are: {', '.join(SCHEDULED_JOBS)}.")
    if (cron is None) == (after_new is None):
        raise ChandleryError("Give either a cron expression or a number of new supernovae.")
    if after_new is not None and not 1 <= after_new <= MAX_NEW_MEMBER_COUNT:
        raise ChandleryError(
            f"after must be from 1 to {MAX_NEW_MEMBER_COUNT:,} new supernovae; got {after_new}."
        )
    if job != "rank" and (families or scoring_options):
        raise ChandleryError(f"The families and the options of rank do not apply to {job}.")
    selection = build_selection(RunType.RANK, families, scoring_options or {})
    with open_current_snapshot(backend) as conn:
        user_columns = load_user_columns(conn, load_saved_cuts(conn, sample))
        requirements = selection.requirements.assign_user_columns(user_columns)
        resolve_indicators(conn, requirements, user_columns)
        members, _ = load_members(conn, load_saved_cuts(conn, sample))
    due_at = None if cron is None else compute_next_time(cron, datetime.now(UTC))
    values: dict[str, Any] = {
        "cron": cron,
        "due_at": due_at,
        "after_new": after_new,
        "failed": False,
    }
    if job == "rank":
        values["models"] = list(selection.models)
        values["settings"] = serialize_settings(selection.settings)
    member_names = [member.name for member in members]
    statement = insert(ScheduleRow).values(sample=sample, job=job, known=member_names, **values)
    with backend.begin() as conn:
        conn.execute(statement.on_conflict_do_update(index_elements=["sample", "job"], set_=values))
        # If after_new was lowered, the sample may already have enough new members.
        queue.enqueue_tasks(conn, task_types.NEW_MEMBERS)
    backend.wake_workers()
    trigger = (
        f"next at {due_at:%Y-%m-%d %H:%M} UTC" if due_at else f"after {after_new} new supernovae"
    )
    return f"{job} is scheduled for {sample}, {trigger}."


def compute_next_time(cron: str, after: datetime) -> datetime:
    try:
        return next(CronSim(cron, after.astimezone(UTC)))
    except (CronSimError, StopIteration) as error:
        raise ChandleryError(
            f"Cannot use the cron expression {cron[:100]!r}: {str(error) or 'it matches no date'}. "
            'Give minute, hour, day, month and weekday, as in "0 6 * * mon".'
        ) from None


def remove_schedule(conn: Connection, sample: str, job: str = "rank") -> None:
    statement = delete(ScheduleRow).where(ScheduleRow.sample == sample, ScheduleRow.job == job)
    if not conn.execute(statement).rowcount:
        raise ChandleryError(
            f"{sample!r} has no schedule for {job}. See `chandlery schedules list`."
        )


def list_schedules(conn: Connection) -> ResultTable:
    return query_table(
        conn,
        """
        SELECT sample, job, cron, after_new, due_at, array_to_string(models, ', ') AS models,
               checked_at, outcome
        FROM survey.schedule ORDER BY sample, job
        """,
    )


def enqueue_due_schedules(backend: Backend) -> None:
    """Enqueue each cron schedule that is due, once, however many of its times were missed."""
    with backend.begin() as conn:
        due_schedules = conn.execute(
            select(ScheduleRow.schedule_id, ScheduleRow.cron, func.now())
            .where(ScheduleRow.due_at <= func.now())
            .with_for_update(skip_locked=True)
        ).all()
        for schedule_id, cron, now in due_schedules:
            _update_schedule(conn, schedule_id, due_at=compute_next_time(str(cron), now))
            queue.enqueue_tasks(conn, task_types.SCHEDULE, [schedule_id])
    if due_schedules:
        backend.wake_workers()


def enqueue_dependent_tasks(conn: Connection, supernova_ids: Sequence[int]) -> None:
    """Enqueue count-triggered schedules and the forward-record update.

    Clients wait for this task but not for those that it enqueues, so it must be fast.
    """
    statement = select(ScheduleRow.schedule_id).where(ScheduleRow.after_new.is_not(None))
    queue.enqueue_tasks(conn, task_types.SCHEDULE, conn.scalars(statement).all())
    if conn.scalar(text("SELECT EXISTS (SELECT FROM store.run_result)")):
        enqueue_change(conn, task_types.FORWARD_RECORD, supernova_ids)


def execute_schedules(conn: Connection, schedule_ids: Sequence[int]) -> None:
    """Run each schedule's job, or enqueue the schedules again if derived data are pending."""
    # Each statement of the worker's own transaction would see the survey at another moment.
    with open_snapshot(conn.engine) as snapshot:
        if not is_survey_current(snapshot):
            queue.enqueue_tasks(conn, task_types.SCHEDULE, schedule_ids)
            return
        statement = select(ScheduleRow).where(ScheduleRow.schedule_id.in_(schedule_ids))
        for schedule in snapshot.execute(statement).all():
            _execute_schedule(conn, snapshot, schedule)


def _execute_schedule(conn: Connection, snapshot: Connection, schedule: Any) -> None:
    cuts = load_saved_cuts(snapshot, schedule.sample)
    try:
        members, _ = load_members(snapshot, cuts)
    except ChandleryError as error:
        outcome = " ".join(str(error).split())
        _update_schedule(
            conn, schedule.schedule_id, checked_at=func.now(), outcome=outcome, failed=True
        )
        return
    # Resolved through aliases, since a supernova may have been renamed.
    statement = text(
        "SELECT supernova_id FROM unnest(CAST(:names AS text[])) AS n, survey.lookup(n)"
    )
    previous_ids = set(snapshot.scalars(statement, {"names": schedule.known}))
    new_member_count = sum(member.supernova_id not in previous_ids for member in members)
    if new_member_count < (schedule.after_new or 0):
        return
    run_job = SCHEDULED_JOBS[schedule.job]
    try:
        with conn.begin_nested():
            outcome = run_job(conn, ScheduledExecution(snapshot, schedule, cuts))
    except ChandleryError as error:
        values = {"outcome": " ".join(str(error).split()), "failed": True}
    else:
        values = {"outcome": outcome, "failed": False, "known": [member.name for member in members]}
    _update_schedule(conn, schedule.schedule_id, checked_at=func.now(), **values)


def _update_schedule(conn: Connection, schedule_id: int, **values: object) -> None:
    conn.execute(update(ScheduleRow).where(ScheduleRow.schedule_id == schedule_id).values(values))
