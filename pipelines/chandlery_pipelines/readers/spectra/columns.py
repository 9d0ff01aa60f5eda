"""Spectra in columns: plain text, the CfA and CSP archives, TNS, the SED Machine, ECSV."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chandlery_pipelines.arrays import Bools
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import Flag, Frame, ReadOptions, Uncertainty
from chandlery_pipelines.readers.accounting.columns import (
    ColumnRule,
    ColumnUsage,
    UsedColumns,
    account_for_columns,
    find_used_columns,
)
from chandlery_pipelines.readers.accounting.remarks import Remark, Topic, refuse_ambiguous_remarks
from chandlery_pipelines.readers.aliases import KNOWN_ALIASES, split_heading
from chandlery_pipelines.readers.common.header import (
    Cards,
    ObservationTime,
    get_first_value,
    get_keyword,
    read_identity,
    read_observation_time,
)
from chandlery_pipelines.readers.common.units import compute_flam_factor
from chandlery_pipelines.readers.common.values import JD_MINUS_MJD, parse_number, parse_time
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.readers.spectra.keywords import (
    apply_header_keywords,
    list_open_topics,
    parse_medium,
)
from chandlery_pipelines.readers.spectra.trace import Trace, build_spectrum_reading
from chandlery_pipelines.readers.tabular.table import Table
from chandlery_pipelines.records import Reading

UNCERTAINTY_COLUMNS = {
    "flux_err": Uncertainty.ERROR,
    "error": Uncertainty.ERROR,
    "variance": Uncertainty.VARIANCE,
    "ivar": Uncertainty.IVAR,
}
_WAVE_KEYS = ("wave", "rest_wave", "loglam")
_FLUX_KEYS = ("flux", "counts")
_OPTICAL_WAVELENGTHS = np.array([4000.0, 7000.0])  # Å
_CONSTANT_COLUMN_KEYWORDS = {"name": "object", "mjd": "mjd", "jd": "jd", "date": "dateobs"}
_COLUMN_RULES = (
    ColumnRule(
        "a mask of bad pixels",
        "--column quality={0} if it is 0 for good pixels, --column is_good={0} if for bad ones",
        r"^(?!(?:and|or)_mask$).*(?:mask|flag|qual|^bad|good|^gpm|^bpm)",
        r"0(?:[.,]0*)?|f|false",
    ),
)
_REST_IN_FILE_NAME = re.compile(r"\brest\b(?! ?frame)", re.IGNORECASE)


def is_spectrum(table: Table) -> bool:
    """Whether ``table`` is a spectrum, by its headings or else by the usual column order."""
    if len(table.names) < 2 or any(key in table for key in ("band", "mag")):
        return False
    wave_index = next((table.find_index(key) for key in _WAVE_KEYS if key in table), None)
    flux_index = next((table.find_index(key) for key in _FLUX_KEYS if key in table), None)
    if wave_index is None and flux_index is None and any(table.names) and len(table.names) > 3:
        return False
    if not any(table.names) and not table.roles:
        return all(map(table.has_numbers, (0, 1)))
    is_wave_first = wave_index == 0 or (wave_index is None and not _has_known_heading(table, 0))
    is_flux_second = flux_index == 1 or (flux_index is None and not _has_known_heading(table, 1))
    return (wave_index is not None and flux_index is not None) or (is_wave_first and is_flux_second)


def read_spectrum(
    table: Table, cards: Cards, source: SourceFile, format_name: str = "text"
) -> Reading:
    options, cards = source.options, {**cards, **_read_constant_columns(table)}
    is_csp = "jdateofobservation" in cards
    if is_csp:  # Folatelli et al. (2013) define two columns, in the rest frame
        cards["frame"] = "rest"
    trace, usage = read_table_trace(table, cards, options)
    notes = list(usage.notes)
    observation_time = read_observation_time(cards, source.name, options)
    if is_csp:
        format_name = "CSP"
        trace = replace(trace, uncertainty=Uncertainty.NONE, flags=trace.flags | {Flag.WARPED})
        notes.append(
            "flagged warped: the CSP matched some spectra to photometry, "
            "and its files do not say which"
        )
        notes += ["the third column, which CSP does not define"] * (
            trace.uncertainty_values is not None
        )
        observation_time = (
            observation_time if options.mjd else _read_csp_time(cards, trace.z or 0.0)
        )
    elif "SEDM" in get_first_value(cards, "instrume").upper() and trace.uncertainty is None:
        format_name, trace = "SEDM", replace(trace, uncertainty=Uncertainty.VARIANCE)
    _refuse_ambiguous_text(usage.remarks, source, trace)
    identity = read_identity(cards, source.name, options)
    reading = build_spectrum_reading(
        f"{format_name} spectrum", [trace], identity, observation_time, options, notes
    )
    return replace(reading, columns=usage.mapping)


def read_table_trace(table: Table, cards: Cards, options: ReadOptions) -> tuple[Trace, ColumnUsage]:
    """Select a spectrum's columns by heading or else by position, and account for the others."""
    wave_key = _find_key(table, _WAVE_KEYS) or 0
    flux_key = _find_key(table, _FLUX_KEYS) or 1
    uncertainty_key, uncertainty = _find_uncertainty_column(table, cards, options)
    wave, flux = table.get_numbers(wave_key), table.get_numbers(flux_key)
    if (np.abs(flux - wave) < 0.02 * wave).all():
        raise BadFile(
            "the second column looks like a wavelength too: pass --column flux=HEADING",
            option="column",
        )
    used_columns = find_used_columns(table, _CONSTANT_COLUMN_KEYWORDS)
    flux[_find_bad_pixels(table, cards, used_columns)] = np.nan
    if uncertainty_key is not None and uncertainty in (None, Uncertainty.ERROR):
        _refuse_mismatched_units(table.get_unit(flux_key), table.get_unit(uncertainty_key), options)
    heading = split_heading(table.names[table.require_index(flux_key)])[0]
    implied_unit = "counts" if flux_key == "counts" else "fnu" if heading in ("fnu", "fν") else ""
    trace = Trace(
        10**wave if wave_key == "loglam" else wave,
        flux,
        None if uncertainty_key is None else table.get_numbers(uncertainty_key),
        uncertainty,
        "" if wave_key == "loglam" else table.get_unit(wave_key),
        table.get_unit(flux_key) or implied_unit,
        Frame.REST if wave_key == "rest_wave" else None,
        lines=table.lines,
        medium=parse_medium(table.names[table.require_index(wave_key)]),
    )
    for role, key in {"wave": wave_key, "flux": flux_key, "flux_err": uncertainty_key}.items():
        if key is not None:
            used_columns[table.require_index(key)] = key if isinstance(key, str) else role
    # PypeIt's reader applies that pipeline's masks.
    is_pypeit = "pypeline" in cards or "dmodcls" in cards
    usage = account_for_columns(table, used_columns, () if is_pypeit else _COLUMN_RULES)
    return apply_header_keywords(trace, cards, options, usage.remarks), usage


