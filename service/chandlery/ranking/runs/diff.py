"""The differences between two runs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, text

from chandlery.ranking.runs.leaderboard import check_top
from chandlery.ranking.runs.lookup import StoredRun, find_run
from chandlery.results.table import ResultTable
from chandlery.samples.serialization import summarize_cuts

_COLUMNS = ("change", "family", "subject", "rank_before", "rank_after", "wrms_before", "wrms_after")
_UNITS = {"wrms_before": "mag", "wrms_after": "mag"}

_MEMBER_CHANGES = text("""
    WITH member AS (
        -- Match by current id where there is one, since a supernova may have been renamed.
        SELECT coalesce(CAST(supernova_id AS text), 'deleted ' || name) AS member_key, *
        FROM survey.run_member WHERE run_id IN (:before, :after)
    )
    SELECT CASE WHEN a.member_key IS NULL THEN 'came' WHEN b.member_key IS NULL THEN 'went'
                ELSE 'remeasured' END,
           NULL, coalesce(b.name, a.name), NULL, NULL, NULL, NULL
    FROM (SELECT * FROM member WHERE run_id = :before) AS a
    FULL JOIN (SELECT * FROM member WHERE run_id = :after) AS b ON a.member_key = b.member_key
    WHERE (a.z_cmb, a.mb, a.x1, a.c) IS DISTINCT FROM (b.z_cmb, b.mb, b.x1, b.c)
    ORDER BY 1, 3
""")

_RANK_CHANGES = text("""
    SELECT CASE WHEN a.rank IS NOT DISTINCT FROM b.rank THEN 'stayed'
                WHEN a.rank IS NULL THEN 'entered' WHEN b.rank IS NULL THEN 'dropped'
                WHEN b.rank < a.rank THEN 'rose' ELSE 'fell' END,
           family, model, a.rank, b.rank, a.wrms, b.wrms
    FROM (SELECT * FROM survey.ranking WHERE run_id = :before) AS a
    FULL JOIN (SELECT * FROM survey.ranking WHERE run_id = :after) AS b USING (family, model)
    WHERE least(a.line, b.line) <= :top
    ORDER BY coalesce(b.place, a.place), family, b.line, a.line
""")


def diff_runs(conn: Connection, before: int, after: int | None = None, top: int = 5) -> ResultTable:
    """List added, removed and remeasured supernovae, and the rank changes in either run's top."""
    check_top(top)
    old_run, new_run = find_run(conn, before), find_run(conn, after)
    parameters = {"before": old_run.run_id, "after": new_run.run_id, "top": top}
    member_rows = [tuple(row) for row in conn.execute(_MEMBER_CHANGES, parameters)]
    rank_rows = [tuple(row) for row in conn.execute(_RANK_CHANGES, parameters)]
    counts = Counter(change for change, *_ in member_rows)
    summary = (
        f"From run {old_run.run_id} ({old_run.n} supernovae) to run {new_run.run_id} "
        f"({new_run.n}): {counts['came']} came, {counts['went']} went, and "
        f"{counts['remeasured']} have another redshift or SALT fit."
    )
    verdicts = [f"Run {run.run_id}: {run.verdict}" for run in (old_run, new_run) if run.verdict]
    notes = [summary, *_describe_parameter_changes(old_run, new_run), *verdicts]
    return ResultTable(_COLUMNS, member_rows + rank_rows, _UNITS, notes)


def _describe_parameter_changes(old_run: StoredRun, new_run: StoredRun) -> Iterator[str]:
    old_values, new_values = _collect_parameters(old_run), _collect_parameters(new_run)
    for name in old_values | new_values:
        if old_values.get(name) != new_values.get(name):
            yield f"{name} went from {old_values.get(name)} to {new_values.get(name)}."


def _collect_parameters(run: StoredRun) -> dict[str, Any]:
    options = summarize_cuts(run.request.cuts) | asdict(run.request.selection.settings)
    return {**options, **run.provenance, "version": run.version}
