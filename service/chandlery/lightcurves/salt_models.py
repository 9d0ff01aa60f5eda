"""The survey's SALT models, and the choice of the active one."""

from sqlalchemy import Connection, text

from chandlery.db.bulk import fetch_rows
from chandlery.db.locks import lock_inputs
from chandlery.db.query import query_table
from chandlery.results.table import ResultTable
from chandlery.supernovae.invalidation import enqueue_all_supernovae
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lightcurves.salt.model import SaltModel

_model_cache: dict[str, SaltModel] = {}


def get_active_model_digest(conn: Connection) -> str | None:
    return conn.scalar(text("SELECT digest FROM survey.salt_model WHERE in_use"))


def load_salt_model(conn: Connection, digest: str) -> SaltModel:
    """Load the model with this ``digest``, cached for the process. Any login can call it."""
    if digest not in _model_cache:
        statement = "SELECT npz FROM survey.salt_surfaces WHERE digest = :digest LIMIT 1"
        _model_cache[digest] = SaltModel.from_bytes(
            fetch_rows(conn, statement, digest=digest)[0].npz
        )
    return _model_cache[digest]


def list_models(conn: Connection) -> ResultTable:
    return query_table(
        conn, "SELECT model, kind, in_use, source FROM survey.salt_model ORDER BY model"
    )


def use_model(conn: Connection, name: str) -> None:
    """Make the model ``name`` active, and enqueue the refit of all supernovae."""
    lock_inputs(conn)
    rows = conn.execute(text("SELECT model, digest FROM survey.salt_model ORDER BY model"))
    digests = {row.model: row.digest for row in rows}
    if name not in digests:
        hint = f"It has: {', '.join(digests)}." if digests else "Add one with `models add`."
        raise ChandleryError(f"The survey has no model called {name}. {hint}")
    conn.execute(
        text("UPDATE store.salt_model SET chosen_at = clock_timestamp() WHERE digest = :digest"),
        {"digest": digests[name]},
    )
    enqueue_all_supernovae(conn)
