"""The smoothed spectrum and its perturbed variants, for Monte Carlo error propagation.

Every variant is measured independently, which propagates errors and their correlations through the
end-point search and into ratios and plug-in indicators.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.lines.grid import SIZE, STEP, WAVE, GriddedSpectrum
from chandlery_pipelines.lines.preprocessing.smoothing import Spline
from chandlery_pipelines.spectra.arms import compute_joint_variance
from chandlery_pipelines.spectra.grid import compute_tilt
from chandlery_pipelines.spectra.prepare import RestSpectrum

DRAW_COUNT, _RIPPLE_COUNT, _SHIFT_COUNT = 64, 16, 8
NOISY = slice(1, 1 + DRAW_COUNT)
RESMOOTHED = NOISY.stop
SHARPENED = RESMOOTHED + 1
RIPPLED = slice(SHARPENED + 1, SHARPENED + 1 + _RIPPLE_COUNT)
SHIFTED = slice(RIPPLED.stop, RIPPLED.stop + _SHIFT_COUNT)
VARIANT_COUNT = SHIFTED.stop
"""The columns, in order: the nominal spectrum; noise draws; the spectrum smoothed twice; the
spectrum with its smoothing reversed; ripples that smoothing would remove; and each systematic error
at +1σ and -1σ.
"""

SHARPENING = 3.0
"""The first smoothing fills a narrow trough about this many times as much as a second one does."""

_MAX_FREQUENCY = np.pi / 2
"""Radians per bin. Smoothing removes all higher frequencies, so the noise draws omit them."""
_FREQUENCY_SKEW = 0.5
"""The fraction by which the lowest frequencies are closer than on an even grid."""

_RIPPLE_AMPLITUDE, _RIPPLE_BINS = 0.05, 4.0
"""Amplitude as a fraction of the flux, and Gaussian σ in bins. Smoothing removes as much from such
ripples as from the CfA spectra with S/N over 60.
"""

_HOST_ROTATION = 0.0005
"""v/c: a supernova moves at about 150 km/s within its host, whatever the host's redshift error."""
_CALIBRATION_ERR = 0.07
"""mag in B-V: the scatter of CfA spectra about their light curves."""
_HOST_EBV = _GALACTIC_EBV = 0.1
"""mag: typical reddenings. The host's is never corrected."""
_HOST_LIGHT, _FLAGGED_HOST_LIGHT = 0.05, 0.2
"""The fraction of the median flux that may remain after host subtraction. The first reproduces the
scatter of depths and pEWs between repeated real spectra."""

_BINS = np.arange(SIZE, dtype=np.float64)
_TILT = compute_tilt(WAVE)


@dataclass(frozen=True, slots=True)
class SystematicErrors:
    """The properties of a spectrum that determine its systematic errors."""

    z_err: float | None = None
    host_light: bool = False
    """True if the spectrum is flagged as contaminated by its host."""
    dereddened: bool = True
    """True if the spectrum is corrected for Galactic dust."""


@dataclass(frozen=True, slots=True, eq=False)
class Variants:
    spectrum: GriddedSpectrum
    smoothed: Floats
    """A row for each bin, and a column for each variant."""

    def compute_unsmoothed(self, bins: slice) -> Floats:
        """Return the rows ``bins`` of every variant before smoothing."""
        flux, smoothed = self.spectrum.flux[bins, None], self.smoothed[bins]
        observed = smoothed + (flux - smoothed[:, :1])
        observed[:, NOISY] = (
            flux + self.spectrum.error[bins, None] * _build_perturbations()[bins, NOISY]
        )
        return observed


