"""Tables with one row per supernova: catalogs, and values from the literature."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from chandlery_pipelines.errors import BadFile, BadRow
from chandlery_pipelines.options import ReadOptions, RedshiftFrame
from chandlery_pipelines.readers.accounting.columns import (
    ColumnRule,
    UsedColumns,
    account_for_columns,
    find_used_columns,
    select_open_rules,
)
from chandlery_pipelines.readers.aliases import normalize_key
from chandlery_pipelines.readers.common.claim_columns import (
    ClaimColumns,
    read_table_claims,
    refuse_ambiguous_claims,
    select_claim_columns,
)
from chandlery_pipelines.readers.common.claims import CLAIM_KEYS, PLACEHOLDERS
from chandlery_pipelines.readers.common.text import split_lines
from chandlery_pipelines.readers.common.values import parse_name
from chandlery_pipelines.readers.photometry.snana import qualify_snid
from chandlery_pipelines.readers.tabular.layout import WHITESPACE, iter_rows
from chandlery_pipelines.readers.tabular.table import Table, transpose_rows
from chandlery_pipelines.records import PublishedValue, Reading

_PARAMETERS = ("t0", "x0", "x1", "c", "mb", "dm15", "b_minus_v")
_CLASSES = ("benetti", "branch", "wang")
_INDICATOR = re.compile(
    r"(v_abs|v_peak|pew|fwhm|depth|d_abs)_\w+(?<!err)|rc?_\d+_\d+|r_(ca|si?|fe|pew|_)+"
)
_RA_PARTS = ("RAh", "RAm", "RAs")
_DEC_PARTS = ("DE-", "DEd", "DEm", "DEs")
# Each rule applies if the table has a column for its key.
_COLUMN_RULES = (
    ("ra", ColumnRule("an equinox", "--equinox", r"equinox|^epoch$", r"(?!.?1950).*", "equinox")),
    *(
        (
            key,
            ColumnRule(
                meaning, "--column unused=HEADING for the redshifts", heading, harmless_cell
            ),
        )
        for key in ("z", "z_helio", "z_cmb")
        for meaning, heading, harmless_cell in (
            ("a flag of photometric redshifts", r"^(?:z|redshift)", r"(?!phot).*"),
            ("a flag of limits", r"^l_z", r"="),
        )
    ),
)
# The codes of SNANA's SURVEY.DEF, for the surveys in Pantheon+.
_SURVEYS = {
    1: "SDSS",
    4: "SNLS",
    5: "CSP",
    10: "DES",
    15: "PS1MD",
    50: "LOWZ",
    51: "KAIT",
    56: "SWIFT",
    57: "KAITM",
    61: "CFA1",
    62: "CFA2",
    63: "CFA3S",
    64: "CFA3K",
    65: "CFA4p1",
    66: "CFA4p2",
    58: "KAITW",
    150: "FOUNDATION",
}


@dataclass(frozen=True, slots=True)
class _PublishedColumn:
    key: str
    quantity: str
    error_key: str = ""
    band: str = ""


def parse_indicator_name(heading: str) -> str | None:
    """Return the canonical name if ``heading`` names an indicator or a flux ratio, else None."""
    name = "_".join(heading.lower().split())
    if not _INDICATOR.fullmatch(name):
        return None
    return name.capitalize() if re.fullmatch(r"rc?_\d+_\d+", name) else name


def is_published(table: Table) -> bool:
    is_long_format = "quantity" in table and "measured" in table
    return "name" in table and (is_long_format or any(True for _ in _iter_published_columns(table)))


def is_cfa_parameters(head: str) -> bool:
    return "tmax(B)" in head and re.search(r"#\s*SN\s+zhel\s+tmax", head) is not None


def is_catalog(table: Table) -> bool:
    return "name" in table and any(key in table for key in (*CLAIM_KEYS, "ebv", *_RA_PARTS))


def read_catalog(table: Table, options: ReadOptions, format_name: str = "catalog") -> Reading:
    table = _join_position_columns(table)
    claim_columns = select_claim_columns(table, options)
    if not claim_columns.indices:
        reason = "; ".join(claim_columns.notes) or "pass --column ROLE=HEADING to use one"
        raise BadFile(f"no column has a certain meaning: {reason}", option="column")
    reading = _read_claims(table, _read_names(table), claim_columns, {}, options)
    if "file" in table:  # its other columns are options, and the manifest's reader reports them
        reading = replace(reading, notes=claim_columns.notes)
    return replace(reading, format=format_name)


def read_published(table: Table, options: ReadOptions) -> Reading:
    table = _join_position_columns(table)
    instruments = _read_instruments(table, options)
    names = [
        parse_name(qualify_snid(name, instrument))
        for name, instrument in zip(_read_names(table), instruments, strict=True)
    ]
    origins = table.get_strings("file") if "file" in table else instruments
    phases = _read_optional_numbers(table, "phase", mask_placeholders=False)
    published = []
    used_columns = find_used_columns(table, ("file", "instrument", "IDSURVEY", "phase", "quantity"))
    for column in _iter_published_columns(table):
        used_columns |= find_used_columns(table, (column.key, column.error_key))
        is_label = column.quantity in _CLASSES
        labels = table.get_strings(column.key) if is_label else [""] * len(table)
        measured = _read_optional_numbers(table, "" if is_label else column.key)
        errors = _read_optional_numbers(table, column.error_key)
        for row_index, name in enumerate(names):
            if measured[row_index] is not None or labels[row_index]:
                published.append(
                    PublishedValue(
                        name,
                        column.quantity or table.get_strings("quantity")[row_index],
                        measured[row_index],
                        errors[row_index],
                        labels[row_index] or None,
                        phases[row_index],
                        f"{origins[row_index]} {column.band}".strip() or None,
                    )
                )
    claim_columns = select_claim_columns(table, options, has_fits=True)
    reading = _read_claims(table, names, claim_columns, used_columns, options)
    quantities = ", ".join(dict.fromkeys(entry.quantity for entry in published))
    return replace(
        reading,
        format="published values",
        description=f"kept apart from the survey's own: {quantities}; {reading.description}",
        published=tuple(published),
    )


def read_cfa_parameters(text: str, options: ReadOptions) -> Reading:
    """Read the catalog of Blondin et al. (2012), whose headings do not match its columns."""
    placeholder_replacements = {"99999.9": "", "9.99": "", "9.9": ""}
    rows = (
        (line, [placeholder_replacements.get(cell, cell) for cell in row[:4] + row[5:7]])
        for line, row in iter_rows(split_lines(text), 0, WHITESPACE)
    )
    names = ("name", "z_helio", "t0", "t0_err", "dm15", "dm15_err")
    reading = read_published(Table(names, *transpose_rows(names, rows)), options)
    description = "heliocentric redshifts; the time of maximum and Δm15 as published values"
    return Reading("CfA catalog", description, reading.claims, published=reading.published)


def _read_claims(
    table: Table,
    names: list[str],
    claim_columns: ClaimColumns,
    used_columns: UsedColumns,
    options: ReadOptions,
) -> Reading:
    """Read the catalog columns, and account for all that are not among ``used_columns``."""
    indices = claim_columns.indices
    if ("ra" in indices) != ("dec" in indices):
        raise BadFile("a position needs both columns, ra and dec: pass --column", option="column")
    roles = {"name": table.require_index("name"), **indices}
    used_columns = used_columns | {index: key for key, index in reversed(roles.items())}
    rules = (rule for key, rule in _COLUMN_RULES if key in indices)
    usage = account_for_columns(table, used_columns, select_open_rules(rules, options))
    refuse_ambiguous_claims(table, indices, usage.remarks, options)
    z_role = "z_cmb" if options.z_frame == RedshiftFrame.CMB else "z_helio"
    notes = [*usage.notes, *claim_columns.notes]
    has_unassigned_ebv = "mw_ebv" in indices and "mw_ebv" not in table.roles
    if has_unassigned_ebv and (zero_count := np.sum(table.get_numbers(indices["mw_ebv"]) == 0)):
        notes.append(
            f"values of E(B-V) that are 0, and count as missing: {zero_count}. "
            f"If they are real, pass --column 'mw_ebv={table.names[indices['mw_ebv']]}'"
        )
    return Reading(
        "catalog",
        ", ".join(
            f"{table.names[index]} as {z_role if key == 'z' else key}"
            for key, index in roles.items()
        ),
        read_table_claims(table, names, options, indices),
        notes=tuple(notes),
        columns=usage.mapping,
    )


def _join_position_columns(table: Table) -> Table:
    """Join the sexagesimal parts into which CDS tables split a position."""
    if "ra" in table or not all(heading in table.names for heading in (*_RA_PARTS, *_DEC_PARTS)):
        return table

    def join_parts(headings: tuple[str, ...]) -> list[str]:
        columns = (table.get_strings(table.names.index(heading)) for heading in headings)
        return [" ".join(parts) if all(parts) else "" for parts in zip(*columns, strict=True)]

    # A minus sign alone would be a missing value, so the signs are read as they are written.
    signs = table.columns[table.names.index("DE-")]
    dec = [
        cell and f"{sign}{cell}"
        for sign, cell in zip(signs, join_parts(_DEC_PARTS[1:]), strict=True)
    ]
    roles = {"ra": table.names.index("RAh"), "dec": table.names.index("DEd")}
    table = replace(table, roles={**table.roles, **roles}, units=())
    return table.replace_column("ra", join_parts(_RA_PARTS)).replace_column("dec", dec)


def _read_names(table: Table) -> list[str]:
    names = table.parse_column("name", lambda cell: cell and parse_name(cell))
    if "aliases" in table:  # WISeREP has objects without an IAU name
        first_aliases = table.parse_column(
            "aliases", lambda cell: re.split("[,;|]", cell)[0].strip()
        )
        names = [name or alias for name, alias in zip(names, first_aliases, strict=True)]
    if "" in names and "file" not in table:
        raise BadRow("the supernova's name is missing", table.lines[names.index("")])
    return names


def _read_instruments(table: Table, options: ReadOptions) -> list[str]:
    if options.instrument:
        return [options.instrument] * len(table)
    if "IDSURVEY" in table:
        return [_SURVEYS.get(code, f"survey{code:g}") for code in table.get_numbers("IDSURVEY")]
    return table.get_strings("instrument") if "instrument" in table else [""] * len(table)


def _read_optional_numbers(
    table: Table, key: str, mask_placeholders: bool = True
) -> list[float | None]:
    if not key or key not in table:
        return [None] * len(table)
    numbers = table.get_numbers(key)
    if mask_placeholders:
        numbers[np.isin(numbers, list(PLACEHOLDERS))] = np.nan
    return [number if math.isfinite(number) else None for number in numbers.tolist()]


def _iter_published_columns(table: Table) -> Iterator[_PublishedColumn]:
    for key in (*_PARAMETERS, *_CLASSES):
        if key in table and not _has_other_meaning(table, key):
            yield _PublishedColumn(key, key, f"{key}_err")
    if "quantity" in table and "measured" in table:
        yield _PublishedColumn("measured", "", "measured_err")
    for name in table.names:
        if indicator := parse_indicator_name(name):
            yield _PublishedColumn(name, indicator, f"{name}_err")
    if "B_scores1" in table:
        yield from _iter_he2018_columns(table)


def _has_other_meaning(table: Table, key: str) -> bool:
    """Whether a column such as ``C(Rv)`` or ``color`` only resembles SALT's c."""
    if key != "c" or key in table.roles:
        return False
    is_qualified = not re.fullmatch(r"|mag|-+|salt.*", table.get_unit(key), re.IGNORECASE)
    return is_qualified or (
        normalize_key(table.find_heading(key) or "") != "c" and "x1" not in table
    )


def _iter_he2018_columns(table: Table) -> Iterator[_PublishedColumn]:
    """Yield the columns of the table released with the templates of He, Wang & Huang (2018)."""
    for name in table.names:
        if match := re.fullmatch(r"([bvri])(?:max|scores(\d))", normalize_key(name)):
            band, score = match[1].upper(), match[2]
            if score:
                yield _PublishedColumn(name, f"score{score}", f"{band}_scoresSD{score}", band)
            else:
                yield _PublishedColumn(name, "m_peak", band=band)
        elif match := re.fullmatch(r"type([123])", normalize_key(name)):
            yield _PublishedColumn(name, _CLASSES[int(match[1]) - 1])
