"""Storing an upload, and reporting on its files and their derived data."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, text
from sqlalchemy.dialects.postgresql import insert

from chandlery.backend import Backend
from chandlery.ingest.ignore_entries import check_ignore_entries
from chandlery.ingest.option_scope import UserOptions
from chandlery.ingest.pipeline import ingest_sources
from chandlery.ingest.read_options import serialize_read_options
from chandlery.ingest.result import FileStatus
from chandlery.operations.uploads.files import SentFiles
from chandlery.operations.uploads.staging import stage_files
from chandlery.operations.uploads.tables import UploadRow
from chandlery.spectra.classification.report import describe_new_objects
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.option_conflicts import check_option_conflicts


@dataclass(frozen=True, slots=True)
class UploadedFile:
    path: str
    state: FileStatus
    detail: str
    """How it was read, or why it was not."""
    file_id: int | None


@dataclass(frozen=True, slots=True)
class UploadProblem:
    subject: str
    state: str
    reason: str


@dataclass(frozen=True, slots=True)
class Upload:
    upload_id: str
    who: str
    received_at: datetime
    state: Literal["deriving", "current"]
    files: list[UploadedFile]
    supernovae: list[str]
    problems: list[UploadProblem]
    """The current problems of its supernovae."""
    quick_looks: list[str]
    """The type, redshift and phase that each new object's spectrum suggests."""


@dataclass(frozen=True, slots=True)
class Retry:
    """What is needed to read an upload's refused files again."""

    staging_id: str
    options: dict[str, Any]
    refused_paths: list[str]


def store_upload(backend: Backend, who: str, files: SentFiles, options: ReadOptions) -> str:
    """Store ``files``, and stage them if any is refused.

    Returns the upload's id, which is the same if ``who`` repeats the upload.
    """
    check_option_conflicts(files.discover_sources(options), options)
    check_ignore_entries(backend, files.discover_sources(options), options)
    user_options = UserOptions(options, files.selected_paths or files.names)
    result = ingest_sources(backend, files.discover_sources(options), user_options)
    options_document = serialize_read_options(options)
    upload_id = files.compute_id(who, options_document)
    quick_looks = [look.description for look in describe_new_objects(backend, result)]
    statement = insert(UploadRow).values(
        upload_id=upload_id,
        who=who,
        outcomes=[[file.path, file.state, file.detail, file.file_id] for file in result.files],
        options=options_document,
        quick_looks=quick_looks,
    )

    def record_upload(conn: Connection) -> None:
        has_refusals = result.select_files(FileStatus.REFUSED)
        staging_id = stage_files(conn, who, files) if has_refusals else None
        # A repeat keeps the quick looks, since its files are no longer new.
        updated = ["outcomes", "options", "staging_id", *(["quick_looks"] if quick_looks else [])]
        conn.execute(
            statement.values(staging_id=staging_id).on_conflict_do_update(
                index_elements=["upload_id"],
                set_={column: statement.excluded[column] for column in updated},
            )
        )

    backend.run_with_retry(record_upload)
    return upload_id


def find_retry(conn: Connection, who: str, upload_id: str) -> Retry | None:
    """Return None unless the upload has refused files that are still staged for ``who``."""
    query = text("""
        SELECT staging_id, options, outcomes FROM store.upload JOIN store.staging USING (staging_id)
        WHERE upload_id = :id AND staging.who = :who AND expires_at > now()
    """)
    if (row := conn.execute(query, {"id": upload_id, "who": who}).first()) is None:
        return None
    paths = [path for path, state, *_ in row.outcomes if state == FileStatus.REFUSED]
    return Retry(row.staging_id, row.options, list(dict.fromkeys(paths)))


def find_upload(conn: Connection, upload_id: str) -> Upload | None:
    upload = conn.execute(
        text("SELECT * FROM store.upload WHERE upload_id = :id"), {"id": upload_id}
    ).first()
    if upload is None:
        return None
    files = [UploadedFile(path, FileStatus(state), *rest) for path, state, *rest in upload.outcomes]
    supernovae = conn.execute(
        text("""
            SELECT DISTINCT supernova_id, supernova.name, work.state <> 'parked' AS is_pending
            FROM store.reading
            JOIN store.claim USING (reading_id)
            JOIN store.alias ON name_key = name_keys[1]
            JOIN store.supernova USING (supernova_id)
            LEFT JOIN survey.work USING (supernova_id)
            WHERE file_id = ANY(:ids) AND is_current ORDER BY name
        """),
        {"ids": [file.file_id for file in files if file.file_id]},
    ).all()
    problems = conn.execute(
        text("SELECT subject, state, reason FROM survey.problem WHERE supernova_id = ANY(:ids)"),
        {"ids": [row.supernova_id for row in supernovae]},
    )
    return Upload(
        upload_id,
        upload.who,
        upload.received_at,
        "deriving" if any(row.is_pending for row in supernovae) else "current",
        files,
        [row.name for row in supernovae],
        [UploadProblem(*problem) for problem in problems],
        upload.quick_looks,
    )
