"""The shape of one absorption feature in smoothed spectra. Positions are fractional grid bins."""

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.jit.compiler import compile_kernel
from chandlery_pipelines.lines.grid import STEP, WAVE, to_wavelength

BLUE, RED, H_BLUE, H_RED, PEAK, MINIMUM, H_MINIMUM, DEEPEST, DEPTH, FWHM, PEW = range(11)
"""Row indices of a profile. FWHM and PEW are in Å. PEAK equals RED if that is a flux maximum."""


@compile_kernel(error_model="numpy")
def measure_profiles(variants: Floats, ends: Floats) -> Floats:
    """Return a column of quantities per variant, with NaN for those that are undefined."""
    profiles = np.full((PEW + 1, len(ends)), np.nan)
    depths = np.zeros(len(variants))
    for variant in range(len(ends)):
        flux, column = variants[:, variant], profiles[:, variant]
        blue, red = ends[variant, 0], ends[variant, 1]
        if not red - blue > 3:
            continue
        h_blue, h_red = _interpolate_parabola(flux, blue), _interpolate_parabola(flux, red)
        if min(h_blue, h_red) <= 0:
            continue
        column[BLUE], column[RED], column[H_BLUE], column[H_RED] = blue, red, h_blue, h_red
        if is_peak(flux, int(red + 0.5)):
            column[PEAK] = red

        first_bin, last_bin = int(blue) + 1, int(red)
        slope = (h_red - h_blue) / (to_wavelength(red) - to_wavelength(blue))
        offset = h_blue - slope * to_wavelength(blue)
        pew = depths[first_bin - 1] = depths[last_bin + 1] = 0.0
        deepest_bin, max_depth = first_bin, -np.inf
        for i in range(first_bin, last_bin + 1):
            depths[i] = 1 - flux[i] / (offset + slope * WAVE[i])
            pew += depths[i] * WAVE[i] * STEP
            if depths[i] > max_depth:
                deepest_bin, max_depth = i, depths[i]
        depth = max(_interpolate_parabola(depths, find_vertex(depths, deepest_bin, 0.0)), 0.0)
        column[PEW], column[DEEPEST], column[DEPTH] = pew, deepest_bin, depth
        if depth > 0:
            column[FWHM] = _compute_width(depths, first_bin, last_bin, max_depth / 2)
            lowest_bin = _find_lowest_minimum(flux, depths, first_bin, last_bin, depth / 2)
            if lowest_bin > 0:
                column[MINIMUM] = find_vertex(flux, lowest_bin, 0.0)
                column[H_MINIMUM] = _interpolate_parabola(flux, column[MINIMUM])
    return profiles


@compile_kernel(error_model="numpy")
def compute_significance(
    variants: Floats, blue: int, red: int, draw_count: int
) -> tuple[float, float]:
    """Return the significance of a trough between bins ``blue`` and ``red``, and its net area.

    The significance is the first variant's depth below the chord, in σ of the next ``draw_count``
    variants. The net area is the area below the chord minus that above it, as a fraction of the
    former. End points and shape are fixed: if free, they would fit a trough to any noise draw.
    """
    matched_areas = np.zeros(1 + draw_count)
    net_area = gross_area = 0.0
    for i in range(blue, red + 1):
        fraction = (i - blue) / (red - blue)
        shape = 0.0
        for j in range(1 + draw_count):
            deficit = (
                variants[blue, j] * (1 - fraction) + variants[red, j] * fraction - variants[i, j]
            )
            if j == 0:
                shape = max(deficit, 0.0)
                net_area, gross_area = net_area + deficit, gross_area + shape
            matched_areas[j] += shape * deficit
    variance = 0.0
    for area in matched_areas[1:]:
        variance += (area - matched_areas[0]) ** 2 / draw_count
    return matched_areas[0] / np.sqrt(variance), net_area / gross_area


@compile_kernel
def find_minima(variants: Floats) -> Floats:
    """Find the position of each column's minimum; NaN if it is in the first or last row."""
    minima = np.full(variants.shape[1], np.nan)
    for variant in range(len(minima)):
        flux, lowest_bin = variants[:, variant], 0
        for i in range(len(flux)):
            lowest_bin = i if flux[i] < flux[lowest_bin] else lowest_bin
        if 0 < lowest_bin < len(flux) - 1:
            minima[variant] = find_vertex(flux, lowest_bin, 0.0)
    return minima


@compile_kernel
def is_peak(flux: Floats, i: int) -> bool:
    return flux[i - 1] < flux[i] > flux[i + 1]


@compile_kernel
def _find_lowest_minimum(
    flux: Floats, depths: Floats, first_bin: int, last_bin: int, min_depth: float
) -> int:
    """Find the lowest local flux minimum whose relative depth exceeds ``min_depth``, or -1."""
    best_bin = -1
    for i in range(first_bin + 1, last_bin):
        is_minimum = depths[i] > min_depth and flux[i - 1] > flux[i] <= flux[i + 1]
        if is_minimum and (best_bin < 0 or flux[i] < flux[best_bin]):
            best_bin = i
    return best_bin


@compile_kernel(error_model="numpy")
def _compute_width(depths: Floats, first_bin: int, last_bin: int, height: float) -> float:
    """Compute the distance in Å between the outermost crossings of ``height``."""
    while depths[first_bin] < height:
        first_bin += 1
    while depths[last_bin] < height:
        last_bin -= 1
    blue = first_bin - (depths[first_bin] - height) / (depths[first_bin] - depths[first_bin - 1])
    red = last_bin + (depths[last_bin] - height) / (depths[last_bin] - depths[last_bin + 1])
    return to_wavelength(red) - to_wavelength(blue)


@compile_kernel
def find_vertex(values: Floats, i: int, slope: float) -> float:
    """Find the position in bin ``i`` where the parabola through its neighbours has ``slope``."""
    curvature = values[i - 1] - 2 * values[i] + values[i + 1]
    if curvature == 0:
        return float(i)
    return i + min(max((slope - (values[i + 1] - values[i - 1]) / 2) / curvature, -0.499), 0.499)


@compile_kernel
def _interpolate_parabola(values: Floats, position: float) -> float:
    i = int(position + 0.5)
    left, centre, right, x = values[i - 1], values[i], values[i + 1], position - i
    return centre + x * (right - left) / 2 + x * x * (left - 2 * centre + right) / 2
