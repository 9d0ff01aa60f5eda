"""Recording the public values before an upgrade, and comparing them after its reprocessing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection, text

from chandlery.db.query import query_table
from chandlery.results.table import ResultTable
from chandlery.work.queue import enqueue_tasks
from chandlery.work.task_types import UPGRADE_CHANGES


def _select_values(kind: str, key: str, subject: str, columns: str, source: str = "") -> str:
    return f"""
        SELECT '{kind}' AS kind, CAST(jsonb_build_array({key}) AS text) AS key,
               concat_ws(' ', {subject}) AS subject,
               (SELECT jsonb_strip_nulls(to_jsonb(tracked)) FROM (SELECT {columns}) AS tracked)
               AS quantities
        FROM {source or f"survey.{kind}"}
    """


_LIGHT_CURVE = "name, instrument, nullif(dataset, '')"
_PHOTOMETRY_SUMMARY = """(
    SELECT name, instrument, dataset, band, count(*) AS points,
           count(*) FILTER (WHERE is_limit) AS limits, avg(mjd) AS mean_mjd, avg(mag) AS mean_mag,
           avg(mag_err) AS mean_mag_err, min(mag_system) AS mag_system
    FROM survey.photometry GROUP BY 1, 2, 3, 4) AS summary
"""
# A row for each indicator would be 70 times as many. The arrays are expanded only if they differ.
_INDICATOR_ARRAYS = """survey.spectrum, LATERAL (
    SELECT CAST(array_agg(indicator) AS text) AS indicators,
           CAST(array_agg(measured) AS text) AS measured,
           CAST(array_agg(measured_err) AS text) AS measured_err,
           CAST(array_agg(reason) AS text) AS reasons
    FROM survey.indicator WHERE spectrum_id = spectrum.spectrum_id) AS arrays
"""
# These run on the views of the release that is being upgraded, so they use released columns only.
_TRACKED_VALUES = " UNION ALL ".join(
    [
        _select_values("file", "file_id", "file_name", "state, format, refusal AS reason"),
        _select_values(
            "supernova",
            "name",
            "name",
            'ra, "dec", z_helio, z_cmb, z_err, z_conflict, mw_ebv, sn_type, v_pec, host_log_mass',
        ),
        _select_values(
            "photometry",
            f"{_LIGHT_CURVE}, band",
            f"{_LIGHT_CURVE}, band",
            "points, limits, mean_mjd, mean_mag, mean_mag_err, mag_system",
            _PHOTOMETRY_SUMMARY,
        ),
        _select_values(
            "salt_fit",
            _LIGHT_CURVE,
            _LIGHT_CURVE,
            "t0, t0_err, mb, mb_err, x1, x1_err, c, c_err, passes, preferred",
        ),
        _select_values(
            "spectrum",
            "spectrum_id",
            "name, file_name",
            """name, instrument, mjd, frame, flags, estimated_errors,
               round(CAST(phase AS numeric), 2) AS phase, round(CAST(snr AS numeric), 1) AS snr,
               round(CAST(delta_bv AS numeric), 3) AS delta_bv""",
        ),
        _select_values(
            "indicator",
            "spectrum_id",
            "name, file_name",
            "indicators, measured, measured_err, reasons",
            _INDICATOR_ARRAYS,
        ),
        _select_values("spectral_class", "name", "name", "branch, wang, benetti"),
        _select_values(
            "fpca_fit",
            f"{_LIGHT_CURVE}, band",
            f"{_LIGHT_CURVE}, band",
            "t_peak, t_peak_err, m_peak, m_peak_err, dm15, dm15_err, score1, score1_err",
        ),
        _select_values("sample", "name", "name", "true AS member", "survey.sample()"),
    ]
)


def _expand_indicators(side: str) -> str:
    return f"""
        SELECT indicator, jsonb_strip_nulls(to_jsonb(tracked) - 'indicator') AS quantities
        FROM unnest(
            CAST({side} ->> 'indicators' AS text[]), CAST({side} ->> 'measured' AS float8[]),
            CAST({side} ->> 'measured_err' AS float8[]), CAST({side} ->> 'reasons' AS text[])
        ) AS tracked (indicator, measured, measured_err, reason)
    """


# A number has moved if it differs by 1% of its error. An error has moved if it differs by 1%.
_RECORD_CHANGES = f"""
    WITH differing AS (
        SELECT kind, coalesce(new.subject, old.subject) AS subject,
               old.quantities AS old, new.quantities AS new
        FROM store.upgrade_baseline AS old FULL JOIN ({_TRACKED_VALUES}) AS new USING (kind, key)
        WHERE old.quantities IS DISTINCT FROM new.quantities
    ), compared AS (
        SELECT * FROM differing WHERE kind <> 'indicator'
        UNION ALL
        SELECT kind, subject || ' ' || pair.indicator, pair.old, pair.new
        FROM differing, LATERAL (
            SELECT indicator, before.quantities AS old, after.quantities AS new
            FROM ({_expand_indicators("differing.old")}) AS before
            JOIN ({_expand_indicators("differing.new")}) AS after USING (indicator)
            WHERE before.quantities <> after.quantities
            OFFSET 0
        ) AS pair
        WHERE kind = 'indicator'
    ), problem AS (
        SELECT subject, min(reason) AS reason FROM survey.problem GROUP BY subject
    )
    INSERT INTO store.upgrade_change
        (upgraded_at, kind, subject, quantity, old_value, new_value, reason)
    SELECT now(), kind, subject, NULL, CASE WHEN new IS NULL THEN 'present' ELSE 'absent' END,
           CASE WHEN new IS NULL THEN 'absent' ELSE 'present' END,
           CASE WHEN new IS NULL THEN reason END
    FROM compared LEFT JOIN problem USING (subject) WHERE old IS NULL OR new IS NULL
    UNION ALL
    SELECT now(), kind, subject, quantity, old ->> quantity, new ->> quantity, new ->> 'reason'
    FROM compared, jsonb_object_keys((old || new) - 'reason') AS quantity
    WHERE CASE
        WHEN jsonb_typeof(old -> quantity) = 'number' AND jsonb_typeof(new -> quantity) = 'number'
        THEN abs(CAST(new -> quantity AS float8) - CAST(old -> quantity AS float8)) > coalesce(
            0.01 * CAST(old ->> (regexp_replace(quantity, '_err$', '') || '_err') AS float8), 1e-6)
        ELSE old -> quantity IS DISTINCT FROM new -> quantity END