def _find_key(table: Table, keys: Sequence[str]) -> str | None:
    """Return the first of ``keys`` that the user assigned, or else the first that is present."""
    return next((key for key in keys if key in table.roles), None) or next(
        (key for key in keys if key in table), None
    )


def _find_bad_pixels(table: Table, cards: Cards, used_columns: UsedColumns) -> Bools:
    is_bad = np.zeros(len(table), bool)
    for key in ("quality", "QUAL", "is_good"):  # ESO's QUAL is 0 for a good pixel, like DQ
        if key in table:
            used_columns[table.require_index(key)] = key if key == "is_good" else "quality"
            flags = np.array(table.parse_column(key, _parse_pixel_flag))
            if serious_flags := get_keyword(cards, "serious_pixel_flags"):  # HST's mask of DQ
                flags &= int(parse_number(serious_flags, "SDQFLAGS"))
            is_bad |= (flags == 0) if key == "is_good" else (flags != 0)
    return is_bad


def _parse_pixel_flag(cell: str) -> int:
    if cell.lower() in ("", "f", "false", "t", "true"):
        return int(cell.lower().startswith("t"))
    return int(np.clip(parse_number(cell, "the pixel's flag"), -(2**62), 2**62))


def _has_known_heading(table: Table, index: int) -> bool:
    return split_heading(table.names[index])[0] in KNOWN_ALIASES


