"""Parsing stored files again after their reader has changed.

The reading is updated in place. It keeps its options, its curation and its precedence over other
files, and its spectra keep their ids.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, text

from chandlery.db.locks import lock_inputs
from chandlery.ingest.contents import replace_contents
from chandlery.ingest.incoming_file import IncomingFile, parse_file
from chandlery.ingest.invalidation import propagate_file_changes
from chandlery.ingest.originals import load_original
from chandlery.ingest.stored_indexes import apply_index_entry, load_index_entries
from chandlery.supernovae.claims import load_name_keys_in_files
from chandlery.supernovae.invalidation import invalidate_derivations
from chandlery.work.queue import enqueue_tasks
from chandlery.work.task_types import REPARSE
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.sidecars import ListedFile
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.readers.versions import get_reader_version

# Each file's reading in force. A refused file that a later one of its name replaced has none.
_READINGS = """
    SELECT * FROM (
        SELECT DISTINCT ON (file_id) * FROM store.reading
        WHERE CAST(:file_ids AS bigint[]) IS NULL OR file_id = ANY(:file_ids)
        ORDER BY file_id, refusal IS NULL DESC, reading_id DESC
    ) AS latest
    WHERE format IS NOT NULL OR NOT EXISTS (
        SELECT FROM store.reading
        WHERE file_name = latest.file_name AND is_current AND reading_id > latest.reading_id)
"""


def enqueue_outdated_files(conn: Connection) -> int:
    """Enqueue the files whose reader has changed, and return their count."""
    file_ids = [row.file_id for row in _load_outdated_readings(conn, None)]
    enqueue_tasks(conn, REPARSE, file_ids)
    return len(file_ids)


def reparse_files(conn: Connection, file_ids: Sequence[int]) -> None:
    """Parse these files with their stored options, and propagate whatever has changed."""
    lock_inputs(conn)
    rows = _load_outdated_readings(conn, list(file_ids))
    index_entries = load_index_entries(conn)
    parsed = {row.reading_id: _parse_stored_file(conn, row, index_entries) for row in rows}
    previous_keys = load_name_keys_in_files(conn, file_ids)
    revised_ids, rewritten_ids = replace_contents(
        conn, {reading_id: file.reading for reading_id, file in parsed.items() if file.reading}
    )
    for row in rows:
        _update_reading(conn, row, parsed[row.reading_id])
        if (row.refusal is None) != (parsed[row.reading_id].refusal is None):
            revised_ids.add(row.reading_id)
    conn.execute(
        text("""
            INSERT INTO store.revised_file
            SELECT file_id FROM store.reading WHERE reading_id = ANY(:ids) ON CONFLICT DO NOTHING
        """),
        {"ids": list(revised_ids)},
    )
    changed_ids = revised_ids | rewritten_ids
    if changed_file_ids := [row.file_id for row in rows if row.reading_id in changed_ids]:
        propagate_file_changes(conn, changed_file_ids, previous_keys)
        # Fingerprints identify stored rows by id, so they do not detect a change in place.
        invalidate_derivations(conn, load_name_keys_in_files(conn, changed_file_ids))


def _load_outdated_readings(conn: Connection, file_ids: list[int] | None) -> list[Row[Any]]:
    return [
        row
        for row in conn.execute(text(_READINGS), {"file_ids": file_ids})
        if row.reader_version < get_reader_version(None if row.refusal else row.format)
    ]


def _parse_stored_file(
    conn: Connection, row: Row[Any], index_entries: Mapping[str, ListedFile]
) -> IncomingFile:
    source = SourceFile(row.file_name, load_original(conn, row.file_id), ReadOptions())
    file = IncomingFile(source, "", row.options, row.option_scopes)
    if entry := index_entries.get(row.file_name):
        file = apply_index_entry(file, entry)
    return file if file.refusal else parse_file(file)


def _update_reading(conn: Connection, row: Row[Any], file: IncomingFile) -> None:
    if file.reading is None:
        # Earlier readings are refused too, or undoing a curation would make one of them current.
        # `format` stays, to mark that the options were once accepted.
        statement = """
            UPDATE store.reading
            SET refusal = :refusal, is_current = false, reader_version = :reader_version
            WHERE file_id = :file_id AND (reading_id = :reading_id OR refusal IS NULL)
        """
    else:
        statement = """
            UPDATE store.reading
            SET format = :format, description = :description, refusal = NULL,
                needs_calibration = :needs_calibration, reader_version = :reader_version,
                is_current = file_id NOT IN (TABLE store.retracted)
            WHERE reading_id = :reading_id
        """
    identifiers = {"file_id": row.file_id, "reading_id": row.reading_id}
    conn.execute(text(statement), identifiers | file.to_reading_columns())
