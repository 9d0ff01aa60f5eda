"""Listing what is refused, waiting or in dispute."""

from sqlalchemy import Connection

from chandlery.db.query import query_table
from chandlery.results.table import ResultTable
from chandlery.supernovae.lookup import find_supernova


def list_problems(conn: Connection, name: str | None = None) -> ResultTable:
    return query_table(
        conn,
        """
        SELECT subject, stage, state, reason FROM survey.problem
        WHERE CAST(:id AS bigint) IS NULL OR supernova_id = :id
        ORDER BY state, stage, subject
        """,
        id=find_supernova(conn, name)[0] if name else None,
    )
