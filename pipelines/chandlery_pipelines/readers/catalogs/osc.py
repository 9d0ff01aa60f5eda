"""Event files of the Open Supernova Catalog (Guillochon et al. 2017)."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.lightcurves.band_names import STANDARD_BAND_SET, find_band_set
from chandlery_pipelines.options import Flag, Frame, Medium, ReadOptions
from chandlery_pipelines.readers.common.claims import add_aliases, make_claim
from chandlery_pipelines.readers.common.units import compute_flam_factor
from chandlery_pipelines.readers.common.values import (
    is_missing,
    normalize_band_name,
    parse_time,
    to_number,
)
from chandlery_pipelines.readers.photometry.points import (
    PhotometryRows,
    convert_magnitudes,
    describe_omitted_rows,
    group_light_curves,
    to_mjd,
)
from chandlery_pipelines.readers.spectra.trace import Trace, make_spectrum, to_angstroms
from chandlery_pipelines.records import Claim, Photometry, Reading, Spectrum
from chandlery_pipelines.references import find_references

type JsonObject = Mapping[str, Any]

_MODEL_MARKS = ("model", "realization")
_HOST_MARKS = ("host", "includeshost")
_NOT_AS_OBSERVED = (*_MODEL_MARKS, *_HOST_MARKS, "kcorrected", "mcorrected", "scorrected")
_NOT_MEASURED = (*_MODEL_MARKS, "lowerlimit", "upperlimit")


def read_osc(text: str, options: ReadOptions) -> Reading:
    try:
        events = json.loads(text)
    except json.JSONDecodeError as error:
        raise BadFile(f"the JSON is broken or cut short: {error.msg}", error.lineno) from None
    except RecursionError, ValueError:
        raise BadFile(
            "the JSON is nested too deeply, or contains a number that is too long"
        ) from None
    if not events or not all(
        isinstance(event, dict) and "name" in event for event in events.values()
    ):
        raise BadFile("the JSON is not an event file of the Open Supernova Catalog")
    if (options.object or options.z) and len(events) > 1:
        raise BadFile(
            "--object and --z are for one supernova, but the file contains several",
            option="object" if options.object else "z",
        )
    claims, photometry, spectra, notes = [], list[Photometry](), list[Spectrum](), list[str]()
    references: list[str] = []
    try:
        for event in events.values():
            claim = _read_claim(event, options)
            claims.append(claim)
            photometry += _read_photometry(event, claim.name, options, notes)
            spectra += _read_spectra(event, claim, options, notes)
            references += _read_references(event)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise BadFile(f"an entry does not follow the catalog's schema: {error!r}"[:300]) from None
    return Reading(
        "Open Supernova Catalog",
        "magnitudes and spectra, with the units and frames that each entry states",
        tuple(claims),
        tuple(spectra),
        tuple(photometry),
        notes=tuple(notes),
        references=tuple(dict.fromkeys(references)),
    )


def _read_references(event: JsonObject) -> tuple[str, ...]:
    """Return the bibcodes of the primary sources of the photometry and spectra."""
    entries = (*event.get("photometry", []), *event.get("spectra", []))
    aliases = {
        alias
        for entry in entries
        if not _has_mark(entry, *_MODEL_MARKS)
        for alias in str(entry.get("source", "")).split(",")
    }
    sources = [source for source in event.get("sources", []) if not source.get("secondary")]
    bibcodes = (source.get("bibcode", "") for source in sources if source.get("alias") in aliases)
    return find_references(" ".join(bibcodes))


def _read_claim(event: JsonObject, options: ReadOptions) -> Claim:
    """Build a claim from the first value of each field, which is the catalog's preferred value."""
    values: dict[str, str] = {}
    for key, field in (("ra", "ra"), ("dec", "dec"), ("mw_ebv", "ebv"), ("sn_type", "claimedtype")):
        for entry in _list_measurements(event, field)[:1]:
            values |= {key: str(entry["value"]), f"{key}_err": str(entry.get("e_value", ""))}
    redshifts = [
        z for z in _list_measurements(event, "redshift") if "photometric" not in z.get("kind", "")
    ]
    for entry in redshifts[:1]:
        key = "z_cmb" if "cmb" in entry.get("kind", "") else "z_helio"
        values |= {key: str(entry["value"]), "z_err": str(entry.get("e_value", ""))}
    if values.get("sn_type", "").lower() == "candidate":
        del values["sn_type"]
    claim = make_claim(options.object or event["name"], values, options, "Schlafly & Finkbeiner")
    return add_aliases(claim, *(alias["value"] for alias in event.get("alias", [])))


