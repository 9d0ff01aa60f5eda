"""A rough date of the peak from a supernova's first points, which are too few for a SALT fit.

One night's colors change with phase, and so does its luminosity if the redshift is known. In
ln(flux) the model is nearly linear in (ln x0, x1, c), so each trial phase has a Gaussian marginal
likelihood, and the posterior of the phase needs no minimization.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.bands import LN_PER_MAG
from chandlery_pipelines.lightcurves.curve import LightCurve
from chandlery_pipelines.lightcurves.dust import Dust
from chandlery_pipelines.lightcurves.salt.kernels import compute_fluxes, compute_relative_variance
from chandlery_pipelines.lightcurves.salt.local_fit import POPULATION_PRIOR
from chandlery_pipelines.lightcurves.salt.luminosity import (
    STANDARDIZATION,
    estimate_redshift,
    predict_standardized_magnitude,
)
from chandlery_pipelines.lightcurves.salt.model import SaltModel
from chandlery_pipelines.lightcurves.salt.predict import (
    SaltParameters,
    convert_to_magnitude,
    predict_rest_magnitude,
)
from chandlery_pipelines.lightcurves.salt.projection import (
    Projection,
    project_model,
    select_covered_points,
)

_FIRST_PHASES = np.arange(-17.0, 25.0, 0.5)
_FIRST_PHASE_MEAN, _FIRST_PHASE_SPREAD = -5.0, 6.0
"""Days: the phase at which the public low-redshift light curves begin."""
_FREE_MAGNITUDE_VARIANCE = 100.0
_WAVELENGTH_RANGE = (3000.0, 9000.0)
"""Å. U and I are too uncertain for a distance, but their colors constrain the phase."""
_BAND_SCATTER, _POINT_SCATTER = 0.03, 0.01  # of flux, beyond the stated errors
_NON_DETECTION_SCATTER = 0.3  # of the predicted flux: the model is poor in its first days
_MIN_PHASE_ERR = 1.0  # days: the scatter of rise times at a given x1
_MAX_SPAN_DAYS = 20.0
_MAX_POINTS = 100
_MIN_DETECTIONS = 2


class PeakEstimate(NamedTuple):
    params: SaltParameters
    """Posterior means."""
    t0_err: float
    z_err: float | None
    """None if the redshift was given."""


def estimate_peak(
    model: SaltModel,
    curve: LightCurve,
    z_helio: float | None,
    mw_ebv: float,
    dust: Dust = Dust.SF11_F99,
) -> PeakEstimate:
    """Date the peak of a normal Type Ia from its first detections, typically to 3 days.

    The parameters are those of `fit_salt`, except that ``z_helio`` may be None. Raises
    `CannotDerive` unless two detections are in bands that the model covers.
    """
    z = z_helio
    if z is None:
        z, _ = estimate_redshift(convert_to_magnitude(curve.flux.max(keepdims=True)).item())
    curve = select_covered_points(model, curve, z, _WAVELENGTH_RANGE)
    first_mjd = float(curve.mjd[curve.detected].min(initial=np.inf))
    distance = np.abs(curve.mjd - first_mjd)
    is_nearest = distance.argsort(kind="stable").argsort() < _MAX_POINTS
    curve = curve.select_points(is_nearest & (distance < _MAX_SPAN_DAYS))
    if curve.detected.sum() < _MIN_DETECTIONS:
        raise CannotDerive(f"a rough date needs {_MIN_DETECTIONS} detections in optical bands")

    unit_params = SaltParameters(first_mjd, 1.0, 0.0, 0.0, z, mw_ebv)
    unit_mb = float(predict_rest_magnitude(model, unit_params, "B", 0.0))
    magnitude, variance = predict_standardized_magnitude(z)
    prior = _build_prior(magnitude - unit_mb, variance if z_helio else _FREE_MAGNITUDE_VARIANCE)
    projection = project_model(model, curve.bands, z, mw_ebv, dust)
    time = unit_params.compute_phase(curve.mjd)
    trials = np.array(
        [_evaluate_trial(projection, curve, time, phase, *prior) for phase in _FIRST_PHASES]
    )
    cost, thetas = trials[:, 0], trials[:, 1:]
    if not np.isfinite(cost).any():
        raise CannotDerive("the model has no flux at the first detections")

    weights = np.exp((cost.min() - cost) / 2)
    t0, ln_x0, x1, c = np.average(thetas, axis=0, weights=weights).tolist()
    covariance = np.cov(thetas.T, aweights=weights, ddof=0)
    params = replace(unit_params, t0=first_mjd + t0 * (1 + z), x0=np.exp(ln_x0), x1=x1, c=c)
    t0_err = float(np.sqrt(covariance[0, 0] + _MIN_PHASE_ERR**2)) * (1 + z)
    if z_helio is not None:
        return PeakEstimate(params, t0_err, None)
    gradient = STANDARDIZATION / (-LN_PER_MAG, 1, 1)
    z, z_err = estimate_redshift(
        unit_mb + gradient @ (ln_x0, x1, c), gradient @ covariance[1:, 1:] @ gradient
    )
    return PeakEstimate(replace(params, z_helio=z), t0_err, z_err)


def _build_prior(magnitude: float, variance: float) -> tuple[Floats, Floats]:
    """Return the mean and covariance of (ln x0, x1, c).

    ``magnitude`` and ``variance`` are of the standardized magnitude, relative to that of x0 = 1.
    """
    transform = np.eye(3)
    transform[0] = LN_PER_MAG * STANDARDIZATION * (-1, 1, 1)
    covariance = transform @ np.diag([variance, *1 / POPULATION_PRIOR[2:]]) @ transform.T
    return transform @ (magnitude, 0.0, 0.0), covariance


def _evaluate_trial(
    model: Projection,
    curve: LightCurve,
    time: Floats,
    first_phase: float,
    prior_mean: Floats,
    prior_covariance: Floats,
) -> Floats:
    """Return -2 ln(posterior) of ``first_phase``, followed by the best theta for it."""
    theta, is_detected = np.array([-first_phase, *prior_mean]), curve.detected
    band, flux = curve.band[is_detected], curve.flux[is_detected]
    expected = compute_fluxes(model, band, time[is_detected], theta)
    if not (expected[:, 0] > 0).all():
        return np.array([np.inf, *theta])

    jacobian, residuals = expected[:, 2:] / expected[:, :1], np.log(flux / expected[:, 0])
    variance = (curve.flux_err[is_detected] / flux) ** 2 + _POINT_SCATTER**2
    variance += compute_relative_variance(model, band, time[is_detected], theta)
    band_covariance = (band[:, None] == band) * (model.dispersion[band] ** 2 + _BAND_SCATTER**2)
    covariance = np.diag(variance) + band_covariance + jacobian @ prior_covariance @ jacobian.T
    weighted_residuals = np.linalg.solve(covariance, residuals)
    theta[1:] += prior_covariance @ jacobian.T @ weighted_residuals

    # Earlier non-detections exclude the phases at which the supernova would have been seen.
    predicted = compute_fluxes(model, curve.band, time, theta)[:, 0]
    pulls = (curve.flux - predicted) / np.hypot(curve.flux_err, _NON_DETECTION_SCATTER * predicted)
    cost = (
        residuals @ weighted_residuals
        + np.linalg.slogdet(covariance).logabsdet
        + np.sum(pulls[~is_detected] ** 2)
        + ((first_phase - _FIRST_PHASE_MEAN) / _FIRST_PHASE_SPREAD) ** 2
    )
    return np.array([cost, *theta])
