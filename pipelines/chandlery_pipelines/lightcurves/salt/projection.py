"""The SALT model integrated over the observed bands of one supernova.

Redshift and Galactic dust are fixed during a fit, and x0 and x1 enter linearly. Only c appears
inside the integral over wavelength, and a Taylor series in c factors it out. Each band is therefore
integrated once, and a flux then costs a short polynomial and an interpolation in phase.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.lightcurves.bands import (
    AB_FLUX,
    LN_PER_MAG,
    MIN_COVERAGE,
    compute_ab_weights,
    compute_effective_wavelength,
)
from chandlery_pipelines.lightcurves.curve import LightCurve
from chandlery_pipelines.lightcurves.dust import Dust, compute_transmission
from chandlery_pipelines.lightcurves.salt.model import SaltModel
from chandlery_pipelines.records import ZERO_POINT, Band

_TAYLOR_TERM_COUNT = 12  # enough for 1 part in 10⁴ in any usual band up to c = 3


class Projection(NamedTuple):
    """Arrays whose first axis is the band. It is a tuple so that Numba kernels accept it."""

    first_phase: float
    phase_step: float
    relative_to_m0: bool
    """SALT2 states its variances relative to M0, SALT3 in units of flux."""
    series: Floats
    """AB flux on ZERO_POINT for x0 = 1, by band, power of c, component and phase."""
    color_slope: Floats
    """The band's mean d ln(flux) / dc, which is factored out of ``series``."""
    mean_flux: Floats
    """Each component's mean f_λ without dust or color, by band, component and phase."""
    variance: Floats
    """The model's variance surfaces at the effective wavelength, by half-step of phase."""
    dispersion: Floats
    """The relative scatter that a band's points share."""


def compute_model_coverage(model: SaltModel, band: Band, z: float) -> float:
    """Compute the fraction of the band's photons that is within the model's wavelengths."""
    grid, weight = compute_ab_weights(band)
    low, high = np.searchsorted(grid, model.wave[[0, -1]] * (1 + z))
    return float(weight[low:high].sum())


def select_covered_points(
    model: SaltModel, curve: LightCurve, z: float, wavelength_range: tuple[float, float]
) -> LightCurve:
    """Select the bands that the model covers, within a range of rest-frame effective Å."""
    low, high = wavelength_range
    is_covered = [
        low < compute_effective_wavelength(band) / (1 + z) < high
        and compute_model_coverage(model, band, z) >= MIN_COVERAGE
        for band in curve.bands
    ]
    return curve.select_points(np.array(is_covered)[curve.band])


def project_model(
    model: SaltModel, bands: Sequence[Band], z: float, mw_ebv: float, dust: Dust
) -> Projection:
    """Integrate the model over bands in the observer's frame. Each must overlap the model."""
    transmission = compute_transmission(model.wave * (1 + z), mw_ebv, dust)
    columns = zip(*(_project_band(model, band, z, transmission) for band in bands), strict=True)
    first_phase, second_phase = model.phases[:2].tolist()
    return Projection(
        first_phase, second_phase - first_phase, model.kind == "salt2", *map(np.array, columns)
    )


@lru_cache(maxsize=32)
def project_at_rest(model: SaltModel, band: Band) -> Projection:
    return project_model(model, [band], 0.0, 0.0, Dust.SF11_F99)


def _project_band(
    model: SaltModel, band: Band, z: float, transmission: Floats
) -> tuple[Floats, float, Floats, Floats, float]:
    window, throughput = _resample_throughput(model, band, z)
    wave = model.wave[window] * (1 + z)
    photons = throughput * wave
    photon_fractions = photons / photons.sum()
    slope = -LN_PER_MAG * model.color_curve[window]
    color_slope = float(photon_fractions @ slope)

    # The AB zero point is summed on the same grid, so that most of the grid's error cancels.
    zero_point = AB_FLUX * (throughput / wave).sum() / 10 ** (0.4 * ZERO_POINT)
    weights = np.empty((_TAYLOR_TERM_COUNT + 1, wave.size))
    weights[0] = photons * transmission[window] / ((1 + z) * zero_point)
    weights[1:_TAYLOR_TERM_COUNT] = (slope - color_slope) / np.arange(1, _TAYLOR_TERM_COUNT)[
        :, None
    ]
    np.cumprod(weights[:_TAYLOR_TERM_COUNT], axis=0, out=weights[:_TAYLOR_TERM_COUNT])
    weights[_TAYLOR_TERM_COUNT] = photon_fractions
    sums = (weights @ model.components[window].reshape(wave.size, -1)).reshape(
        _TAYLOR_TERM_COUNT + 1, 2, -1
    )

    variance, dispersion = _interpolate_scatter(model, compute_effective_wavelength(band) / (1 + z))
    return sums[:_TAYLOR_TERM_COUNT], color_slope, sums[_TAYLOR_TERM_COUNT], variance, dispersion


def _resample_throughput(model: SaltModel, band: Band, z: float) -> tuple[slice, Floats]:
    """Interpolate the throughput onto the slice of the model's grid that ``band`` overlaps."""
    grid, _ = compute_ab_weights(band)
    low, high = np.searchsorted(model.wave, grid[[0, -1]] / (1 + z))
    window = slice(max(low - 1, 0), high + 1)
    wave = model.wave[window] * (1 + z)
    return window, np.interp(wave, band.wave, band.throughput, left=0, right=0).clip(0)


def _interpolate_scatter(model: SaltModel, wave: float) -> tuple[Floats, float]:
    fractional_index = (wave - model.wave[0]) / (model.wave[1] - model.wave[0])
    lower_index = min(max(int(fractional_index), 0), model.wave.size - 2)
    fraction = fractional_index - lower_index
    surfaces = (1 - fraction) * model.variance[lower_index] + fraction * model.variance[
        lower_index + 1
    ]
    return surfaces, float(np.interp(wave, model.wave, model.color_dispersion))
