"""A user's selection of the current basis. Each function returns the summary of that basis."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy import Connection

from chandlery.backend import Backend
from chandlery.fpca.bases import (
    activate_stored_basis,
    import_and_activate_basis,
    train_and_activate_basis,
)
from chandlery.fpca.listings import list_bases
from chandlery.results.table import ResultTable
from chandlery_pipelines.fpca.settings import BasisKind

type WaitFunction = Callable[[Backend], None]


def select_trained_basis(
    backend: Backend, kind: BasisKind, wait: WaitFunction = Backend.wait_for_workers
) -> ResultTable:
    """Wait for pending tasks, then train a basis and make it current."""
    wait(backend)
    return _select_basis(backend, lambda conn: train_and_activate_basis(conn, kind))


def select_published_basis(
    backend: Backend,
    directory: Path,
    kind: BasisKind,
    wait: WaitFunction = Backend.wait_for_workers,
) -> ResultTable:
    """Wait for pending tasks, then make the templates in ``directory`` current."""
    wait(backend)
    return _select_basis(backend, lambda conn: import_and_activate_basis(conn, directory, kind))


def select_stored_basis(
    backend: Backend, number: int, wait: WaitFunction | None = None
) -> ResultTable:
    """Make basis ``number`` current. No pending task affects it, so ``wait`` is optional."""
    if wait:
        wait(backend)
    return _select_basis(backend, lambda conn: activate_stored_basis(conn, number))


def _select_basis(backend: Backend, activate: Callable[[Connection], int]) -> ResultTable:
    return backend.read(list_bases, backend.run_with_retry(activate))
