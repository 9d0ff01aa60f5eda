"""Storing a batch of files in one transaction, with the tasks that they make necessary."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection, update

from chandlery.db.bulk import Record, insert_returning_ids
from chandlery.db.locks import lock_inputs
from chandlery.ingest.contents import store_contents
from chandlery.ingest.incoming_file import IncomingFile, parse_file
from chandlery.ingest.invalidation import propagate_file_changes
from chandlery.ingest.originals import store_originals
from chandlery.ingest.result import FileResult, FileStatus, IngestResult
from chandlery.ingest.stored_file import StoredFile, load_stored_files
from chandlery.ingest.tables import ReadingRow
from chandlery.notifications.refusals import record_refusal
from chandlery.references.storage import store_option_references


def store_batch(conn: Connection, files: Sequence[IncomingFile]) -> IngestResult:
    """Store ``files``, whose digests are distinct. It is idempotent."""
    lock_inputs(conn)
    stored = load_stored_files(conn, files)
    # A file that was left unparsed as known is checked again, now that the lock prevents changes.
    files = [
        file if file.is_parsed else stored[file.sha256].merge_stored_options(file) for file in files
    ]
    unchanged = {
        file.sha256: file_result
        for file in files
        if file.sha256 in stored and (file_result := _describe_unchanged(file, stored[file.sha256]))
    }
    pending = [file for file in files if file.sha256 not in unchanged]
    result = _store_readings(conn, pending, stored) if pending else IngestResult()

    references = {file.sha256: file.source.options.reference or () for file in files}
    notes = [*result.notes, *store_option_references(conn, references)]

    new_results = iter(result.files)
    file_results = [unchanged.get(file.sha256) or next(new_results) for file in files]
    return replace(result, files=file_results, notes=notes)


def _describe_unchanged(file: IncomingFile, stored: StoredFile) -> FileResult | None:
    """Return the result for ``file`` if there is nothing to store, and otherwise None."""
    path, file_id = file.source.path, stored.file_id
    if stored.is_retracted:
        reason = "It was retracted. `chandlery curate undo` brings it back."
        return FileResult(path, FileStatus.SKIPPED, reason, file_id=file_id)
    if stored.is_repeated_by(file):
        notes = list(file.notes)
        if stored.file_name != file.file_name:
            notes.append(f"the same bytes as {stored.file_name}, whose reading is kept")
        detail = stored.description or ""
        return FileResult(
            path, FileStatus.KNOWN, detail, stored.format, file_id, stored.reading_id, notes=notes
        )
    # If new options make a stored file unreadable, its accepted reading stays current.
    if file.refusal and stored.refusal in (None, file.refusal):
        return replace(FileResult.from_parsed(file), file_id=file_id)
    return None


def _store_readings(
    conn: Connection, files: Sequence[IncomingFile], stored: Mapping[str, StoredFile]
) -> IngestResult:
    # A known file needs parsing after all if another client has changed its options meanwhile.
    files = [file if file.is_parsed else parse_file(file) for file in files]
    new_contents = {file.sha256: file.source.content for file in files if file.sha256 not in stored}
    file_ids = {sha256: file.file_id for sha256, file in stored.items()}
    file_ids |= store_originals(conn, new_contents)

    accepted_ids = [file_ids[file.sha256] for file in files if file.reading]
    conn.execute(
        update(ReadingRow).where(ReadingRow.file_id.in_(accepted_ids)).values(is_current=False)
    )
    records = [_build_reading_record(file, file_ids[file.sha256]) for file in files]
    by_reading_id = dict(zip(insert_returning_ids(conn, ReadingRow, records), files, strict=True))
    store_contents(conn, {id_: file.reading for id_, file in by_reading_id.items() if file.reading})
    resolution = propagate_file_changes(conn, accepted_ids)
    for file in files:
        if file.refusal:
            record_refusal(conn, file.file_name, file.sha256, file.refusal)

    results = [
        replace(
            FileResult.from_parsed(file),
            file_id=file_ids[file.sha256],
            reading_id=reading_id,
            repeats=resolution.duplicate_counts.get(reading_id),
        )
        for reading_id, file in by_reading_id.items()
    ]
    notes = [
        f"{file.file_name} was read again with other options, which replaces its earlier reading."
        for file in files
        if file.reading and file.sha256 in stored and not stored[file.sha256].refusal
    ]
    return IngestResult(results, resolution.new_supernova_ids, [*notes, *resolution.notes])


def _build_reading_record(file: IncomingFile, file_id: int) -> Record:
    options = dict(file.options)
    if file.reading and not file.needs_calibration:
        options.pop("calibration", None)
    return file.to_reading_columns() | {
        "file_id": file_id,
        "file_name": file.file_name,
        "options": options,
        "option_scopes": {name: file.scopes[name] for name in options},
        "is_current": file.reading is not None,
    }
