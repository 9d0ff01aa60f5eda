"""The reference to the public schema, generated from its comments."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, text


@dataclass(frozen=True, slots=True)
class SchemaObject:
    """A view, a function, or the type of a function's rows."""

    name: str
    signature: str | None
    description: str
    columns: Sequence[Sequence[str]]
    """Name, type and comment. A function has those of its result."""
    is_row_type: bool


def list_schema_objects(conn: Connection) -> list[SchemaObject]:
    query = text("""
        WITH relation AS (
            SELECT relname, relkind, reltype, obj_description(oid, 'pg_class') AS about,
                   ARRAY(SELECT ARRAY[CAST(attname AS text), format_type(atttypid, NULL),
                                      col_description(oid, attnum)]
                         FROM pg_attribute WHERE attrelid = oid AND attnum > 0 ORDER BY attnum
                   ) AS columns
            FROM pg_class WHERE relnamespace = 'survey'::regnamespace
        )
        SELECT relname, NULL, about, columns, relkind = 'c' FROM relation WHERE about IS NOT NULL
        UNION ALL
        SELECT proname,
               format('survey.%s(%s) → %s', proname, pg_get_function_arguments(oid),
                      pg_get_function_result(oid)),
               obj_description(oid, 'pg_proc'),
               coalesce(columns, ARRAY(
                   SELECT ARRAY[name, format_type(type, NULL), '']
                   FROM unnest(proargnames, proallargtypes, proargmodes) AS a (name, type, mode)
                   WHERE mode IN ('t', 'o'))),
               false
        FROM pg_proc LEFT JOIN relation ON reltype = prorettype
        WHERE pronamespace = 'survey'::regnamespace
    """)
    return sorted(
        (SchemaObject(*row) for row in conn.execute(query)),
        key=lambda schema_object: schema_object.name,
    )


def render_schema_reference(conn: Connection) -> str:
    lines = [
        "# Schema reference",
        "",
        "The views and functions of the schema `survey`. `chandlery schema` writes this page from",
        "the comments in the database, which `\\d+ survey.NAME` also shows in psql. Units are in",
        "square brackets. A missing value is NULL.",
    ]
    for schema_object in list_schema_objects(conn):
        lines += ["", f"## {schema_object.name}", "", schema_object.description]
        if schema_object.signature:
            lines += [
                "",
                "```",
                schema_object.signature.replace("double precision", "float8"),
                "```",
            ]
            continue  # The signature names its columns, or the type that has them.
        lines += ["", "| Column | Type | Meaning |", "|---|---|---|"]
        for name, kind, comment in schema_object.columns:
            cells = f"`{name}`", kind.replace("double precision", "float8"), comment
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join([*lines, ""])
