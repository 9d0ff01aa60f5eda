"""The fluxes and magnitudes that a SALT model predicts for given parameters."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.lightcurves.bands import load_bessell_band
from chandlery_pipelines.lightcurves.dust import Dust
from chandlery_pipelines.lightcurves.salt.kernels import compute_fluxes, compute_spectrum
from chandlery_pipelines.lightcurves.salt.model import SaltModel
from chandlery_pipelines.lightcurves.salt.projection import (
    Projection,
    compute_model_coverage,
    project_at_rest,
    project_model,
)
from chandlery_pipelines.records import ZERO_POINT, Band

_MIN_MODEL_COVERAGE = 0.95
"""The fraction of a band's photons that the model must cover. I bands extend just past SALT2."""


@dataclass(frozen=True, slots=True)
class SaltParameters:
    t0: float
    """MJD of phase 0, which is close to B maximum."""
    x0: float
    x1: float
    c: float
    z_helio: float
    mw_ebv: float
    """Galactic E(B-V) on the scale of Schlafly & Finkbeiner (2011)."""

    def compute_phase(self, mjd: ArrayLike) -> Floats:
        """Convert ``mjd`` to rest-frame days since t0."""
        return (np.asarray(mjd, dtype=np.float64) - self.t0) / (1 + self.z_helio)


def predict_observed_flux(
    model: SaltModel, params: SaltParameters, band: Band, mjd: ArrayLike, dust: Dust = Dust.SF11_F99
) -> Floats:
    """Predict AB flux on ZERO_POINT, with redshift and Galactic dust; NaN outside the model."""
    if compute_model_coverage(model, band, params.z_helio) < _MIN_MODEL_COVERAGE:
        return np.full(np.shape(mjd), np.nan)
    projection = project_model(model, [band], params.z_helio, params.mw_ebv, dust)
    return _predict_band_flux(model, projection, params, params.compute_phase(mjd))


def predict_rest_flux(
    model: SaltModel, params: SaltParameters, phase: float, wave: Floats
) -> Floats:
    """Predict f_λ (erg/s/cm²/Å) at rest-frame Å, without Galactic dust; NaN outside the model."""
    if not model.phases[0] <= phase <= model.phases[-1]:
        return np.full(np.shape(wave), np.nan)
    phase_index = (phase - model.phases[0]) / (model.phases[1] - model.phases[0])
    flux = params.x0 * compute_spectrum(model.components, phase_index, float(params.x1))
    flux *= 10 ** (-0.4 * params.c * model.color_curve)
    return np.interp(wave, model.wave, flux, left=np.nan, right=np.nan)


def predict_rest_magnitude(
    model: SaltModel, params: SaltParameters, letter: str, phases: ArrayLike
) -> Floats:
    """Predict rest-frame Bessell Vega magnitudes, without Galactic dust; NaN outside the model."""
    band = load_bessell_band(letter)
    if compute_model_coverage(model, band, 0.0) < _MIN_MODEL_COVERAGE:
        return np.full(np.shape(phases), np.nan)
    flux = _predict_band_flux(
        model, project_at_rest(model, band), params, np.asarray(phases, np.float64)
    )
    return convert_to_magnitude(flux) - band.ab_offsets["vega"]


def compute_decline_rate(model: SaltModel, params: SaltParameters) -> float:
    """Compute Δm15(B): the decline of rest-frame B in the 15 days after B maximum."""
    phases = np.linspace(-5, 20, 501)
    b_magnitudes = predict_rest_magnitude(model, params, "B", phases)
    peak_index = np.argmin(np.nan_to_num(b_magnitudes[phases <= 5], nan=np.inf))
    return float(
        np.interp(phases[peak_index] + 15, phases, b_magnitudes) - b_magnitudes[peak_index]
    )


def convert_to_magnitude(flux: Floats) -> Floats:
    """Convert ``flux`` on ZERO_POINT to magnitudes; NaN where it is not positive."""
    return ZERO_POINT - 2.5 * np.log10(np.where(flux > 0, flux, np.nan))


def _predict_band_flux(
    model: SaltModel, band_projection: Projection, params: SaltParameters, phases: Floats
) -> Floats:
    theta = np.array([0.0, np.log(params.x0), params.x1, params.c])
    flux = compute_fluxes(
        band_projection, np.zeros(phases.size, dtype=np.int64), phases.flatten(), theta
    )[:, 0]
    is_in_range = (phases >= model.phases[0]) & (phases <= model.phases[-1])
    return np.where(is_in_range, flux.reshape(phases.shape), np.nan)
