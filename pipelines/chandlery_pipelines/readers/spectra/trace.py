"""Format-independent conversion of a file's arrays and units to a spectrum in Å and f_λ."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import Flag, Frame, Medium, ReadOptions, Uncertainty
from chandlery_pipelines.readers.common.claims import PLACEHOLDERS, validate_claim_value
from chandlery_pipelines.readers.common.header import HeaderIdentity, ObservationTime
from chandlery_pipelines.readers.common.units import (
    compute_flam_factor,
    convert_vacuum_to_air,
    get_angstroms_per_unit,
)
from chandlery_pipelines.readers.spectra.error_check import find_error_conflict
from chandlery_pipelines.records import Reading, Spectrum

_AB_MAGNITUDE = re.compile(r"ab[ _]?(mag(nitude)?s?)?|mag[ _(]*ab\)?", re.IGNORECASE)
_JANSKY_ZERO_POINT = 8.9
_UNCERTAINTY_LABELS = {
    Uncertainty.ERROR: "standard error",
    Uncertainty.VARIANCE: "variance",
    Uncertainty.IVAR: "inverse variance",
}


@dataclass(frozen=True, slots=True, eq=False)
class Trace:
    """A spectrum as stored in its file. None or an empty unit means that it is not stated."""

    wave: Floats
    flux: Floats
    uncertainty_values: Floats | None = None
    uncertainty: Uncertainty | None = None
    """Whether ``uncertainty_values`` are errors, variances or inverse variances."""
    wave_unit: str = ""
    flux_unit: str = ""
    frame: Frame | None = None
    z: float | None = None
    """The redshift used to shift the file to the rest frame, if ``frame`` is the rest frame."""
    flags: frozenset[Flag] = frozenset()
    lines: Sequence[int] | None = None
    medium: Medium | None = None


def build_spectrum_reading(
    format_name: str,
    traces: Sequence[Trace],
    identity: HeaderIdentity,
    observation_time: ObservationTime,
    options: ReadOptions,
    notes: Sequence[str] = (),
) -> Reading:
    converted = [make_spectrum(trace, options) for trace in traces]
    spectra = (
        replace(
            spectrum, name=identity.name, mjd=observation_time.mjd, instrument=identity.instrument
        )
        for spectrum, _ in converted
    )
    parts = (converted[0][1], identity.description, observation_time.description)
    description = "; ".join(filter(None, parts))
    return Reading(format_name, description, identity.claims, tuple(spectra), notes=tuple(notes))


def make_spectrum(trace: Trace, options: ReadOptions) -> tuple[Spectrum, str]:
    """Return the spectrum, without name or time, and a description. ``options`` take precedence."""
    wave_unit = options.wave_unit or trace.wave_unit
    order = get_ascending_slice(trace.wave, trace.lines)
    wave = to_angstroms(trace.wave[order], wave_unit)

    frame, frame_description = Frame.OBSERVER, "observer frame"
    if (options.frame or trace.frame) == Frame.REST:
        if z := trace.z or validate_claim_value("z", options.z):
            wave, frame_description = wave * (1 + z), f"rest frame at z = {z:g}"
        else:
            frame, frame_description = Frame.REST, "rest frame"

    flux_unit = options.flux_unit or trace.flux_unit
    if is_magnitude := _AB_MAGNITUDE.fullmatch(flux_unit):
        trace = _convert_ab_magnitudes(trace, options)
    elif not flux_unit:
        _refuse_magnitudes(trace.flux)
    flux = trace.flux[order]
    flux = np.where(np.isfinite(flux) & ~_find_placeholder_pixels(flux), flux, np.nan)
    if not (np.abs(flux) > 0).any():
        raise BadFile("every flux is zero or missing")
    error, error_description = _compute_standard_error(trace, order, wave, flux, options)
    factor = compute_flam_factor("Jy" if is_magnitude else flux_unit, wave)
    if (options.medium or trace.medium) == Medium.VACUUM:
        # Line wavelengths are in air, as are most spectra. The difference is 83 km/s.
        wave, frame_description = (
            convert_vacuum_to_air(wave),
            f"{frame_description}, moved from vacuum to air",
        )
    spectrum = Spectrum(
        wave,
        flux * factor,
        None if error is None else error * factor,
        frame=frame,
        flags=trace.flags | frozenset(options.flags or ()),
    )
    flux_description = f"flux in {flux_unit}" if flux_unit else "f_λ"
    return (
        spectrum,
        f"wavelength in {wave_unit or 'Å'} ({frame_description}), "
        f"{flux_description}, {error_description}",
    )


def get_ascending_slice(wave: Floats, lines: Sequence[int] | None) -> slice:
    """Return the slice that sorts ``wave`` in ascending order. Refuse a non-monotonic axis."""

    def make_error(reason: str, pixel: np.integer | int) -> BadFile:
        if lines is None:
            return BadFile(f"pixel {pixel + 1}: {reason}")
        return BadFile(reason, lines[int(pixel)])

    if wave.size < 2:
        raise BadFile("a spectrum or a throughput curve needs at least two wavelengths")
    is_usable = np.isfinite(wave) & (wave > 0)
    if not is_usable.all():
        raise make_error("the wavelength is missing or not positive", is_usable.argmin())
    steps = np.diff(wave)
    direction = 1 if 2 * np.count_nonzero(steps > 0) >= steps.size else -1
    is_monotonic = steps * direction > 0
    if not is_monotonic.all():
        raise make_error(
            "the wavelength repeats or reverses: sort the rows, or give each arm its own file",
            is_monotonic.argmin() + 1,
        )
    return slice(None, None, direction)


def to_angstroms(wave: Floats, unit: str) -> Floats:
    """Convert ascending ``wave`` to Å. With no ``unit``, its range must be plausible only in Å."""
    factor = get_angstroms_per_unit(unit or "angstrom")
    if factor is None:
        raise BadFile(
            f"{unit[:40]!r} is not a unit of wavelength: pass --wave-unit angstrom, nm or um",
            option="wave_unit",
        )
    low, high = (1_000, 300_000) if unit else (3_000, 25_000)
    if wave[-1] * factor < low or wave[0] * factor > high or wave[-1] * factor > 1e9:
        range_description = f"the wavelengths run from {wave[0]:g} to {wave[-1]:g}"
        problem = f"{unit}, far from the optical" if unit else "with no unit, and may not be in Å"
        raise BadFile(
            f"{range_description} {problem}: pass --wave-unit angstrom, nm or um",
            option="wave_unit",
        )
    return wave * factor


def estimate_median_amplitude(values: Floats) -> float:
    """Estimate the median absolute value from about 100 of the finite, non-zero ``values``."""
    amplitudes = np.abs(values[np.isfinite(values) & (values != 0)])
    amplitudes = np.sort(amplitudes[:: max(amplitudes.size // 100, 1)])
    return float(amplitudes[amplitudes.size // 2]) if amplitudes.size else np.nan


def _convert_ab_magnitudes(trace: Trace, options: ReadOptions) -> Trace:
    """Convert the flux and its standard error from AB magnitudes to janskys."""
    is_measured = (trace.flux != 0) & (np.abs(trace.flux) < 90)
    flux = np.where(is_measured, 10 ** (0.4 * (_JANSKY_ZERO_POINT - trace.flux)), np.nan)
    if trace.uncertainty_values is None:
        return replace(trace, flux=flux)
    power = {Uncertainty.VARIANCE: 2, Uncertainty.IVAR: -2}.get(
        options.uncertainty or trace.uncertainty or Uncertainty.ERROR, 1
    )
    scale = (0.4 * np.log(10) * flux) ** power
    return replace(trace, flux=flux, uncertainty_values=trace.uncertainty_values * scale)


def _refuse_magnitudes(flux: Floats) -> None:
    """Refuse values with the level of magnitudes, and too little contrast to be a supernova."""
    if 8 < estimate_median_amplitude(flux) < 28:
        low, high = np.nanpercentile(flux, (1, 99))
        if low > 8 and low + 0.1 < high < min(28, 1.4 * low):
            raise BadFile(
                f"the values run from {low:.3g} to {high:.3g}, and may be magnitudes: "
                "pass --flux-unit abmag or flam",
                option="flux_unit",
            )


def _find_placeholder_pixels(flux: Floats) -> np.ndarray:
    """Return a mask of placeholders such as -999 that are far larger than the typical flux."""
    is_placeholder = flux <= max(PLACEHOLDERS)
    if is_placeholder.any():
        is_placeholder &= np.isin(flux, list(PLACEHOLDERS)) & (
            -flux > 20 * estimate_median_amplitude(flux)
        )
    return is_placeholder


def _compute_standard_error(
    trace: Trace, order: slice, wave: Floats, flux: Floats, options: ReadOptions
) -> tuple[Floats | None, str]:
    uncertainty_type = options.uncertainty or trace.uncertainty
    if trace.uncertainty_values is None or uncertainty_type == Uncertainty.NONE:
        return None, "no errors"
    uncertainty_values = trace.uncertainty_values[order]
    is_usable = np.isfinite(uncertainty_values) & (uncertainty_values > 0)
    if not is_usable.any():
        return None, "no usable errors"
    error = np.where(is_usable, uncertainty_values, np.nan)
    if uncertainty_type in (Uncertainty.VARIANCE, Uncertainty.IVAR):
        error **= 0.5 if uncertainty_type == Uncertainty.VARIANCE else -0.5
    median_error, median_flux = estimate_median_amplitude(error), estimate_median_amplitude(flux)
    if options.uncertainty is None and not 1e-7 < median_error / median_flux < 1e4:
        if not any(1e-5 < median_error**power / median_flux < 1e2 for power in (0.5, -0.5)):
            return (
                None,
                f"no usable errors (they are {median_error / median_flux:.0e} times the flux)",
            )
        raise BadFile(
            f"the errors would be {median_error / median_flux:.0e} times the flux, "
            "so that column may be a "
            "variance or its inverse: pass --uncertainty variance, ivar, error or none",
            option="uncertainty",
        )
    if uncertainty_type == Uncertainty.IVAR:
        flux[uncertainty_values == 0] = np.nan  # a weight of zero marks a pixel without data
    label = _UNCERTAINTY_LABELS[uncertainty_type or Uncertainty.ERROR]
    if (conflict := find_error_conflict(wave, flux, error)) is None:
        return error, label
    if options.uncertainty:
        return error, f"{label} as declared, although {conflict}"
    return None, f"errors estimated, as the stated ones are {conflict} (--uncertainty overrides)"
