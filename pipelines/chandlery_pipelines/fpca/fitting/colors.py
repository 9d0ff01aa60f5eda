"""Quantities that combine B and V: the color at maximum and the CMAGIC line."""

from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.basis import Template
from chandlery_pipelines.fpca.curves import BandCurve
from chandlery_pipelines.fpca.fitting.band_fit import BandFit

CMAGIC_PHASES = (3.0, 25.0)
CMAGIC_COLOR = 0.6
CMAGIC_MIN_POINTS = 5
SLOPE_SIGMAS = 5.0
MAX_PAIR_GAP_DAYS = 0.5
"""B and V points closer in time than this belong to the same night."""


@dataclass(frozen=True, slots=True, eq=False)
class FittedBand:
    curve: BandCurve
    template: Template
    fit: BandFit

    def compute_phase(self, mjd: Floats) -> Floats:
        return (mjd - self.fit.t_peak) / (1 + self.curve.z_helio)

    def predict_magnitude(self, mjd: Floats) -> Floats:
        return self.fit.m_peak + self.template.evaluate_curve(
            self.fit.scores, self.compute_phase(mjd)
        )


@dataclass(frozen=True, slots=True, eq=False)
class ColorTrack:
    """The nights with both B and V, in order of time."""

    phase: Floats
    """Rest-frame days from B maximum."""
    b: Floats
    b_err: Floats
    v: Floats
    v_err: Floats


@dataclass(frozen=True, slots=True)
class Cmagic:
    """The line B = b_bv + slope (B - V - 0.6) of Wang et al. (2003)."""

    slope: float
    slope_err: float
    b_bv: float
    b_bv_err: float
    chi2: float
    n_points: int


def compute_color_at_maximum(b: FittedBand, v: FittedBand) -> tuple[float, float]:
    """Compute B - V of the fitted curves at the time of B maximum, and its error."""
    phase = v.compute_phase(np.array(b.fit.t_peak))
    functions = v.template.evaluate_functions(phase)
    if np.isnan(functions[0]):
        raise CannotDerive("B peaks before the V curve begins")
    v_slope = v.template.evaluate_curve(v.fit.scores, phase, derivative=1) / (1 + v.curve.z_helio)
    b_gradient, v_gradient = np.array([-v_slope, 1.0]), np.array([v_slope, -1.0, *-functions[1:]])
    variance = b_gradient @ b.fit.cov[:2, :2] @ b_gradient + v_gradient @ v.fit.cov @ v_gradient
    color = b.fit.m_peak - v.fit.m_peak - functions @ np.append(1, v.fit.scores)
    return float(color), float(np.sqrt(variance))


def build_color_track(b: FittedBand, v: FittedBand) -> ColorTrack:
    """Pair the fitted points one to one, and shift V along its fitted curve to the time of B."""
    gaps = np.abs(b.curve.mjd[b.fit.used, None] - v.curve.mjd[v.fit.used])
    nearest, rows = gaps.argmin(axis=1), np.arange(len(gaps))
    is_paired = (gaps.argmin(axis=0)[nearest] == rows) & (gaps[rows, nearest] < MAX_PAIR_GAP_DAYS)
    b_indices, v_indices = b.fit.used[is_paired], v.fit.used[nearest[is_paired]]
    mjd = b.curve.mjd[b_indices]
    # Outside the V template's phase range the correction is undefined, and is set to 0.
    v_correction = np.nan_to_num(
        v.predict_magnitude(mjd) - v.predict_magnitude(v.curve.mjd[v_indices])
    )
    return ColorTrack(
        b.compute_phase(mjd),
        b.curve.mag[b_indices],
        b.curve.mag_err[b_indices],
        v.curve.mag[v_indices] + v_correction,
        v.curve.mag_err[v_indices],
    )


def fit_cmagic(track: ColorTrack) -> Cmagic:
    """Fit the linear part of the color-magnitude diagram, with errors on both axes.

    The errors of B and B - V are correlated. Those of B and V are independent, and the relation is
    also linear in these, so V is fitted against B as in York (1966). The errors are inflated if χ²
    exceeds its degrees of freedom.
    """
    first_phase, last_phase = CMAGIC_PHASES
    is_linear = (track.phase >= first_phase) & (track.phase <= last_phase)
    if (night_count := int(is_linear.sum())) < CMAGIC_MIN_POINTS:
        raise CannotDerive(
            f"CMAGIC needs B and V on {CMAGIC_MIN_POINTS} nights from {first_phase:+g} to "
            f"{last_phase:+g} days, and there are {night_count}"
        )
    b, v = track.b[is_linear], track.v[is_linear]
    b_var, v_var = track.b_err[is_linear] ** 2, track.v_err[is_linear] ** 2

    gradient = 0.5  # dV/dB = 1 - 1/slope
    for _ in range(50):
        weight = 1 / (v_var + gradient**2 * b_var)
        b_mean, v_mean = weight @ b / weight.sum(), weight @ v / weight.sum()
        adjusted_b = weight * ((b - b_mean) * v_var + gradient * (v - v_mean) * b_var)
        previous_gradient, weighted_b = gradient, weight * adjusted_b
        gradient = float(weighted_b @ (v - v_mean) / (weighted_b @ (b - b_mean)))
        if abs(gradient - previous_gradient) < 1e-10:
            break
    chi2 = float(weight @ (v - v_mean - gradient * (b - b_mean)) ** 2)
    inflation = max(1.0, chi2 / (night_count - 2))
    pivot = weight @ adjusted_b / weight.sum()
    gradient_var = inflation / (weight @ (adjusted_b - pivot) ** 2)

    slope = 1 / np.float64(1 - gradient)  # A gradient of 1 gives inf, which the check rejects.
    slope_err = slope**2 * np.sqrt(gradient_var)
    if not slope > SLOPE_SIGMAS * slope_err:
        raise CannotDerive(f"the CMAGIC slope, {slope:.2f} ± {slope_err:.2f}, is not measured")
    b_offset = slope * (CMAGIC_COLOR - b_mean + v_mean)
    b_bv_err = slope * np.sqrt(inflation / weight.sum() + (b_offset - pivot) ** 2 * gradient_var)
    return Cmagic(
        float(slope),
        float(slope_err),
        float(b_mean + b_offset),
        float(b_bv_err),
        chi2,
        night_count,
    )
