import importlib
import pkgutil

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

import chandlery
from chandlery.db import schema
from chandlery.db.models import Model

ADQL_RESERVED = {"value", "time", "date", "distance", "size", "position"}


def test_models_and_migrations_have_not_drifted(backend):
    for module in pkgutil.walk_packages(chandlery.__path__, "chandlery."):
        if module.name.endswith(".tables"):
            importlib.import_module(module.name)
    options = {
        "include_schemas": True,
        "include_name": lambda name, kind, _: kind != "schema" or name == "store",
    }
    with backend.begin() as conn:
        assert (
            compare_metadata(MigrationContext.configure(conn, opts=options), Model.metadata) == []
        )


def test_the_head_read_from_file_names_is_alembics():
    assert (
        ScriptDirectory(str(schema.MIGRATIONS_DIRECTORY)).get_current_head() == schema.HEAD_REVISION
    )


@pytest.mark.parametrize(
    ("revision", "advice"), [("0000", "chandlery migrate"), ("9999", "newer Chandlery")]
)
def test_a_schema_of_another_version_is_refused_with_the_fix(backend, cli, revision, advice):
    with backend.begin() as conn:
        conn.execute(text("UPDATE alembic_version SET version_num = :r"), {"r": revision})
    result = cli("problems")
    assert result.code == 1
    assert advice in result.err


def test_every_public_column_has_a_comment_and_a_name_that_adql_allows(backend):
    with backend.begin() as conn:
        columns = conn.execute(
            text("""
                SELECT relname, attname, col_description(attrelid, attnum) AS comment
                FROM pg_attribute JOIN pg_class ON oid = attrelid
                WHERE relnamespace = 'survey'::regnamespace AND relkind = 'v' AND attnum > 0
            """)
        ).all()
    assert columns
    assert [row for row in columns if not row.comment or row.attname in ADQL_RESERVED] == []
