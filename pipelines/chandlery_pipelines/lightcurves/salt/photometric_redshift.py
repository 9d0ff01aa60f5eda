"""A SALT fit without a known redshift, to date the peak. It must never give a distance."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.curve import LightCurve
from chandlery_pipelines.lightcurves.dust import Dust
from chandlery_pipelines.lightcurves.salt.fit import SaltFit, fit_salt
from chandlery_pipelines.lightcurves.salt.luminosity import STANDARDIZATION, estimate_redshift
from chandlery_pipelines.lightcurves.salt.model import SaltModel
from chandlery_pipelines.lightcurves.salt.predict import convert_to_magnitude
from chandlery_pipelines.lightcurves.salt.quality import check_peak_precision

_MAX_ITERATIONS = 5
_Z_TOLERANCE = 0.003
_RISE_ALLOWANCE = 1.0  # mag by which the peak is first assumed to exceed the brightest point


class PhotometricRedshiftFit(NamedTuple):
    fit: SaltFit
    """Its ``params.z_helio`` is the fitted redshift, and its ``t0_err`` includes ``z_err``."""
    z_err: float


def fit_salt_and_redshift(
    model: SaltModel, curve: LightCurve, mw_ebv: float, dust: Dust = Dust.SF11_F99
) -> PhotometricRedshiftFit:
    """Fit a light curve at the redshift where it has the luminosity of a normal Type Ia.

    A few bands constrain the redshift far less than that prior does, so the fit is repeated at the
    redshift that its standardized magnitude implies, until the two agree.

    Parameters
    ----------
    model, curve, mw_ebv, dust
        As in `fit_salt`.

    Returns
    -------
    PhotometricRedshiftFit

    Raises
    ------
    CannotDerive
        If the points do not support even a provisional fit.
    """
    detected_flux = np.sort(curve.flux[curve.detected])
    # The second brightest point, as the brightest may be an outlier.
    magnitudes = convert_to_magnitude(detected_flux[-2:-1]) - _RISE_ALLOWANCE
    z = estimate_redshift(magnitudes[0])[0] if magnitudes.size else 0.0
    for _ in range(_MAX_ITERATIONS):
        fit = fit_salt(model, curve, z, mw_ebv, dust)
        z, prior_z_err = estimate_redshift(
            STANDARDIZATION @ (fit.mb, fit.params.x1, fit.params.c),
            STANDARDIZATION @ fit.covariance @ STANDARDIZATION,
        )
        if abs(z - fit.params.z_helio) < _Z_TOLERANCE:
            break

    z_err = float(np.hypot(prior_z_err, z - fit.params.z_helio))
    try:
        shifted_fit = fit_salt(model, curve, fit.params.z_helio + z_err, mw_ebv, dust)
    except CannotDerive as error:
        raise CannotDerive(f"the fit needs a redshift: at z = {z + z_err:.2f}, {error}") from error
    t0_err = float(np.hypot(fit.t0_err, shifted_fit.params.t0 - fit.params.t0))
    phase_reason = fit.phase_reason or check_peak_precision(t0_err)
    return PhotometricRedshiftFit(replace(fit, t0_err=t0_err, phase_reason=phase_reason), z_err)
