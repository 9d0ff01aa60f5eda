"""Views, functions and types. They hold no data, so they are source code and not migrations.

Each subject keeps its definitions in ``.sql`` files beside its Python modules. A file lists the
files that must run before it in a ``-- requires:`` comment. To share a value with Python, it
names a mapping in a ``-- constants: module:name`` comment, and writes ``{{key}}``.
"""

import pkgutil
import re
from collections.abc import Iterator
from contextlib import contextmanager
from graphlib import TopologicalSorter
from pathlib import Path

from psycopg import sql
from sqlalchemy import Connection, text

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_REQUIRES = re.compile(r"^-- requires:(.*)$", re.MULTILINE)
_CONSTANTS = re.compile(r"^-- constants: (\S+)$", re.MULTILINE)
_CREATE = re.compile(r"^CREATE (VIEW|FUNCTION|PROCEDURE|TYPE) ([\w.]+)", re.MULTILINE)

_GRANTS = text("""
    SELECT format('%I.%I', nspname, relname) AS view_name,
           format('GRANT %s ON %I.%I TO %s%s', privilege_type, nspname, relname,
                  CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END,
                  CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) AS statement
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace, aclexplode(relacl)
    WHERE nspname IN ('store', 'survey') AND relkind = 'v' AND grantee <> relowner
""")


@contextmanager
def recreate_definitions(conn: Connection) -> Iterator[None]:
    """Drop the definitions, let the block change the tables, and create the current ones.

    Views keep their grants. An operator's object that depends on one makes the drop fail.
    """
    grants = conn.execute(_GRANTS).all()
    _drop_definitions(conn)
    yield
    _create_definitions(conn)
    for view_name, statement in grants:
        if _has_relation(conn, view_name):
            execute_script(conn, statement)


def execute_script(conn: Connection, script: str) -> None:
    """Run SQL statements verbatim, without parameter substitution."""
    conn.exec_driver_sql(script, execution_options={"no_parameters": True})


def _has_relation(conn: Connection, name: str) -> bool:
    return conn.scalar(text("SELECT to_regclass(:name) IS NOT NULL"), {"name": name})


def _drop_definitions(conn: Connection) -> None:
    if _has_relation(conn, "store.definition"):
        rows = conn.execute(text("DELETE FROM store.definition RETURNING ordinal, kind, name"))
        for _, kind, name in sorted(rows, reverse=True):
            execute_script(conn, f"DROP {kind} IF EXISTS {name}")


def _create_definitions(conn: Connection) -> None:
    script = "\n".join(map(_substitute_constants, _read_scripts()))
    execute_script(conn, script)
    conn.execute(
        text("INSERT INTO store.definition VALUES (:ordinal, :kind, :name)"),
        [
            {"ordinal": ordinal, "kind": kind, "name": name}
            for ordinal, (kind, name) in enumerate(_CREATE.findall(script))
        ],
    )


def _read_scripts() -> list[str]:
    """Read the package's SQL files in dependency order."""
    scripts = {
        path.relative_to(_PACKAGE_DIRECTORY).as_posix(): path.read_text(encoding="utf-8")
        for path in sorted(_PACKAGE_DIRECTORY.rglob("*.sql"))
        if not path.is_relative_to(_PACKAGE_DIRECTORY / "migrations")
    }
    requirements = {
        name: " ".join(_REQUIRES.findall(script)).split() for name, script in scripts.items()
    }
    return [scripts[name] for name in TopologicalSorter(requirements).static_order()]


def _substitute_constants(script: str) -> str:
    if not (header := _CONSTANTS.search(script)):
        return script
    constants = pkgutil.resolve_name(header[1])
    return re.sub(r"\{\{(\w+)\}\}", lambda key: sql.Literal(constants[key[1]]).as_string(), script)
