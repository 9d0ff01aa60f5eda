"""The weight of each bin, corrected for noise that the file's errors do not describe."""

from dataclasses import replace

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.lines.grid import GriddedSpectrum, rebin_to_grid
from chandlery_pipelines.spectra.noise import MAX_CORRELATION, compute_error_scale
from chandlery_pipelines.spectra.prepare import RestSpectrum

_FEATURE_HALF_WIDTH = 0.05
"""dλ/λ to either side: 15,000 km/s."""


def compute_weights(spectrum: RestSpectrum) -> tuple[GriddedSpectrum, GriddedSpectrum]:
    """Rebin ``spectrum`` twice: weighted by the noise of single pixels, and by that of averages.

    Files state the first, and the S/N cut applies to it. Measurement errors depend on the second,
    which is larger where resampling has correlated neighbouring pixels. Raises CannotDerive.
    """
    wave, flux, error = spectrum.wave, spectrum.flux, spectrum.flux_err
    if not spectrum.estimated_errors:
        pixel_weighted = rebin_to_grid(wave, flux, error)
        # Any larger excess is found locally, when narrow lines are masked.
        excess = min(compute_error_scale(wave, flux, error, is_estimated=False), MAX_CORRELATION)
        return pixel_weighted, replace(pixel_weighted, weight=pixel_weighted.weight / excess**2)

    # Estimated errors describe averages, and are smoothed because they are noisy. Differences
    # between pixels two apart (Stoehr et al. 2008) substitute for the file's per-pixel errors.
    differences = np.abs(2 * flux[2:-2] - flux[:-4] - flux[4:]) * np.sqrt(np.pi / 12)
    log_error, scatter = _average_over_feature_width(
        wave, np.log(error), np.pad(differences, 2, "edge")
    )
    error = np.exp(log_error)
    error *= compute_error_scale(wave, flux, error, is_estimated=True)
    scatter = scatter.clip(error / MAX_CORRELATION, error)
    return rebin_to_grid(wave, flux, scatter), rebin_to_grid(wave, flux, error)


def _average_over_feature_width(wave: Floats, *series: Floats) -> list[Floats]:
    start, stop = np.searchsorted(
        wave, np.outer((1 - _FEATURE_HALF_WIDTH, 1 + _FEATURE_HALF_WIDTH), wave)
    )
    totals = (np.concatenate(([0.0], np.cumsum(values))) for values in series)
    return [(total[stop] - total[start]) / (stop - start) for total in totals]
