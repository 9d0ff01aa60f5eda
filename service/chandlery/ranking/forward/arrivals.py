"""The supernovae that have joined a run's sample since the run, and their order of arrival."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, text

from chandlery.db.bulk import fetch_rows
from chandlery.ranking.inputs.loading import SampleMember, find_member, load_members
from chandlery.ranking.runs.lookup import StoredRun
from chandlery_pipelines.arrays import Strings
from chandlery_pipelines.names import make_name_key

_MAX_CACHED_SAMPLES = 100
_keys_by_digest: dict[str, Strings] = {}
"""The result of ``_load_original_keys``, by the digest of a run's inputs."""


def list_new_members(
    conn: Connection, runs: Sequence[StoredRun], changed_id: int
) -> list[list[SampleMember]]:
    """List the new members of each of ``runs``, which have equal cuts.

    Unless ``changed_id`` is 0, only that supernova is considered. One that has been renamed or
    merged since a run is recognized by its aliases.
    """
    cuts = runs[0].request.cuts
    if changed_id:
        members = [member] if (member := find_member(conn, cuts, changed_id)) else []
    else:
        members, _ = load_members(conn, cuts)
    query = "SELECT name_key, supernova_id FROM store.alias WHERE supernova_id = ANY(:ids)"
    aliases = fetch_rows(conn, query, ids=[member.supernova_id for member in members])
    keys = np.array([alias.name_key for alias in aliases], str)
    ids = np.array([alias.supernova_id for alias in aliases], int)
    new_members = []
    for run in runs:
        original_keys = _load_original_keys(conn, run.run_id)
        is_original = original_keys.take(original_keys.searchsorted(keys), mode="clip") == keys
        original_ids = set(ids[is_original].tolist())
        new_members.append(
            [member for member in members if member.supernova_id not in original_ids]
        )
    return new_members


def _load_original_keys(conn: Connection, run_id: int) -> Strings:
    """Return the sorted name keys of the supernovae that passed a run's cuts, left out or not."""
    digest = conn.scalar(text("SELECT digest FROM store.run WHERE run_id = :id"), {"id": run_id})
    if digest not in _keys_by_digest:
        if len(_keys_by_digest) >= _MAX_CACHED_SAMPLES:
            _keys_by_digest.popitem()
        query = text("SELECT names || left_out FROM store.run_result WHERE run_id = :id")
        names = conn.scalar(query, {"id": run_id})
        _keys_by_digest[digest] = np.sort([make_name_key(name) for name in names])
    return _keys_by_digest[digest]


def sort_by_arrival(
    conn: Connection, stored_names: list[str], new_names: list[str], changed_id: int
) -> list[int]:
    """Return indices into ``stored_names + new_names``, without a stored name of ``changed_id``."""
    query = text("""
        SELECT listed.position - 1
        FROM unnest(CAST(:names AS text[])) WITH ORDINALITY AS listed (name, position),
             survey.lookup(listed.name) AS supernova JOIN survey.salt_fit USING (supernova_id)
        WHERE preferred AND (listed.position > :stored_count OR supernova_id <> :id)
        ORDER BY first_seen, t0, supernova.name
    """)
    names = stored_names + new_names
    parameters = {"names": names, "stored_count": len(stored_names), "id": changed_id}
    return list(conn.scalars(query, parameters))
