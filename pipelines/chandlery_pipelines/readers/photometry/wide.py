"""Photometry with one column for each band, converted to one row for each point."""

import re
from dataclasses import dataclass, replace

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.lightcurves.band_names import parse_band_heading
from chandlery_pipelines.readers.accounting.columns import BAND_ROLE
from chandlery_pipelines.readers.aliases import COLUMNS, ERROR_TEMPLATES, split_heading
from chandlery_pipelines.readers.photometry.fluxes import parse_magnitude_unit
from chandlery_pipelines.readers.photometry.magnitudes import has_error_in_cell
from chandlery_pipelines.readers.tabular.table import Table

MAX_BAND_COUNT = 50

_MAGNITUDE = re.compile(r"[<>]?\s*(?:[5-9]|[1-3]\d)(?!\d)")
_PUBLISHED_KEYS = ("x0", "x1", "dm15", "t0")
_UNIT_SUFFIX = re.compile(r"\s*[(\[].*")
_ADJACENT_ERROR_ALIASES = {*COLUMNS["error"], *COLUMNS["mag_err"], "e", "σ"}


@dataclass(frozen=True, slots=True)
class BandColumns:
    """The indices of one band's columns."""

    band: str
    mag: int
    mag_err: int | None
    is_limit: int | None


def find_band_columns(table: Table) -> list[BandColumns]:
    """Find the columns of magnitudes that are named after a band and have errors."""
    assigned_bands = {
        index: match[2]
        for role, index in table.roles.items()
        if (match := BAND_ROLE.fullmatch(role)) and match[1] == "mag"
    }
    if not assigned_bands and any(key in table for key in ("band", "mag", *_PUBLISHED_KEYS)):
        return []
    taken_indices = {*table.roles.values(), *table.ignored_indices}
    bands = {
        index: band
        for index, heading in enumerate(table.names)
        if index not in taken_indices
        and (band := parse_band_heading(heading))
        and any(map(_MAGNITUDE.match, table.get_strings(index)))
    }
    if len(bands) > MAX_BAND_COUNT:
        raise BadFile(f"the table has more than the limit of {MAX_BAND_COUNT} columns of bands")
    candidates = [
        _find_related_columns(table, index, band)
        for index, band in sorted((bands | assigned_bands).items())
    ]
    band_columns = [
        columns
        for columns in candidates
        if columns.mag_err is not None
        or columns.mag in assigned_bands
        or any(map(has_error_in_cell, table.get_strings(columns.mag)))
    ]
    return _restore_letter_case(table, band_columns, set(assigned_bands))


def stack_band_columns(table: Table, band_columns: list[BandColumns]) -> Table:
    """Return a table with one row for each magnitude, and the other columns repeated."""

    def get_cells(index: int | None) -> list[str]:
        return [""] * len(table) if index is None else table.get_strings(index)

    row_indices: list[int] = []
    stacked: dict[str, list[str]] = {
        role: [] for role in ("band", "mag", "mag_err", "is_limit", "unit")
    }
    for columns in band_columns:
        cells = zip(*map(get_cells, (columns.mag, columns.mag_err, columns.is_limit)), strict=True)
        unit = parse_magnitude_unit(table.get_unit(columns.mag)) or ""
        for row_index, (mag, error, flag) in enumerate(cells):
            if mag:
                row_indices.append(row_index)
                row = (columns.band, mag, error, flag, unit)
                for column, cell in zip(stacked.values(), row, strict=True):
                    column.append(cell)
    if "unit" in table or not any(stacked["unit"]):
        del stacked["unit"]

    sources = {
        role: [index for columns in band_columns if (index := getattr(columns, role)) is not None]
        for role in ("mag", "mag_err", "is_limit")
    }
    error_units = {table.get_unit(index) for index in sources["mag_err"]} or {""}
    if not sources["is_limit"]:
        del stacked["is_limit"]
    stacked_indices = {index for indices in sources.values() for index in indices}
    other_indices = [index for index in range(len(table.names)) if index not in stacked_indices]
    new_indices = {index: new_index for new_index, index in enumerate(other_indices)}
    source_indices = [sources.get(role, sources["mag"]) for role in stacked]
    return replace(
        table,
        names=(
            *(table.names[index] for index in other_indices),
            *(" ".join(table.names[index] for index in indices) for indices in source_indices),
        ),
        columns=[
            *([cells[row] for row in row_indices] for cells in map(get_cells, other_indices)),
            *stacked.values(),
        ],
        lines=[table.lines[row] for row in row_indices],
        units=(
            *map(table.get_unit, other_indices),
            # Differing units of errors are joined, and so refused as one unknown unit.
            *(
                " or ".join(sorted(error_units)) or "mag" if r == "mag_err" else "mag"
                for r in stacked
            ),
        ),
        descriptions=(
            *map(table.get_label, other_indices),
            *("; ".join(map(table.get_label, indices)) for indices in source_indices),
        ),
        roles={role: new_indices[i] for role, i in table.roles.items() if i in new_indices}
        | {role: index for index, role in enumerate(stacked, len(other_indices))},
        ignored_indices=frozenset(new_indices[index] for index in table.ignored_indices),
    )


