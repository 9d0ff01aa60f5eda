"""A feature's end points in every variant of a smoothed spectrum. Positions are fractional bins."""

import numpy as np

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.jit.compiler import compile_kernel
from chandlery_pipelines.lines.absorption.profile import find_vertex, is_peak

_MAX_SHOULDER_EXCESS = 0.04
"""Fraction of the flux by which a shoulder may exceed the pseudo-continuum."""
_PEAK_TOLERANCE = 0.02
"""Fraction of the flux. A peak at most this far below the pseudo-continuum separates troughs."""
_SLOPE_TOLERANCE = 1e-3
"""Fraction of the flux per bin. A line is tangent if its slope is this close to the spectrum's."""


@compile_kernel(error_model="numpy")
def find_end_points(
    variants: Floats, blue_lo: int, blue_hi: int, red_lo: int, red_hi: int
) -> Floats:
    """Return a (blue, red) row per variant: positions strictly inside their windows, or NaN.

    An end point is a flux maximum. On a steep continuum there may be only a shoulder; the end point
    is then where the pseudo-continuum is tangent to it.
    """
    ends = np.full((variants.shape[1], 2), np.nan)
    peak_buffer = np.empty((2, len(variants)), np.int64)
    for variant in range(len(ends)):
        flux = variants[:, variant]
        blue, blue_peaks = _scan_window(flux, blue_lo, blue_hi, peak_buffer[0])
        red, red_peaks = _scan_window(flux, red_lo, red_hi, peak_buffer[1])
        slope = 0.0
        for _ in range(3):
            slope, previous_ends = _compute_slope(flux, blue, red), (blue, red)
            blue = _find_tangent_bin(flux, blue_lo, blue_hi, slope, blue_peaks)
            red = _find_tangent_bin(flux, red_lo, red_hi, slope, red_peaks)
            if min(blue, red) < 0 or (blue, red) == previous_ends:
                break
        if min(blue, red) < 0:
            continue
        tangent_bins = blue, red
        blue = _find_highest_peak(flux, blue, blue_peaks, blue_lo, blue_hi, 0.0)
        red = _find_highest_peak(flux, red, red_peaks, red_lo, red_hi, 0.0)
        # The pseudo-continuum must not pass under a peak or a shoulder nearer to the trough.
        chord_slope = _compute_slope(flux, blue, red)
        blue = _find_highest_peak(flux, blue, blue_peaks, blue, blue_hi, chord_slope)
        blue = _find_last_peak_near_line(flux, blue, blue_peaks, chord_slope)
        red = _find_highest_peak(flux, red, red_peaks, red_lo, red, chord_slope)
        for side, end in enumerate((blue, red)):
            tangent_bin = tangent_bins[side]
            excess = flux[tangent_bin] - flux[end] - chord_slope * (tangent_bin - end)
            end_bin = (
                tangent_bin
                if blue < tangent_bin < red and excess > _MAX_SHOULDER_EXCESS * flux[tangent_bin]
                else end
            )
            ends[variant, side] = find_vertex(
                flux, end_bin, 0.0 if is_peak(flux, end_bin) else slope
            )
    return ends


@compile_kernel
def _scan_window(flux: Floats, low: int, high: int, peak_buffer: Ints) -> tuple[int, Ints]:
    """Return the window's highest bin, which may be at its edge, and its local flux maxima."""
    best_bin, peak_count = low if flux[low] >= flux[high] else high, 0
    window = flux[low : high + 1]
    for i in range(1, len(window) - 1):
        if is_peak(window, i):
            peak_buffer[peak_count] = low + i
            peak_count += 1
            best_bin = low + i if window[i] > flux[best_bin] else best_bin
    return best_bin, peak_buffer[:peak_count]


@compile_kernel(error_model="numpy")
def _compute_slope(flux: Floats, blue: int, red: int) -> float:
    return (flux[red] - flux[blue]) / max(red - blue, 1)


@compile_kernel
def _find_tangent_bin(flux: Floats, low: int, high: int, slope: float, peaks: Ints) -> int:
    """Return the highest bin of the window at which a line of ``slope`` is an upper tangent.

    If there is none, return the first of ``peaks``, or -1 if that is empty.
    """
    best_bin, best_height = peaks[0] if len(peaks) else -1, -np.inf
    window = flux[low : high + 1]
    for i in range(1, len(window) - 1):
        value = window[i]
        if value - slope * i > best_height:
            rise, fall = value - window[i - 1] - slope, value - window[i + 1] + slope
            if min(rise, fall) > -_SLOPE_TOLERANCE * value and rise + fall > -1e-6 * value:
                best_bin, best_height = low + i, value - slope * i
    return best_bin


@compile_kernel
def _find_highest_peak(
    flux: Floats, best_bin: int, peaks: Ints, low: int, high: int, slope: float
) -> int:
    """Among ``best`` and the peaks in (low, high), find the highest above a line of ``slope``."""
    for i in peaks:
        if low < i < high and flux[i] - flux[best_bin] > slope * (i - best_bin):
            best_bin = i
    return best_bin


@compile_kernel
def _find_last_peak_near_line(flux: Floats, start: int, peaks: Ints, slope: float) -> int:
    """Find the reddest peak within ``_PEAK_TOLERANCE`` of a line of ``slope`` from ``start``."""
    last = start
    for i in peaks:
        if i > start and flux[i] * (1 + _PEAK_TOLERANCE) > flux[start] + slope * (i - start):
            last = i
    return last
