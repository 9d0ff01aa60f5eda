"""The rest-frame grid on which lines are measured: bins of 300 km/s, from 3250 to 9300 Å."""

import math
from dataclasses import dataclass

import numpy as np
from numba.extending import register_jitable

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.jit.compiler import compile_kernel

START = 3250.0
STEP = 0.001
"""In ln λ."""
SIZE = 1052
WAVE: Floats = START * np.exp(STEP * np.arange(SIZE))

NOT_COVERED_MESSAGE = "not covered by the spectrum"

_MAX_SNR = 1000.0
"""Per bin, so that a noiseless model spectrum is still smoothed slightly."""


@dataclass(frozen=True, slots=True, eq=False)
class GriddedSpectrum:
    """A spectrum on the grid, divided by ``scale`` so that its flux is of order one."""

    flux: Floats
    """Interpolated where there are no data."""
    weight: Floats
    """Inverse variance; zero where there are no data."""
    level: Floats
    """The flux averaged over several features; positive."""
    scale: float

    @property
    def error(self) -> Floats:
        """Zero where there are no data."""
        return 1 / np.sqrt(np.where(self.weight > 0, self.weight, np.inf))


def to_bin_position(wave: float) -> float:
    """Convert a wavelength in Å to a fractional bin."""
    return math.log(wave / START) / STEP


@register_jitable
def to_wavelength(position: float) -> float:
    return START * math.exp(STEP * position)


def get_bin_slice(blue: float, red: float) -> slice:
    """Return the slice from the bin that contains ``blue`` Å to the one that contains ``red`` Å."""
    return slice(max(round(to_bin_position(blue)), 0), max(round(to_bin_position(red)) + 1, 0))


@compile_kernel
def compute_running_mean(values: Floats, is_valid: Bools, half_width: int) -> Floats:
    """Average the values where ``is_valid`` within ``half_width`` bins of each bin."""
    means = np.empty(SIZE)
    total, count = 0.0, 0
    for i in range(-half_width, SIZE):
        for edge, sign in ((i + half_width, 1), (i - half_width - 1, -1)):
            if 0 <= edge < SIZE and is_valid[edge]:
                total, count = total + sign * values[edge], count + sign
        if i >= 0:
            means[i] = total / max(count, 1)
    return means


def rebin_to_grid(wave: Floats, flux: Floats, flux_err: Floats) -> GriddedSpectrum:
    """Rebin good pixels, conserving flux and information. Raises CannotDerive."""
    scale = float(np.abs(flux).mean()) or 1.0
    coverage, total, variance = _distribute_pixels(
        np.log(wave / START) / STEP, flux / scale, flux_err / scale
    )
    covered_bins = np.flatnonzero(coverage > 0.3)
    if len(covered_bins) < 10:
        raise CannotDerive(NOT_COVERED_MESSAGE)
    mean_flux = np.interp(
        np.arange(SIZE), covered_bins, total[covered_bins] / coverage[covered_bins]
    )
    level = np.maximum(compute_running_mean(np.abs(mean_flux), np.full(SIZE, True), 40), 1e-6)
    weight = np.zeros(SIZE)
    weight[covered_bins] = coverage[covered_bins] ** 2 / variance[covered_bins]
    return GriddedSpectrum(mean_flux, np.minimum(weight, (_MAX_SNR / level) ** 2), level, scale)


@compile_kernel
def _distribute_pixels(
    centre: Floats, flux: Floats, error: Floats
) -> tuple[Floats, Floats, Floats]:
    """Distribute each pixel over the bins that it overlaps. ``centre`` is in fractional bins."""
    coverage, total, variance = np.zeros(SIZE), np.zeros(SIZE), np.zeros(SIZE)
    last_pixel = len(centre) - 1
    for pixel in range(last_pixel + 1):
        previous_step = centre[max(pixel, 1)] - centre[max(pixel, 1) - 1]
        next_step = centre[min(pixel + 1, last_pixel)] - centre[min(pixel + 1, last_pixel) - 1]
        width = min(previous_step, next_step)  # A pixel next to a gap does not extend into it.
        low, high = centre[pixel] - width / 2, centre[pixel] + width / 2
        for i in range(max(int(low + 0.5), 0), min(int(high + 0.5) + 1, SIZE)):
            overlap = max(min(high, i + 0.5) - max(low, i - 0.5), 0.0)
            coverage[i] += overlap
            total[i] += overlap * flux[pixel]
            variance[i] += overlap * width * error[pixel] ** 2
    return coverage, total, variance
