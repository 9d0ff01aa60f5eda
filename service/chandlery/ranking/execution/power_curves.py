"""The power curve of a stored run: ``power`` on its frozen inputs, computed by the workers."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select, text, update
from sqlalchemy.dialects.postgresql import insert

from chandlery.access.roles import User
from chandlery.ranking.execution.submissions import (
    check_can_cancel,
    check_job_limit,
    lock_submissions,
)
from chandlery.ranking.options import DEFAULT_TRIAL_COUNT
from chandlery.ranking.power import simulate_power, tabulate_power
from chandlery.ranking.runs.lookup import StoredRun, find_run, load_frozen_sample
from chandlery.ranking.tables import PowerCurveRow
from chandlery.results.table import ResultTable
from chandlery.work import queue, task_types
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.power.estimation import DetectionRate, PowerResult

_TRIALS_PER_TASK = 5
"""Few, so that a worker is soon free for new data, and a cancellation soon takes effect."""
_IS_RUNNING = (PowerCurveRow.error.is_(None), PowerCurveRow.trials < PowerCurveRow.target_trials)


@dataclass(frozen=True, slots=True)
class PowerCurve:
    created_by: str
    trial_count: int
    target_trial_count: int
    error: str | None
    table: ResultTable | None
    """The table of ``chandlery power`` for the completed trials, if there are any."""

    @property
    def is_complete(self) -> bool:
        return self.trial_count >= self.target_trial_count

    @property
    def is_running(self) -> bool:
        return not (self.is_complete or self.error)


def load_power_curve(conn: Connection, run: StoredRun) -> PowerCurve | None:
    statement = text("SELECT * FROM survey.power_curve WHERE run_id = :id")
    if (row := conn.execute(statement, {"id": run.run_id}).first()) is None:
        return None
    table = None
    if row.trials:
        points = zip(row.sizes, row.gains, row.detections, strict=True)
        rates = tuple(DetectionRate(*point, row.trials) for point in points)
        result = PowerResult(rates, row.threshold, row.sigma_pred)
        table = tabulate_power(result, run.request.selection, run.screening)
    return PowerCurve(row.created_by, row.trials, row.target_trials, row.error, table)


def submit_power_curve(conn: Connection, run_id: int, user: User) -> None:
    """Enqueue the curve unless it is running or complete. A cancelled one keeps its trials."""
    run = find_run(conn, run_id)
    if not run.request.selection.settings.nested:
        raise ChandleryError(f"Run {run_id} has no verdict, so it has no power curve.")
    lock_submissions(conn)
    if (curve := load_power_curve(conn, run)) and not curve.error:
        return
    check_job_limit(conn, user)
    values = {"created_by": user.name, "error": None}
    statement = insert(PowerCurveRow).values(
        run_id=run_id, target_trials=DEFAULT_TRIAL_COUNT, **values
    )
    conn.execute(statement.on_conflict_do_update(index_elements=["run_id"], set_=values))
    queue.enqueue_tasks(conn, task_types.POWER_CURVE, [run_id])


def cancel_power_curve(conn: Connection, run_id: int, user: User) -> None:
    if curve := load_power_curve(conn, find_run(conn, run_id)):
        check_can_cancel(user, curve.created_by)
        _update_running_curve(conn, run_id, error=f"Cancelled by {user.name}.")


def advance_power_curves(conn: Connection, run_ids: Sequence[int]) -> None:
    """Add `_TRIALS_PER_TASK` trials to each running curve, and enqueue its next task."""
    statement = select(PowerCurveRow).where(PowerCurveRow.run_id.in_(run_ids), *_IS_RUNNING)
    for curve in conn.execute(statement).all():
        trial_count = min(_TRIALS_PER_TASK, curve.target_trials - curve.trials)
        try:
            result = _simulate_trials(conn, find_run(conn, curve.run_id), curve.trials, trial_count)
        except ChandleryError as error:
            _update_running_curve(conn, curve.run_id, error=str(error))
            continue
        earlier_counts = curve.detections or [0] * len(result.rates)
        _update_running_curve(
            conn,
            curve.run_id,
            trials=curve.trials + trial_count,
            sizes=[rate.n for rate in result.rates],
            gains=[rate.gain for rate in result.rates],
            detections=[
                count + rate.detection_count
                for count, rate in zip(earlier_counts, result.rates, strict=True)
            ],
            threshold=result.threshold,
            sigma_pred=result.sigma_pred,
        )
        queue.enqueue_tasks(conn, task_types.POWER_CURVE, [curve.run_id])


def _simulate_trials(
    conn: Connection, run: StoredRun, first_trial: int, trial_count: int
) -> PowerResult:
    """Simulate at the run's own threshold, which allows for the families of its partner."""
    partner_models = (
        find_run(conn, run.partner_id).request.selection.models if run.partner_id else ()
    )
    return simulate_power(
        load_frozen_sample(conn, run.run_id),
        run.request.selection,
        len(partner_models),
        trial_count,
        first_trial=first_trial,
    )


def _update_running_curve(conn: Connection, run_id: int, **values: object) -> None:
    conn.execute(
        update(PowerCurveRow).where(PowerCurveRow.run_id == run_id, *_IS_RUNNING).values(values)
    )
