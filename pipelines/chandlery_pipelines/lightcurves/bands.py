"""Synthetic photometry, in photon counts, and the Bessell (1990) bands."""

from functools import cache, lru_cache
from importlib.metadata import distribution

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.constants import SPEED_OF_LIGHT
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.records import Band, StandardStar

AB_FLUX = 3631e-23 * SPEED_OF_LIGHT * 1e13
"""f_λ λ² of a source of AB magnitude zero, in erg Å/s/cm²."""

LN_PER_MAG = 0.4 * float(np.log(10))
"""The change in ln(flux) that equals one magnitude."""

MIN_COVERAGE = 0.99
"""The fraction of a band's photons that a spectrum must cover to give a magnitude."""

_GRID_STEP = 2.0  # Å
_MAX_GRID_STEPS = 20_000
_MAX_RELATIVE_GAP = 0.03  # the largest Δλ/λ between pixels that is interpolated

# Each band's suffix in sncosmo, and the AB magnitude of CALSPEC's alpha_lyr_stis_007 in it.
BESSELL = {
    "U": ("ux", 0.8118),
    "B": ("b", -0.1021),
    "V": ("v", 0.0101),
    "R": ("r", 0.1933),
    "I": ("i", 0.4413),
}


@cache
def load_bessell_band(letter: str) -> Band:
    """Load Bessell U, B, V, R or I from sncosmo's data files, with its Vega offset."""
    suffix, vega_offset = BESSELL[letter]
    # Importing sncosmo takes as long as 1000 fits, so its data file is read directly.
    path = distribution("sncosmo").locate_file(
        f"sncosmo/data/bandpasses/bessell/bessell_{suffix}.dat"
    )
    wave, energy_throughput = np.loadtxt(str(path)).T.copy()
    photon_throughput = energy_throughput / wave
    offsets = {"ab": 0.0, "vega": vega_offset}
    return Band(
        f"bessell{suffix}", wave, photon_throughput / photon_throughput.max(), "vega", offsets
    )


def compute_ab_magnitude(
    wave: Floats, flux: Floats, band: Band, min_coverage: float = MIN_COVERAGE
) -> float:
    """Compute the AB magnitude of f_λ (erg/s/cm²/Å) at the ascending wavelengths ``wave`` (Å).

    NaN pixels are interpolated. Raises CannotDerive if the spectrum covers less than
    ``min_coverage`` of the band's photons, or if its flux in the band is not positive.
    """
    grid, weight = compute_ab_weights(band)
    is_finite = np.isfinite(flux)
    wave, flux = wave[is_finite], flux[is_finite]
    # The first and last steps are infinite, so wavelengths beyond the spectrum count as gaps.
    steps = np.diff(wave, prepend=-np.inf, append=np.inf)
    weight = np.where(steps[np.searchsorted(wave, grid)] < _MAX_RELATIVE_GAP * grid, weight, 0.0)
    coverage = weight.sum()
    if coverage < min_coverage - 1e-9:
        raise CannotDerive(f"the spectrum covers only {coverage:.0%} of band {band.name}")
    ratio = weight @ (np.interp(grid, wave, flux) * grid**2) / (coverage * AB_FLUX)
    if not ratio > 0:
        raise CannotDerive(f"the flux in band {band.name} is not positive")
    return float(-2.5 * np.log10(ratio))


def compute_ab_offset(band: Band, standard: StandardStar, magnitude: float = 0.0) -> float:
    """Compute the AB offset of the system in which ``standard`` has ``magnitude`` in ``band``."""
    return compute_ab_magnitude(standard.wave, standard.flux, band) - magnitude


@lru_cache(maxsize=256)
def compute_effective_wavelength(band: Band) -> float:
    """Compute the throughput-weighted mean wavelength (Å), as the SALT models define it."""
    grid, weight = compute_ab_weights(band)
    return float(np.average(grid, weights=weight * grid))


@lru_cache(maxsize=256)
def compute_ab_weights(band: Band) -> tuple[Floats, Floats]:
    """Return a fine grid (Å) over ``band``, and each step's fraction of a flat f_ν's photons.

    The band's own grid is too coarse: Bessell B's 100 Å steps cause an error of 0.04 mag.
    """
    nonzero_indices = np.flatnonzero(band.throughput > 0)
    if not nonzero_indices.size or band.wave.size < 2:
        raise CannotDerive(f"band {band.name} has no positive throughput")
    low, high = (
        band.wave[max(nonzero_indices[0] - 1, 0)],
        band.wave[min(nonzero_indices[-1] + 1, band.wave.size - 1)],
    )
    edges = np.linspace(low, high, min(int((high - low) / _GRID_STEP), _MAX_GRID_STEPS) + 2)
    grid = (edges[:-1] + edges[1:]) / 2
    weight = np.interp(grid, band.wave, band.throughput).clip(0) / grid
    return grid, weight / weight.sum()
