"""The columns that describe a table's supernovae, taken only where their meaning is certain."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from chandlery_pipelines.catalog.redshift import count_decimals
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.names import make_name_key
from chandlery_pipelines.options import Equinox, ReadOptions
from chandlery_pipelines.readers.accounting.remarks import (
    Remark,
    Topic,
    find_mention,
    refuse_ambiguous_remarks,
)
from chandlery_pipelines.readers.aliases import split_heading
from chandlery_pipelines.readers.common.claims import CLAIM_BOUNDS, CLAIM_KEYS, make_claim
from chandlery_pipelines.readers.common.values import normalize_sn_type
from chandlery_pipelines.readers.tabular.table import Table, add_line_to_errors
from chandlery_pipelines.records import Claim

_OTHER_REDSHIFT = r"\bphot(?:o-?z|ometric)?\b|km ?/? ?s|peculiar|flow|hubble.diagram"
_OTHER_POSITION = r"^(?!.*\b(?:SN|supernova|transient)\b).*\b(?:host|galaxy)\b|\brad\b|offset"
# What a heading, unit or description says if its column is not the quantity of that name.
_OTHER_MEANINGS = {
    "z": _OTHER_REDSHIFT,
    "z_helio": _OTHER_REDSHIFT,
    "z_cmb": r"\bphot(?:o-?z|ometric)?\b|km ?/? ?s",
    "ra": _OTHER_POSITION,
    "dec": _OTHER_POSITION,
    "ebv": r"host|total|intrinsic|internal|^(?-i:e_)",
    "v_pec": r"(?<![a-z])m ?/ ?s",
    "sn_type": r"host|galaxy|morpholog|hubble",
    "host_log_mass": r"ejecta|nickel|\b(?:56)?Ni\b|halo",
}
_OTHER_REDSHIFT_REMARK = re.compile(
    r"photometric redshift|photo-?z|(?<!not )corrected for (?:pec|\w+ flow)", re.IGNORECASE
)
_GALACTIC = re.compile(r"galactic|milky|\bMW\b|foreground|SFD|schlegel|schlafly", re.IGNORECASE)
_HELIOCENTRIC = re.compile(r"helio", re.IGNORECASE)
_GALAXY_TYPE = re.compile(r"E\d?|E/S0|SA?B?(?:0|[a-d]{1,2}|m)[-+/\w]*|Irr|spiral|elliptical")


@dataclass(frozen=True, slots=True)
class ClaimColumns:
    indices: Mapping[str, int]
    """The column of each of ``CLAIM_KEYS`` that is certain."""
    notes: tuple[str, ...]
    """How to use the columns that are not."""


def select_claim_columns(
    table: Table, options: ReadOptions, keys: Iterable[str] = CLAIM_KEYS, has_fits: bool = False
) -> ClaimColumns:
    """Select the columns of ``keys``. ``has_fits`` is true for a table of fit results.

    There, as beside distances, a bare redshift is often in the CMB frame, and a bare E(B-V) is
    often the host's. A column that the user assigned is always certain.
    """
    indices = {
        key: table.require_index(key)
        for key in (*keys, "ebv")
        if key in table and not _has_other_meaning(table, key)
    }
    if has_fits and "sn_type" not in table.roles:
        indices.pop("sn_type", None)
    notes = []
    if (index := indices.pop("ebv", None)) is not None and "mw_ebv" not in indices:
        if _GALACTIC.search(table.get_label(index)) or (options.ebv_scale and not has_fits):
            indices["mw_ebv"] = index
        else:
            notes.append(
                f"{table.names[index]} may be the host's, or on the SFD98 scale: "
                f"if it is Galactic, pass --column 'mw_ebv={table.names[index]}', "
                "with --ebv-scale sfd98 if that is its scale"
            )
    if (index := indices.pop("z", None)) is not None and "z_helio" not in indices:
        label = table.get_label(index)
        if _HELIOCENTRIC.search(label) and not find_mention(label, Topic.Z_FRAME):
            indices["z_helio"] = index
        elif options.z_frame or not (has_fits or "mu" in table):
            indices["z"] = index
        elif "z_cmb" not in indices:
            notes.append(f"{table.names[index]} may be in the CMB frame: to use it, pass --z-frame")
    for key in ("mw_ebv", "v_pec"):
        if key not in indices:
            indices.pop(f"{key}_err", None)
    if indices.keys().isdisjoint({"z", "z_helio", "z_cmb"}):
        indices.pop("z_err", None)
    return ClaimColumns(indices, tuple(notes))


def read_table_claims(
    table: Table, names: Iterable[str], options: ReadOptions, indices: Mapping[str, int]
) -> tuple[Claim, ...]:
    """Return the distinct claims of a table's rows. Rows with an empty name are skipped."""
    columns = {key: _read_normalized_cells(table, key, index) for key, index in indices.items()}
    ebv_label = table.get_label(indices["mw_ebv"]) if "mw_ebv" in indices else ""
    options = replace(options, equinox=options.equinox or _read_equinox(table, indices))
    claims: dict[tuple[str, ...], Claim] = {}
    for line, name, *cells in zip(table.lines, names, *columns.values(), strict=True):
        if name and (name, *cells) not in claims:
            with add_line_to_errors(line):
                values = dict(zip(columns, cells, strict=True))
                claims[name, *cells] = make_claim(name, values, options, ebv_label, is_catalog=True)
            if (
                "mw_ebv" in table.roles and values.get("mw_ebv") == "0.0"
            ):  # --column says it is real
                claims[name, *cells] = replace(claims[name, *cells], mw_ebv=0.0)
    if options.z and len({make_name_key(claim.name) for claim in claims.values()}) > 1:
        raise BadFile(
            "--z gives one redshift, but the table contains several supernovae", option="z"
        )
    return tuple(dict.fromkeys(claims.values()))


