"""Spectra in FITS images and tables."""

import re
from dataclasses import replace

import numpy as np
from astropy.io import fits

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import Frame, ReadOptions, Uncertainty
from chandlery_pipelines.readers.accounting.keywords import describe_unused_keywords
from chandlery_pipelines.readers.aliases import COLUMNS, normalize_key
from chandlery_pipelines.readers.common.header import (
    Cards,
    ObservationTime,
    get_first_value,
    read_identity,
    read_observation_time,
    read_references,
)
from chandlery_pipelines.readers.common.values import parse_time
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.readers.spectra.columns import (
    UNCERTAINTY_COLUMNS,
    is_spectrum,
    read_table_trace,
)
from chandlery_pipelines.readers.spectra.iraf_axis import ApertureAxis, compute_multispec_axes
from chandlery_pipelines.readers.spectra.keywords import apply_header_keywords
from chandlery_pipelines.readers.spectra.trace import (
    Trace,
    build_spectrum_reading,
    estimate_median_amplitude,
)
from chandlery_pipelines.readers.tabular.astropy_formats import (
    read_fits_cards,
    read_fits_table,
)
from chandlery_pipelines.readers.tabular.table import Table
from chandlery_pipelines.records import Reading

_MAX_APERTURES = 200
_MAX_EARTH_DOPPLER_FACTOR = 2e-4


def read_image_spectrum(image: fits.ImageHDU, hdus: fits.HDUList, source: SourceFile) -> Reading:
    """Read the spectrum in ``image``. The other ``hdus`` may contain its uncertainties."""
    cards = read_fits_cards(image.header, hdus[0].header)
    traces, notes = _read_image_traces(image, hdus, cards, source.options)
    return _build_fits_reading("FITS spectrum", traces, cards, source, notes)


def read_table_spectrum(
    table: Table, hdus: list[fits.BinTableHDU], cards: Cards, source: SourceFile
) -> Reading:
    """Read the spectrum in ``table``, the parsed first of ``hdus``. PypeIt has one HDU a trace."""
    if "pypeline" in cards or "dmodcls" in cards:
        tables = (read_fits_table(hdu) for hdu in hdus)
        traces = [
            _read_pypeit_trace(candidate, cards, source.options)
            for candidate in tables
            if is_spectrum(candidate)
        ]
        return _build_fits_reading("PypeIt spectrum", traces, cards, source, [])
    # Later tables contain single exposures (SDSS) or similar, not further objects.
    trace, usage = read_table_trace(table, cards, source.options)
    reading = _build_fits_reading(
        "FITS table spectrum", [replace(trace, lines=None)], cards, source, list(usage.notes)
    )
    return replace(reading, columns=usage.mapping)


def _read_pypeit_trace(table: Table, cards: Cards, options: ReadOptions) -> Trace:
    trace, _ = read_table_trace(table, cards, options)
    mask_key = next((key for key in ("OPT_MASK", "mask") if key in table), None)
    is_good = np.isin(table.get_strings(mask_key), ("True", "1")) if mask_key else True
    # PypeIt's tables have no units. The wavelength is zero where a trace leaves the detector.
    is_on_detector = trace.wave > 0
    is_calibrated = "flux" in table and cards.get("fluxed") != "False"
    errors = trace.uncertainty_values
    return replace(
        trace,
        wave=trace.wave[is_on_detector],
        flux=np.where(is_good, trace.flux, np.nan)[is_on_detector],
        uncertainty_values=None if errors is None else errors[is_on_detector],
        wave_unit="angstrom",
        flux_unit="1e-17 erg/s/cm2/Angstrom" if is_calibrated else "counts",
        lines=None,
    )


def has_wavelength_axis(header: fits.Header) -> bool:
    axis_type = str(header.get("CTYPE1", ""))
    return axis_type.startswith("MULTISPE") or (
        "CRVAL1" in header and not axis_type.startswith(("RA", "GL"))
    )


