"""Corrections that wait for the derived data of one supernova only."""

from collections.abc import Callable

from chandlery.backend import Backend
from chandlery.curation.audit_log import CurationNote
from chandlery.supernovae.invalidation import get_supernova_backlog
from chandlery.supernovae.lookup import find_supernova


def submit_correction[T](
    backend: Backend,
    name: str,
    action: Callable[..., T],
    note: CurationNote,
    *arguments: object,
) -> T:
    """Commit ``action(connection, note, *arguments)``; wait until supernova ``name`` is current."""
    with backend.begin() as connection:
        supernova_id, _ = find_supernova(connection, name)
        result = action(connection, note, *arguments)
    backend.wait_for_workers(
        get_backlog=lambda connection: get_supernova_backlog(connection, supernova_id)
    )
    return result
