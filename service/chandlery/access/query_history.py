"""The text of each user's latest console queries, so that a result has a short address."""

import hashlib
import secrets

from sqlalchemy import Connection, text

MAX_USER_STATEMENTS = 500


def record_statement(conn: Connection, who: str, statement: str) -> str:
    """Return the query_id of ``statement``. It is random, so only its holders can read the text."""
    query_id = conn.execute(
        text("""
            INSERT INTO store.console_query VALUES (:id, :who, :sha256, :statement)
            ON CONFLICT (who, sha256) DO UPDATE SET submitted_at = now() RETURNING query_id
        """),
        {
            "id": secrets.token_hex(16),
            "who": who,
            "sha256": hashlib.sha256(statement.encode()).hexdigest(),
            "statement": statement,
        },
    ).scalar_one()
    conn.execute(
        text("""
            DELETE FROM store.console_query WHERE query_id IN (
                SELECT query_id FROM store.console_query WHERE who = :who
                ORDER BY submitted_at DESC OFFSET :max_count)
        """),
        {"who": who, "max_count": MAX_USER_STATEMENTS},
    )
    return query_id


def find_statement(conn: Connection, query_id: str) -> str | None:
    query = text("SELECT statement FROM store.console_query WHERE query_id = :id")
    return conn.scalar(query, {"id": query_id})
