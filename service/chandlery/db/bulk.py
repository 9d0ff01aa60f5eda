"""Binary transfer of many rows, or of long arrays, to and from the database."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import psycopg
from psycopg import sql
from psycopg.rows import namedtuple_row
from sqlalchemy import Connection, Dialect, text

from chandlery.db.arrays import FLOAT8, ArrayDumper, ArrayLoader
from chandlery.db.models import Model
from chandlery.db.query import get_driver_connection

type Record = Mapping[str, Any]


def _open_cursor(conn: Connection) -> psycopg.Cursor[Any]:
    cursor = get_driver_connection(conn).cursor(binary=True, row_factory=namedtuple_row)
    cursor.adapters.register_dumper(np.ndarray, ArrayDumper)
    cursor.adapters.register_loader(FLOAT8.array_oid, ArrayLoader)
    return cursor


def fetch_rows(conn: Connection, query: str, **params: object) -> list[Any]:
    """Run ``query`` with ``:named`` parameters. Rows are named tuples, and arrays are NumPy's."""
    with _open_cursor(conn) as cursor:
        return cursor.execute(_compile_query(query, conn.dialect), params).fetchall()


@lru_cache(maxsize=256)
def _compile_query(query: str, dialect: Dialect) -> str:
    return str(text(query).compile(dialect=dialect))


def copy_rows(
    conn: Connection, model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Append ``rows``, whose values are in the order of ``columns``."""
    statement = sql.SQL("COPY store.{} ({}) FROM STDIN (FORMAT binary)").format(
        sql.Identifier(model.__tablename__), sql.SQL(", ").join(map(sql.Identifier, columns))
    )
    types = [model.__table__.c[name].type.compile(conn.dialect).lower() for name in columns]
    with _open_cursor(conn) as cursor, cursor.copy(statement) as copy:
        copy.set_types(types)
        for row in rows:
            copy.write_row(row)


def insert_records(conn: Connection, model: type[Model], records: Sequence[Record]) -> None:
    """Append records that all have the same keys. NaN is stored as NULL."""
    if records:
        columns = list(records[0])
        rows = ([_to_storable(record[name]) for name in columns] for record in records)
        copy_rows(conn, model, columns, rows)


def insert_returning_ids(
    conn: Connection, model: type[Model], records: Sequence[Record]
) -> list[int]:
    """Like `insert_records`, for a table with a serial key. Returns the new keys, ascending."""
    if not records:
        return []
    (key,) = (column.name for column in model.__table__.primary_key)
    rows = fetch_rows(
        conn,
        "SELECT nextval(pg_get_serial_sequence(:table, :key)) FROM generate_series(1, :count)",
        table=f"store.{model.__tablename__}",
        key=key,
        count=len(records),
    )
    ids = [id_ for (id_,) in rows]
    insert_records(
        conn, model, [{key: id_, **record} for id_, record in zip(ids, records, strict=True)]
    )
    return ids


def _to_storable(value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value != value:
        return None
    return list(value) if isinstance(value, tuple) else value