def build_variants(
    spectrum: GriddedSpectrum, source: RestSpectrum, systematics: SystematicErrors
) -> Variants:
    """Smooth and perturb ``spectrum``, which is ``source`` on the grid."""
    spline = Spline(spectrum.weight, spectrum.level)
    nominal = spline.smooth(spectrum.flux)
    # The spline is linear, so perturbations can be smoothed separately from the spectrum.
    table = _build_perturbations() * spectrum.error[:, None]
    ripples = _build_perturbations()[:, RIPPLED] * np.maximum(nominal, spectrum.level)[:, None]
    table[:, RIPPLED], table[:, RESMOOTHED] = ripples, nominal - spectrum.flux
    spline.smooth_in_place(table)
    table[:, RIPPLED] -= ripples
    table[:, SHARPENED] = -SHARPENING * table[:, RESMOOTHED]
    table[:, SHIFTED] = _compute_systematic_shifts(nominal, spectrum, source, systematics).T
    table += nominal[:, None]
    return Variants(spectrum, table)


def _compute_systematic_shifts(
    flux: Floats, spectrum: GriddedSpectrum, source: RestSpectrum, systematics: SystematicErrors
) -> Floats:
    """Compute the flux changes due to a tilt, arm scales, host light and the redshift, at ±1σ."""
    ebv_err = _HOST_EBV if systematics.dereddened else np.hypot(_HOST_EBV, _GALACTIC_EBV)
    # Dust and a calibration error both tilt the flux as 1/λ, so they add up to one tilt.
    tilt = np.exp(np.hypot(_CALIBRATION_ERR, ebv_err) * _TILT)
    host_fraction = _FLAGGED_HOST_LIGHT if systematics.host_light else _HOST_LIGHT
    host_flux = host_fraction * np.median(flux[spectrum.weight > 0])
    shift = np.hypot((systematics.z_err or 0) / (1 + source.z), _HOST_ROTATION) / STEP
    bluer, redder = np.interp([_BINS + shift, _BINS - shift], _BINS, flux)
    arm_scale = np.exp(np.sqrt(compute_joint_variance(source, WAVE)))
    rescaled = flux * tilt, flux / tilt, flux * arm_scale, flux / arm_scale
    return np.array([*rescaled, flux + host_flux, flux - host_flux, bluer, redder]) - flux


@cache
def _build_perturbations() -> Floats:
    """Build the noise and ripple columns.

    The seeds are fixed, so a spectrum always gives the same results, in any flux unit.
    """
    table = np.zeros((SIZE, VARIANT_COUNT))
    table[:, NOISY] = _draw_unit_noise()
    kernel = np.exp(-0.5 * (np.arange(-20, 21) / _RIPPLE_BINS) ** 2)
    white = np.random.default_rng(2012).standard_normal((SIZE + len(kernel) - 1, _RIPPLE_COUNT))
    ripples = sliding_window_view(white, len(kernel), axis=0) @ kernel / np.linalg.norm(kernel)
    table[:, RIPPLED] = _RIPPLE_AMPLITUDE * ripples
    return table


def _draw_unit_noise() -> Floats:
    """Draw ``DRAW_COUNT`` columns of noise, with the power of unit variance per bin.

    Each draw is a random combination of the same sinusoids, and the combinations are orthonormal
    with zero mean. The covariance over the draws is then a quadrature of the flat power spectrum,
    free of sampling error up to lags of about 150 bins, the width of the widest feature. No step
    is recursive or ill-conditioned, so BLAS and CPU affect only the last digits.
    """
    frequency_count = (DRAW_COUNT - 1) // 2
    nodes = np.pi * (np.arange(frequency_count) + 0.5) / frequency_count
    frequencies = _MAX_FREQUENCY / np.pi * (nodes - _FREQUENCY_SKEW * np.sin(nodes))
    powers = _MAX_FREQUENCY / np.pi * (1 - _FREQUENCY_SKEW * np.cos(nodes)) / frequency_count
    angles = np.outer(_BINS, frequencies)
    sinusoids = np.hstack((np.cos(angles), np.sin(angles))) * np.sqrt(np.tile(powers, 2))

    gaussian = np.random.default_rng(2011).standard_normal((DRAW_COUNT, 2 * frequency_count))
    orthonormal, triangular = np.linalg.qr(gaussian - gaussian.mean(axis=0))
    # The signs of a QR factorisation depend on the LAPACK implementation.
    combinations = orthonormal * np.sign(triangular.diagonal())
    return np.sqrt(DRAW_COUNT) * sinusoids @ combinations.T
