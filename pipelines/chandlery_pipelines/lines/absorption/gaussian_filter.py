"""The minimum of Si II 6355 under the Gaussian filter that published velocities use.

In a noisy trough the minimum depends on the filter, so only the same filter reproduces published
velocities. But it shifts the minimum of a skewed trough, typically by 100 km/s to the red, so the
result changes gradually to the spline's minimum as the S/N rises.
"""

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.lines.absorption import profile
from chandlery_pipelines.lines.grid import STEP, WAVE
from chandlery_pipelines.lines.variants import RESMOOTHED, SHARPENED, Variants

_SIGMA_BINS = 3.0
"""Bins: dλ/λ = 0.003, which best reproduces Blondin et al. (2012)."""
_LOG_SNR_TRANSITION = np.log([30, 80])
"""ln of S/N per Å. At lower S/N the two minima differ by more than published velocities scatter."""
_SEARCH_HALF_WIDTH = 15
"""Bins on either side of the spline's minimum that are searched for the filtered minimum."""
_WINDOW_HALF_WIDTH = 2 * _SEARCH_HALF_WIDTH

_OFFSETS = np.arange(-_WINDOW_HALF_WIDTH, _WINDOW_HALF_WIDTH + 1)
_KERNELS = np.exp(-0.5 * ((_OFFSETS[:, None] - _OFFSETS) / _SIGMA_BINS) ** 2)


def find_filtered_minima(variants: Variants, profiles: Floats) -> Floats:
    """Return the position of the minimum in every variant, in fractional bins."""
    spline_minima = profiles[profile.MINIMUM]
    centre = round(spline_minima[0])
    bins = slice(centre - _WINDOW_HALF_WIDTH, centre + _WINDOW_HALF_WIDTH + 1)
    weight, smoothed = variants.spectrum.weight[bins], variants.smoothed[bins]
    mean_weight = weight.mean()
    snr = smoothed[:, 0].mean() * np.sqrt(mean_weight / (WAVE[centre] * STEP))
    filter_fraction = np.interp(np.log(max(snr, 1)), _LOG_SNR_TRANSITION, (1, 0))
    if not (filter_fraction and mean_weight):
        return spline_minima

    # Masked bins contain the spline's flux, and get weights interpolated from their neighbours.
    unmasked_bins = np.flatnonzero(weight)
    kernels = _KERNELS * np.interp(np.arange(len(weight)), unmasked_bins, weight[unmasked_bins])
    kernels /= kernels.sum(axis=1, keepdims=True)
    filtered = kernels @ variants.compute_unsmoothed(bins)
    first_bin = max(centre - _SEARCH_HALF_WIDTH, int(profiles[profile.BLUE, 0]))
    last_bin = min(centre + _SEARCH_HALF_WIDTH, int(profiles[profile.RED, 0]))
    minima = first_bin + profile.find_minima(
        filtered[first_bin - bins.start : last_bin + 1 - bins.start]
    )
    shifts = filter_fraction * (minima - spline_minima)
    # The filter's shift is a smoothing bias like the spline's, so smoothing twice doubles it.
    shifts[RESMOOTHED], shifts[SHARPENED] = 2 * shifts[0], shifts[0]
    # A variant whose minimum lies in another trough is outside the range that was searched.
    shifts[np.abs(spline_minima - centre) > _SEARCH_HALF_WIDTH] = 0
    return spline_minima + shifts
