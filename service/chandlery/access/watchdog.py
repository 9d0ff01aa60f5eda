"""Termination of collaborators' sessions that exceed a limit or block the service.

Users can switch off PostgreSQL's own timeouts, so the service enforces the limits itself.
"""

import contextlib
import logging
import threading
from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import Engine, text
from sqlalchemy.exc import SQLAlchemyError

from chandlery.access import processes
from chandlery.access.logins import ROLE_COMMENT_PREFIX
from chandlery.db.errors import summarize_error

logger = logging.getLogger(__name__)

# Reads only the catalogs, which no migration locks.
_SELECT_SESSIONS = """
    SELECT * FROM pg_stat_activity
    WHERE shobj_description(usesysid, 'pg_authid') = :comment_prefix || current_database()
"""

# A NULL timeout disables its rule.
_TERMINATE_SQL = text(f"""
    WITH collaborator_session AS MATERIALIZED ({_SELECT_SESSIONS}), classified AS MATERIALIZED (
        SELECT pid, usename, CASE
            WHEN pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks
                         WHERE NOT granted AND waitstart < now() - interval '1 s'
                           AND pid NOT IN (SELECT pid FROM collaborator_session))
                THEN 'it blocked the service'
            WHEN state LIKE 'idle in transaction%'
                 AND state_change < now() - :idle_timeout * interval '1 s'
                THEN 'it exceeded the idle transaction timeout'
            WHEN xact_start < now() - :transaction_timeout * interval '1 s'
                THEN 'it exceeded the transaction timeout'
        END AS reason
        FROM collaborator_session
    )
    SELECT usename, reason, pg_terminate_backend(pid) FROM classified WHERE reason IS NOT NULL
""")


def terminate_expired_sessions(
    engine: Engine, transaction_timeout: float | None, idle_timeout: float | None
) -> None:
    """Terminate sessions that block the service or exceed a timeout, given in seconds."""
    with engine.begin() as connection:
        for login, reason, _ in connection.execute(
            _TERMINATE_SQL,
            {
                "comment_prefix": ROLE_COMMENT_PREFIX,
                "transaction_timeout": transaction_timeout,
                "idle_timeout": idle_timeout,
            },
        ):
            logger.warning("Terminated a session of %s: %s.", login, reason)


def limit_session_resources(engine: Engine, max_megabytes: float) -> None:
    """Lower sessions' CPU priority, and keep each login's total memory within ``max_megabytes``."""
    with engine.begin() as connection:
        megabytes_by_login: defaultdict[str, dict[int, float]] = defaultdict(dict)
        sessions = connection.execute(
            text(_SELECT_SESSIONS), {"comment_prefix": ROLE_COMMENT_PREFIX}
        )
        for session in sessions:
            login, pid = session.usename, session.pid
            processes.lower_priority(pid, login)
            megabytes_by_login[login][pid] = processes.get_private_megabytes(pid, login)
        for login, megabytes_by_pid in megabytes_by_login.items():
            while sum(megabytes_by_pid.values()) > max_megabytes:
                pid = max(megabytes_by_pid, key=megabytes_by_pid.__getitem__)
                del megabytes_by_pid[pid]
                connection.execute(text("SELECT pg_terminate_backend(:pid)"), {"pid": pid})
                logger.warning("Terminated a session of %s: it exceeded the memory limit.", login)


@contextlib.contextmanager
def run_watchdog(
    engine: Engine,
    transaction_timeout: float | None = None,
    idle_timeout: float | None = None,
    max_megabytes: float | None = None,
) -> Iterator[None]:
    """Check sessions every second in a thread, which neither busy workers nor Redis can delay."""
    stop_event = threading.Event()

    def poll_sessions() -> None:
        while not stop_event.wait(1):
            try:
                terminate_expired_sessions(engine, transaction_timeout, idle_timeout)
                if max_megabytes:
                    limit_session_resources(engine, max_megabytes)
            except SQLAlchemyError as error:
                logger.warning("The watchdog cannot check sessions: %s", summarize_error(error))
                stop_event.wait(4)

    thread = threading.Thread(target=poll_sessions, name="watchdog", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
