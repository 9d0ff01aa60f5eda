"""Files that are held for their sender, for a preview, a quick look or a retry."""

from dataclasses import replace
from datetime import timedelta

from sqlalchemy import Connection, insert, text

from chandlery.backend import Backend
from chandlery.operations.uploads.files import SentFiles
from chandlery.operations.uploads.tables import StagedFileRow

STAGING_LIFETIME = timedelta(hours=24)
MAX_USER_STAGINGS = 20
MAX_USER_BYTES = 512 * 2**20


def stage_files(conn: Connection, who: str, files: SentFiles) -> str:
    """Hold ``files`` and return their staging_id. Past a limit, the user's oldest are deleted."""
    staging_id = replace(files, selected_paths=()).compute_id(who)
    parameters = {"id": staging_id, "who": who}
    # The lock serializes one user's requests, so that the limits hold.
    conn.execute(text("SELECT FROM store.person WHERE name = :who FOR NO KEY UPDATE"), parameters)
    is_new = conn.scalar(
        text("""
            INSERT INTO store.staging VALUES (:id, :who, :byte_count, clock_timestamp() + :lifetime)
            ON CONFLICT (staging_id) DO UPDATE SET expires_at = excluded.expires_at
            RETURNING NOT EXISTS (SELECT FROM store.staged_file WHERE staging_id = :id)
        """),
        parameters
        | {"byte_count": sum(len(content) for _, content in files.contents)}
        | {"lifetime": STAGING_LIFETIME},
    )
    if is_new:
        for ordinal, (name, content) in enumerate(files.contents):
            values = {"ordinal": ordinal, "name": name.encode(errors="replace"), "content": content}
            conn.execute(insert(StagedFileRow).values(staging_id=staging_id, **values))
    conn.execute(
        text("""
            DELETE FROM store.staging WHERE staging_id IN (
                SELECT staging_id FROM (
                    SELECT staging_id, count(*) OVER newer, sum(byte_count) OVER newer
                    FROM store.staging WHERE who = :who WINDOW newer AS (ORDER BY expires_at DESC)
                ) AS cumulative
                WHERE count > :max_count OR sum > :max_bytes)
        """),
        {"who": who, "max_count": MAX_USER_STAGINGS, "max_bytes": MAX_USER_BYTES},
    )
    return staging_id


def find_staged_files(conn: Connection, who: str, staging_id: str) -> SentFiles | None:
    """Return None if the files have expired, or if ``who`` did not send them."""
    query = text("""
        SELECT name, content FROM store.staged_file JOIN store.staging USING (staging_id)
        WHERE staging_id = :id AND who = :who AND expires_at > now() ORDER BY ordinal
    """)
    rows = conn.execute(query, {"id": staging_id, "who": who}).all()
    return SentFiles([(name.decode(), content) for name, content in rows]) if rows else None


def delete_expired_files(backend: Backend) -> None:
    with backend.begin() as conn:
        conn.execute(text("DELETE FROM store.staging WHERE expires_at <= now()"))
