"""The mean flux of a spectrum over arbitrary wavelength ranges, with a check of their coverage."""

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.constants import SPEED_OF_LIGHT
from chandlery_pipelines.spectra.prepare import RestSpectrum

MAX_MISSING = 0.25
"""The fraction of a range that may lie in a gap."""

_SMALLEST_GAP = 500 / SPEED_OF_LIGHT
"""dλ/λ. A narrower gap is a few bad pixels, and is filled by its neighbours."""
_GAP_PIXELS = 2.5
_NEIGHBOURS = np.arange(-4, 5)


def compute_pixel_edges(wave: Floats) -> Floats:
    """Compute pixel edges, halfway between adjacent wavelengths."""
    # The outer halves take the smaller of two steps, in case a gap follows the end pixel.
    first_edge = wave[0] - min(wave[1] - wave[0], wave[2] - wave[1]) / 2
    last_edge = wave[-1] + min(wave[-1] - wave[-2], wave[-2] - wave[-3]) / 2
    return np.concatenate(([first_edge], (wave[:-1] + wave[1:]) / 2, [last_edge]))


def compute_mean_flux(spectrum: RestSpectrum, blue: Floats, red: Floats) -> tuple[Floats, Floats]:
    """Compute mean f_λ and its error in each range from ``blue`` to ``red``; NaN if not covered.

    Flux is conserved: a pixel that straddles the end of a range counts in proportion.
    """
    edges = compute_pixel_edges(spectrum.wave)
    widths = np.diff(edges)
    span = np.where(_is_covered(spectrum.wave, edges, blue, red), red - blue, np.nan)
    flux = _sum_between(edges, widths * spectrum.flux, blue, red)
    variance = _sum_between(edges, (widths * spectrum.flux_err) ** 2, blue, red)
    return flux / span, np.sqrt(variance) / span


def _sum_between(edges: Floats, amounts: Floats, blue: Floats, red: Floats) -> Floats:
    """Sum ``amounts``, each uniform between two ``edges``, over each range."""
    cumulative = np.concatenate(([0.0], np.cumsum(amounts)))
    return np.interp(red, edges, cumulative) - np.interp(blue, edges, cumulative)


def _is_covered(wave: Floats, edges: Floats, blue: Floats, red: Floats) -> Bools:
    inside = (blue >= edges[0]) & (red <= edges[-1])
    steps = np.diff(wave)
    wide_indices = np.flatnonzero(steps > _SMALLEST_GAP * wave[1:])
    if not len(wide_indices):
        return inside
    # A gap is relative to the local pixel size, since joined arms and prisms mix pixel sizes.
    local_step = np.median(steps[(wide_indices[:, None] + _NEIGHBOURS) % len(steps)], axis=1)
    gap_widths = np.zeros_like(steps)
    gap_widths[wide_indices] = np.where(
        steps[wide_indices] > _GAP_PIXELS * local_step, steps[wide_indices] - local_step, 0.0
    )
    return inside & (_sum_between(wave, gap_widths, blue, red) <= MAX_MISSING * (red - blue))
