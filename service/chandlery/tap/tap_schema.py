"""The tables that TAP publishes, and TAP_SCHEMA, which describes them.

TAP_SCHEMA is not stored. A query gets its rows as a literal, so it needs no further privilege.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from psycopg import sql
from sqlalchemy import Connection, inspect

from chandlery.access.errors import QueryError
from chandlery.db.schema_reference import list_schema_objects
from chandlery.tap.datatypes import get_datatype
from chandlery.tap.fields import Field, build_field

SCHEMA_DESCRIPTIONS = {
    "survey": "The current data of this survey of Type Ia supernovae.",
    "TAP_SCHEMA": "The tables and columns of this service.",
}

# Section 4 of TAP 1.1: each table's description and columns.
_METADATA_TABLES = {
    "schemas": ("The schemas.", "schema_name utype description schema_index"),
    "tables": ("The tables.", "schema_name table_name table_type utype description table_index"),
    "columns": (
        "The columns of the tables.",
        "table_name column_name datatype arraysize xtype size description utype unit ucd "
        "indexed principal std column_index",
    ),
    "keys": ("Foreign keys.", "key_id from_table target_table description utype"),
    "key_columns": ("The columns of foreign keys.", "key_id from_column target_column"),
}
# Each foreign key's table and column, and those that it references.
_METADATA_KEYS = (
    ("tables", "schema_name", "schemas", "schema_name"),
    ("columns", "table_name", "tables", "table_name"),
    ("keys", "from_table", "tables", "table_name"),
    ("keys", "target_table", "tables", "table_name"),
    ("key_columns", "key_id", "keys", "key_id"),
)
_INTEGER_COLUMN = re.compile(r"\w+_index|size|indexed|principal|std")


@dataclass(frozen=True, slots=True)
class ForeignKey:
    from_table: str
    from_column: str
    target_table: str
    target_column: str


@dataclass(frozen=True, slots=True)
class Table:
    schema: str
    name: str
    """Qualified by the schema."""
    description: str
    fields: Sequence[Field]
    foreign_keys: Sequence[ForeignKey] = ()


def list_tables(conn: Connection) -> list[Table]:
    """Return the views of the schema `survey`, and then the tables of TAP_SCHEMA."""
    view_names = inspect(conn).get_view_names("survey")
    tables = [
        Table(
            "survey",
            f"survey.{view.name}",
            view.description,
            [build_field(*column) for column in view.columns],
        )
        for view in list_schema_objects(conn)
        if view.name in view_names
    ]
    for name, (description, _) in _METADATA_TABLES.items():
        types = _get_column_types(name)
        fields = [Field(column, get_datatype(type_name)) for column, type_name in types.items()]
        keys = [
            ForeignKey(f"TAP_SCHEMA.{name}", column, f"TAP_SCHEMA.{target}", target_column)
            for source, column, target, target_column in _METADATA_KEYS
            if source == name
        ]
        tables.append(Table("TAP_SCHEMA", f"TAP_SCHEMA.{name}", description, fields, keys))
    return tables


def build_metadata_query(name: str, tables: Sequence[Table]) -> str:
    """Return SQL for the rows of the table ``name`` of TAP_SCHEMA."""
    if name not in _METADATA_TABLES:
        raise QueryError(f"There is no table TAP_SCHEMA.{name}.")
    records = sql.quote(json.dumps(list(_iterate_records(name, tables)), ensure_ascii=False))
    columns = ", ".join(" ".join(column) for column in _get_column_types(name).items())
    return f"SELECT * FROM json_to_recordset({records}) AS records ({columns})"


def _get_column_types(table_name: str) -> dict[str, str]:
    return {
        name: "integer" if _INTEGER_COLUMN.fullmatch(name) else "text"
        for name in _METADATA_TABLES[table_name][1].split()
    }


def _iterate_records(name: str, tables: Sequence[Table]) -> Iterator[dict[str, object]]:
    match name:
        case "schemas":
            for index, (schema, description) in enumerate(SCHEMA_DESCRIPTIONS.items()):
                yield {"schema_name": schema, "description": description, "schema_index": index}
        case "tables":
            for index, table in enumerate(tables):
                yield {
                    "schema_name": table.schema,
                    "table_name": table.name,
                    "table_type": "view",
                    "description": table.description,
                    "table_index": index,
                }
        case "keys" | "key_columns":  # json_to_recordset takes the columns of each
            for key in (key for table in tables for key in table.foreign_keys):
                yield {"key_id": f"{key.from_table}.{key.from_column}", **asdict(key)}
        case "columns":
            for table in tables:
                for index, field in enumerate(table.fields):
                    yield {
                        "table_name": table.name,
                        "column_name": field.adql_name,
                        "datatype": field.datatype.name,
                        "arraysize": field.datatype.arraysize,
                        "xtype": field.datatype.xtype,
                        "description": field.description,
                        "unit": field.unit,
                        "ucd": field.ucd,
                        "indexed": 0,
                        "principal": 1,
                        "std": int(table.schema == "TAP_SCHEMA"),
                        "column_index": index,
                    }
