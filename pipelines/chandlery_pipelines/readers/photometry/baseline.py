"""The baseline of difference fluxes: their level while the supernova contributes no light."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from chandlery_pipelines.arrays import Bools, Floats, Strings
from chandlery_pipelines.constants import MEDIAN_TO_SIGMA

_DAYS_BEFORE_PEAK = 30
_DAYS_AFTER_PEAK = 400
_MIN_EPOCHS = 3
_MIN_SIGNIFICANCE = 3
_MAX_SCATTER = 3
"""In stated errors. Epochs with a larger scatter are not a constant baseline."""
_CLIP_SIGMAS = 4


@dataclass(frozen=True, slots=True, eq=False)
class BaselineCorrection:
    flux: Floats
    flux_err: Floats
    notes: tuple[str, ...]


def subtract_baselines(
    mjd: Floats, flux: Floats, flux_err: Floats, references: Strings
) -> BaselineCorrection:
    """Subtract from the rows of each of ``references`` their baseline, if it differs from zero.

    ``references`` labels each row's reference image. The baseline's error is added in quadrature.
    """
    flux, flux_err = flux.copy(), flux_err.copy()
    is_valid = np.isfinite(flux) & (flux_err > 0)
    is_baseline = is_valid & _find_baseline_epochs(mjd, flux, is_valid)
    corrected, unmeasured = [], []
    for reference in np.unique(references[is_valid]).tolist():
        rows = references == reference
        baseline = _measure_baseline(flux[rows & is_baseline], flux_err[rows & is_baseline])
        if baseline is None:
            unmeasured.append(reference)
        elif abs(baseline[0]) > _MIN_SIGNIFICANCE * baseline[1]:
            flux[rows] -= baseline[0]
            flux_err[rows] = np.hypot(flux_err[rows], baseline[1])
            corrected.append(f"{baseline[0]:.4g} from {reference}")
    notes = {
        "baseline subtracted (zero point 27.5)": corrected,
        "baseline taken as zero, for lack of steady epochs without the supernova": unmeasured,
    }
    return BaselineCorrection(
        flux, flux_err, tuple(f"{key}: {'; '.join(items)}" for key, items in notes.items() if items)
    )


def _find_baseline_epochs(mjd: Floats, flux: Floats, is_valid: Bools) -> Bools:
    """Mask the epochs far from the peak. A running median keeps one bad night from being it."""
    order = np.argsort(mjd[is_valid])
    nights, starts = np.unique(np.floor(mjd[is_valid][order]), return_index=True)
    if nights.size < _MIN_EPOCHS:
        return np.zeros(mjd.size, bool)
    nightly_flux = [np.median(night) for night in np.split(flux[is_valid][order], starts[1:])]
    windows = sliding_window_view(nightly_flux, 3)
    start = np.median(windows, axis=1).argmax()
    peak = nights[start + windows[start].argmax()]
    return (mjd < peak - _DAYS_BEFORE_PEAK) | (mjd > peak + _DAYS_AFTER_PEAK)


def _measure_baseline(flux: Floats, flux_err: Floats) -> tuple[float, float] | None:
    """Return the clipped weighted mean and its error, or None if ``flux`` is short or varies."""
    if flux.size < _MIN_EPOCHS:
        return None
    pulls = np.abs(flux - np.median(flux)) / flux_err
    scatter = max(MEDIAN_TO_SIGMA * float(np.median(pulls)), 1)
    if scatter > _MAX_SCATTER:
        return None
    weights = (pulls < _CLIP_SIGMAS * scatter) / flux_err**2
    return float(np.average(flux, weights=weights)), scatter / float(np.sqrt(weights.sum()))
