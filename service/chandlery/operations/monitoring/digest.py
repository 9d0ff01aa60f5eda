"""The daily digest: what was stored since the previous one, what to observe, and what is wrong."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, text

from chandlery.notifications.endpoints import get_next_digest_time
from chandlery.notifications.events import Event
from chandlery.notifications.outbox import Message, record_notification
from chandlery.operations.monitoring.windows import LEAD_TIME_DAYS, convert_to_mjd
from chandlery.targets.selection import find_opening_windows

_MAX_LISTED_NAMES = 20

# Unlike FOR UPDATE, this lock does not block the transactions that record notifications.
_SELECT_DUE_ENDPOINTS = text("""
    SELECT endpoint_id, digest_due_at, digested_at, digested_reading_id,
           (SELECT coalesce(max(reading_id), 0) FROM store.reading) AS last_reading_id
    FROM store.endpoint WHERE :event = ANY(events) AND digest_due_at <= :now
    FOR NO KEY UPDATE SKIP LOCKED
""")
_ADVANCE_ENDPOINT = text("""
    UPDATE store.endpoint
    SET digest_due_at = :due_at, digested_at = now(), digested_reading_id = :last_reading_id
    WHERE endpoint_id = :endpoint_id
""")
_SELECT_CONTENTS = text("""
    WITH new_reading AS (
        SELECT * FROM store.reading
        WHERE reading_id > :digested_reading_id AND reading_id <= :last_reading_id
    )
    SELECT (SELECT count(DISTINCT file_id) FROM new_reading WHERE refusal IS NULL) AS file_count,
           ARRAY(SELECT DISTINCT file_name FROM new_reading WHERE refusal IS NOT NULL ORDER BY 1)
               AS refused_files,
           ARRAY(SELECT name FROM survey.supernova
                 WHERE first_seen > :digested_at AND first_seen <= now() ORDER BY 1) AS supernovae,
           ARRAY(SELECT DISTINCT name FROM store.current_spectrum
                 JOIN new_reading USING (reading_id) JOIN survey.supernova USING (supernova_id)
                 ORDER BY 1) AS observed_supernovae,
           ARRAY(SELECT count(*) || ' ' || state FROM survey.problem GROUP BY state ORDER BY state)
               AS problems,
           (SELECT count(*) FROM survey.work WHERE state <> 'parked') AS pending_count,
           (SELECT format('%s%s (run %s)', joint_outcome,
                          CASE WHEN gain THEN ' with ' || best_family END, run_id)
            FROM survey.cv_run WHERE outcome IS NOT NULL
            ORDER BY coalesce(scan_id, companion_of, run_id) DESC, sigma DESC LIMIT 1) AS verdict
""")


def record_due_digests(conn: Connection, now: datetime) -> None:
    """Record a digest for each endpoint whose hour has passed. One covers any missed days."""
    parameters = {"event": Event.DIGEST.value, "now": now}
    for endpoint in conn.execute(_SELECT_DUE_ENDPOINTS, parameters).all():
        due_at = endpoint.digest_due_at.astimezone(UTC)
        key = f"{endpoint.endpoint_id} {due_at.isoformat()}"
        message = _build_digest(conn, endpoint, now)
        record_notification(conn, Event.DIGEST, key, message, endpoint.endpoint_id)
        next_due_at = get_next_digest_time(now, due_at.hour)
        conn.execute(_ADVANCE_ENDPOINT, endpoint._asdict() | {"due_at": next_due_at})


def _build_digest(conn: Connection, endpoint: Row[Any], now: datetime) -> Message:
    contents = conn.execute(_SELECT_CONTENTS, endpoint._asdict()).one()
    targets = find_opening_windows(conn, LEAD_TIME_DAYS, convert_to_mjd(now))
    target_names = sorted({target.name for target in targets})
    lines = [
        f"Since {endpoint.digested_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        f"Files stored: {contents.file_count:,}",
        f"Files refused: {_format_names(contents.refused_files)}",
        f"New supernovae: {_format_names(contents.supernovae)}",
        f"Supernovae with new spectra: {_format_names(contents.observed_supernovae)}",
        "",
        f"In need of a spectrum within {LEAD_TIME_DAYS:g} days: {_format_names(target_names)}",
        f"Latest verdict: {contents.verdict or 'none'}",
        f"Problems: {', '.join(contents.problems) or 'none'}",
        f"Pending tasks: {contents.pending_count:,}",
    ]
    return Message(f"Chandlery digest, {now.astimezone(UTC):%Y-%m-%d}", "\n".join(lines))


def _format_names(names: Sequence[str]) -> str:
    ellipsis = ", ..." if len(names) > _MAX_LISTED_NAMES else ""
    return f"{len(names):,} ({', '.join(names[:_MAX_LISTED_NAMES])}{ellipsis})" if names else "0"