"""
# A file whose state has changed is listed already.
_RECORD_REVISED_FILES = """
    WITH revised AS (DELETE FROM store.revised_file RETURNING file_id)
    INSERT INTO store.upgrade_change (upgraded_at, kind, subject, quantity, new_value)
    SELECT now(), 'file', file_name, 'reading', how
    FROM survey.file JOIN revised USING (file_id)
    WHERE file_name NOT IN (
        SELECT subject FROM store.upgrade_change
        WHERE upgraded_at = now() AND kind = 'file' AND quantity = 'state')
"""


@contextmanager
def track_changes(conn: Connection) -> Iterator[None]:
    """Save the public values from before the block, which may migrate the schema.

    A task compares them once reprocessing has finished. If an earlier upgrade is unfinished, its
    baseline is kept.
    """
    conn.execute(text(f"CREATE TEMPORARY TABLE baseline ON COMMIT DROP AS {_TRACKED_VALUES}"))
    yield
    conn.execute(
        text("""
            INSERT INTO store.upgrade_baseline SELECT * FROM pg_temp.baseline
            WHERE NOT EXISTS (SELECT FROM store.upgrade_baseline) ON CONFLICT DO NOTHING
        """)
    )
    enqueue_tasks(conn, UPGRADE_CHANGES)


def record_changes(conn: Connection, _target_ids: Sequence[int]) -> None:
    """Store the differences from the baseline, and delete the baseline."""
    if conn.scalar(text("SELECT EXISTS (SELECT FROM store.upgrade_baseline)")):
        conn.execute(text("ANALYZE store.upgrade_baseline"))
        conn.execute(text(_RECORD_CHANGES))
        conn.execute(text(_RECORD_REVISED_FILES))
        conn.execute(text("DELETE FROM store.upgrade_baseline"))


def list_changes(conn: Connection, kind: str | None = None) -> ResultTable:
    """List what the last upgrade that changed anything changed, or only the rows of ``kind``."""
    table = query_table(
        conn,
        """
        SELECT kind, subject, quantity, old_value, new_value, reason FROM survey.upgrade_change
        WHERE upgraded_at = (SELECT max(upgraded_at) FROM survey.upgrade_change)
          AND kind = coalesce(:kind, kind)
        ORDER BY kind, subject, quantity
        """,
        kind=kind,
    )
    return ResultTable(table.columns, table.rows, notes=[summarize_changes(conn)])


def summarize_changes(conn: Connection) -> str:
    """Count the subjects of each kind that the last upgrade changed, in one sentence."""
    query = text("SELECT count(*) FROM survey.work WHERE kind = :kind")
    if conn.scalar(query, {"kind": UPGRADE_CHANGES.name}):
        return (
            "An upgrade is still reprocessing the survey. Its changes are listed when it is done."
        )
    rows = conn.execute(
        text("""
            SELECT upgraded_at, kind, count(DISTINCT subject) AS subject_count
            FROM survey.upgrade_change
            WHERE upgraded_at = (SELECT max(upgraded_at) FROM survey.upgrade_change)
            GROUP BY 1, 2 ORDER BY 2
        """)
    ).all()
    if not rows:
        return "No upgrade has changed a file or a value."
    counts = ", ".join(f"{row.kind}: {row.subject_count:,}" for row in rows)
    return f"The upgrade of {rows[0].upgraded_at:%Y-%m-%d %H:%M} changed {counts}."