def refuse_ambiguous_claims(
    table: Table, indices: Mapping[str, int], remarks: Sequence[Remark], options: ReadOptions
) -> None:
    """Refuse ``remarks`` on a frame, equinox or scale that the columns' own labels leave open."""
    topics = []
    if "z" in indices and "z_cmb" not in indices:
        topics.append(Topic.Z_FRAME)
    if "ra" in indices and not _read_equinox(table, indices):
        topics.append(Topic.EQUINOX)
    if "mw_ebv" in indices and not re.search(
        r"sf|schl", table.get_label(indices["mw_ebv"]), re.IGNORECASE
    ):
        topics.append(Topic.EBV_SCALE)
    refuse_ambiguous_remarks(remarks, topics, options)


def _has_other_meaning(table: Table, key: str) -> bool:
    if key in table.roles or key not in _OTHER_MEANINGS:
        return False
    if key == "z" and any(_OTHER_REDSHIFT_REMARK.search(remark.text) for remark in table.remarks):
        return True
    if key == "sn_type" and split_heading(table.find_heading(key) or "")[0] == "type":
        types = [cell for cell in table.get_strings(key) if normalize_sn_type(cell)]
        if 2 * sum(_GALAXY_TYPE.fullmatch(cell) is not None for cell in types) > len(types):
            return True
    return re.search(_OTHER_MEANINGS[key], table.get_label(key), re.IGNORECASE) is not None


def _read_equinox(table: Table, indices: Mapping[str, int]) -> Equinox | None:
    label = table.get_label(indices["ra"]) if "ra" in indices else ""
    if "1950" in label:
        return Equinox.B1950
    return Equinox.J2000 if re.search("2000|ICRS", label, re.IGNORECASE) else None


def _read_normalized_cells(table: Table, key: str, index: int) -> list[str]:
    """Return a column as strings, with number formats such as decimal commas normalized."""
    if key in ("sn_type", "aliases"):
        return table.get_strings(index)
    try:
        numbers = table.get_numbers(index)
    except BadFile:
        if key in CLAIM_BOUNDS:
            raise
        return table.get_strings(index)  # a sexagesimal position
    if key == "ra" and re.fullmatch(r"h|hr|hours?|hourangle", table.get_unit(index).lower()):
        numbers *= 15
    cells = list(map(repr, numbers.tolist()))
    if key in ("z", "z_helio", "z_cmb"):  # trailing zeros state the precision
        return [
            f"{float(cell):.{decimals}f}" if (decimals := count_decimals(text)) else cell
            for cell, text in zip(cells, table.get_strings(index), strict=True)
        ]
    return cells
