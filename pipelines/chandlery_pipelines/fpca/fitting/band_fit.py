"""Fit a template to one band: peak, scores under the shape constraints, and their errors."""

import zlib
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.basis import N_SCORES, Template
from chandlery_pipelines.fpca.curves import BandCurve
from chandlery_pipelines.fpca.fitting.kernels import evaluate_points, fit_point_sets
from chandlery_pipelines.fpca.fitting.point_selection import MIN_POINTS, select_and_fit_points
from chandlery_pipelines.fpca.splines import PHASE_MIN

BOOTSTRAP_DRAWS = 100
MAX_PEAK_SHIFT = 10.0
"""Rest-frame days from B maximum. A more distant peak is the second maximum, or noise."""


@dataclass(frozen=True, slots=True, eq=False)
class BandSolution:
    """The best-fit parameters, without errors."""

    t_peak: float
    """MJD."""
    m_peak: float
    scores: Floats
    chi2: float
    """Of generalized least squares, with ``len(used) - 2`` degrees of freedom."""
    used: Ints
    """Indices of the fitted points, in order of time."""
    n_outliers: int
    model: Floats
    """The fitted curve at the points ``used``, mag."""
    slope: Floats
    """Its derivative there, mag per rest-frame day."""


@dataclass(frozen=True, slots=True, eq=False)
class BandFit:
    t_peak: float
    """MJD of this band's own maximum."""
    m_peak: float
    scores: Floats
    cov: Floats
    """Of (t_peak, m_peak, *scores), by parametric bootstrap: without `EXCESS_ERRORS`."""
    dm15: float
    """The decline in mag during the 15 rest-frame days after the peak."""
    dm15_err: float
    chi2: float
    used: Ints
    n_outliers: int

    @property
    def ndof(self) -> int:
        return len(self.used) - 2

    @property
    def errors(self) -> Floats:
        """Standard errors of (t_peak, m_peak, *scores)."""
        return np.sqrt(self.cov.diagonal())


def fit_band(
    curve: BandCurve, template: Template, draws: int = BOOTSTRAP_DRAWS, seed: int = 0
) -> BandFit:
    """Fit ``template`` to ``curve``, with errors from a parametric bootstrap.

    Parameters
    ----------
    curve : BandCurve
        Rest-frame magnitudes in one band.
    template : Template
        The basis's template for that band.
    draws : int
        The number of bootstrap samples.
    seed : int
        The seed of the bootstrap.

    Returns
    -------
    BandFit
        The peak's MJD and magnitude, the scores, Δm15 in mag, and their errors.

    Raises
    ------
    CannotDerive
        If the points do not constrain a peak.
    """
    solution = solve_band(curve, template)
    points, prior_means = draw_bootstrap_samples(curve, template, solution, draws, seed)
    fits = np.full((draws, 2 + N_SCORES), [0.0, solution.m_peak, *solution.scores])
    fit_point_sets(*_get_kernel_arguments(template), points, prior_means, fits)
    _require_feasible_fit(fits)
    fits[:, 0] *= 1 + curve.z_helio
    cov = np.cov(fits, rowvar=False) * compute_error_inflation(
        solution.chi2, len(solution.used) - 2
    )
    dm15_gradient = template.at_day_15[1:]
    return BandFit(
        t_peak=solution.t_peak,
        m_peak=solution.m_peak,
        scores=solution.scores,
        cov=cov,
        dm15=float(template.at_day_15[0] + dm15_gradient @ solution.scores),
        dm15_err=float(np.sqrt(dm15_gradient @ cov[2:, 2:] @ dm15_gradient)),
        chi2=solution.chi2,
        used=solution.used,
        n_outliers=solution.n_outliers,
    )


def compute_error_inflation(chi2: float, ndof: int) -> float:
    """Compute the smallest variance factor that passes a χ² test at 5%.

    The bootstrap assumes the stated variances, so it cannot detect that they are too small.
    """
    return max(1.0, chi2 / chdtri(ndof, 0.05))


def draw_bootstrap_samples(
    curve: BandCurve, template: Template, solution: BandSolution, draws: int, seed: int
) -> tuple[Floats, Floats]:
    """Draw noisy copies of the fitted curve at the observed phases, and a prior mean for each.

    He, Wang & Huang redraw only the points. A score that the points do not constrain then stays at
    the prior mean in every draw, and appears well measured. Drawing that mean from the prior gives
    such a score the prior's width, and leaves the errors of the other scores unchanged.
    """
    points = _build_points(curve, template, solution.t_peak)[solution.used]
    # The seed includes the dates, so that light curves have independent sampling noise.
    rng = np.random.default_rng([seed, zlib.crc32(curve.mjd[solution.used].tobytes())])
    samples = np.repeat(points[None], draws, axis=0)
    noise = rng.standard_normal((draws, len(points))) / np.sqrt(points[:, 2])
    samples[..., 1] = solution.model + noise
    offsets = rng.standard_normal((draws, N_SCORES)) @ template.score_cholesky.T
    return samples, template.score_mean + offsets


def solve_band(curve: BandCurve, template: Template) -> BandSolution:
    """Fit the points in the template's phase range, rejecting up to 10% of them as outliers."""
    points = _build_points(curve, template, curve.t0)
    usable = np.lexsort(points.T[::-1])
    usable = usable[np.isfinite(points[usable].sum(axis=1)) & (points[usable, 2] > 0)]
    parameters, chi2, is_used, in_range_count, outlier_count = select_and_fit_points(
        *_get_kernel_arguments(template), template.score_mean, template.phase_max, points[usable]
    )
    _require_feasible_fit(parameters)
    used = usable[is_used]
    if np.isfinite(chi2):  # otherwise there were too few points to start a fit
        _require_peak(points[used, 0] - parameters[0], parameters[0])
    _require_point_count(in_range_count, template)
    return BandSolution(
        float(curve.t0 + parameters[0] * (1 + curve.z_helio)),
        float(parameters[1]),
        parameters[2:],
        chi2,
        used,
        outlier_count,
        *evaluate_points(template.polynomials, parameters, points[used]),
    )


def _build_points(curve: BandCurve, template: Template, origin: float) -> Floats:
    weight = 1 / (curve.mag_err**2 + template.scatter**2)
    return np.column_stack([curve.compute_phase(origin), curve.mag, weight])


def _get_kernel_arguments(template: Template) -> tuple[Floats, Floats, Floats]:
    return template.polynomials, template.shape_constraints, template.score_precision


def _require_feasible_fit(parameters: Floats) -> None:
    if not np.isfinite(parameters).all():
        raise CannotDerive("no curve that satisfies the shape constraints fits the points")


def _require_point_count(point_count: int, template: Template) -> None:
    if point_count < MIN_POINTS:
        raise CannotDerive(
            f"{MIN_POINTS} points are needed from {PHASE_MIN:+.0f} to "
            f"{template.phase_max:+.0f} days, and there are {point_count}"
        )


def _require_peak(phase: Floats, peak_shift: float) -> None:
    if phase.min() >= 0:
        raise CannotDerive("no point before the peak")
    if phase.max() <= 0:
        raise CannotDerive("no point after the peak")
    if abs(peak_shift) > MAX_PEAK_SHIFT:
        raise CannotDerive(f"no peak within {MAX_PEAK_SHIFT:.0f} days of B maximum")
