"""Acting on the result of an inbox file's ingest."""

import logging
import os
from pathlib import Path

from sqlalchemy import Connection, insert, text

from chandlery.backend import Backend
from chandlery.operations.inbox import history, manifests
from chandlery.operations.inbox.directory import Disposition, Report, move_processed_file
from chandlery.operations.inbox.ingestion import InboxResult
from chandlery.operations.inbox.planning import FilePlan
from chandlery.operations.inbox.tables import InboxRow

log = logging.getLogger(__name__)


def record_result(
    backend: Backend, inbox: Path, plan: FilePlan, signature: str, result: InboxResult
) -> None:
    """Retract the file's fragments, move it according to `result`, and track it there."""
    log.info(
        "Inbox: %s was %s. %s", plan.path, result.disposition, result.reason or result.quick_look
    )
    is_accepted = result.disposition is Disposition.ACCEPTED
    # A longer copy that is refused must not take good data out of the survey.
    superseded = [file for file in plan.predecessors if is_accepted or file.is_modified]
    if fragment_ids := {id_ for file in superseded for id_ in file.added_file_ids}:
        backend.write(history.retract_fragments, fragment_ids - result.stored_file_ids)
    try:
        reports = {Report.REASON: result.reason, Report.QUICK_LOOK: result.quick_look}
        destination = move_processed_file(inbox, plan.path, result.disposition, reports)
    except OSError as error:
        log.warning("Inbox: cannot move %s: %s", plan.path, error)
        destination = plan.path

    backend.run_with_retry(
        lambda conn: _store_record(conn, inbox, plan, destination, signature, result)
    )


def _store_record(
    conn: Connection,
    inbox: Path,
    plan: FilePlan,
    destination: Path,
    signature: str,
    result: InboxResult,
) -> None:
    moved_paths = [
        file.path for file in plan.predecessors if not os.path.lexists(inbox / file.path)
    ]
    if plan.joined_content is not None:  # a further piece needs these, even if they were deleted
        moved_paths = [file.path for file in plan.predecessors if file.is_modified]
    # By time, since after a crash this file's own data are reported as known.
    added_file_ids = conn.scalars(
        text("""
            SELECT file_id FROM store.reading WHERE file_id = ANY(:stored_ids) GROUP BY file_id
            HAVING file_id = ANY(:inherited_ids)
                OR min(read_at) >= (SELECT unchanged_since FROM store.inbox WHERE path = :path)
        """),
        {
            "stored_ids": list(result.stored_file_ids),
            "inherited_ids": [id_ for file in plan.predecessors for id_ in file.added_file_ids],
            "path": bytes(plan.path),
        },
    ).all()
    conn.execute(
        text("DELETE FROM store.inbox WHERE path = ANY(:paths)"),
        {"paths": [bytes(path) for path in (plan.path, destination, *moved_paths)]},
    )
    conn.execute(
        insert(InboxRow).values(
            path=bytes(destination),
            signature=signature,
            taken_from=bytes(plan.path),
            file_id=result.file_id,
            added_file_ids=added_file_ids,
            manifest_id=plan.manifest and plan.manifest.manifest_id,
            is_continuation=plan.joined_content is not None,
        )
    )
    if plan.manifest and result.disposition is Disposition.ACCEPTED:
        manifests.mark_received(conn, [manifests.get_listing_key(plan.path)])
