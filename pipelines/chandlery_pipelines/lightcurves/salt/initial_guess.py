"""Initial parameters for a SALT fit, from a grid search over the date of the peak."""

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Ints
from chandlery_pipelines.lightcurves.curve import LightCurve
from chandlery_pipelines.lightcurves.salt.projection import Projection

_BRIGHTEST_POINT_COUNT = 12  # the peak is near one of these points, unless all are outliers
_TRIAL_PHASES = np.r_[-18:60:2, 60:160:10]  # days: the phases tried for each such point
_MAX_POINTS = 400
_RELATIVE_SCATTER = 0.12  # of real supernovae's fluxes about the mean model
_COLOR_SPREAD = 0.3
_TAIL_RATE_B, _TAIL_RATE_V = 0.013, 0.024  # e-folds per day, after the model's last phase


def compute_initial_guesses(
    model: Projection, curve: LightCurve, time: Floats, excluded: Bools
) -> Floats:
    """Return rows of (t0, ln x0, 0, c) for the mean model, in order of increasing loss.

    Every second day near the brightest points is tried as t0. The loss is Cauchy's, so an outlier
    costs little more than a moderate residual. Points outside the model's phases count too:
    baseline points exclude a peak at their dates, and a late tail is not mistaken for a peak.
    """
    detected = np.flatnonzero(curve.detected & ~excluded)
    brightest = detected[np.argsort(-curve.flux[detected], kind="stable")[:_BRIGHTEST_POINT_COUNT]]
    t0 = np.unique(2 * np.round(time[brightest] / 2)[:, None] - _TRIAL_PHASES)

    points = np.union1d(brightest, np.flatnonzero(~excluded)[:: 1 + time.size // _MAX_POINTS])
    band, flux, flux_err = curve.band[points], curve.flux[points], curve.flux_err[points]
    ln_mean = _predict_mean_ln_flux(model, band, time[points] - t0[:, None])
    slope, is_detected = model.color_slope[band], curve.detected[points]
    ln_x0, c = _fit_scale_and_color(
        np.log(flux[is_detected]) - ln_mean[:, is_detected],
        flux_err[is_detected] / flux[is_detected],
        slope[is_detected],
    )

    expected = np.exp((ln_mean + ln_x0[:, None] + c[:, None] * slope).clip(-100, 100))
    variance = flux_err**2 + _RELATIVE_SCATTER**2 * np.abs(flux) * expected
    squared_residuals = np.minimum((flux - expected) ** 2 / variance, 100.0)
    loss = 3 * np.log1p(squared_residuals / 3).sum(axis=1) + np.log1p((c / _COLOR_SPREAD) ** 2)
    return np.column_stack((t0, ln_x0, np.zeros_like(c), c))[np.argsort(loss, kind="stable")]


def compute_tail_rates(model: Projection) -> Floats:
    """Compute each band's decline after the model's last phase, in e-folds per day."""
    # The color law is 0 in B and -1 in V, so its slope serves as a scale of wavelength.
    return _TAIL_RATE_B + (_TAIL_RATE_V - _TAIL_RATE_B) * model.color_slope


def _predict_mean_ln_flux(model: Projection, band: Ints, phase: Floats) -> Floats:
    """Predict ln(flux) for x0 = 1 and x1 = c = 0, at the nearest phase of the grid."""
    curves = model.series[:, 0, 0]
    ln_curves = np.log(np.maximum(curves, 1e-4 * curves.max()))
    phase_index = (phase - model.first_phase) / model.phase_step
    node_index = np.rint(phase_index).clip(0, curves.shape[1] - 1).astype(np.int64)
    extrapolated_days = (phase_index - node_index).clip(0) * model.phase_step
    return np.where(
        phase_index < 0,
        ln_curves.min(),
        ln_curves[band, node_index] - compute_tail_rates(model)[band] * extrapolated_days,
    )


def _fit_scale_and_color(ln_ratio: Floats, error: Floats, slope: Floats) -> tuple[Floats, Floats]:
    """Fit the robust line ``ln_ratio = ln x0 + c * slope`` to each row, with a prior on c."""
    variance = error**2 + _RELATIVE_SCATTER**2
    median_index = ln_ratio.shape[1] // 2
    ln_x0, c = np.partition(ln_ratio, median_index)[:, median_index], np.zeros(len(ln_ratio))
    powers = np.vander(slope, 3, increasing=True)
    for _ in range(3):
        weight = 1 / (variance + (ln_ratio - ln_x0[:, None] - c[:, None] * slope) ** 2 / 3)
        s0, s1, s2 = (weight @ powers).T
        y0, y1 = ((weight * ln_ratio) @ powers[:, :2]).T
        c = (y1 - s1 * y0 / s0) / (s2 + _COLOR_SPREAD**-2 - s1**2 / s0)
        ln_x0 = (y0 - c * s1) / s0
    return ln_x0, c
