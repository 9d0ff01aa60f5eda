"""The notification of a changed verdict."""

from sqlalchemy import Connection, text

from chandlery.notifications.events import Event
from chandlery.notifications.outbox import Message, record_notification

_SELECT_CHANGE = text("""
    SELECT run.sample, run.joint_verdict, run.joint_outcome, run.joint_family,
           previous.run_id AS previous_run_id, previous.joint_verdict AS previous_verdict
    FROM survey.cv_run AS run, LATERAL (
        SELECT * FROM survey.cv_run
        WHERE (models, settings, cuts) = (run.models, run.settings, run.cuts)
          AND run_id < run.run_id AND joint_outcome IS NOT NULL AND companion_of IS NULL
        ORDER BY run_id DESC LIMIT 1
    ) AS previous
    WHERE run.run_id = :run_id
      AND (run.joint_outcome <> previous.joint_outcome
           OR run.joint_outcome = 'gain' AND run.joint_family <> previous.joint_family)
""")


def record_verdict_change(conn: Connection, run_id: int) -> None:
    """Compare the stored run ``run_id`` with the previous run of the same request."""
    if change := conn.execute(_SELECT_CHANGE, {"run_id": run_id}).first():
        is_gain = change.joint_outcome == "gain"
        outcome = f"gain with {change.joint_family}" if is_gain else change.joint_outcome
        message = Message(
            f"The verdict on {change.sample or f'run {run_id}'} has changed: {outcome}",
            f"Now, in run {run_id}: {change.joint_verdict}\n\n"
            f"Before, in run {change.previous_run_id}: {change.previous_verdict}",
        )
        record_notification(conn, Event.VERDICT, str(run_id), message)
