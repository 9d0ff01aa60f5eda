"""The notification of a supernova that is about to enter its age window."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, text

from chandlery.notifications.endpoints import load_endpoints
from chandlery.notifications.events import Event
from chandlery.notifications.outbox import Message, record_notification
from chandlery.targets.priority import Priority, assign_priority
from chandlery.targets.selection import find_opening_windows
from chandlery.targets.target import Target

LEAD_TIME_DAYS = 2.0
MJD_EPOCH = datetime(1858, 11, 17, tzinfo=UTC)

# A pending task may be for a spectrum that has just arrived. An alias may be an earlier name.
_IS_EXCLUDED = text("""
    SELECT EXISTS (SELECT FROM survey.work WHERE supernova_id = :supernova_id AND state <> 'parked')
        OR EXISTS (SELECT FROM survey.alias JOIN store.notification ON key = :prefix || alias
                   WHERE supernova_id = :supernova_id AND event = :event)
""")


def record_opening_windows(conn: Connection, now: datetime) -> None:
    """Record one notification for each saved sample and supernova, whatever it is renamed to."""
    if not load_endpoints(conn, Event.WINDOW):
        return
    for target in find_opening_windows(conn, LEAD_TIME_DAYS, convert_to_mjd(now)):
        priority, prefix = assign_priority(target), f"{target.sample or ''}/"
        parameters = {"supernova_id": target.supernova_id, "prefix": prefix}
        if priority.level != "none" and not conn.scalar(
            _IS_EXCLUDED, parameters | {"event": Event.WINDOW.value}
        ):
            message = _build_message(target, priority, now)
            record_notification(conn, Event.WINDOW, prefix + target.name, message)


def convert_to_mjd(time: datetime) -> float:
    return (time - MJD_EPOCH) / timedelta(days=1)


def _build_message(target: Target, priority: Priority, now: datetime) -> Message:
    def format_time(days_from_now: float | None) -> str:
        return f"{now.astimezone(UTC) + timedelta(days=days_from_now or 0):%Y-%m-%d %H:%M} UTC"

    opening = f"opens on {format_time(target.opens_in)}" if target.opens_in else "is open"
    window = f"window for the sample {target.sample}" if target.sample else "window"
    lines = [
        f"{target.name}'s {window} {opening}, and closes on {format_time(target.days_left)}.",
        f"Maximum: MJD {target.t0:.1f} ± {target.t0_err:.1f}.",
    ]
    if target.ra is not None:
        lines.append(f"RA {target.ra:.5f}°, Dec {target.dec:+.5f}°.")
    if target.expected_v is not None:
        lines.append(f"Expected now: V = {target.expected_v:.1f}.")
    lines.append(f"Priority: {priority.level}. {priority.explanation}")
    return Message(f"{target.name} needs a spectrum", "\n".join(lines))
