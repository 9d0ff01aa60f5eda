"""Recomputation of supernovae and their aliases after a change to the claims."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial

from sqlalchemy import Connection, bindparam, delete, func, text, update

from chandlery.db.bulk import copy_rows, insert_returning_ids
from chandlery.db.locks import lock_inputs
from chandlery.supernovae.claims import (
    find_related_name_keys,
    load_first_epochs,
    load_sourced_claims,
)
from chandlery.supernovae.file_versions import link_file_versions
from chandlery.supernovae.invalidation import enqueue_supernovae
from chandlery.supernovae.lookup import load_supernovae
from chandlery.supernovae.points import DuplicateCounts, update_current_points
from chandlery.supernovae.reddening import fill_missing_reddening
from chandlery.supernovae.spectra import update_current_spectra
from chandlery.supernovae.tables import AliasRow, SupernovaRow
from chandlery.work.queue import enqueue_tasks
from chandlery.work.task_types import NEW_MEMBERS
from chandlery_pipelines.catalog.consensus import Supernova, compute_consensus
from chandlery_pipelines.catalog.identity import Identity, group_identities


@dataclass(frozen=True, slots=True)
class IdentityResolution:
    new_supernova_ids: Sequence[int]
    duplicate_counts: Mapping[int, DuplicateCounts]
    """By reading id."""
    notes: Sequence[str]
    """Messages for the user about new matches by position and superseded spectra."""


def resolve_identities(conn: Connection, keys: Collection[str]) -> IdentityResolution:
    """Recompute the supernovae related to the name ``keys``, and enqueue their derivations.

    The caller must hold `lock_inputs`.
    """
    keys = list(find_related_name_keys(conn, keys))
    identities = group_identities(
        load_sourced_claims(conn, keys),
        _load_separated_pairs(conn),
        partial(load_first_epochs, conn),
    )
    supernovae = fill_missing_reddening(
        conn,
        [
            compute_consensus(identity.name, identity.claims, identity.conflicts)
            for identity in identities
        ],
    )
    deleted_aliases = conn.execute(
        text(
            "DELETE FROM store.alias WHERE name_key = ANY(:keys) RETURNING name_key, supernova_id"
        ),
        {"keys": keys},
    )
    previous_ids: dict[str, int] = dict(deleted_aliases.all())

    inherited_ids = _inherit_ids(identities, previous_ids)
    ids = _save_supernovae(conn, supernovae, inherited_ids, set(previous_ids.values()))
    copy_rows(
        conn,
        AliasRow,
        ("name_key", "alias", "supernova_id"),
        [
            (*alias, id_)
            for identity, id_ in zip(identities, ids, strict=True)
            for alias in identity.aliases.items()
        ],
    )
    notes = [*_describe_new_matches(identities, previous_ids), *update_current_spectra(conn, keys)]
    duplicate_counts = update_current_points(conn, ids)
    enqueue_supernovae(conn, ids)
    if set(previous_ids.values()) - set(ids):
        enqueue_tasks(conn, NEW_MEMBERS)  # a deleted supernova may be in a forward record
    return IdentityResolution(sorted(set(ids) - set(inherited_ids)), duplicate_counts, notes)


def resolve_all_identities(conn: Connection) -> None:
    lock_inputs(conn)
    link_file_versions(conn, conn.scalars(text("SELECT file_id FROM store.file")).all())
    resolve_identities(conn, conn.scalars(text("SELECT name_key FROM store.alias")).all())


def _load_separated_pairs(conn: Connection) -> list[frozenset[str]]:
    query = "SELECT details FROM store.curation WHERE action = 'separate' AND undone_at IS NULL"
    return [frozenset(details["keys"]) for details in conn.scalars(text(query))]


def _inherit_ids(
    identities: Sequence[Identity], previous_ids: Mapping[str, int]
) -> list[int | None]:
    """Give each identity the lowest id that its names had, which preserves its derived data."""
    available_ids = set(previous_ids.values())
    ids: list[int | None] = []
    for identity in identities:
        candidate_ids = available_ids & {
            previous_ids[key] for key in identity.aliases if key in previous_ids
        }
        ids.append(min(candidate_ids, default=None))
        available_ids.discard(min(candidate_ids, default=0))
    return ids


def _save_supernovae(
    conn: Connection, supernovae: Sequence[Supernova], ids: Sequence[int | None], old_ids: set[int]
) -> list[int]:
    row = SupernovaRow
    stored = load_supernovae(conn, old_ids)
    pairs = list(zip(ids, supernovae, strict=True))
    if obsolete_ids := old_ids - set(ids):
        conn.execute(delete(row).where(row.supernova_id == func.any(list(obsolete_ids))))
    changed_records = [
        asdict(supernova) | {"id": id_}
        for id_, supernova in pairs
        if id_ and supernova != stored[id_]
    ]
    if changed_records:
        conn.execute(update(row).where(row.supernova_id == bindparam("id")), changed_records)
    new_records = [asdict(supernova) for id_, supernova in pairs if id_ is None]
    inserted_ids = iter(insert_returning_ids(conn, row, new_records))
    return [id_ or next(inserted_ids) for id_ in ids]


def _describe_new_matches(
    identities: Sequence[Identity], previous_ids: Mapping[str, int]
) -> list[str]:
    spellings = {key: alias for identity in identities for key, alias in identity.aliases.items()}
    notes = []
    for identity in identities:
        for match in (*identity.position_matches, *identity.undated_matches):
            id_a, id_b = map(previous_ids.get, match.keys)
            is_merged = match in identity.position_matches
            if id_a is None or id_b is None or (id_a == id_b) != is_merged:
                outcome = (
                    f"and are taken to be one supernova, {identity.name}"
                    if is_merged
                    else "but their dates differ or are unknown, so they are kept as two "
                    "supernovae. `chandlery curate merge` makes them one"
                )
                names = " and ".join(spellings[key] for key in match.keys)
                notes.append(f"{names} lie {match.arcsec:.1f} arcsec apart, {outcome}.")
    return notes
