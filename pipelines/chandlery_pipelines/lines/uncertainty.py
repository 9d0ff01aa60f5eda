"""Errors of indicators, from their values in the variants of a spectrum."""

from typing import NamedTuple

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Ints
from chandlery_pipelines.lines.variants import (
    DRAW_COUNT,
    NOISY,
    RESMOOTHED,
    RIPPLED,
    SHARPENED,
    SHARPENING,
    SHIFTED,
)

_COVERAGE = 0.68
_MIN_RMS, _MAX_RMS, _MAX_POSITION_RMS = 0.87, 1.2, 1.4
"""Multiples of that quantile. Outside them the draws are bimodal, and their RMS misleads. The
position of a flat extremum has heavy tails even with one mode."""
_RIPPLE_WEIGHT = 0.25
"""The share of the ripples' variance that the second smoothing does not already measure."""
_JUMP_FACTOR = SHARPENING + 1
"""Multiple of the noise error beyond which the sharpened spectrum has selected another extremum."""


class ErrorEstimates(NamedTuple):
    """Each array has one element per indicator."""

    noise_bias: Floats
    """The typical shift that noise causes."""
    total_err: Floats
    noise_err: Floats
    """The scatter of the noise draws, and the bias of the smoothing that the noise requires."""
    failure_rate: Floats
    """The fraction of noise draws in which the measurement failed."""


def estimate_indicator_errors(samples: Floats, is_position: Bools) -> ErrorEstimates:
    """Estimate errors from ``samples``: a row per indicator, a column per variant, NaN if failed.

    A feature with two troughs or two peaks has a bimodal error distribution. ``noise_err`` spans
    both modes if a third of the draws select the other, or if smoothing may have reversed their
    order. Rarer jumps lie outside a 68% interval.
    """
    deviations = samples - samples[:, :1]
    is_valid = np.isfinite(deviations)
    noise_bias = _estimate_noise_bias(deviations[:, NOISY])
    deviations[~is_valid] = 0
    draws, valid_count = deviations[:, NOISY], np.maximum(is_valid[:, NOISY].sum(axis=1), 1)
    # For Gaussian draws the RMS equals the quantile, and has the smaller sampling error.
    quantile = _compute_quantile(draws, valid_count)
    max_rms = np.where(is_position, _MAX_POSITION_RMS, _MAX_RMS) * quantile
    scatter = np.sqrt(_sum_squares(draws) / valid_count).clip(_MIN_RMS * quantile, max_rms)
    noise_err = np.hypot(scatter, deviations[:, RESMOOTHED])
    jump = np.abs(deviations[:, SHARPENED])
    noise_err = np.where(jump > _JUMP_FACTOR * noise_err, jump + scatter, noise_err)

    ripple_count = np.maximum(is_valid[:, RIPPLED].sum(axis=1), 1)
    variance = (
        noise_err**2
        + _RIPPLE_WEIGHT * _sum_squares(deviations[:, RIPPLED]) / ripple_count
        + _sum_squares(deviations[:, SHIFTED]) / 2
    )
    return ErrorEstimates(noise_bias, np.sqrt(variance), noise_err, 1 - valid_count / DRAW_COUNT)


def _compute_quantile(draws: Floats, valid_count: Ints) -> Floats:
    """Compute the deviation that ``_COVERAGE`` of each row's valid ``draws`` stay within."""
    # Failed draws are zero, and sort first.
    ranks = DRAW_COUNT - 1 - ((1 - _COVERAGE) * valid_count).astype(np.int64)
    return np.sort(np.abs(draws))[np.arange(len(draws)), ranks]


def _estimate_noise_bias(draws: Floats) -> Floats:
    """Average the deviations, clipped to the half-width of their shortest half.

    Selecting another peak is an uncertainty and not a bias, even if most of the draws do so.
    """
    sorted_draws, half_count = np.sort(draws), DRAW_COUNT // 2
    limit = (
        np.fmin.reduce(
            sorted_draws[:, half_count:] - sorted_draws[:, :half_count], axis=1, keepdims=True
        )
        / 2
    )
    return np.nansum(draws.clip(-limit, limit), axis=1) / DRAW_COUNT


def _sum_squares(rows: Floats) -> Floats:
    return np.vecdot(rows, rows)
