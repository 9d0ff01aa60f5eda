"""The input of every measurement: a rest-frame, dereddened spectrum with errors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.dust import Dust, compute_transmission
from chandlery_pipelines.options import Flag, Frame
from chandlery_pipelines.records import Spectrum
from chandlery_pipelines.spectra.noise import MIN_PIXELS, compute_error_scale, estimate_errors

_LYMAN_LIMIT = 912.0
"""Å. Only model spectra extend further to the blue, and no dust law does."""
_MARKER_FACTOR = 1e4
"""A flux or error this many times the spectrum's level is a marker such as -999, not data."""


class ArmJoint(NamedTuple):
    """The rest-frame Å at which two arms meet, and the error of ln(their relative scale)."""

    wave: float
    scale_err: float


@dataclass(frozen=True, slots=True, eq=False)
class RestSpectrum:
    """Good pixels only, so a gap shows as a jump in ``wave``."""

    wave: Floats
    """Å in the supernova's frame, ascending."""
    flux: Floats
    """f_λ on the file's scale, corrected for Galactic dust."""
    flux_err: Floats
    """Finite and positive."""
    z: float
    estimated_errors: bool = False
    """True if the errors are estimated from the flux scatter, not read from the file."""
    joints: tuple[ArmJoint, ...] = ()


def prepare_spectrum(
    spectrum: Spectrum, z: float, mw_ebv: float | None, dust: Dust = Dust.SF11_F99
) -> RestSpectrum:
    """Correct for heliocentric redshift ``z`` and Galactic dust, unless the file is corrected.

    ``mw_ebv`` is on the scale of Schlafly & Finkbeiner (2011); 0 skips the dust correction.
    """
    is_good = find_good_pixels(spectrum)
    if is_good.sum() < MIN_PIXELS:
        raise CannotDerive(f"the spectrum has {is_good.sum()} good pixels, and needs {MIN_PIXELS}")
    wave, flux = spectrum.wave[is_good], spectrum.flux[is_good]
    file_errors = (
        None
        if spectrum.flux_err is None
        else _fill_missing_errors(wave, spectrum.flux_err[is_good])
    )
    flux_err = estimate_errors(wave, flux) if file_errors is None else file_errors

    if spectrum.frame == Frame.OBSERVER:
        wave = wave / (1 + z)
    if Flag.DEREDDENED not in spectrum.flags:
        if mw_ebv is None:
            raise CannotDerive("the supernova has no Galactic E(B-V)")
        transmission = compute_transmission(wave * (1 + z), mw_ebv, dust) if mw_ebv else 1.0
        flux, flux_err = flux / transmission, flux_err / transmission
    return RestSpectrum(wave, flux, flux_err, z, estimated_errors=file_errors is None)


def rescale_errors(spectrum: RestSpectrum) -> RestSpectrum:
    """Scale ``flux_err`` so that averages over pixels get the error that their scatter shows."""
    scale = compute_error_scale(
        spectrum.wave, spectrum.flux, spectrum.flux_err, spectrum.estimated_errors
    )
    return replace(spectrum, flux_err=scale * spectrum.flux_err)


def find_good_pixels(spectrum: Spectrum) -> Bools:
    """Flag all pixels except NaNs, markers, and the runs of zeros that pad ends and gaps."""
    absolute_flux = np.abs(spectrum.flux)
    is_zero = np.concatenate(([True], absolute_flux == 0, [True]))
    is_padding = is_zero[1:-1] & (is_zero[:-2] | is_zero[2:])
    is_good = np.isfinite(absolute_flux) & ~is_padding & (spectrum.wave > _LYMAN_LIMIT)
    if not is_good.any():
        return is_good
    max_value = _MARKER_FACTOR * _estimate_flux_level(
        spectrum.wave[is_good], absolute_flux[is_good]
    )
    is_good &= absolute_flux < max_value
    if spectrum.flux_err is not None:
        is_good &= ~(spectrum.flux_err > max_value)
    return is_good


def _estimate_flux_level(wave: Floats, absolute_flux: Floats) -> float:
    """Return the upper quartile of the optical flux. A run of equal markers counts once."""
    optical = absolute_flux[slice(*np.searchsorted(wave, (3000, 10_000)))]
    values = optical if len(optical) >= MIN_PIXELS else absolute_flux
    values = values[np.diff(values, prepend=-1) != 0]
    index = 3 * (len(values) - 1) // 4
    return np.partition(values, index)[index]


def _fill_missing_errors(wave: Floats, errors: Floats) -> Floats | None:
    """Interpolate missing errors from their neighbours. Return None if most are missing."""
    has_error = errors > 0
    if has_error.all():
        return errors
    return np.interp(wave, wave[has_error], errors[has_error]) if has_error.mean() >= 0.5 else None
