"""Measurement of indicators directly from files, without a database."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from chandlery.results.table import ResultTable
from chandlery.spectra.files import process_spectrum_files
from chandlery_pipelines.errors import BadFile, ChandleryError
from chandlery_pipelines.lines.features import Span, check_end_points
from chandlery_pipelines.lines.indicators import check_indicator_names, load_indicators
from chandlery_pipelines.lines.measure import LineMeasurements, measure_lines
from chandlery_pipelines.lines.variants import SystematicErrors
from chandlery_pipelines.matching.classification import (
    Confidence,
    classify_spectrum,
    flatten_observed,
)
from chandlery_pipelines.matching.library import build_bundled_library
from chandlery_pipelines.options import Flag, Frame, ReadOptions
from chandlery_pipelines.readers.discovery.files import discover_arguments
from chandlery_pipelines.records import Claim, Spectrum
from chandlery_pipelines.spectra.prepare import prepare_spectrum
from chandlery_pipelines.spectra.spikes import mask_artifacts

_COLUMNS = ("file_name", "indicator", "measured", "measured_err", "noise_err", "unit", "reason")
_LIMITS = {"z": (-0.01, 5), "z_err": (0, 0.02), "mw_ebv": (0, 9), "phase": (-30, 3000)}


@dataclass(frozen=True, slots=True)
class MeasurementRequest:
    """Measurement options. For a value of None, each file's header applies."""

    z: float | None = None
    z_err: float | None = None
    mw_ebv: float | None = None
    phase: float | None = None
    end_points: Mapping[str, Span] = field(default_factory=dict)
    indicators: Sequence[str] = ()
    """Empty for all."""

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and not minimum <= value <= maximum:
                raise ChandleryError(
                    f"{name} is {value:g}, but must lie from {minimum} to {maximum}."
                )
        for feature, ends in self.end_points.items():
            check_end_points(feature, *ends)
        check_indicator_names(load_indicators(), self.indicators)


class _Measurement(NamedTuple):
    lines: LineMeasurements
    matched_z: tuple[float, float] | None
    """The redshift and its error, if they come from the spectrum itself."""


def measure_files(
    paths: Sequence[Path], options: ReadOptions, request: MeasurementRequest
) -> tuple[ResultTable, bool]:
    """Return a row per spectrum and indicator, and whether any file was refused."""
    notes: list[str] = []
    measurements, refusals = process_spectrum_files(
        discover_arguments(paths, options),
        {path.as_posix() for path in paths},
        partial(_measure_spectrum, request=request, notes=notes),
    )
    rows = []
    has_matched_z = any(measurement.matched_z for _, measurement in measurements)
    for file_name, (lines, matched_z) in measurements:
        labels = (matched_z or (None, None)) if has_matched_z else ()
        rows += [(*row, *labels) for row in _build_rows(file_name, lines, request)]
    columns: tuple[str, ...] = _COLUMNS if request.phase is None else (*_COLUMNS, "phase_ok")
    if has_matched_z:
        columns += ("matched_z", "matched_z_err")
        notes.append(
            "Where no redshift is given, matched_z is used: that of the best Hsiao template. It "
            "assumes normal line velocities, so give the host's with --z to measure velocities."
        )
    return ResultTable(columns, rows, notes=[*dict.fromkeys(notes), *refusals]), bool(refusals)


def _measure_spectrum(
    spectrum: Spectrum,
    options: ReadOptions,
    claim: Claim,
    request: MeasurementRequest,
    notes: list[str],
) -> _Measurement:
    mw_ebv = claim.mw_ebv if request.mw_ebv is None else request.mw_ebv
    z, z_err = _get_stated_redshift(spectrum, options, claim), request.z_err or claim.z_err
    matched_z = None
    if z is None:
        z, z_err = matched_z = _match_redshift(spectrum)
    elif request.z == 0 and z:
        notes.append("A file that states its redshift is measured at that one, not at 0.")
    dereddened = mw_ebv is not None or Flag.DEREDDENED in spectrum.flags
    if not dereddened:
        notes.append("Without --mw-ebv, Galactic dust is left in. It tilts the flux ratios.")
    systematics = SystematicErrors(z_err, Flag.HOST in spectrum.flags, dereddened)
    rest_spectrum = mask_artifacts(prepare_spectrum(spectrum, z, mw_ebv or 0.0))
    return _Measurement(measure_lines(rest_spectrum, systematics, request.end_points), matched_z)


def _get_stated_redshift(spectrum: Spectrum, options: ReadOptions, claim: Claim) -> float | None:
    # Readers shift a rest-frame file back by its header's redshift, so that overrides z=0.
    if z := options.z or claim.z_helio:
        return z
    return None if options.z is None and spectrum.frame != Frame.REST else 0.0


def _match_redshift(spectrum: Spectrum) -> tuple[float, float]:
    match = classify_spectrum(flatten_observed(spectrum), build_bundled_library())
    if match.confidence is not Confidence.CONFIDENT or match.z is None or match.z_err is None:
        raise BadFile(
            "it states no heliocentric redshift, and is no confident Type Ia: give one with --z"
        )
    return match.z, match.z_err


def _build_rows(
    file_name: str, lines: LineMeasurements, request: MeasurementRequest
) -> Iterator[tuple[object, ...]]:
    for name in request.indicators or load_indicators():
        indicator = load_indicators()[name]
        result = lines.indicators[name]
        values = result.measured, result.measured_err, result.noise_err
        row = (file_name, name, *values, indicator.unit, result.reason)
        min_phase, max_phase = indicator.phases
        yield row if request.phase is None else (*row, min_phase <= request.phase <= max_phase)
