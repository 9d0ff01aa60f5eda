"""A user's own numeric columns, from a file or a query, matched to supernovae by any name."""

import math
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, text

from chandlery.access.errors import QueryError
from chandlery.samples.conditions import run_sample_query
from chandlery.samples.cuts import ColumnValues, Cuts
from chandlery_pipelines.errors import BadFile, ChandleryError
from chandlery_pipelines.names import make_name_key

MAX_VALUES = 500_000


def read_columns(source: Any) -> ColumnValues:
    """Read the numeric columns of ``source``: a text table's path, or an Astropy table."""
    from chandlery_pipelines.readers.catalogs.sample_table import read_numeric_columns

    if isinstance(source, str | Path):
        try:
            return _index_by_name(*read_numeric_columns(Path(source).read_bytes()), str(source))
        except (OSError, BadFile) as error:
            raise ChandleryError(f"Cannot read the columns of {source}: {error}") from None
    if not hasattr(source, "colnames"):
        raise ChandleryError(f"columns must be a path or an Astropy table; got {source!r:.60}.")
    return _select_numeric({name: source[name].tolist() for name in source.colnames}, "columns")


def load_user_columns(conn: Connection, cuts: Cuts) -> ColumnValues:
    """Return the columns of ``cuts``, stored and queried, by each supernova's main name."""
    queried = _run_query(conn, cuts.query) if cuts.query else {}
    if shared_names := queried.keys() & cuts.column_values.keys():
        raise ChandleryError(f"{min(shared_names)} is in both columns and query: rename one.")
    if not (columns := cuts.column_values | queried):
        return {}
    keys = {name: make_name_key(name) for name in set().union(*columns.values())}
    statement = text("SELECT name_key, name FROM survey.alias WHERE name_key = ANY(:keys)")
    rows = conn.execute(statement, {"keys": list(keys.values())})
    main_names = {row.name_key: row.name for row in rows}
    matched: ColumnValues = {column: {} for column in columns}
    for column, values in columns.items():
        for name, value in values.items():
            main_name = main_names.get(keys[name])
            if main_name and matched[column].setdefault(main_name, value) != value:
                raise ChandleryError(
                    f"{column} has two values for {main_name}, under different names: keep one."
                )
    return matched


def _run_query(conn: Connection, query: str) -> ColumnValues:
    try:
        table = run_sample_query(conn, query)
    except QueryError as error:
        raise QueryError(f"The query {query[:200]!r} failed: {error}") from None
    if len(set(table.columns)) < len(table.columns):
        raise ChandleryError("Two columns of the query have the same name: rename one with AS.")
    return _select_numeric({name: table[name] for name in table.columns}, "The query")


def _select_numeric(cells: dict[str, list[Any]], source: str) -> ColumnValues:
    if "name" not in cells:
        raise ChandleryError(f"{source} needs a column called name, with supernovae's names.")
    numeric = {
        column: [math.nan if cell is None else float(cell) for cell in values]
        for column, values in cells.items()
        if column != "name"
        and all(isinstance(cell, int | float | Decimal | None) for cell in values)
    }
    names = [name.decode() if isinstance(name, bytes) else str(name) for name in cells["name"]]
    return _index_by_name(names, numeric, source)


def _index_by_name(names: Sequence[str], columns: dict[str, Any], source: str) -> ColumnValues:
    if not columns:
        raise ChandleryError(f"{source} has no numeric column.")
    if (value_count := len(names) * len(columns)) > MAX_VALUES:
        raise ChandleryError(f"{source} has {value_count:,} values; the limit is {MAX_VALUES:,}.")
    seen_keys = set()
    for name in names:
        if (key := make_name_key(name)) in seen_keys:
            raise ChandleryError(f"{source} has several rows for {name}: give one per supernova.")
        seen_keys.add(key)
    return {
        column: {
            name: float(value)
            for name, value in zip(names, values, strict=True)
            if math.isfinite(value)
        }
        for column, values in columns.items()
    }
