"""Recently processed files, which may turn out to be fragments, or to have a late manifest."""

import os
import secrets
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, text

from chandlery.curation.audit_log import CurationNote
from chandlery.curation.files import retract_file
from chandlery.ingest.originals import load_original
from chandlery.operations.inbox.directory import Disposition, Report, get_signature

RETENTION_DAYS = 7


@dataclass(frozen=True, slots=True)
class ProcessedFile:
    """A row of ``store.inbox``. Paths are relative to the inbox."""

    path: Path
    original_path: Path
    signature: str
    """Empty once the file is no longer at `path`."""
    file_id: int | None
    """Set if the survey stores it byte for byte."""
    added_file_ids: list[int]
    manifest_id: int | None
    is_continuation: bool
    is_modified: bool
    is_watched: bool
    """It was processed within a day, so its writer may still resume."""

    @property
    def is_accepted(self) -> bool:
        return self.path.parts[0] == Disposition.ACCEPTED


type History = dict[Path, list[ProcessedFile]]
"""The processed files of each original path, from the oldest."""


def load_history(conn: Connection, watched_only: bool = False) -> History:
    query = text("""
        SELECT path, taken_from, signature, file_id, added_file_ids, manifest_id, is_continuation,
               is_modified, is_watched
        FROM store.inbox, LATERAL (SELECT unchanged_since > now() - interval '1 day') t (is_watched)
        WHERE taken_from IS NOT NULL AND (is_watched OR NOT :watched_only) ORDER BY unchanged_since
    """)
    history = defaultdict(list)
    for path, taken_from, *columns in conn.execute(query, {"watched_only": watched_only}):
        file = ProcessedFile(Path(os.fsdecode(path)), Path(os.fsdecode(taken_from)), *columns)
        history[file.original_path].append(file)
    return dict(history)


def delete_expired_history(conn: Connection) -> None:
    for statement in (
        "DELETE FROM store.inbox WHERE taken_from IS NOT NULL AND unchanged_since < {}",
        "DELETE FROM store.inbox_manifest WHERE received_at < {}",
    ):
        conn.execute(text(statement.format(f"now() - interval '{RETENTION_DAYS} days'")))


def requeue_modified_files(conn: Connection, inbox: Path) -> None:
    """Move back files that changed after processing, as when a remote writer had stalled."""
    for files in load_history(conn, watched_only=True).values():
        for file in files:
            if file.is_modified or not file.signature:
                continue
            if (signature := get_signature(inbox / file.path)) == file.signature:
                continue
            # It was deleted, or it could not be moved and may have been overwritten.
            if signature is None or file.path == file.original_path:
                _release_path(conn, file)
            elif _move_back(inbox, file):
                update = text("UPDATE store.inbox SET is_modified = true WHERE path = :path")
                conn.execute(update, {"path": bytes(file.path)})


def recall_file(conn: Connection, inbox: Path, file: ProcessedFile) -> bool:
    """Put `file` at its original path again, from the survey if it was deleted, if possible."""
    original = inbox / file.original_path
    if os.path.lexists(inbox / file.path):
        return _move_back(inbox, file)
    if file.file_id is None or os.path.lexists(original):
        return False
    original.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = original.with_name(f".{original.name}")
    temporary_path.write_bytes(load_original(conn, file.file_id))
    temporary_path.rename(original)
    return True


def read_processed_file(conn: Connection, inbox: Path, file: ProcessedFile) -> bytes | None:
    """Return the content that `file` had when it was processed, or None if that is gone."""
    if file.file_id is not None:
        return load_original(conn, file.file_id)
    path = inbox / file.path
    if get_signature(path) == file.signature and not path.is_symlink() and path.is_file():
        return path.read_bytes() if os.access(path, os.R_OK) else None
    return None


def retract_fragments(conn: Connection, file_ids: Collection[int]) -> None:
    """Retract `file_ids`, or they would stay current beside the finished file."""
    query = text(
        "SELECT sha256 FROM survey.file WHERE file_id = ANY(:ids) AND state <> 'retracted'"
    )
    note = CurationNote("inbox", "The file changed after it was ingested.")
    for digest in conn.scalars(query, {"ids": list(file_ids)}).all():
        retract_file(conn, note, digest)


def _move_back(inbox: Path, file: ProcessedFile) -> bool:
    """Return False if another file is at the original path."""
    original = inbox / file.original_path
    if os.path.lexists(original):
        return False
    for report in Report:
        report.get_path(inbox / file.path).unlink(missing_ok=True)
    original.parent.mkdir(parents=True, exist_ok=True)
    (inbox / file.path).rename(original)
    return True


def _release_path(conn: Connection, file: ProcessedFile) -> None:
    """Keep the record of `file` under an unused path, since another file can take its own."""
    unused_path = file.path.with_name(f".{secrets.token_hex(8)}")
    conn.execute(
        text("UPDATE store.inbox SET path = :unused_path, signature = '' WHERE path = :path"),
        {"unused_path": bytes(unused_path), "path": bytes(file.path)},
    )
