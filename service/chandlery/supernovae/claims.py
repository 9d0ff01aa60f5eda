"""Storage of claims, and queries for the claims about given names."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import Connection, text

from chandlery.db.bulk import copy_rows, fetch_rows, insert_returning_ids
from chandlery.supernovae.tables import ClaimRow, MentionRow
from chandlery_pipelines.catalog.identity import MATCH_RADIUS
from chandlery_pipelines.catalog.precedence import SourcedClaim
from chandlery_pipelines.names import make_name_key
from chandlery_pipelines.records import Claim

_FIELDS = [field.name for field in fields(Claim)]
_COLUMNS = ", ".join(f'"{name}"' for name in _FIELDS)


def add_claims(conn: Connection, source_key: str, claims: Sequence[tuple[int, Claim]]) -> None:
    """Store claims, each with its ``reading_id`` or ``curation_id``."""
    records: list[dict[str, Any]] = [
        {name: getattr(claim, name) for name in _FIELDS}
        | {
            source_key: source,
            "name_keys": [make_name_key(name) for name in (claim.name, *claim.aliases)],
        }
        for source, claim in claims
    ]
    ids = insert_returning_ids(conn, ClaimRow, records)
    mentions = {
        (key, id_) for id_, record in zip(ids, records, strict=True) for key in record["name_keys"]
    }
    copy_rows(conn, MentionRow, ("name_key", "claim_id"), mentions)


def load_name_keys_in_files(conn: Connection, file_ids: Collection[int]) -> set[str]:
    """Load the name keys in any reading of the files ``file_ids``."""
    query = """
        SELECT unnest(name_keys) FROM store.claim JOIN store.reading USING (reading_id)
        WHERE file_id = ANY(:file_ids)
    """
    return set(conn.scalars(text(query), {"file_ids": list(file_ids)}))


def find_related_name_keys(conn: Connection, keys: Collection[str]) -> set[str]:
    """Expand ``keys`` to all name keys that are, or could be, merged with one of them."""
    query = text("""
        WITH mentioning AS MATERIALIZED (
            SELECT DISTINCT name_keys, ra, "dec"
            FROM store.mention JOIN store.current_claim USING (claim_id)
            WHERE name_key = ANY(:keys)
        )
        SELECT unnest(name_keys) FROM mentioning
        UNION
        SELECT near.name_keys[1]
        FROM mentioning, LATERAL (
            SELECT name_keys FROM store.claim
            WHERE "dec" BETWEEN mentioning.dec - :radius / 3600 AND mentioning.dec + :radius / 3600
              AND survey.separation(ra, "dec", mentioning.ra, mentioning.dec) <= :radius
            OFFSET 0
        ) AS near
        UNION
        SELECT sibling.name_key
        FROM store.alias JOIN store.alias AS sibling USING (supernova_id)
        WHERE alias.name_key = ANY(:keys)
    """)
    related_keys: set[str] = set()
    while keys:
        related_keys.update(keys)
        keys = set(conn.scalars(query, {"keys": list(keys), "radius": MATCH_RADIUS})) - related_keys
    return related_keys


def load_sourced_claims(conn: Connection, keys: Collection[str]) -> list[SourcedClaim]:
    """Load the current claims that mention ``keys``, in order of arrival."""
    rows = fetch_rows(
        conn,
        f"""
        SELECT source, curation_id IS NOT NULL AS curated, provisional, source_id, version,
               {_COLUMNS}
        FROM (
            -- Reading a file again with other options does not make an unchanged claim new.
            SELECT *, min(received_at) OVER (
                PARTITION BY version, curation_id, name_keys[1], ra, z_helio, z_cmb, mw_ebv, sn_type
            ) AS first_received_at
            FROM store.sourced_claim
            WHERE claim_id IN (SELECT claim_id FROM store.mention WHERE name_key = ANY(:keys))
        ) AS claim
        WHERE is_current ORDER BY first_received_at, version, claim_id
        """,
        keys=list(keys),
    )
    return [
        SourcedClaim(Claim(name, tuple(aliases), *properties), *row[:5])
        for row in rows
        for name, aliases, *properties in [row[5:]]
    ]


def load_first_epochs(conn: Connection, keys: Collection[str]) -> dict[str, float]:
    """Load the earliest MJD of each of ``keys``, among its spectra and its light curves.

    A light curve is dated by its most significant point: forced photometry starts years earlier.
    """
    query = text("""
        SELECT name_key, min(mjd) FROM (
            SELECT reading_id, name_key, mjd FROM store.spectrum
            UNION ALL
            SELECT reading_id, name_key, (
                SELECT mjd FROM store.point
                WHERE light_curve_id = light_curve.light_curve_id AND flux >= 5 * flux_err
                ORDER BY flux / flux_err DESC, mjd LIMIT 1)
            FROM store.light_curve
        ) AS observation JOIN store.reading USING (reading_id)
        WHERE name_key = ANY(:keys) AND is_current AND mjd IS NOT NULL GROUP BY name_key
    """)
    return dict(conn.execute(query, {"keys": list(keys)}).all())