def _find_uncertainty_column(
    table: Table, cards: Cards, options: ReadOptions
) -> tuple[str | int | None, Uncertainty | None]:
    """Return the key of the uncertainty column, and its type if the file states it."""
    if key := _find_key(table, tuple(UNCERTAINTY_COLUMNS)):
        return key, UNCERTAINTY_COLUMNS[key]
    if table.ignored_indices & {2} or 2 in table.roles.values():
        return None, None
    header_value = get_keyword(cards, "uncertainty").lower()
    declared_type = Uncertainty.VARIANCE if "variance" in header_value else None
    declared_type = Uncertainty.IVAR if re.search("ivar|inverse", header_value) else declared_type
    # With more than three unnamed columns, the third is often the sky and not the error.
    is_conventional = table.names[2:] == ("",)
    is_usable = len(table.names) > 2 and (is_conventional or declared_type or options.uncertainty)
    return (2, declared_type) if is_usable else (None, None)


def _refuse_mismatched_units(flux_unit: str, error_unit: str, options: ReadOptions) -> None:
    if flux_unit and error_unit not in ("", flux_unit) and not options.flux_unit:
        try:
            ratio = compute_flam_factor(error_unit, _OPTICAL_WAVELENGTHS) / compute_flam_factor(
                flux_unit, _OPTICAL_WAVELENGTHS
            )
        except BadFile:  # not a unit, but a comment such as "1 sigma"
            return
        if not np.allclose(ratio, 1):
            raise BadFile(
                f"the flux is in {flux_unit}, but its error in {error_unit}: use one unit for both"
            )


def _read_constant_columns(table: Table) -> Cards:
    """Return the name and time columns, which must be constant, as header cards."""
    cards = {}
    for key, keyword in _CONSTANT_COLUMN_KEYWORDS.items():
        cells = set(table.get_strings(key)) - {""} if key in table else set()
        if len(cells) > 1:
            raise BadFile(
                f"column {table.find_heading(key)} varies: give each spectrum its own file"
            )
        if cells:
            cards[keyword] = cells.pop()
    return cards


def _refuse_ambiguous_text(remarks: Sequence[Remark], source: SourceFile, trace: Trace) -> None:
    """Refuse a file name, or a comment on the columns, that contradicts a default."""
    options = source.options
    is_open = {
        Topic.FLUX_UNIT: not trace.flux_unit,
        Topic.UNCERTAINTY: trace.uncertainty_values is not None and not trace.uncertainty,
    }
    refuse_ambiguous_remarks(remarks, (topic for topic in is_open if is_open[topic]), options)
    words = _REST_IN_FILE_NAME.sub("rest frame", re.sub(r"[\d_.]+", " ", source.name))
    file_name = Remark(words, source="the file name")
    refuse_ambiguous_remarks([file_name], list_open_topics(trace, options), options)


def _read_csp_time(cards: Cards, z: float) -> ObservationTime:
    mjd = parse_time(cards["jdateofobservation"])
    peak_jd, epoch = (
        parse_number(get_first_value(cards, key), key) for key in ("jdateofmax", "epoch")
    )
    expected_mjd = peak_jd - JD_MINUS_MJD + epoch * (1 + z)
    if abs(mjd - expected_mjd) > 1 and peak_jd > JD_MINUS_MJD:
        return ObservationTime(
            None,
            f"no time (JDate_of_observation is MJD {mjd:.2f}, "
            f"but JDate_of_max and Epoch give {expected_mjd:.2f})",
        )
    return ObservationTime(mjd, "time from JDate_of_observation")
