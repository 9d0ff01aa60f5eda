"""Query results as tables, with the units that the columns' comments give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import psycopg
from sqlalchemy import Connection, text

from chandlery.results.table import ResultTable, parse_description, parse_unit


@dataclass(frozen=True, slots=True)
class ResultColumn:
    name: str
    type_name: str
    source_name: str | None
    """The name of the view's column that it repeats; None if it is computed."""
    comment: str | None


def get_driver_connection(conn: Connection) -> psycopg.Connection[Any]:
    """Return the psycopg connection under ``conn``, in the same transaction."""
    driver = conn.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver


def query_table(conn: Connection, statement: str, **params: object) -> ResultTable:
    """Run a query with ``:named`` parameters."""
    with get_driver_connection(conn).execute(str(text(statement).compile(conn)), params) as cursor:
        return build_result_table(describe_columns(cursor), cursor.fetchall())


def describe_columns(cursor: psycopg.Cursor[Any]) -> list[ResultColumn]:
    """Describe the columns of the result of ``cursor``."""
    result = cursor.pgresult
    assert result is not None
    names = [column.name for column in cursor.description or ()]
    getters = (result.ftype, result.ftable, result.ftablecol)
    details = cursor.connection.execute(
        """
        SELECT format_type(type, NULL),
               (SELECT attname FROM pg_attribute WHERE attrelid = relation AND attnum = number),
               col_description(relation, number)
        FROM unnest(%s::oid[], %s::oid[], %s::int[]) AS origin (type, relation, number)
        """,
        [[get_value(index) for index in range(len(names))] for get_value in getters],
    )
    return [ResultColumn(name, *row) for name, row in zip(names, details, strict=True)]


def build_result_table(
    columns: Sequence[ResultColumn], rows: Sequence[Sequence[Any]]
) -> ResultTable:
    """Add the names, units and descriptions of ``columns`` to ``rows``."""
    comments = {column.name: column.comment for column in columns if column.comment}
    units = {name: unit for name, comment in comments.items() if (unit := parse_unit(comment))}
    descriptions = {name: parse_description(comment) for name, comment in comments.items()}
    return ResultTable([column.name for column in columns], rows, units, descriptions=descriptions)