def _read_photometry(
    event: JsonObject, name: str, options: ReadOptions, notes: list[str]
) -> tuple[Photometry, ...]:
    entries = event.get("photometry", [])
    rows = [
        row
        for row in entries
        if {"time", "band", "magnitude"} <= row.keys() and not _has_mark(row, *_NOT_AS_OBSERVED)
    ]
    notes += describe_omitted_rows(
        len(entries) - len(rows), "as not observed magnitudes in a named band"
    )
    if not rows:
        return ()
    references = {
        source["alias"]: source.get("bibcode", source.get("name", ""))
        for source in event.get("sources", [])
    }
    instruments = [_get_instrument(row) or "OSC" for row in rows]
    points = PhotometryRows(
        name,
        np.array(instruments),
        to_mjd(np.array([_read_time(row) for row in rows]), options),
        np.array(
            [
                _read_band(row, instrument, options)
                for row, instrument in zip(rows, instruments, strict=True)
            ]
        ),
        *convert_magnitudes(
            np.array([float(row["magnitude"]) for row in rows]),
            np.array([_read_magnitude_error(row) for row in rows]),
        ),
        np.array([row.get("system", "")[:100] for row in rows]),
        np.array([_has_mark(row, "upperlimit") for row in rows]),
        # Each paper has its own calibration, so its points form a separate light curve.
        np.array([references.get(row.get("source", "").split(",")[0], "")[:100] for row in rows]),
    )
    curves, omission_notes = group_light_curves(points, options)
    notes += omission_notes
    return curves


def _read_spectra(
    event: JsonObject, claim: Claim, options: ReadOptions, notes: list[str]
) -> list[Spectrum]:
    spectra = []
    for number, entry in enumerate(event.get("spectra", []), 1):
        try:
            if "time" not in entry:
                raise BadFile("it has no time")
            if _has_mark(entry, *_MODEL_MARKS):
                raise BadFile("it is a model")
            trace = _read_trace(entry, claim)
            spectrum, description = make_spectrum(trace, options)
            mjd = parse_time(str(_read_time(entry)))
        except BadFile as error:
            notes.append(f"left out spectrum {entry.get('filename', number)}: {error}")
            continue
        if trace.uncertainty_values is not None and spectrum.flux_err is None:
            notes.append(f"spectrum {entry.get('filename', number)}: {description}")
        instrument = options.instrument or _get_instrument(entry) or None
        spectra.append(replace(spectrum, name=claim.name, mjd=mjd, instrument=instrument))
    return spectra


def _read_trace(entry: JsonObject, claim: Claim) -> Trace:
    wave, flux, *errors = np.array(entry["data"], dtype=np.float64).T
    wave_unit, flux_unit = entry.get("u_wavelengths", ""), entry.get("u_fluxes", "")
    angstroms = to_angstroms(np.sort(wave), wave_unit)[wave.argsort().argsort()]
    if errors and (error_unit := entry.get("u_errors") or flux_unit) != flux_unit:
        errors[0] *= compute_flam_factor(error_unit, angstroms)
        errors[0] /= compute_flam_factor(flux_unit, angstroms)
    marks = {Flag.DEREDDENED: ("dereddened",), Flag.HOST: _HOST_MARKS}
    return Trace(
        wave,
        np.where(_find_excluded_pixels(entry, angstroms), np.nan, flux),
        errors[0] if errors else None,
        wave_unit=wave_unit,
        flux_unit=flux_unit,
        frame=Frame.REST if _has_mark(entry, "deredshifted") else Frame.OBSERVER,
        z=float(entry.get("redshift", 0)) or claim.z_helio,
        flags=frozenset(flag for flag, keys in marks.items() if _has_mark(entry, *keys)),
        medium=Medium.VACUUM if _has_mark(entry, "vacuumwavelengths") else None,
    )


def _find_excluded_pixels(entry: JsonObject, angstroms: Floats) -> Bools:
    exclusions = entry.get("exclude", [])
    is_excluded = np.zeros(angstroms.size, bool)
    for exclusion in exclusions if isinstance(exclusions, list) else [exclusions]:
        is_excluded |= angstroms > float(exclusion.get("above", math.inf))
        is_excluded |= angstroms < float(exclusion.get("below", 0))
        if "range" in exclusion:
            low, high = sorted(map(float, exclusion["range"]))
            is_excluded |= (angstroms >= low) & (angstroms <= high)
    return is_excluded


def _read_band(row: JsonObject, instrument: str, options: ReadOptions) -> str:
    """Return the band's name. A plain letter is standard if the row names no other set of bands,
    and either states its magnitude system or names no instrument."""
    band_set = (
        options.band_set or find_band_set(instrument) or find_band_set(row.get("bandset", ""))
    )
    if not band_set and (row.get("system") or not _get_instrument(row)):
        band_set = STANDARD_BAND_SET
    return normalize_band_name(row["band"][:100], band_set=band_set)


def _read_time(entry: JsonObject) -> float:
    """Return the mean of an entry's times: an exposure may be given as its start and end."""
    times = entry["time"] if isinstance(entry["time"], list) else [entry["time"]]
    return fmean(to_number(time) or parse_time(time) for time in map(str, times))


def _read_magnitude_error(row: JsonObject) -> float:
    bounds = [row[key] for key in ("e_lower_magnitude", "e_upper_magnitude") if key in row]
    errors = [row["e_magnitude"]] if "e_magnitude" in row else bounds
    return fmean(abs(float(error)) for error in errors or [math.nan])


def _list_measurements(event: JsonObject, field: str) -> list[JsonObject]:
    return [entry for entry in event.get(field, []) if not _has_mark(entry, *_NOT_MEASURED)]


def _has_mark(entry: JsonObject, *keys: str) -> bool:
    return any(entry.get(key) and str(entry[key]).lower() != "false" for key in keys)


def _get_instrument(entry: JsonObject) -> str:
    labels = (entry.get(key, "")[:100] for key in ("instrument", "telescope", "survey"))
    return next((label for label in labels if not is_missing(label)), "")