def _read_image_traces(
    image: fits.ImageHDU, hdus: fits.HDUList, cards: Cards, options: ReadOptions
) -> tuple[list[Trace], list[str]]:
    """Return one trace per row of ``image``, whose planes are IRAF's bands, and notes."""
    cube = np.array(image.data, dtype=np.float64, ndmin=3)
    if cube.ndim > 3 or cube.shape[1] > _MAX_APERTURES:
        raise BadFile("this is a two-dimensional spectrum or a cube: extract the supernova first")
    uncertainty_values, uncertainty, notes = None, None, []
    for band in range(1, len(cube)):
        if cards.get(f"bandid{band + 1}", "").startswith("sigma"):
            uncertainty_values, uncertainty = cube[band], Uncertainty.ERROR
    siblings = [
        hdu for hdu in hdus if hdu is not image and hdu.is_image and hdu.shape == image.shape
    ]
    for hdu in siblings:
        for key, uncertainty_type in UNCERTAINTY_COLUMNS.items():
            if uncertainty_values is None and normalize_key(hdu.name) in COLUMNS[key]:
                uncertainty_values, uncertainty = (
                    np.array(hdu.data, np.float64, ndmin=3)[0],
                    uncertainty_type,
                )
    if uncertainty_values is None and siblings and options.uncertainty:
        uncertainty_values = np.array(siblings[0].data, np.float64, ndmin=3)[0]
    elif uncertainty_values is None and siblings:
        notes.append("the second image is not labelled: pass --uncertainty if it holds the errors")
    if get_first_value(cards, "ctype1").startswith("MULTISPE"):
        axes, unit = compute_multispec_axes(image.header, cube.shape[1:]), ""
    else:
        wave, unit = _compute_wavelengths(image.header, cards, cube.shape[2])
        axes = [ApertureAxis(wave, 0)] * cube.shape[1]
        if "crpix1" not in cards and not unit:
            notes.append(f"CRPIX1 is absent, and taken as {_get_reference_pixel(cards):g}")
    traces = []
    for row, (axis, flux) in enumerate(zip(axes, cube[0], strict=True)):
        errors = None if uncertainty_values is None else uncertainty_values[row]
        is_rest_frame = axis.z > _MAX_EARTH_DOPPLER_FACTOR
        frame = Frame.REST if is_rest_frame else None
        trace = Trace(axis.wave, flux, errors, uncertainty, unit, frame=frame)
        trace = apply_header_keywords(trace, cards, options)
        traces.append(replace(trace, z=axis.z) if is_rest_frame else trace)
    return traces, notes


def _compute_wavelengths(header: fits.Header, cards: Cards, pixel_count: int) -> tuple[Floats, str]:
    """Compute the wavelengths that all rows share, and their unit if the WCS fixes it, else ""."""
    axis_type = get_first_value(cards, "ctype1")
    if re.fullmatch(r"(WAVE|AWAV)-\w{3}", axis_type):
        from astropy.wcs import WCS

        wcs = WCS(header, naxis=1)
        return wcs.all_pix2world(np.arange(pixel_count), 0)[0], "m"
    step = get_first_value(cards, "cd11") or get_first_value(cards, "cdelt1")
    if not step:
        raise BadFile("the wavelength axis has no step: neither CD1_1 nor CDELT1 is set")
    scale = 1.0 if get_first_value(cards, "cd11") else float(cards.get("pc11", 1))
    pixels = np.arange(1, pixel_count + 1) - _get_reference_pixel(cards)
    wave = float(cards["crval1"]) + float(step) * scale * pixels
    return 10**wave if cards.get("dcflag") == "1" else wave, ""


def _get_reference_pixel(cards: Cards) -> float:
    """Return CRPIX1. IRAF's WCS omits it if it is 0; other writers mean the first pixel."""
    return float(cards.get("crpix1", 0 if "wat0001" in cards or "wcsdim" in cards else 1))


def _build_fits_reading(
    format_name: str, traces: list[Trace], cards: Cards, source: SourceFile, notes: list[str]
) -> Reading:
    options = source.options
    traces = _select_object_traces(traces, options)
    # Without a unit, the flux counts as calibrated only if IRAF's CA-FLAG says so or its amplitude
    # is too small for counts.
    if not (options.flux_unit or traces[0].flux_unit or cards.get("caflag") == "0") and not (
        1e-21 < estimate_median_amplitude(traces[0].flux) < 1e-9
    ):
        raise BadFile(
            "the file gives no unit of flux, and its values may be counts: "
            "if it is calibrated, pass --flux-unit, such as flam",
            option="flux_unit",
        )
    observation_time = read_observation_time(cards, source.name, options)
    if (
        options.mjd is None
        and "SDSS" in get_first_value(cards, "telescop")
        and get_first_value(cards, "tai")
    ):
        # The MJD keyword gives only the last night. TAI is the mean time, in seconds.
        observation_time = ObservationTime(
            parse_time(str(float(cards["tai"]) / 86_400)), "time from TAI"
        )
    identity = read_identity(cards, source.name, options)
    notes = [*notes, *describe_unused_keywords(cards)]
    reading = build_spectrum_reading(
        format_name, traces, identity, observation_time, options, notes
    )
    return replace(reading, references=read_references(cards))


def _select_object_traces(traces: list[Trace], options: ReadOptions) -> list[Trace]:
    """Return the trace that ``options.trace`` selects, or all if they are one object's orders."""
    if options.trace is not None:
        if not 1 <= options.trace <= len(traces):
            raise BadFile(
                f"--trace is {options.trace}, but the file contains {len(traces)}", option="trace"
            )
        return [traces[options.trace - 1]]
    ranges = np.array(sorted((trace.wave.min(), trace.wave.max()) for trace in traces))
    if (np.diff(ranges[:, 0]) < 0.2 * np.diff(ranges)[:-1, 0]).any():
        raise BadFile(
            f"the file contains {len(traces)} spectra over the same wavelengths: "
            f"pass --trace 1 to {len(traces)} to select the supernova",
            option="trace",
        )
    return traces
