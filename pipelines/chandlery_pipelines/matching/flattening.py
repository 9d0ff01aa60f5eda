"""Spectra on one ln λ grid, without their continuum (Blondin & Tonry 2007, §2.3).

The grid extends the bins of the flux ratios at both ends, so stored bins need no resampling. Their
2,000 km/s also serve as the paper's low-pass filter.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.spectra import grid
from chandlery_pipelines.spectra.means import compute_mean_flux
from chandlery_pipelines.spectra.prepare import RestSpectrum

STEP = float(np.log(grid.EDGES[1] / grid.EDGES[0]))
"""In ln λ."""
_PADDING = (10, 24)
EDGES: Floats = grid.EDGES[0] * np.exp(
    STEP * np.arange(-_PADDING[0], grid.N_BINS + _PADDING[1] + 1)
)
"""Å, from 3276 to 9964."""
SIZE = len(EDGES) - 1

_CONTINUUM_SIGMA = 9.0
"""Bins: 18,000 km/s, wider than any feature."""
_MIN_FLUX = 0.1
"""The fraction of the local mean flux to which lower fluxes are raised, before the logarithm."""
_TEMPLATE_ERR = 0.05
"""In ln f: the difference between a supernova and its template, which limits a bin's weight."""
_TAPER_BINS = 16


@dataclass(frozen=True, slots=True, eq=False)
class FlatSpectra:
    """Continuum-free spectra. Both arrays have a row per spectrum and ``SIZE`` columns."""

    features: Floats
    """ln(flux / continuum); 0 where the spectrum has no data."""
    weight: Floats
    """From 0 to 1. It falls with the noise and towards the ends, and is 0 without data."""

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> Self:
        return type(self)(self.features[rows], self.weight[rows])


def flatten_spectrum(spectrum: RestSpectrum) -> FlatSpectra:
    """Flatten ``spectrum``. If its redshift is unknown, prepare it with ``z=0``."""
    flux, flux_err = compute_mean_flux(spectrum, EDGES[:-1], EDGES[1:])
    return flatten_grid(flux[None], flux_err[None])


def flatten_bins(flux: Floats, relative_err: Floats) -> FlatSpectra:
    """Flatten rows of `BinnedSpectrum.flux` and `BinnedSpectrum.relative_err`."""
    flux, flux_err = np.pad(
        [flux, relative_err * np.abs(flux)], ((0, 0), (0, 0), _PADDING), constant_values=np.nan
    )
    return flatten_grid(flux, flux_err)


def flatten_grid(flux: Floats, flux_err: Floats | float = 0.0) -> FlatSpectra:
    """Flatten rows of mean f_λ between ``EDGES``, which are NaN where there are no data."""
    kernel, first_moment, second_moment = _build_kernels()
    has_data = np.isfinite(flux + flux_err)
    with np.errstate(divide="ignore", invalid="ignore"):
        level = np.where(has_data, flux, 0) @ kernel / (has_data @ kernel)
        has_data &= level > 0
        floored_flux = np.maximum(flux, _MIN_FLUX * level)
        log_flux = np.where(has_data, np.log(floored_flux), 0)
        weight = np.where(has_data, 1 / (1 + (flux_err / level / _TEMPLATE_ERR) ** 2), 0)

        # A local straight line follows a steep continuum up to the ends, as a local mean does not.
        s0, s1, s2 = has_data @ kernel, has_data @ first_moment, has_data @ second_moment
        continuum = (s2 * (log_flux @ kernel) - s1 * (log_flux @ first_moment)) / (s0 * s2 - s1**2)
    has_data &= np.isfinite(continuum)
    bins_to_end = np.minimum(has_data.cumsum(axis=1), has_data[:, ::-1].cumsum(axis=1)[:, ::-1])
    taper = np.sin(np.pi / 2 * np.minimum(bins_to_end / _TAPER_BINS, 1)) ** 2
    return FlatSpectra(np.where(has_data, log_flux - continuum, 0), has_data * weight * taper)


@cache
def _build_kernels() -> Floats:
    """Build the Gaussian smoothing matrix, times the 0th, 1st and 2nd power of the bin offset."""
    offsets = np.subtract.outer(np.arange(SIZE), np.arange(SIZE))
    # The cut-off avoids subnormal numbers, which are slow.
    gaussian = np.exp(-0.5 * (offsets / _CONTINUUM_SIGMA) ** 2) * (
        abs(offsets) < 5 * _CONTINUUM_SIGMA
    )
    return gaussian * offsets ** np.arange(3)[:, None, None]
