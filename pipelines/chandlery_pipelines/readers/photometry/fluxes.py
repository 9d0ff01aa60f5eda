"""The flux of each row of a photometry table, from its magnitudes, fluxes and limits."""

import re
from dataclasses import dataclass, replace

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Strings
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.accounting.columns import (
    UsedColumns,
    find_used_columns,
    make_missing_column_error,
)
from chandlery_pipelines.readers.aliases import normalize_key
from chandlery_pipelines.readers.common.header import Cards, get_keyword
from chandlery_pipelines.readers.common.units import get_ab_zero_point
from chandlery_pipelines.readers.common.values import parse_number
from chandlery_pipelines.readers.photometry.flags import read_flags
from chandlery_pipelines.readers.photometry.magnitudes import read_magnitudes
from chandlery_pipelines.readers.photometry.points import convert_magnitudes, rescale_fluxes
from chandlery_pipelines.readers.tabular.table import Table
from chandlery_pipelines.records import ZERO_POINT

_LIMIT_SIGMAS = 5  # SkyPortal's default
_MAX_MAG_DISAGREEMENT = 0.05
_MAGNITUDE_UNIT = re.compile(r"(?:mags?)?(ab|vega|)(?:mags?|magnitudes?)?")
_FLUX_ROLES_OF_MAGNITUDES = {"flux": "mag", "flux_err": "mag_err", "limiting_flux": "limiting_mag"}


@dataclass(frozen=True, slots=True, eq=False)
class RowFluxes:
    flux: Floats
    """On ``ZERO_POINT``; NaN for a row without a measurement or a limit."""
    flux_err: Floats
    is_limit: Bools
    is_bad: Bools
    """The rows that a quality flag rejects."""
    unit_system: Strings
    """The magnitude system that each row's unit implies, or an empty string."""
    description: str


def assign_magnitude_roles(table: Table) -> Table:
    """Treat the flux columns as magnitudes if their unit says so, as in the TNS's tables."""
    if "mag" in table or "flux" not in table:
        return table
    units = set(table.get_strings("unit") if "unit" in table else [table.get_unit("flux")]) - {""}
    if not units or any(parse_magnitude_unit(unit) is None for unit in units):
        return table
    roles = {
        role: table.require_index(key)
        for key, role in _FLUX_ROLES_OF_MAGNITUDES.items()
        if key in table
    }
    other_roles = {key: index for key, index in table.roles.items() if index not in roles.values()}
    return replace(table, roles=other_roles | roles)


def parse_magnitude_unit(unit: str) -> str | None:
    """Return the system of a unit such as ``ABMag``: empty if it names none, None if not a mag."""
    match = _MAGNITUDE_UNIT.fullmatch(normalize_key(unit))
    return match[1] if match else None


def read_fluxes(
    table: Table, cards: Cards, options: ReadOptions, used_columns: UsedColumns
) -> RowFluxes:
    """Read each row's flux if it has one and a zero point, or else its magnitude."""
    flags = read_flags(table, options, used_columns)
    flux, flux_err = np.full((2, len(table)), np.nan)
    is_limit, system = flags.is_limit, np.full(len(table), "", "U4")
    quantities = []
    if "mag" in table:
        error_key = _find_error_key(table, "mag")
        magnitudes = read_magnitudes(table, error_key, options)
        errors = flux_err if magnitudes.errors is None else magnitudes.errors
        flux, flux_err = convert_magnitudes(magnitudes.values, errors, table.lines)
        flux[flags.is_negative] *= -1
        is_limit = is_limit | magnitudes.is_limit
        system[:] = _read_magnitude_systems(table)
        quantities += ["magnitudes"] * (magnitudes.errors is not None)
        used_columns |= find_used_columns(table, ("mag", error_key, "unit"))

    error_key = _find_error_key(table, "flux") if "flux" in table else None
    if error_key and (zero_point := _find_zero_point(table, cards, options)) is not None:
        errors = table.get_numbers(error_key) * _compute_error_scale(table, error_key)
        stated_flux, stated_err = rescale_fluxes(table.get_numbers("flux"), errors, zero_point)
        is_jansky = np.isfinite(_read_unit_zero_points(table)) & (options.zero_point is None)
        _refuse_disagreement(
            table, stated_flux, flux, ~is_limit & ~is_jansky & (flux > 5 * flux_err)
        )
        # SkyPortal writes a non-detection as an error without a flux.
        is_nondetection = np.isnan(stated_flux) | (is_limit & (stated_flux <= 0))
        is_nondetection &= (stated_err > 0) & np.isnan(flux)
        stated_flux[is_nondetection] = _LIMIT_SIGMAS * stated_err[is_nondetection]
        has_flux = np.isfinite(stated_flux) & (np.isnan(flux) | (~is_limit & (stated_err > 0)))
        flux[has_flux], flux_err[has_flux] = stated_flux[has_flux], stated_err[has_flux]
        system[has_flux & is_jansky] = "ab"
        is_limit = is_limit | is_nondetection
        quantities = ["fluxes", *quantities * bool((~has_flux & np.isfinite(flux)).any())]
        used_columns |= find_used_columns(table, ("flux", error_key, "zero_point", "unit"))
    if not quantities and not (is_limit.all() and "mag" in table):
        raise _make_missing_measurement_error(table)

    if flags.limiting_mag is not None:
        limiting_flux, _ = convert_magnitudes(flags.limiting_mag, flux_err, table.lines)
        is_limit = is_limit | np.isnan(flux)
        flux = np.where(np.isnan(flux), limiting_flux, flux)
    description = " and ".join(quantities) or "limits"
    return RowFluxes(flux, flux_err, is_limit, flags.is_bad, system, description)


