"""Noise estimates from the scatter of a spectrum's flux."""

import math

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.constants import MEDIAN_TO_SIGMA, SPEED_OF_LIGHT

_BLOCK_WIDTH = 700 / SPEED_OF_LIGHT
"""dλ/λ: wider than a resampling kernel, and much narrower than any supernova feature."""
_BLOCKS_PER_WINDOW = 30
_MIN_PIXELS_TO_CHECK = 100
_MAX_CHANCE_RATIO = 1.1
"""A typical spectrum's scatter is known to 5%, so up to this ratio its errors are accepted."""
_CLIP_SIGMAS = 4.0
_FLOOR = 1e-6
"""Fraction of the mean flux, so that a noiseless model spectrum still has finite weights."""

MIN_PIXELS = 10
MAX_CORRELATION = 2.0
"""The largest factor by which resampling makes an average noisier than its pixel errors imply."""


def estimate_errors(wave: Floats, flux: Floats) -> Floats:
    """Estimate a standard error for each pixel. There must be at least ``MIN_PIXELS``.

    Resampling and smoothing correlate neighbouring pixels, so their differences underestimate the
    noise of an average. This measures the scatter of 700 km/s blocks instead, and returns the
    independent pixel errors that would cause it. Fourth differences remove the supernova's signal.
    """
    scatter, block_size = _compute_block_scatter(wave, flux, order=4)
    difference_count = len(scatter)

    # Half-overlapping windows follow the rise of the noise towards both ends.
    window_length = min(block_size * _BLOCKS_PER_WINDOW, difference_count)
    starts = np.linspace(
        0, difference_count - window_length, 2 * difference_count // window_length - 1
    ).astype(np.int64)
    windows = scatter[starts[:, None] + np.arange(window_length)]
    is_inlier = windows <= _CLIP_SIGMAS * MEDIAN_TO_SIGMA * np.median(
        windows, axis=1, keepdims=True
    )
    sigma = np.sqrt((is_inlier * windows**2).sum(axis=1) / is_inlier.sum(axis=1))

    window_centres = starts + (window_length + 5 * block_size) / 2 - 1
    errors = np.interp(np.arange(len(flux)), window_centres, sigma)
    return np.maximum(errors, _FLOOR * np.abs(flux).mean())


def compute_error_scale(wave: Floats, flux: Floats, flux_err: Floats, is_estimated: bool) -> float:
    """Compute the factor that makes ``flux_err`` describe the noise of averages over pixels.

    A file's errors are only enlarged, since a smoothed spectrum hides its noise. Those from
    `estimate_errors` are only reduced: at high S/N they include some of the supernova's signal.
    """
    ratio = compute_scatter_ratio(wave, flux, flux_err)
    if is_estimated:
        return min(max(ratio, 1 / MAX_CORRELATION), 1.0)
    return ratio if ratio > _MAX_CHANCE_RATIO else 1.0


def compute_scatter_ratio(wave: Floats, flux: Floats, flux_err: Floats) -> float:
    """Compute the ratio of the noise of averages to what ``flux_err`` implies, over all pixels.

    A single estimate has enough data for twelfth differences, which remove nearly all of the
    supernova's signal even at S/N 100 per Å.
    """
    if len(flux) < _MIN_PIXELS_TO_CHECK:
        return 1.0
    scatter, _ = _compute_block_scatter(wave, flux, order=12)
    aligned_errors = flux_err[(len(flux) - len(scatter)) // 2 :][: len(scatter)]
    return MEDIAN_TO_SIGMA * float(np.median(scatter / aligned_errors))


def _compute_block_scatter(wave: Floats, flux: Floats, order: int) -> tuple[Floats, int]:
    """Return the absolute block differences, scaled to pixel errors, and the block size."""
    pixel_width = np.median(np.diff(wave) / wave[1:])
    block_size = max(min(round(_BLOCK_WIDTH / pixel_width), len(flux) // (order + 6)), 1)
    differences = np.concatenate(([0.0], np.cumsum(flux)))
    for _ in range(order + 1):
        differences = differences[block_size:] - differences[:-block_size]
    return np.abs(differences) / math.sqrt(block_size * math.comb(2 * order, order)), block_size
