"""Tables of a run's forward record: the scores of its winners on later supernovae."""

from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from sqlalchemy import Connection, text

from chandlery.backend import Backend
from chandlery.db.query import query_table
from chandlery.ranking.runs.lookup import StoredRun, find_run
from chandlery.results.table import ResultTable
from chandlery.samples.snapshots import open_current_snapshot
from chandlery.work import queue, task_types
from chandlery_pipelines.ranking.validation.scoring import score_residuals

MIN_SUPERNOVAE_FOR_DELTA = 5
"""The joint likelihood behind Δ has three parameters, and is meaningless for fewer supernovae."""

_METRICS = ("wrms", "wrms_err", "standard_wrms", "delta", "delta_err", "cv_wrms", "nested_wrms")
_SUMMARY_COLUMNS = ("family", "model", "n", *_METRICS)
_MAX_RUNNING_SCORE_COUNT = 40
"""For each winner, because each Δ is a likelihood fit."""


def load_forward_record(backend: Backend, run_id: int | None, per_supernova: bool) -> ResultTable:
    """Wait for pending updates, then return every prediction or one summary row per winner."""
    build_table = list_predictions if per_supernova else summarize_forward_record
    with open_current_snapshot(backend, wait_for_forward_records) as conn:
        return build_table(conn, run_id)


def wait_for_forward_records(backend: Backend) -> None:
    backend.wait_for_workers(get_backlog=_get_forward_backlog)


def _get_forward_backlog(conn: Connection) -> queue.Backlog:
    backlog = queue.get_backlog(conn)
    update_count = conn.scalar(
        text("SELECT count(*) FROM survey.work WHERE kind = :kind AND state <> 'parked'"),
        {"kind": task_types.FORWARD_RECORD.name},
    )
    return replace(backlog, pending_count=backlog.pending_count + update_count)


def list_predictions(conn: Connection, run_id: int | None = None) -> ResultTable:
    """Return one row for each winner and new member."""
    run = find_run(conn, run_id)
    table = query_table(
        conn,
        """
        SELECT family, model, arrival, name, z_cmb, mu, mu_err, residual, residual_err,
               running_wrms, running_wrms_err
        FROM survey.forward_record JOIN survey.run_family USING (run_id, place, family)
        WHERE run_id = :id OR run_id = :companion_id AND NOT is_standard
        ORDER BY is_standard, run_id DESC, place, arrival
        """,
        id=run.run_id,
        companion_id=run.companion_id,
    )
    return replace(table, notes=_build_notes(conn, run))


def summarize_forward_record(conn: Connection, run_id: int | None = None) -> ResultTable:
    """Return one row per winner: the WRMS of its predictions, and its cross-validated WRMS."""
    run = find_run(conn, run_id)
    rows = _summarize_winners(conn, run.run_id)
    if run.companion_id:
        # The standard model is last. The companion's is in the column standard_wrms.
        rows[-1:-1] = _summarize_winners(conn, run.companion_id)[:-1]
    units = dict.fromkeys(_METRICS, "mag")
    return ResultTable(_SUMMARY_COLUMNS, rows, units, _build_notes(conn, run))


def list_running_scores(conn: Connection, run_id: int | None = None) -> ResultTable:
    """Return each winner's summary as it stood after each arrival, or after evenly spaced ones."""
    run = find_run(conn, run_id)
    rows = []
    for scored_run_id in run.run_ids:
        winners, standard_residuals = _load_predictions(conn, scored_run_id)
        for predictions in winners:
            if predictions[0].is_standard and scored_run_id != run.run_id:
                continue
            step = -(-len(predictions) // _MAX_RUNNING_SCORE_COUNT)
            for count in reversed(range(len(predictions), 0, -step)):
                summary = _summarize_winner(predictions[:count], standard_residuals)
                rows.append((predictions[count - 1].arrival, predictions[count - 1].name, *summary))
    columns = ("arrival", "name", *_SUMMARY_COLUMNS)
    return ResultTable(columns, rows, dict.fromkeys(_METRICS, "mag"), _build_notes(conn, run))


def _summarize_winners(conn: Connection, run_id: int) -> list[tuple[Any, ...]]:
    winners, standard_residuals = _load_predictions(conn, run_id)
    return [_summarize_winner(predictions, standard_residuals) for predictions in winners]


def _load_predictions(conn: Connection, run_id: int) -> tuple[list[list[Any]], dict[int, float]]:
    """Return the predictions of each winner, and the standard model's residuals by arrival."""
    predictions = conn.execute(
        text("""
            SELECT record.*, is_standard, wrms AS cv_wrms, nested_wrms
            FROM survey.forward_record AS record JOIN survey.run_family USING (run_id, place)
            WHERE run_id = :id ORDER BY place, arrival
        """),
        {"id": run_id},
    ).all()
    standard_residuals = {row.arrival: row.residual for row in predictions if row.is_standard}
    winners = [list(rows) for _, rows in groupby(predictions, key=lambda row: row.place)]
    return winners, standard_residuals


def _summarize_winner(
    predictions: list[Any], standard_residuals: dict[int, float]
) -> tuple[Any, ...]:
    pairs = [
        (row.residual, standard_residuals[row.arrival], row.residual_err**2, row.weight)
        for row in predictions
        if row.arrival in standard_residuals and not row.is_standard
    ]
    standard_wrms = delta = delta_err = None
    if pairs:
        residuals, baseline_residuals, noise, weights = np.transpose(pairs)
        standard_wrms = float(np.sqrt(np.average(baseline_residuals**2, weights=weights)))
    if len(pairs) >= MIN_SUPERNOVAE_FOR_DELTA:
        score = score_residuals(residuals, noise, baseline_residuals)
        delta, delta_err = (None, None) if np.isnan(score.delta) else (score.delta, score.delta_err)
    last = predictions[-1]
    metrics = last.running_wrms, last.running_wrms_err, standard_wrms, delta, delta_err
    return last.family, last.model, last.n, *metrics, last.cv_wrms, last.nested_wrms


def _build_notes(conn: Connection, run: StoredRun) -> list[str]:
    statement = text("""
        SELECT run_id, forward_halted,
               (SELECT count(DISTINCT arrival) FROM survey.forward_record WHERE run_id = run.run_id)
        FROM survey.cv_run AS run WHERE run_id = ANY(:ids) ORDER BY run_id DESC
    """)
    notes = []
    for run_id, halt_reason, count in conn.execute(statement, {"ids": run.run_ids}):
        sample = "the sample" if run_id == run.run_id else "the larger sample of spectrum"
        notes.append(f"Supernovae that have joined {sample} since run {run_id}: {count:,}.")
        if halt_reason:
            notes.append(f"The record is not being continued. {halt_reason}")
    return list(dict.fromkeys(notes))
