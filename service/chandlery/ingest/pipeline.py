"""Ingesting any number of files: each batch is parsed while the previous one is stored."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, text

from chandlery.backend import Backend
from chandlery.db.errors import is_invalid_value_error, summarize_error
from chandlery.ingest.ignore_entries import check_ignore_entries
from chandlery.ingest.incoming_file import IncomingFile, receive_file
from chandlery.ingest.option_scope import NO_USER_OPTIONS, UserOptions
from chandlery.ingest.result import FileResult, FileStatus, IngestResult, concatenate_results
from chandlery.ingest.store import store_batch
from chandlery.ingest.stored_file import load_stored_files, parse_files
from chandlery.notifications.refusals import record_refusal
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.files import discover_arguments, discover_files
from chandlery_pipelines.readers.discovery.neighbors import covers_directories
from chandlery_pipelines.readers.discovery.option_conflicts import check_option_conflicts
from chandlery_pipelines.readers.source import SkippedFile, SourceFile
from chandlery_pipelines.references import parse_references

MAX_BATCH_FILES = 256
MAX_BATCH_BYTES = 24 * 2**20

type ProgressCallback = Callable[[int], None]
"""Takes the number of files that are done."""


def ingest_paths(
    backend: Backend,
    paths: Sequence[Path],
    options: ReadOptions,
    on_progress: ProgressCallback = lambda file_count: None,
) -> IngestResult:
    """Store files, directories and archives. On return, derived data are enqueued, not current."""
    parse_references(options.reference or ())  # raises for a mistyped one
    backend.start_workers()  # they import the science while the files are parsed
    check_option_conflicts(discover_arguments(paths, options), options)
    check_ignore_entries(backend, discover_arguments(paths, options), options)
    result = IngestResult()
    if options.calibration:
        result, reference = _ingest_calibration(backend, options.calibration)
        options = replace(options, calibration=reference)
    user_options = UserOptions(options, map(Path.as_posix, paths), covers_directories(paths))
    sources = discover_arguments(paths, options)
    return result + ingest_sources(backend, sources, user_options, on_progress)


def ingest_sources(
    backend: Backend,
    sources: Iterable[SourceFile | SkippedFile],
    user_options: UserOptions = NO_USER_OPTIONS,
    on_progress: ProgressCallback = lambda file_count: None,
) -> IngestResult:
    batch_results: list[IngestResult] = []
    file_count = 0
    previous_batch: Future[IngestResult] | None = None
    with ThreadPoolExecutor(1) as executor:
        for files, skipped in _split_into_batches(sources, user_options):
            stored_files = backend.run_with_retry(partial(load_stored_files, files=files))
            parsed_files = list(parse_files(files, stored_files, skip_known=True))
            stored = previous_batch.result() if previous_batch else IngestResult()
            batch_results += [stored, IngestResult(skipped)]
            on_progress(file_count := file_count + len(stored.files) + len(skipped))
            previous_batch = executor.submit(_store_files, backend, parsed_files)
    batch_results.append(previous_batch.result() if previous_batch else IngestResult())
    result = concatenate_results(batch_results)
    # This comes last, since a band's curve can be in a later batch than its points.
    result += backend.run_with_retry(partial(_describe_refused_points, result=result))
    if unstored := [file for file in result.select_files(FileStatus.REFUSED) if not file.file_id]:
        backend.run_with_retry(partial(_record_unstored_refusals, files=unstored))
    return result


def _split_into_batches(
    sources: Iterable[SourceFile | SkippedFile], user_options: UserOptions
) -> Iterator[tuple[list[IncomingFile], list[FileResult]]]:
    """Yield files with distinct digests, and the results of the sources that are not stored."""
    batch: dict[str, IncomingFile] = {}
    skipped: list[FileResult] = []
    byte_count = 0
    first_copies: dict[str, tuple[str, dict[str, Any]]] = {}
    for source in sources:
        if isinstance(source, SkippedFile):
            skipped.append(FileResult.from_skipped(source))
            continue
        file = receive_file(source, user_options)
        first_path, options = first_copies.setdefault(file.sha256, (source.path, file.options))
        if any(options.get(name, value) != value for name, value in file.options.items()):
            reason = f"it has the same bytes as {first_path}, but is described as something else"
            skipped.append(FileResult(source.path, FileStatus.REFUSED, reason))
            continue
        if file.sha256 in batch or len(batch) >= MAX_BATCH_FILES or byte_count >= MAX_BATCH_BYTES:
            yield list(batch.values()), skipped
            batch, skipped, byte_count = {}, [], 0
        batch[file.sha256] = file
        byte_count += len(source.content)
    yield list(batch.values()), skipped


def _store_files(backend: Backend, files: Sequence[IncomingFile]) -> IngestResult:
    try:
        result = backend.run_with_retry(partial(store_batch, files=files))
    except Exception as error:
        if not is_invalid_value_error(error):
            raise
        # Only the file that contains the invalid value is refused.
        if len(files) > 1:
            return concatenate_results([_store_files(backend, [file]) for file in files])
        reason = f"It has a value that cannot be stored: {summarize_error(error)}"[:300]
        refused = replace(files[0].refuse(reason), options={})
        return backend.run_with_retry(partial(store_batch, files=[refused]))
    if result.select_files(FileStatus.NEW):
        backend.wake_workers()
    return result


def _describe_refused_points(conn: Connection, result: IngestResult) -> IngestResult:
    """Return a further `FileResult` for each band of a stored file whose points are refused."""
    paths = {file.reading_id: file.path for file in result.files if file.reading_id}
    query = text("""
        SELECT reading_id, reason, CAST(sum(points) AS integer) FROM store.refused_points
        WHERE reading_id = ANY(:reading_ids) GROUP BY 1, 2 ORDER BY 1, 2
    """)
    rows = conn.execute(query, {"reading_ids": list(paths)})
    return IngestResult(
        [
            FileResult(paths[reading_id], FileStatus.REFUSED, reason, refused_point_count=count)
            for reading_id, reason, count in rows
        ]
    )


def _record_unstored_refusals(conn: Connection, files: Sequence[FileResult]) -> None:
    """These have no digest, so a damaged archive counts as a new one on another day."""
    for file in files:
        version = "" if file.refused_point_count else date.today().isoformat()
        record_refusal(conn, file.name, version, file.detail)


def _ingest_calibration(backend: Backend, calibration: str) -> tuple[IngestResult, str]:
    """Store ``calibration`` if it is a local file. Returns the reference that photometry stores."""
    result, reference = IngestResult(), calibration
    if Path(calibration).is_file():
        sources = list(discover_files([Path(calibration)], ReadOptions()))
        result = ingest_sources(backend, sources)
        files = [receive_file(source) for source in sources if isinstance(source, SourceFile)]
        reference = files[0].sha256 if files else calibration
    if not backend.read(_has_calibration, reference):
        failures = result.select_files(FileStatus.REFUSED) + result.select_files(FileStatus.SKIPPED)
        reasons = "".join(f" {failure.detail}" for failure in failures)
        raise ChandleryError(
            f"{calibration} is not an SNANA calibration file, here or in the survey.{reasons}"
        )
    return result, reference


def _has_calibration(conn: Connection, reference: str) -> bool:
    query = text("SELECT EXISTS (SELECT FROM store.calibration WHERE reference = :reference)")
    return conn.scalar(query, {"reference": reference})
