"""A smoothing spline weighted by inverse variance (a Whittaker smoother).

It minimises χ² plus a penalty on third differences of the flux. Unlike the Gaussian filter of
Blondin et al. (2006) it preserves parabolas, so it neither fills troughs nor shifts a skewed
minimum. Its smoothing length grows with the noise, and it interpolates over masked bins.
"""

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.jit.compiler import compile_kernel
from chandlery_pipelines.lines.grid import SIZE, WAVE

_STIFFNESS = 3e5 * 10 ** np.interp(
    WAVE, (3700, 3850, 4100, 4250, 5100, 5250, 5500, 5650), (0, -1, -1, 0.15, 0.15, -0.6, -0.6, 0)
)
"""The smoothing length in bins is (stiffness / (S/N per bin)²)^(1/6).

For Si II 6355 that is 3.5 at S/N 5 per Å and 1.3 at 100. Si II 4130 and the S II troughs are
narrower, so their stiffness is lower.
"""

_MAX_SMOOTHING_LENGTH = 30.0
"""Bins. A small weight on the interpolated flux keeps long gaps well conditioned."""


class Spline:
    """A smoother for inverse variances ``weight``. The penalty is on flux relative to ``level``."""

    def __init__(self, weight: Floats, level: Floats) -> None:
        penalty = _STIFFNESS / level**2
        self._weight = np.maximum(weight, penalty / _MAX_SMOOTHING_LENGTH**6)
        self._band = _factorise_band(self._weight, penalty)

    def smooth(self, flux: Floats) -> Floats:
        smoothed = flux.copy()
        self.smooth_in_place(smoothed.reshape(SIZE, 1))
        return smoothed

    def smooth_in_place(self, columns: Floats) -> None:
        _solve_band(self._band, self._weight, columns)


@compile_kernel
def _factorise_band(weight: Floats, penalty: Floats) -> Floats:
    """Factorise the banded normal matrix as LDLᵀ: D in column 0, and L[i + k, i] in column k."""
    stencil = (-1.0, 3.0, -3.0, 1.0)
    band = np.zeros((SIZE + 3, 4))
    for i in range(SIZE):
        band[i, 0] += weight[i]
        if i < SIZE - 3:
            for j in range(4):
                for k in range(j, 4):
                    band[i + j, k - j] += penalty[i + 1] * stencil[j] * stencil[k]
        for j in range(1, 4):
            factor = band[i, j] / band[i, 0]
            for k in range(j, 4):
                band[i + j, k - j] -= factor * band[i, k]
            band[i, j] = factor
    return band


@compile_kernel
def _solve_band(band: Floats, weight: Floats, columns: Floats) -> None:
    """Solve for all columns at once, in place. LAPACK solves one by one, ten times more slowly.

    The last three rows of ``band`` are zero, so row indices beyond the ends may wrap around.
    """
    for i in range(SIZE):
        a, b, c = band[i - 1, 1], band[i - 2, 2], band[i - 3, 3]
        row, row_1, row_2, row_3 = columns[i], columns[i - 1], columns[i - 2], columns[i - 3]
        scale = weight[i]
        for j in range(len(row)):
            row[j] = scale * row[j] - a * row_1[j] - b * row_2[j] - c * row_3[j]
    for i in range(-1, -SIZE - 1, -1):
        scale, a, b, c = 1 / band[i - 3, 0], band[i - 3, 1], band[i - 3, 2], band[i - 3, 3]
        row, row_1, row_2, row_3 = columns[i], columns[i + 1], columns[i + 2], columns[i + 3]
        for j in range(len(row)):
            row[j] = scale * row[j] - a * row_1[j] - b * row_2[j] - c * row_3[j]
