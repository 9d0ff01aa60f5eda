"""Named samples. Only the cuts are saved, so a sample grows with the survey."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, delete, text
from sqlalchemy.dialects.postgresql import insert

from chandlery.access.errors import PermissionDeniedError, QueryError
from chandlery.access.roles import Role, User
from chandlery.results.table import ResultTable
from chandlery.samples.conditions import bind_cuts, set_query_user
from chandlery.samples.cuts import Cuts
from chandlery.samples.resolution import load_saved_cuts, resolve_cuts
from chandlery.samples.screening import screen_supernovae
from chandlery.samples.serialization import deserialize_cuts, serialize_cuts, summarize_cuts
from chandlery.samples.tables import SavedSampleRow
from chandlery.samples.user_columns import load_user_columns
from chandlery_pipelines.errors import ChandleryError

MAX_NAME_LENGTH = 100
MAX_USER_SAMPLES = 20
"""For each user of the web site: the page of a supernova screens it against every sample."""


def save_sample(
    conn: Connection, name: str, cuts: Cuts, replace: bool = False, saved_by: str | None = None
) -> None:
    """Save ``cuts`` as ``name``. Other cuts of that name are an error, unless ``replace``."""
    if not 0 < len(name.strip()) <= MAX_NAME_LENGTH or not name.isprintable():
        raise ChandleryError(f"A sample's name needs 1 to {MAX_NAME_LENGTH} printable characters.")
    statement = insert(SavedSampleRow).values(
        sample=name, cuts=serialize_cuts(cuts), saved_by=saved_by
    )
    if replace:
        values = {"cuts": statement.excluded.cuts, "saved_by": saved_by}
        conn.execute(statement.on_conflict_do_update(index_elements=["sample"], set_=values))
        return
    conn.execute(statement.on_conflict_do_nothing())
    if load_saved_cuts(conn, name) != cuts:
        raise ChandleryError(
            f"A sample with other cuts is already saved as {name!r}. Choose another name, or "
            "replace it (--replace), which also changes what its schedules rank."
        )


def save_sample_from_options(
    conn: Connection,
    name: str,
    options: Mapping[str, Any],
    saved: str | None = None,
    replace: bool = False,
    user: User | None = None,
) -> None:
    """Resolve and save cuts. ``user`` is the author, if the request comes from the web site."""
    if user:
        set_query_user(conn, user)
        _check_user_may_save(conn, user, name, replace)
    cuts = resolve_cuts(conn, options, saved)
    # Invalid SQL must fail now, and not in a worker.
    bind_cuts(conn, cuts)
    load_user_columns(conn, cuts)
    if user:
        check_user_may_store_sql(conn, user, cuts)
    save_sample(conn, name, cuts, replace, user.name if user else None)


def check_user_may_store_sql(conn: Connection, user: User, cuts: Cuts) -> None:
    """Require a curator for SQL that no saved sample has: other logins will run it later."""
    if user.has_role(Role.CURATOR):
        return
    saved_cuts = load_saved_samples(conn).values()
    stored_sql = {statement for other in saved_cuts for statement in (other.where, other.query)}
    if {cuts.where, cuts.query} - {None, *stored_sql}:
        raise PermissionDeniedError(
            "Only a curator can save or rank a sample with a new SQL condition, since the service "
            "runs it again for other users. List the supernovae in `only`, or ask a curator."
        )


def _check_user_may_save(conn: Connection, user: User, name: str, replace: bool) -> None:
    authors = load_sample_authors(conn)
    if name not in authors and list(authors.values()).count(user.name) >= MAX_USER_SAMPLES:
        raise ChandleryError(
            f"You have saved {MAX_USER_SAMPLES} samples, which is the limit. Replace one of them."
        )
    if replace and name in authors and not user.can_change(authors[name]):
        raise PermissionDeniedError(
            f"Only the user who saved {name!r}, or a curator, can replace it."
        )


def load_sample_authors(conn: Connection) -> dict[str, str | None]:
    """Return the author of each saved sample: None if it was not saved on the web site."""
    rows = conn.execute(text("SELECT sample, saved_by FROM survey.saved_sample ORDER BY sample"))
    return {row.sample: row.saved_by for row in rows}


def remove_sample(conn: Connection, name: str) -> None:
    load_saved_cuts(conn, name)  # Raises an error if there is no such sample.
    conn.execute(delete(SavedSampleRow).where(SavedSampleRow.sample == name))


def load_saved_samples(conn: Connection) -> dict[str, Cuts]:
    rows = conn.execute(text("SELECT sample, cuts FROM survey.saved_sample ORDER BY sample"))
    return {name: deserialize_cuts(document) for name, document in rows}


def list_samples(conn: Connection) -> ResultTable:
    """List each sample with its size, which is None if its condition fails."""
    rows, notes = [], []
    for name, cuts in load_saved_samples(conn).items():
        try:
            size = len(screen_supernovae(conn, cuts).members.rows)
        except QueryError as error:
            size = None
            notes.append(f"{name}: {error}")
        document = serialize_cuts(cuts)
        if document.pop("column_values", None):
            document["columns"] = summarize_cuts(cuts)["columns"]
        rows.append((name, size, document))
    return ResultTable(("sample", "n", "cuts"), rows, notes=notes)
