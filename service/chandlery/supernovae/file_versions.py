"""Recognition of a file as a new version of an earlier one, whose claims it then supersedes.

A name is not enough, since unrelated files are often called ``catalog.csv``. A new version also
repeats at least half of the earlier file's rows: its claims, and the times of its observations.
"""

from collections.abc import Collection

from sqlalchemy import Connection, text

_EARLIER_NAMESAKES = text("""
    WITH accepted AS NOT MATERIALIZED (
        SELECT * FROM store.reading WHERE refusal IS NULL AND NOT EXISTS (
            SELECT FROM store.reading AS later
            WHERE later.file_id = reading.file_id AND later.reading_id > reading.reading_id
              AND later.refusal IS NULL)
    ), new AS MATERIALIZED (
        SELECT file_id, reading_id, file_name FROM accepted
        WHERE file_id = ANY(:file_ids) AND EXISTS (
            SELECT FROM store.reading
            WHERE file_name = accepted.file_name AND file_id < accepted.file_id)
    )
    SELECT DISTINCT new.file_id, new.reading_id, old.file_id AS old_file_id,
           old.reading_id AS old_reading_id
    FROM new
    JOIN store.claim USING (reading_id)
    JOIN store.mention ON name_key = claim.name_keys[1]
    JOIN store.claim AS old_claim ON old_claim.claim_id = mention.claim_id
    JOIN accepted AS old ON old.reading_id = old_claim.reading_id
    WHERE old.file_name = new.file_name AND old.file_id < new.file_id
    ORDER BY new.file_id, old.file_id DESC
""")
_REPEATS_MOST_ROWS = text("""
    WITH content AS (
        SELECT reading_id, concat_ws(' ', name_key, band, mjd) AS key, jsonb_build_object() AS cells
        FROM store.light_curve JOIN store.point USING (light_curve_id)
        WHERE reading_id IN (:old_reading_id, :reading_id)
        UNION ALL
        SELECT reading_id, concat_ws(' ', name_key, mjd), jsonb_build_object() FROM store.spectrum
        WHERE reading_id IN (:old_reading_id, :reading_id)
        UNION ALL
        SELECT reading_id, name_keys[1], cells
        FROM store.claim, jsonb_strip_nulls(to_jsonb(claim) - ARRAY[
            'claim_id', 'reading_id', 'name', 'aliases', 'name_keys', 'z_decimals']) AS cells
        WHERE reading_id IN (:old_reading_id, :reading_id) AND cells <> jsonb_build_object()
    )
    -- Grouping replaces a self-join, which is planned as a nested loop when statistics are stale.
    SELECT 2 * count(*) FILTER (WHERE old_row <@ ANY(new_rows)) >= greatest(count(*), 1)
    FROM (
        SELECT array_agg(cells) FILTER (WHERE reading_id = :old_reading_id) AS old_rows,
               array_agg(cells) FILTER (WHERE reading_id = :reading_id) AS new_rows
        FROM content GROUP BY key
    ) AS grouped, unnest(old_rows) AS old_row
""")
_INSERT_VERSION = text("""
    INSERT INTO store.file_version
    SELECT :file_id, coalesce(min(first_file_id), :old_file_id)
    FROM store.file_version WHERE file_id = :old_file_id
""")


def link_file_versions(conn: Connection, file_ids: Collection[int]) -> None:
    """Record which of ``file_ids`` are new versions of earlier files."""
    parameters = {"file_ids": list(file_ids)}
    conn.execute(text("DELETE FROM store.file_version WHERE file_id = ANY(:file_ids)"), parameters)
    linked_ids = set()
    for pair in [row._asdict() for row in conn.execute(_EARLIER_NAMESAKES, parameters)]:
        if pair["file_id"] not in linked_ids and conn.scalar(_REPEATS_MOST_ROWS, pair):
            conn.execute(_INSERT_VERSION, pair)
            linked_ids.add(pair["file_id"])
