"""Snapshots in which no supernova has a pending task, so that samples are complete."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Concatenate

from sqlalchemy import Connection, text

from chandlery.backend import Backend
from chandlery.work import task_types


@contextmanager
def open_current_snapshot(
    backend: Backend, wait: Callable[[Backend], None] = Backend.wait_for_workers
) -> Iterator[Connection]:
    """Call ``wait`` and open a snapshot, repeating both if tasks were enqueued in between."""
    while True:
        wait(backend)
        with backend.open_snapshot() as conn:
            if is_survey_current(conn):
                yield conn
                return


def read_when_current[**P, T](
    backend: Backend,
    function: Callable[Concatenate[Connection, P], T],
    *args: P.args,
    **kwargs: P.kwargs,
) -> T:
    """Call ``function`` as `Backend.read` does, once the derived data are current."""
    with open_current_snapshot(backend) as conn:
        return function(conn, *args, **kwargs)


def is_survey_current(conn: Connection) -> bool:
    """Return False if a sample would lack supernovae, or hold values, that await recomputation."""
    statement = text("""
        SELECT NOT EXISTS (SELECT FROM survey.work WHERE kind = ANY(:kinds) AND state <> 'parked')
    """)
    kinds = [task_types.REPARSE.name, task_types.SUPERNOVA.name]
    return conn.execute(statement, {"kinds": kinds}).scalar_one()
