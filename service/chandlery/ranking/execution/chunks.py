"""Computing a run on the workers: splitting it into chunks, and combining their results."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import Connection, Select, delete, select, text, update

from chandlery.backend import Backend
from chandlery.db import bulk
from chandlery.ranking.request import ModelSelection, ProgressCallback
from chandlery.ranking.runs.lookup import load_frozen_sample
from chandlery.ranking.runs.serialization import deserialize_request
from chandlery.ranking.runs.storage import store_results
from chandlery.ranking.tables import ChunkRow, RunRow, ScheduleRow
from chandlery.work import queue, task_types
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.search.chunked_run import ChunkedRun
from chandlery_pipelines.ranking.storage.chunk_format import (
    deserialize_chunk,
    deserialize_chunk_result,
    serialize_chunk,
    serialize_chunk_result,
)

_run_cache: dict[tuple[str, ModelSelection], tuple[ChunkedRun, Sample]] = {}
"""This process's last run, by input digest and selection: the next chunk probably belongs to it."""


def advance_runs(conn: Connection, run_ids: Sequence[int]) -> None:
    """For each run whose chunks are all complete, enqueue its next chunks or store its result."""
    statement = text("""
        SELECT run_id FROM survey.pending_run
        WHERE run_id = ANY(:ids) AND error IS NULL AND pieces_done = pieces
    """)
    for run_id in conn.scalars(statement, {"ids": list(run_ids)}).all():
        with _record_run_failure(conn, run_id):
            _advance_run(conn, run_id)


def _advance_run(conn: Connection, run_id: int) -> None:
    chunked_run, sample = _load_chunked_run(conn, run_id)
    statement = "SELECT piece, part FROM store.run_piece WHERE run_id = :id"
    results = {
        deserialize_chunk(chunk): deserialize_chunk_result(result)
        for chunk, result in bulk.fetch_rows(conn, statement, id=run_id)
    }
    if pending_chunks := chunked_run.list_pending_chunks(results):
        records = [{"run_id": run_id, "piece": serialize_chunk(chunk)} for chunk in pending_chunks]
        chunk_ids = bulk.insert_returning_ids(conn, ChunkRow, records)
        queue.enqueue_tasks(conn, task_types.RUN_CHUNK, chunk_ids)
    else:
        samples, run_results = [sample], [chunked_run.combine_results(results)]
        if companion := conn.execute(_select_companion(run_id)).first():
            samples.append(load_frozen_sample(conn, companion.run_id))
            run_results.append(deserialize_request(companion).selection.compute_run(samples[-1]))
        store_results(conn, run_id, samples, run_results)
        conn.execute(delete(ChunkRow).where(ChunkRow.run_id == run_id))
        queue.enqueue_tasks(conn, task_types.FORWARD_RECORD)


def _select_companion(run_id: int) -> Select[RunRow]:
    """A companion has no chunks: it is computed, or fails, with its main run."""
    companion_id = select(RunRow.companion_id).where(RunRow.run_id == run_id).correlate(None)
    return select(RunRow).where(RunRow.run_id == companion_id.scalar_subquery())


def compute_chunks(conn: Connection, chunk_ids: Sequence[int]) -> None:
    """Store the result of each chunk, and enqueue a task to advance its run."""
    statement = (
        select(ChunkRow.piece_id, ChunkRow.run_id, ChunkRow.piece)
        .join(RunRow)
        .where(ChunkRow.piece_id.in_(chunk_ids), RunRow.error.is_(None))
    )
    for chunk_id, run_id, document in conn.execute(statement).all():
        with _record_run_failure(conn, run_id):
            chunked_run, _ = _load_chunked_run(conn, run_id)
            result = serialize_chunk_result(chunked_run.compute_chunk(deserialize_chunk(document)))
            conn.execute(update(ChunkRow).where(ChunkRow.piece_id == chunk_id).values(part=result))
            queue.enqueue_tasks(conn, task_types.RUN, [run_id])


def _load_chunked_run(conn: Connection, run_id: int) -> tuple[ChunkedRun, Sample]:
    row = conn.execute(select(RunRow).where(RunRow.run_id == run_id)).one()
    selection = deserialize_request(row).selection
    if (key := (row.digest, selection)) not in _run_cache:
        _run_cache.clear()
        sample = load_frozen_sample(conn, run_id)
        _run_cache[key] = ChunkedRun(sample, selection.models, selection.settings), sample
    return _run_cache[key]


@contextmanager
def _record_run_failure(conn: Connection, run_id: int) -> Iterator[None]:
    """Mark the run as failed on a ChandleryError: its inputs are frozen, so a retry would fail."""
    try:
        yield
    except ChandleryError as error:
        companion = conn.execute(_select_companion(run_id)).first()
        run_ids = [run_id, companion.run_id] if companion else [run_id]
        mark_failed = update(RunRow).where(RunRow.run_id.in_(run_ids)).values(error=str(error))
        schedule_id = conn.scalar(mark_failed.returning(RunRow.schedule_id))
        conn.execute(
            update(ScheduleRow)
            .where(ScheduleRow.schedule_id == schedule_id)
            .values(outcome=f"Run {run_id} failed: {error}", failed=True)
        )


def wait_for_runs(backend: Backend, run_ids: list[int], progress: ProgressCallback) -> None:
    """Return when each run has finished or failed."""

    def get_run_backlog(conn: Connection) -> queue.Backlog:
        run_count, completed_chunk_count, chunk_count = conn.execute(
            text("""
                SELECT count(*), sum(pieces_done), sum(pieces) FROM survey.pending_run
                WHERE run_id = ANY(:ids) AND error IS NULL
            """),
            {"ids": run_ids},
        ).one()
        if run_count:
            _check_no_parked_tasks(conn, run_ids)
            progress(int(completed_chunk_count), int(chunk_count))
        return replace(queue.get_backlog(conn), pending_count=run_count)

    backend.wait_for_workers(get_backlog=get_run_backlog)


def _check_no_parked_tasks(conn: Connection, run_ids: list[int]) -> None:
    error = conn.scalar(
        text("""
            SELECT error FROM store.task
            LEFT JOIN store.run_piece ON kind = :chunk_type AND piece_id = target_id
            WHERE state = 'parked'
              AND CASE kind WHEN :run_type THEN target_id ELSE run_id END = ANY(:ids)
        """),
        {"chunk_type": task_types.RUN_CHUNK.name, "run_type": task_types.RUN.name, "ids": run_ids},
    )
    if error:
        raise ChandleryError(
            f"A task of the run failed at every attempt: {error}. See `chandlery retry`."
        )
