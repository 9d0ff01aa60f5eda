"""Comparison of a spectrum's stated errors with the scatter of its flux."""

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.spectra.noise import compute_scatter_ratio, estimate_errors

MAX_ERROR_FACTOR = 5
"""The factor by which real errors can differ from the scatter, through resampling or fringes."""
_MIN_PIXELS = 30
_MIN_SAMPLE_PIXELS, _MAX_SAMPLE_PIXELS = 300, 1_000
_NOISELESS_SCATTER = 1e-3
"""Fraction of the flux. A spectrum with less scatter is a model, or was smoothed."""


def find_error_conflict(wave: Floats, flux: Floats, error: Floats) -> str | None:
    """Describe how the scatter of ``flux`` rules out ``error``. Return None if it does not."""
    is_usable = np.isfinite(flux) & np.isfinite(error) & (flux != 0)
    wave, flux, error = wave[is_usable], flux[is_usable], error[is_usable]
    if wave.size < _MIN_PIXELS:
        return None
    # The central pixels clear most files, at a fraction of the cost.
    centre = slice(start := max(wave.size - _MAX_SAMPLE_PIXELS, 0) // 2, wave.size - start)
    if wave.size >= _MIN_SAMPLE_PIXELS and (
        0.5 < compute_scatter_ratio(wave[centre], flux[centre], error[centre]) < 2
    ):
        return None
    # The supernova's signal can only add to either estimate of the scatter, so the lower one tests
    # for errors that are too small, and the higher one for errors that are too large.
    scatter_ratio = compute_scatter_ratio(wave, flux, error)
    if scatter_ratio > MAX_ERROR_FACTOR:
        return f"under 1/{MAX_ERROR_FACTOR} of the scatter of the flux"
    scatter, level = estimate_errors(wave, flux), np.median(np.abs(flux))
    noise = min(np.median(scatter), scatter_ratio * np.median(error))
    if noise < _NOISELESS_SCATTER * level and np.median(error) < level / 2:
        return None
    if np.median(error / scatter) > MAX_ERROR_FACTOR:
        return f"over {MAX_ERROR_FACTOR} times the scatter of the flux"
    return None
