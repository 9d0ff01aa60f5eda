"""Polling the inbox, and ingesting the files that are completely written.

A network mount sends no events and has its own clock. So the directory is polled, and a file is
complete once it is unchanged for `inbox_settle_seconds` by the database's clock.
"""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, text

from chandlery.backend import Backend
from chandlery.db.errors import describe_database_error
from chandlery.notifications.refusals import record_refusal
from chandlery.operations.inbox import history
from chandlery.operations.inbox.directory import (
    Disposition,
    find_files_open_for_writing,
    get_signature,
    has_local_writer,
    list_pending_files,
)
from chandlery.operations.inbox.ingestion import InboxResult, ingest_batch
from chandlery.operations.inbox.planning import FilePlan, plan_batch
from chandlery.operations.inbox.recording import record_result
from chandlery_pipelines.errors import ChandleryError

MAX_ATTEMPTS = 5
MAX_WAIT_FACTOR = 10
"""How long a complete file waits for the rest of its batch, in units of the settling time."""

# Workers of different versions must agree on this lock's name.
_TRY_LOCK = text("SELECT pg_try_advisory_xact_lock(hashtext('chandlery inbox'))")


@dataclass(frozen=True, slots=True)
class FileState:
    path: Path
    """Relative to the inbox."""
    signature: str
    unchanged_seconds: float
    attempts: int


def poll_inbox(backend: Backend) -> None:
    """Scan the inbox once, and ingest the complete files."""
    inbox = backend.settings.inbox
    if inbox is None:
        return
    if not inbox.is_dir():
        raise ChandleryError(f"The inbox {inbox} is not a directory. Is it mounted?")
    with backend.begin() as lock_connection:
        if lock_connection.scalar(_TRY_LOCK):
            with backend.begin() as conn:
                history.delete_expired_history(conn)
                history.requeue_modified_files(conn, inbox)
                states = _update_file_states(conn, inbox)
            for batch in _select_batches(inbox, states, backend.settings.inbox_settle_seconds):
                _process_batch(backend, inbox, batch)


def _update_file_states(conn: Connection, inbox: Path) -> list[FileState]:
    """Store each pending file's signature, and return how long it has been unchanged."""
    signatures = {
        bytes(path): signature
        for path in list_pending_files(inbox)
        if (signature := get_signature(inbox / path))
    }
    parameters = {"paths": list(signatures), "signatures": list(signatures.values())}
    listed = "SELECT * FROM unnest(CAST(:paths AS bytea[]), CAST(:signatures AS text[]))"
    for statement in (
        f"DELETE FROM store.inbox WHERE taken_from IS NULL AND (path, signature) NOT IN ({listed})",
        f"INSERT INTO store.inbox (path, signature) {listed} ON CONFLICT DO NOTHING",
    ):
        conn.execute(text(statement), parameters)
    rows = conn.execute(
        text("""
            SELECT path, signature, date_part('epoch', now() - unchanged_since), attempts
            FROM store.inbox WHERE taken_from IS NULL ORDER BY unchanged_since, path
        """)
    )
    return [FileState(Path(os.fsdecode(path)), *columns) for path, *columns in rows]


def _select_batches(
    inbox: Path, states: Sequence[FileState], settle_seconds: float
) -> Iterator[list[FileState]]:
    """Yield the complete files of each subdirectory together, with the manifest that lists them."""
    if not any(state.unchanged_seconds >= settle_seconds for state in states):
        return
    open_files = find_files_open_for_writing()
    states_by_subdirectory = defaultdict(list)
    for state in states:
        states_by_subdirectory[state.path.parent.parts[:1]].append(state)
    timeout = MAX_WAIT_FACTOR * settle_seconds
    for group in states_by_subdirectory.values():
        complete = [
            state
            for state in group
            if state.unchanged_seconds >= settle_seconds
            and inbox / state.path not in open_files
            and not has_local_writer(inbox / state.path)
        ]
        if complete == group or any(state.unchanged_seconds >= timeout for state in complete):
            yield complete


def _process_batch(backend: Backend, inbox: Path, batch: Sequence[FileState]) -> None:
    # A file may have changed while an earlier batch was processed.
    if any(get_signature(inbox / state.path) != state.signature for state in batch):
        return
    readable = {}
    for state in batch:
        if reason := _get_rejection_reason(inbox / state.path, state.attempts):
            backend.write(record_refusal, state.path.name, state.signature, reason)
            result = InboxResult(Disposition.REFUSED, reason)
            record_result(backend, inbox, FilePlan(state.path), state.signature, result)
        else:
            readable[state.path] = state.signature
    if not readable:
        return
    with _count_attempt(backend, list(readable)):
        with backend.begin() as conn:
            plans = plan_batch(conn, inbox, list(readable))
        # From before the files are read, so that a change during the ingest is noticed.
        signatures = {
            plan.path: get_signature(inbox / plan.path) or "" for plan in plans
        } | readable
        results = ingest_batch(backend, inbox, plans)
    for plan in plans:
        record_result(backend, inbox, plan, signatures[plan.path], results[plan.path])


def _get_rejection_reason(file: Path, attempts: int) -> str | None:
    if file.is_symlink() or not file.is_file():
        return "The inbox accepts only regular files, not links or pipes."
    if attempts >= MAX_ATTEMPTS:
        return (
            f"The worker failed {MAX_ATTEMPTS} times while reading this file and the others of "
            "its batch. See its log, and drop them again one by one."
        )
    return None


@contextlib.contextmanager
def _count_attempt(backend: Backend, paths: Sequence[Path]) -> Iterator[None]:
    def add_attempts(increment: int) -> None:
        update = text("""
            UPDATE store.inbox SET attempts = attempts + :increment WHERE path = ANY(:paths)
        """)
        parameters = {"increment": increment, "paths": [bytes(path) for path in paths]}
        backend.run_with_retry(lambda conn: conn.execute(update, parameters))

    add_attempts(+1)  # in advance, since a killed worker cannot record its failure
    try:
        yield
    except Exception as error:
        if describe_database_error(error):  # such as a full disk, which the files did not cause
            add_attempts(-1)
        raise