def _find_related_columns(table: Table, index: int, band: str) -> BandColumns:
    heading = _UNIT_SUFFIX.sub("", table.names[index])
    error_index = table.roles.get(f"mag_err:{band}")
    if error_index is None:
        error_index = _find_by_templates(table, (*ERROR_TEMPLATES, "mag_err_{}"), heading, band)
    if error_index is None and index + 1 < len(table.names):
        next_heading = table.names[index + 1]
        if (
            next_heading in ("±", "+/-")
            or split_heading(next_heading)[0] in _ADJACENT_ERROR_ALIASES
        ):
            error_index = index + 1
    limit_index = table.roles.get(f"is_limit:{band}")
    if limit_index is None:
        limit_index = _find_by_templates(table, ("l_{}",), heading, band)
    return BandColumns(band, index, error_index, limit_index)


def _find_by_templates(table: Table, templates: tuple[str, ...], *stems: str) -> int | None:
    """Find the heading that a template makes of a stem. Case matters only to tell r from R."""
    has_both_cases = len({name.lower() for name in table.names}) < len(set(table.names))
    stem_pattern = f"(?{'-i' * has_both_cases}:{'|'.join(map(re.escape, stems))})"
    pattern = "|".join(
        template.replace("_", "[_ ]?").format(stem_pattern) for template in templates
    )
    indices = (
        index
        for index, heading in enumerate(table.names)
        if index not in table.ignored_indices
        and re.fullmatch(
            rf"(?:{pattern})(?:\s*[(\[].*)?|(?:σ|sigma)\({stem_pattern}\)", heading, re.I
        )
    )
    return next(indices, None)


def _restore_letter_case(
    table: Table, band_columns: list[BandColumns], assigned_indices: set[int]
) -> list[BandColumns]:
    """Undo a change of the headings' case, or refuse a letter that names a band in both cases."""
    letters = "".join(
        parse_band_heading(table.names[columns.mag]) or "" for columns in band_columns
    )
    is_lowered = letters.islower() and any(columns.band in ("b", "v") for columns in band_columns)
    is_raised = letters.isupper() and any(columns.band in ("G", "Z") for columns in band_columns)
    if not (is_lowered or is_raised):
        return band_columns
    for columns in band_columns:
        if columns.band in set("uriURI") and columns.mag not in assigned_indices:
            heading = table.names[columns.mag]
            raise BadFile(
                f"the headings may have changed case, so column {heading} is ambiguous: pass "
                f"--column mag:{columns.band}={heading} or mag:{columns.band.swapcase()}={heading}",
                option="column",
            )
    return [
        replace(columns, band=columns.band.upper()) if columns.band in ("b", "v") else columns
        for columns in band_columns
    ]
