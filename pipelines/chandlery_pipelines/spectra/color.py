"""Synthetic B-V, and Δ(B-V), the check on a spectrum's calibration (Blondin et al. 2011, §4.2)."""

from functools import cache

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.lightcurves.bands import MIN_COVERAGE, load_bessell_band
from chandlery_pipelines.spectra.means import compute_mean_flux
from chandlery_pipelines.spectra.prepare import RestSpectrum

MIN_SHARED_COVERAGE = 0.9
"""The fraction of each band that Δ(B-V) needs: about 3950 to 6100 Å in the rest frame."""

_EDGES = np.arange(3600.0, 7001.0, 10.0)
COLOR_WAVE: Floats = (_EDGES[:-1] + _EDGES[1:]) / 2
"""Rest-frame Å, across Bessell B and V."""


def compute_color_flux(spectrum: RestSpectrum) -> Floats:
    """Compute the mean f_λ around each of ``COLOR_WAVE``; NaN where it is not covered."""
    return compute_mean_flux(spectrum, _EDGES[:-1], _EDGES[1:])[0]


def compute_synthetic_bv(flux: Floats) -> float | None:
    """Compute rest-frame Vega B-V from f_λ at ``COLOR_WAVE``; None unless it covers both bands."""
    return _compute_bv(flux, MIN_COVERAGE)


def compute_delta_bv(flux: Floats, model_flux: Floats) -> float | None:
    """Compute the spectrum's B-V minus the fitted model's, both from f_λ at ``COLOR_WAVE``.

    Wavelengths that the spectrum does not cover are excluded from the model too, so that both are
    integrated over the same truncated bands, without extrapolation.
    """
    in_both = np.isfinite(flux) & np.isfinite(model_flux)
    observed = _compute_bv(np.where(in_both, flux, np.nan), MIN_SHARED_COVERAGE)
    expected = _compute_bv(np.where(in_both, model_flux, np.nan), MIN_SHARED_COVERAGE)
    return None if observed is None or expected is None else observed - expected


def _compute_bv(flux: Floats, min_coverage: float) -> float | None:
    is_finite = np.isfinite(flux)
    weights = _compute_band_weights()[:, is_finite]
    coverage = weights.sum(axis=1)
    if coverage.min() < min_coverage:
        return None
    b_flux, v_flux = weights @ (flux * COLOR_WAVE**2)[is_finite] / coverage
    if b_flux <= 0 or v_flux <= 0:
        return None
    ab_minus_vega = (
        load_bessell_band("B").ab_offsets["vega"] - load_bessell_band("V").ab_offsets["vega"]
    )
    return float(-2.5 * np.log10(b_flux / v_flux) - ab_minus_vega)


@cache
def _compute_band_weights() -> Floats:
    """Compute each wavelength's fraction of the photons of a flat f_ν, in B and in V."""
    bands = load_bessell_band("B"), load_bessell_band("V")
    weights = np.array([np.interp(COLOR_WAVE, band.wave, band.throughput) for band in bands])
    weights /= COLOR_WAVE
    return weights / weights.sum(axis=1, keepdims=True)
