"""The current basis."""

from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Connection, text

from chandlery.fpca.status import explain_missing_basis
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.basis import Basis


class StoredBasis(NamedTuple):
    number: int
    basis: Basis


def load_current_basis(conn: Connection) -> StoredBasis | None:
    query = text("SELECT basis, definition FROM survey.fpca_definition WHERE is_current")
    row = conn.execute(query).first()
    return StoredBasis(row.basis, _parse_basis(row.definition)) if row else None


def require_basis(conn: Connection) -> StoredBasis:
    if current := load_current_basis(conn):
        return current
    raise CannotDerive(explain_missing_basis(conn))


def lock_basis_shared(conn: Connection) -> None:
    """Block changes of basis until this transaction ends. Not for read-only transactions."""
    conn.execute(text("LOCK TABLE store.fpca_choice IN ROW SHARE MODE"))


_parse_basis = lru_cache(maxsize=2)(Basis.from_json)
