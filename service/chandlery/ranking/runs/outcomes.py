"""The outcome of each run beside its own models and sample, for pages and reports."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, text

from chandlery.db.paging import Page, query_page
from chandlery.db.query import query_table
from chandlery.results.table import ResultTable

_OUTCOME_SQL = """
    coalesce(outcome, CASE gain WHEN true THEN 'gain' WHEN false THEN 'no gain found'
                      ELSE 'no verdict' END)
"""
"""A run of version 0.1 has only ``gain``, which does not tell no gain from too small a sample."""
_ANALYSIS_SQL = "coalesce(scan_id, companion_of, run_id)"
"""Equal for the runs that one ``rank`` stores."""


@dataclass(frozen=True, slots=True)
class RunOutcome:
    """The verdict that ``runs show`` prints: for a main run, that on it and its companion."""

    run_id: int
    created_at: datetime
    created_by: str | None
    is_scheduled: bool
    sample: str | None
    outcome: str
    family: str | None
    verdict: str | None
    analysis: ResultTable
    """One row for each run of the same ``rank``, with the outcome of its own families."""

    @property
    def best_run(self) -> dict[str, object]:
        """The row of ``analysis`` whose run scored ``family``. In an age scan, this run."""
        rows = [row for row in self.analysis.to_records() if row["best_family"] == self.family]
        return min(rows, key=lambda row: row["run_id"] != self.run_id)


def load_run_outcome(conn: Connection, run_id: int) -> RunOutcome:
    row = conn.execute(
        text(f"""
            SELECT run_id, created_at, created_by, scheduled AS is_scheduled, sample,
                   CASE WHEN companion_id IS NULL OR joint_outcome IS NULL THEN {_OUTCOME_SQL}
                        ELSE joint_outcome END AS outcome,
                   CASE WHEN companion_id IS NULL THEN best_family ELSE joint_family END AS family,
                   CASE WHEN companion_id IS NULL THEN verdict ELSE joint_verdict END AS verdict
            FROM survey.cv_run WHERE run_id = :id
        """),
        {"id": run_id},
    ).one()
    analysis = query_table(
        conn,
        f"""
        SELECT run_id, models, n, age, {_OUTCOME_SQL} AS outcome, best_family, sigma, threshold
        FROM survey.cv_run
        WHERE {_ANALYSIS_SQL} = (SELECT {_ANALYSIS_SQL} FROM survey.cv_run WHERE run_id = :id)
        ORDER BY companion_of IS NOT NULL, run_id
        """,
        id=run_id,
    )
    return RunOutcome(**row._asdict(), analysis=analysis)


def find_latest_outcome(conn: Connection) -> RunOutcome | None:
    """Return the latest verdict that tested a gain. In an age scan, that of the best age."""
    statement = text(f"""
        SELECT coalesce(companion_of, run_id) FROM survey.cv_run WHERE sigma IS NOT NULL
        ORDER BY {_ANALYSIS_SQL} DESC, sigma DESC LIMIT 1
    """)
    run_id = conn.scalar(statement)
    return load_run_outcome(conn, run_id) if run_id else None


def list_recent_runs(conn: Connection, page_number: int) -> Page:
    statement = f"""
        SELECT run_id, n, {_OUTCOME_SQL} AS outcome, best_family, sigma, models, sample,
               created_at, created_by, kind, age
        FROM survey.cv_run ORDER BY run_id DESC {{page}}
    """
    return query_page(conn, statement, page_number)
