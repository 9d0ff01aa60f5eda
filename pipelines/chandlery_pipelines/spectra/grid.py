"""The 134 rest-frame wavelength bins of Bailey et al. (2009) and Blondin et al. (2011, §4.1)."""

import numpy as np

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lightcurves.bands import LN_PER_MAG

N_BINS = 134

EDGES: Floats = np.geomspace(3500.0, 8500.0, N_BINS + 1)
"""Å, rest frame. Each bin is about 2,000 km/s wide."""

CENTRES: Floats = np.sqrt(EDGES[:-1] * EDGES[1:])

NAMES: Ints = np.round(CENTRES, -1).astype(np.int64)
"""A bin's name is its centre, rounded to 10 Å."""

_B, _V = 4385.0, 5490.0  # Mean wavelengths of the Bessell bands, Å.


def compute_tilt(wave: Floats) -> Floats:
    """Compute d ln f for a calibration error, linear in 1/λ, that reddens B-V by one magnitude."""
    return -LN_PER_MAG * (1 / wave - 1 / _V) / (1 / _B - 1 / _V)


TILT: Floats = compute_tilt(CENTRES)

_RESPONSE_BINS = 3.0


def correlate_response(first_bins: Ints, second_bins: Ints) -> Floats:
    """Compute the correlation of a spectrograph's response error between pairs of bin indices."""
    return np.exp(-np.abs(first_bins - second_bins) / _RESPONSE_BINS)


def find_bin(wavelength: float) -> int:
    """Find the index of the bin that contains ``wavelength``, in rest-frame Å, or is so named."""
    if not EDGES[0] <= wavelength <= EDGES[-1]:
        raise ChandleryError(
            f"there is no bin at {wavelength:g} Å: "
            f"the bins run from {EDGES[0]:g} to {EDGES[-1]:g} Å in the rest frame"
        )
    return int(np.searchsorted(EDGES[1:-1], wavelength, side="right"))


def find_bins_between(blue: float, red: float) -> Ints:
    """Find the indices of the bins whose names lie from ``blue`` to ``red`` Å, inclusive."""
    indices = np.flatnonzero((blue <= NAMES) & (red >= NAMES))
    if len(indices) < 2:
        raise ChandleryError(
            f"a ratio needs two bins, and {blue:g} to {red:g} Å contains {len(indices)}: "
            f"their centres run from {NAMES[0]} to {NAMES[-1]} Å in the rest frame"
        )
    return indices
