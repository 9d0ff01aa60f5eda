"""The minimum of χ² near one initial guess, with outliers rejected."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.bands import compute_effective_wavelength
from chandlery_pipelines.lightcurves.salt.quality import MIN_COLOR_BASELINE
from chandlery_pipelines.lightcurves.salt.solver import FitProblem, FitSolution

FIT_PHASE_RANGE = (-15.0, 45.0)
"""Rest-frame days that are fitted."""
POPULATION_PRIOR = np.array([0.0, 0.0, 1.0**-2, 0.2**-2])
"""From the approximate spread of x1 and c among nearby supernovae, reddened ones included."""
OUTLIER_SIGMAS = 6.0
"""Valid points with errors of a few percent reach 5σ from model error."""
MIN_DETECTIONS = 3
MAX_T0_ERR = 10.0
"""Days. A larger error gives no fit."""

_POST_PEAK_PHASE = 5.0  # days: without a later point, t0 and x1 are nearly degenerate
_TAIL_PHASE = 35.0  # days: the later decline is linear, and does not constrain t0
_CAUCHY_SCALE = 2.5  # σ: 95% efficient for Gaussian noise
_ROBUST_PRIOR = POPULATION_PRIOR / 3**2  # wide, or a red supernova's blue band would be rejected
_SUSPECT_SIGMAS = 4.5


@dataclass(frozen=True, slots=True, eq=False)
class LocalFit:
    solution: FitSolution
    provisional_reason: str | None
    """Why the fit needs `POPULATION_PRIOR`; None if it does not."""


def solve_robustly(problem: FitProblem, guess: Floats, excluded: Bools) -> tuple[Floats, Bools]:
    """Minimize the Cauchy loss from ``guess``; return theta, and ``excluded`` plus the suspects.

    Outliers can mask each other in a least-squares fit, so all suspects are excluded at once.
    """
    _require_early_point(problem.time[problem.curve.detected] - guess[0])
    robust_problem = replace(problem, prior=_ROBUST_PRIOR, loss_scale=_CAUCHY_SCALE, tolerance=0.2)
    try:
        theta, used = robust_problem.solve(guess, excluded)
    except CannotDerive:
        return guess, excluded
    sigmas = np.abs(problem.compute_pulls(theta)) * used
    scatter = max(np.median(sigmas[used]), 1.0)
    suspect_limit = max(_compute_outlier_limit(used | excluded) - excluded.sum(), 0)
    sigmas[np.argsort(-sigmas)[suspect_limit:]] = 0.0
    return theta, excluded | (sigmas > _SUSPECT_SIGMAS * scatter)


def fit_locally(problem: FitProblem, guess: Floats, suspects: Bools) -> LocalFit:
    """Fit without ``suspects``, readmit those that agree, and reject any remaining outliers."""
    excluded = suspects.copy()
    fit = fit_free_or_provisional(problem, guess, excluded)
    while (readmitted := _select_consistent_points(fit.solution)).any():
        excluded[readmitted] = False
        fit = fit_free_or_provisional(problem, fit.solution.theta, excluded)
    while (outlier := _find_outlier(fit.solution)) is not None:
        excluded[outlier] = True
        fit = fit_free_or_provisional(problem, fit.solution.theta, excluded)
    return fit


def _compute_outlier_limit(in_range: Bools) -> int:
    """Allow a tenth of the points, or one night in four bands if that is at most a quarter."""
    point_count = int(in_range.sum())
    return max(point_count // 10, min(point_count // 4, 4))


def _compute_outlier_threshold(chi2: float, ndof: int) -> float:
    """Scale `OUTLIER_SIGMAS` by the scatter, so that rejection cannot rescue a wrong model."""
    return float(OUTLIER_SIGMAS * np.sqrt(max(chi2 / max(ndof, 1), 1.0)))


def _select_consistent_points(solution: FitSolution) -> Bools:
    """Select the rejected points that are not outliers."""
    threshold = _compute_outlier_threshold(solution.chi2, solution.ndof)
    return solution.rejected & (np.abs(solution.residuals) < threshold)


def _find_outlier(solution: FitSolution) -> int | None:
    """Find the used point that is farthest from the fit, if it may be rejected."""
    if solution.rejected.sum() >= _compute_outlier_limit(solution.used | solution.rejected):
        return None
    sigmas = np.abs(solution.residuals) * solution.used
    threshold = _compute_outlier_threshold(solution.chi2 - sigmas.max() ** 2, solution.ndof - 1)
    return int(sigmas.argmax()) if sigmas.max() > threshold else None


def fit_free_or_provisional(problem: FitProblem, guess: Floats, excluded: Bools) -> LocalFit:
    """Fit without a prior if possible, and otherwise with that of ``problem``."""
    curve = problem.curve
    theta, used = problem.solve(guess, excluded)
    is_detected = used & curve.detected
    if is_detected.sum() < MIN_DETECTIONS:
        raise CannotDerive(f"fewer than {MIN_DETECTIONS} detections lie in the fitted phases")
    phase = problem.time[is_detected] - theta[0]
    _require_early_point(phase)
    wave = np.array([compute_effective_wavelength(band) for band in curve.bands])
    if phase.max() < _POST_PEAK_PHASE:
        reason = f"there is no point after +{_POST_PEAK_PHASE:.0f} d yet"
    elif np.ptp(wave[curve.band[is_detected]]) < MIN_COLOR_BASELINE:
        reason = "one band gives no color"
    else:
        with suppress(CannotDerive):
            free = replace(problem, phases=FIT_PHASE_RANGE, prior=np.zeros(4), tolerance=0.005)
            solution = free.build_solution(*free.solve(theta, excluded), excluded)
            if solution.ndof and solution.covariance[0, 0] < MAX_T0_ERR**2:
                return LocalFit(solution, None)
        reason = "the points do not fix x1 and c"
    return LocalFit(
        problem.build_solution(theta, used, excluded), f"The fit is provisional: {reason}."
    )


def _require_early_point(phase: Floats) -> None:
    if phase.min() > _TAIL_PHASE:
        raise CannotDerive(
            f"the points change too slowly: they begin over {_TAIL_PHASE:.0f} d after the peak, "
            "span too few days, or are not those of a normal Type Ia"
        )
