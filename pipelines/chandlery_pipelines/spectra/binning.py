"""The binned fluxes that flux ratios are made of (Blondin et al. 2011, §4.1)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.lightcurves.bands import LN_PER_MAG
from chandlery_pipelines.spectra.arms import compute_joint_variance
from chandlery_pipelines.spectra.defaults import DEFAULT_RANGE
from chandlery_pipelines.spectra.grid import CENTRES, EDGES, N_BINS
from chandlery_pipelines.spectra.means import compute_mean_flux
from chandlery_pipelines.spectra.prepare import RestSpectrum

TILT_FLOOR = 0.02
"""mag in B-V: the minimum calibration error of any spectrum."""
UNCHECKED_TILT = 0.1
"""mag in B-V, for a spectrum that could not be compared with its light curve."""
RESPONSE_ERR = 0.015
"""The error of ln(flux) in a bin that repeated real spectra show, beyond their noise and tilt."""

_LAW_WAVE = np.linspace(EDGES[0], EDGES[-1], 501)


@dataclass(frozen=True, slots=True)
class SaltColor:
    """A supernova's SALT color."""

    c: float
    law: Callable[[Floats], Floats]
    """The model's CL(λ) at rest-frame wavelengths in Å: 0 in B and -1 in V."""


@dataclass(frozen=True, slots=True, eq=False)
class BinnedSpectrum:
    """One value for each bin of the grid, NaN where the spectrum does not cover it."""

    flux: Floats
    """Mean f_λ after Galactic dereddening, on the file's scale."""
    relative_err: Floats
    """From the flux errors only, so independent between bins. It also applies to ``corrected``."""
    corrected: Floats
    """Mean of f_λ 10^(0.4 c CL(λ)). All NaN without a color."""
    color_slope: Floats
    """d ln ``corrected`` / dc."""
    tilt_err: float
    """The calibration error in B-V, mag. ``grid.TILT`` gives its effect on each bin."""
    scale_variance: Floats
    """The variance of ln(flux scale). The first bin has that of the response alone, which applies
    to every bin, and each joint of two arms adds a step."""


def bin_spectrum(
    spectrum: RestSpectrum, color: SaltColor | None = None, delta_bv: float | None = None
) -> BinnedSpectrum:
    flux, flux_err = compute_mean_flux(spectrum, EDGES[:-1], EDGES[1:])
    corrected = color_slope = np.full(N_BINS, np.nan)
    if color is not None:
        slope = LN_PER_MAG * color.law(_LAW_WAVE)
        factor = np.exp(color.c * np.interp(spectrum.wave, _LAW_WAVE, slope))
        corrected, _ = compute_mean_flux(
            replace(spectrum, flux=spectrum.flux * factor), EDGES[:-1], EDGES[1:]
        )
        color_slope = np.interp(CENTRES, _LAW_WAVE, slope)
    joint_variance = compute_joint_variance(spectrum, CENTRES)
    return BinnedSpectrum(
        flux=flux,
        relative_err=flux_err / np.where(flux == 0, np.nan, np.abs(flux)),
        corrected=corrected,
        color_slope=color_slope,
        tilt_err=UNCHECKED_TILT if delta_bv is None else float(np.hypot(delta_bv, TILT_FLOOR)),
        scale_variance=RESPONSE_ERR**2 + joint_variance - joint_variance[0],
    )


def compute_snr(spectrum: RestSpectrum) -> float:
    """Compute the median S/N per rest-frame Å in ``DEFAULT_RANGE``, or overall if outside it."""
    snr = spectrum.flux / spectrum.flux_err / np.sqrt(np.gradient(spectrum.wave))
    start, stop = np.searchsorted(spectrum.wave, DEFAULT_RANGE)
    return float(np.median(snr[start:stop] if stop > start else snr))
