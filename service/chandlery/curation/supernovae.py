"""Corrections of the names and properties of supernovae."""

import math
from typing import Any

from sqlalchemy import Connection, text

from chandlery.curation.actions import CurationAction
from chandlery.curation.audit_log import CurationNote, record_correction
from chandlery.db.locks import lock_inputs
from chandlery.supernovae.lookup import find_supernova
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.names import format_name, make_name_key
from chandlery_pipelines.readers.common.claims import CLAIM_BOUNDS
from chandlery_pipelines.readers.common.values import normalize_sn_type, parse_number
from chandlery_pipelines.records import Claim

_RANGES = {key: bounds for key, bounds in CLAIM_BOUNDS.items() if key not in ("z", "mw_ebv_err")}
_RANGES |= {"mw_ebv": (math.ulp(0), CLAIM_BOUNDS["mw_ebv"][1]), "ra": (0, 360), "dec": (-90, 90)}
_REQUIRED_WITH = {
    "ra": {"dec"},
    "dec": {"ra"},
    "z_err": {"z_helio", "z_cmb"},
    "v_pec_err": {"v_pec"},
}


def set_properties(
    conn: Connection, note: CurationNote, /, name: str, provisional: bool = False, **properties: Any
) -> int:
    """Override the values of some fields of `Claim` that files have stated so far.

    A later claim that conflicts with the setting is reported, or replaces it if ``provisional``.
    """
    lock_inputs(conn)
    supernova_id, _ = find_supernova(conn, name)
    # Attach the claim to this alias, not to the main name, so that it follows the alias in a split.
    query = text("SELECT alias FROM survey.alias WHERE name_key = :key")
    name = conn.scalar(query, {"key": make_name_key(name)})
    if not properties:
        raise ChandleryError("Give at least one value to set.")
    for key, value in properties.items():
        properties[key] = (
            _validate_type(value) if key == "sn_type" else _validate_number(key, value)
        )
        if key in _REQUIRED_WITH and not _REQUIRED_WITH[key] & properties.keys():
            raise ChandleryError(f"{key} needs {' or '.join(sorted(_REQUIRED_WITH[key]))} with it.")
    details = properties | ({"provisional": True} if provisional else {})
    return _find_repeated_setting(conn, supernova_id, details) or record_correction(
        conn, note, CurationAction.SET, name, details, claims=[Claim(name, **properties)]
    )


def add_alias(conn: Connection, note: CurationNote, name: str, alias: str) -> int:
    lock_inputs(conn)
    _, name = find_supernova(conn, name)
    query = text("SELECT name FROM survey.alias WHERE name_key = :key")
    if existing_name := conn.scalar(query, {"key": make_name_key(alias)}):
        if existing_name == name and (
            curation_id := _find_link(conn, CurationAction.ALIAS, alias_keys=[make_name_key(alias)])
        ):
            return curation_id
        hint = "" if existing_name == name else " If they are one, use `chandlery curate merge`."
        raise ChandleryError(f"{alias} is already a name of {existing_name}.{hint}")
    alias = format_name(alias)
    return record_correction(
        conn, note, CurationAction.ALIAS, name, {"alias": alias}, claims=[Claim(name, (alias,))]
    )


def merge_supernovae(conn: Connection, note: CurationNote, name: str, other: str) -> int:
    """Merge two supernovae. The result keeps ``name``, unless only ``other`` is an IAU name."""
    lock_inputs(conn)
    keys = {make_name_key(name), make_name_key(other)}
    (_, name), (_, other) = find_supernova(conn, name), find_supernova(conn, other)
    if name == other:
        if len(keys) == 2 and (curation_id := _find_link(conn, CurationAction.MERGE, [*keys])):
            return curation_id
        raise ChandleryError(f"Those are already one supernova, {name}.")
    return record_correction(
        conn, note, CurationAction.MERGE, name, {"with": other}, claims=[Claim(name, (other,))]
    )


def separate_names(conn: Connection, note: CurationNote, name: str, other: str) -> int:
    """Split two names that a file's alias or a match by position links."""
    lock_inputs(conn)
    keys = sorted({make_name_key(name), make_name_key(other)})
    query = text("""
        SELECT min(curation_id) FROM store.curation
        WHERE action = 'separate' AND undone_at IS NULL
          AND details -> 'keys' = to_jsonb(CAST(:keys AS text[]))
    """)
    curation_id = conn.scalar(query, {"keys": keys})
    if curation_id is None:
        if len(keys) < 2 or not (
            _has_stated_alias(conn, keys)
            or find_supernova(conn, name) == find_supernova(conn, other)
        ):
            raise ChandleryError(f"{name} and {other} are not two names of one supernova.")
        claims = [Claim(name), Claim(other)]
        curation_id = record_correction(
            conn, note, CurationAction.SEPARATE, format_name(name), {"keys": keys}, claims=claims
        )
    if find_supernova(conn, name) == find_supernova(conn, other):
        raise ChandleryError("A curator joined those names: use `chandlery curate undo`.")
    return curation_id


def _find_repeated_setting(
    conn: Connection, supernova_id: int, details: dict[str, Any]
) -> int | None:
    """Return the id of a setting with ``details`` that no claim about its fields has followed."""
    fields = details.keys() - {"provisional"}
    if fields & {"z_helio", "z_cmb"}:
        fields |= {"z_helio", "z_cmb"}
    query = text("""
        SELECT curation_id, details
        FROM store.alias
        JOIN store.mention USING (name_key)
        JOIN store.current_claim AS claim USING (claim_id)
        LEFT JOIN store.curation USING (curation_id)
        WHERE supernova_id = :id AND jsonb_strip_nulls(to_jsonb(claim)) ?| CAST(:fields AS text[])
        ORDER BY received_at DESC LIMIT 1
    """)
    latest = conn.execute(query, {"id": supernova_id, "fields": list(fields)}).first()
    return latest.curation_id if latest and latest.details == details else None


def _find_link(conn: Connection, action: CurationAction, alias_keys: list[str]) -> int | None:
    """Return the id of the latest ``action`` in effect that added one of ``alias_keys``."""
    query = text("""
        SELECT max(curation_id) FROM store.curation JOIN store.claim USING (curation_id)
        WHERE action = :action AND undone_at IS NULL AND name_keys[2] = ANY(:keys)
    """)
    return conn.scalar(query, {"action": action.value, "keys": alias_keys})


def _has_stated_alias(conn: Connection, keys: list[str]) -> bool:
    query = text("""
        SELECT EXISTS (SELECT FROM store.mention JOIN store.current_claim USING (claim_id)
                       WHERE name_key = ANY(:keys) AND name_keys @> CAST(:keys AS text[]))
    """)
    return conn.scalar(query, {"keys": keys})


def _validate_type(value: str) -> str:
    if (sn_type := normalize_sn_type(value)) is None:
        raise ChandleryError(f"{value!r} is not a type. Examples: Ia, Ia-91bg, II.")
    return sn_type


def _validate_number(key: str, value: object) -> float:
    if key not in _RANGES:
        raise ChandleryError(f"{key} cannot be set. These can: sn_type, {', '.join(_RANGES)}.")
    low, high = _RANGES[key]
    number = parse_number(str(value), key)
    if not low <= number <= high:
        raise ChandleryError(f"{key} must lie between {round(low, 3):g} and {high:g}, not {value}.")
    return number
