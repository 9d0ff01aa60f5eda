"""The SQL that users put in a sample's definition. It runs only under a read-only login."""

import json
from dataclasses import replace

from psycopg import sql
from sqlalchemy import Connection

from chandlery.access.console import run_query_in_snapshot
from chandlery.access.errors import QueryError
from chandlery.access.roles import User
from chandlery.results.table import ResultTable
from chandlery.samples.cuts import Cuts
from chandlery.samples.serialization import serialize_cuts


def set_query_user(conn: Connection, user: User) -> None:
    """Run the SQL of each sample that ``conn`` reads under the login and limits of ``user``."""
    conn.execution_options(query_user=user)


def run_sample_query(conn: Connection, statement: str) -> ResultTable:
    return run_query_in_snapshot(conn, statement, conn.get_execution_options().get("query_user"))


def bind_cuts(conn: Connection, cuts: Cuts) -> str:
    """Return JSON for ``survey.cuts_from``, evaluating ``where`` in the snapshot of ``conn``."""
    document = serialize_cuts(replace(cuts, query=None, column_values={}))
    if cuts.where:
        statement = sql.SQL("SELECT survey.match_condition({}) AS id").format(cuts.where)
        try:
            document["where_ids"] = run_sample_query(conn, statement.as_string())["id"]
        except QueryError as error:
            # The other lines quote the enclosing statement, which the user did not write.
            message, *details = str(error).splitlines()
            message = " ".join([message, *(line for line in details if line.startswith("HINT"))])
            raise QueryError(f"The condition {cuts.where[:200]!r} failed: {message}") from None
    return json.dumps(document)
