"""The curation log. A correction is in effect until its entry is marked as undone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, text

from chandlery.curation.actions import CurationAction
from chandlery.curation.tables import CurationRow
from chandlery.db.bulk import insert_returning_ids
from chandlery.db.locks import lock_inputs
from chandlery.db.query import query_table
from chandlery.ingest.invalidation import propagate_file_changes
from chandlery.results.table import ResultTable
from chandlery.supernovae.claims import add_claims
from chandlery.supernovae.identities import resolve_identities
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.records import Claim

MAX_NOTE_LENGTH = 2000


@dataclass(frozen=True, slots=True)
class CurationNote:
    """The author of a correction, and the reason for it."""

    who: str
    why: str

    def __post_init__(self) -> None:
        for name, value in (("who", self.who), ("why", self.why)):
            if "\0" in value:
                raise ChandleryError(f"`{name}` must not contain a NUL character.")
            if not 0 < (length := len(value.strip())) <= MAX_NOTE_LENGTH:
                raise ChandleryError(
                    f"`{name}` must have 1 to {MAX_NOTE_LENGTH} characters; got {length}."
                )


def record_correction(
    conn: Connection,
    note: CurationNote,
    action: CurationAction,
    subject: str,
    details: Mapping[str, Any],
    *,
    claims: Sequence[Claim] = (),
    file_id: int | None = None,
    part: int | None = None,
) -> int:
    """Log and apply a correction of supernovae (``claims``) or of a file. Returns its id.

    If the same correction of a file is in effect, its id is returned and nothing is logged.
    """
    lock_inputs(conn)
    if file_id and (curation_id := _find_repeated(conn, action, details, file_id, part)):
        return curation_id
    entry: dict[str, Any] = {"action": action.value, "subject": subject, "details": dict(details)}
    entry |= {"file_id": file_id, "part": part, "who": note.who, "why": note.why}
    (curation_id,) = insert_returning_ids(conn, CurationRow, [entry])
    add_claims(conn, "curation_id", [(curation_id, claim) for claim in claims])
    _apply_correction(conn, curation_id, file_id)
    return curation_id


def undo_correction(conn: Connection, note: CurationNote, curation_id: int) -> None:
    """Reverse a correction. It does nothing if the correction is already undone."""
    lock_inputs(conn)
    entry = conn.execute(
        text("SELECT file_id, undone_at FROM store.curation WHERE curation_id = :id"),
        {"id": int(curation_id)},
    ).first()
    if entry is None:
        raise ChandleryError(f"No correction {curation_id} exists. See `chandlery curate log`.")
    if entry.undone_at:
        return
    # A log can hold one rejection several times, and one undo reverses them all.
    conn.execute(
        text("""
            UPDATE store.curation SET undone_at = now(), undone_by = :who, undone_why = :why
            WHERE undone_at IS NULL AND (curation_id = :id OR (action, file_id, part, details) = (
                SELECT action, file_id, part, details FROM store.curation
                WHERE curation_id = :id AND action LIKE 'reject%'))
        """),
        {"id": int(curation_id), "who": note.who, "why": note.why},
    )
    _apply_correction(conn, curation_id, entry.file_id)


def list_corrections(conn: Connection) -> ResultTable:
    return query_table(conn, "SELECT * FROM survey.curation ORDER BY curation_id")


def _find_repeated(
    conn: Connection,
    action: CurationAction,
    details: Mapping[str, Any],
    file_id: int,
    part: int | None,
) -> int | None:
    """Return the id of the correction in effect for the same target, if it is the same."""
    latest = conn.execute(
        text("""
            SELECT curation_id, action, details FROM store.curation
            WHERE file_id = :file_id AND part IS NOT DISTINCT FROM :part AND undone_at IS NULL
              AND coalesce(details ->> 'target', action) = :target
            ORDER BY curation_id DESC LIMIT 1
        """),
        {"file_id": file_id, "part": part, "target": details.get("target", action.value)},
    ).first()
    is_repeated = latest and (latest.action, latest.details) == (action.value, details)
    return latest.curation_id if latest and is_repeated else None


def _apply_correction(conn: Connection, curation_id: int, file_id: int | None) -> None:
    # A correction of supernovae or of a point affects only its own names, not a whole file.
    query = text("""
        SELECT unnest(name_keys) FROM store.claim WHERE curation_id = :id
        UNION SELECT details ->> 'name_key' FROM store.curation
        WHERE curation_id = :id AND details ? 'name_key'
    """)
    keys = conn.scalars(query, {"id": curation_id}).all()
    if keys or file_id is None:
        resolve_identities(conn, keys)
        return
    conn.execute(
        text("""
            UPDATE store.reading SET is_current = file_id NOT IN (TABLE store.retracted)
            WHERE reading_id = (
                SELECT max(reading_id) FROM store.reading
                WHERE file_id = :file_id AND refusal IS NULL)
        """),
        {"file_id": file_id},
    )
    propagate_file_changes(conn, [file_id])
