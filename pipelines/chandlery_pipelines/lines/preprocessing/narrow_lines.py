"""Masking of cosmic rays and of host, Galactic and sky lines, all narrower than a supernova's."""

from dataclasses import replace

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.lines.grid import (
    SIZE,
    GriddedSpectrum,
    compute_running_mean,
    get_bin_slice,
)
from chandlery_pipelines.lines.preprocessing.smoothing import Spline

# Each band's limits in Å, and the minimum mean depth for its detection.
_INTERSTELLAR = ((3929, 3939, 0.04), (3963, 3974, 0.04), (5883, 5903, 0.01))
"""Ca II K and H and Na I D. They coincide with the peaks that bound three features."""
_TELLURIC = ((6272, 6296, 0.015), (6862, 6915, 0.04), (7588, 7680, 0.12))
"""The γ, B and A bands of O₂."""

_CLIP_SIGMAS = 4.0
_KNOWN_BAND_SIGMAS = 3.5
_NEIGHBOURS = (np.arange(SIZE)[:, None] + np.arange(-5, 6)).clip(0, SIZE - 1)
_MAX_SNR = 120.0
"""Per bin. At higher S/N the supernova's fine structure would be detected as narrow lines."""


def mask_narrow_lines(spectrum: GriddedSpectrum, z: float) -> GriddedSpectrum:
    """Mask narrow lines, and lower the weights where the scatter exceeds the errors."""
    flux = spectrum.flux
    capped_weight = np.minimum(spectrum.weight, (_MAX_SNR / spectrum.level) ** 2)
    known_bands = [(get_bin_slice(blue, red), depth) for blue, red, depth in _INTERSTELLAR]
    known_bands += [
        (get_bin_slice(blue / (1 + z), red / (1 + z)), depth)
        for blue, red, depth in _INTERSTELLAR + _TELLURIC
    ]

    # Excluding running-median outliers and known bands gives a first spline that no line distorts.
    pull = (flux - np.sort(flux[_NEIGHBOURS])[:, 5]) * np.sqrt(capped_weight)
    spikes = _find_outliers(pull / _compute_scatter_ratio(pull, capped_weight > 0))
    excluded = spikes.copy()
    for band, _ in known_bands:
        excluded[band] = True

    residual = flux - Spline(capped_weight * ~excluded, spectrum.level).smooth(flux)
    pull = residual * np.sqrt(capped_weight)
    pull /= _compute_scatter_ratio(pull, (capped_weight > 0) & ~excluded)
    # In a known band the spline only interpolates, so masking a bin also requires a median outlier.
    masked = _find_outliers(pull) & (spikes | ~excluded)
    for band, depth in known_bands:
        band_pulls = pull[band].tolist()
        if sum(band_pulls) < -_KNOWN_BAND_SIGMAS * len(band_pulls) ** 0.5:
            masked[band] |= residual[band].sum() < -depth * (flux - residual)[band].sum()

    weight = spectrum.weight * ~masked
    smoothed = Spline(weight, spectrum.level).smooth(flux)
    weight /= _compute_scatter_ratio((flux - smoothed) * np.sqrt(weight), weight > 0) ** 2
    return replace(spectrum, flux=np.where(weight > 0, flux, smoothed), weight=weight)


def _compute_scatter_ratio(pull: Floats, is_valid: Bools) -> Floats:
    """Compute the local ratio of scatter to stated error: at least 1, and robust to outliers."""
    absolute_pull = np.abs(pull)
    initial_scale = np.maximum(compute_running_mean(absolute_pull, is_valid, 60), 1)
    return np.maximum(
        np.sqrt(np.pi / 2)
        * compute_running_mean(np.minimum(absolute_pull, 3 * initial_scale), is_valid, 60),
        1,
    )


def _find_outliers(pull: Floats) -> Bools:
    """Flag the bins beyond ``_CLIP_SIGMAS`` and their neighbours, which contain a line's wings."""
    return np.convolve(np.abs(pull) > _CLIP_SIGMAS, np.ones(3), "same") > 0