def _find_error_key(table: Table, key: str) -> str | None:
    """Return the key of the errors of column ``key``. A bare ``error`` must be unambiguous."""
    if f"{key}_err" in table:
        return f"{key}_err"
    other_key = "flux" if key == "mag" else "mag"
    is_ambiguous = other_key in table and f"{other_key}_err" not in table
    return "error" if "error" in table and not is_ambiguous else None


def _make_missing_measurement_error(table: Table) -> BadFile:
    if "flux" in table and _find_error_key(table, "flux"):
        return BadFile(
            "the fluxes have no zero point: pass --column zero_point=HEADING, or --zero-point",
            option="zero_point",
        )
    return make_missing_column_error(table, "errors", "mag_err" if "mag" in table else "flux_err")


def _read_magnitude_systems(table: Table) -> list[str] | str:
    def parse_unit(unit: str) -> str:
        if (system := parse_magnitude_unit(unit)) is None and "flux" not in table:
            raise BadFile(
                f"{unit[:40]!r} is not a unit of magnitudes: if they are on a known system, "
                f"pass --column unused={table.find_heading('unit')}",
                option="column",
            )
        return system or heading_system

    heading_system = parse_magnitude_unit(table.get_unit("mag")) or ""
    return table.parse_column("unit", parse_unit) if "unit" in table else heading_system


def _compute_error_scale(table: Table, error_key: str) -> float:
    """Compute the factor that converts the errors to the unit of the fluxes."""
    flux_unit, error_unit = table.get_unit("flux"), table.get_unit(error_key)
    error_zero_point, flux_zero_point = get_ab_zero_point(error_unit), get_ab_zero_point(flux_unit)
    if error_zero_point and flux_zero_point:
        return 10 ** (0.4 * (flux_zero_point - error_zero_point))
    if "%" in error_unit or "mag" in error_unit.lower():
        raise BadFile(f"the errors are in {error_unit[:40]}, not in the unit of the fluxes")
    return 1.0


def _read_unit_zero_points(table: Table) -> Floats:
    """Return the AB zero point of each row's unit, or NaN if that is not a multiple of Jy."""
    default = get_ab_zero_point(table.get_unit("flux"))
    if "unit" not in table:
        return np.full(len(table), default or np.nan)
    return np.array(table.parse_column("unit", lambda u: get_ab_zero_point(u) or default or np.nan))


def _find_zero_point(table: Table, cards: Cards, options: ReadOptions) -> Floats | float | None:
    if options.zero_point is not None:
        return options.zero_point
    # A flux in janskys is already calibrated, so the image's zero point does not apply.
    if np.isfinite(unit_zero_points := _read_unit_zero_points(table)).any():
        return unit_zero_points
    if normalize_key(table.find_heading("flux") or "") == "fluxcal":
        return ZERO_POINT
    if "zero_point" in table:
        return table.get_numbers("zero_point")
    header_value = get_keyword(cards, "zero_point")
    return parse_number(header_value, "the zero point") if header_value else None


def _refuse_disagreement(table: Table, flux: Floats, mag_flux: Floats, is_compared: Bools) -> None:
    """Refuse fluxes whose zero point the table's own magnitudes rule out."""
    is_compared = is_compared & (flux > 0)
    offsets = 2.5 * np.log10(flux[is_compared] / mag_flux[is_compared])
    if offsets.size and abs(offset := np.median(offsets)) > _MAX_MAG_DISAGREEMENT:
        raise BadFile(
            f"the fluxes on their zero point differ from the magnitudes by {abs(offset):.2f} mag: "
            f"pass --column unused={table.find_heading('flux')} "
            f"or --column unused={table.find_heading('mag')}",
            option="column",
        )
