"""Wider bins for flux ratios, as weighted means of the stored ones."""

import math
from dataclasses import replace

import numpy as np

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.sample import SampleSpectra
from chandlery_pipelines.ranking.settings import STORED_BIN_WIDTH
from chandlery_pipelines.spectra.grid import CENTRES, N_BINS


def find_centres(bins: Ints, bin_width: float) -> Ints:
    """Return those of ``bins`` around which a bin of ``bin_width`` km/s lies within ``bins``."""
    margin = _compute_margin(bin_width)
    return _require_two_bins(bins[margin : max(0, len(bins) - margin)], bin_width)


def find_scanned_bins(bins: Ints, bin_width: float) -> Ints:
    """Return centres that are at least ``bin_width`` km/s apart, on a grid that is fixed."""
    centres = find_centres(bins, bin_width)
    stride = math.ceil(bin_width / STORED_BIN_WIDTH)
    return _require_two_bins(centres[centres % stride == 0], bin_width)


def _require_two_bins(bins: Ints, bin_width: float) -> Ints:
    if len(bins) < 2:
        raise ChandleryError(
            f"a ratio needs two bins, and with bin_width={bin_width:g} km/s the sample's "
            f"wavelength range contains {len(bins)}"
        )
    return bins


def widen_bins(spectra: SampleSpectra, bin_width: float) -> SampleSpectra:
    """Replace each bin with the mean of f_λ over ``bin_width`` km/s around its centre."""
    if not (margin := _compute_margin(bin_width)):
        return spectra
    centres, offsets = find_centres(spectra.bins, bin_width), np.arange(-margin, margin + 1)
    windows = centres[:, None] + offsets
    coverage = np.minimum(1, (bin_width / STORED_BIN_WIDTH + 1) / 2 - np.abs(offsets))
    weights = coverage * CENTRES[windows]  # A bin's width in Å is proportional to its centre.
    weights /= weights.sum(axis=1, keepdims=True)

    def sum_windows(values: Floats, factors: Floats = weights) -> Floats:
        sums = np.full((*values.shape[:-1], N_BINS), np.nan)
        sums[..., centres] = (values[..., windows] * factors).sum(axis=-1)
        return sums

    flux = sum_windows(spectra.flux)
    variance = sum_windows((spectra.flux * spectra.relative_err) ** 2, weights**2)
    return replace(
        spectra,
        flux=flux,
        corrected=sum_windows(spectra.corrected),
        relative_err=np.sqrt(variance) / np.where(flux > 0, flux, np.nan),
        color_slope=sum_windows(spectra.color_slope),
    )


def _compute_margin(bin_width: float) -> int:
    """Count the stored bins on each side of the centre that a wide bin overlaps."""
    return math.ceil((bin_width / STORED_BIN_WIDTH - 1) / 2)
