"""The search for every competitive minimum of χ²: other peak dates, and other outliers."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.salt.initial_guess import (
    compute_initial_guesses,
    compute_tail_rates,
)
from chandlery_pipelines.lightcurves.salt.kernels import compute_fluxes, compute_relative_variance
from chandlery_pipelines.lightcurves.salt.local_fit import (
    LocalFit,
    fit_free_or_provisional,
    fit_locally,
    solve_robustly,
)
from chandlery_pipelines.lightcurves.salt.quality import MAX_REDUCED_CHI2
from chandlery_pipelines.lightcurves.salt.solver import FitProblem, FitSolution

_RISE_PHASE, _DECLINE_PHASE = -3.0, 5.0  # days: points beyond both bracket the peak
_MIN_BRACKETING_POINTS = 2
_GUESS_COUNT = 4
_GUESS_SEPARATION = 5.0  # days
_SAME_MINIMUM_DAYS = 1.0
_MAX_READMISSION_DAYS = 2.5
_MAX_SPARSE_POINTS = 16
_TENSION_SIGMAS = 3.0

# The cost, which is in units of χ².
_COMPETITIVE_COST = 6.0  # odds of 1 to 20
_UNPROMISING_COST = 15.0  # more than the step from a robust solution to its fit can recover
_MAX_POINT_COST = 25.0  # one point in 1000 is wrong, by up to 100σ
_STUDENT_DOF = 4.0
_MODEL_SCATTER = 0.02  # of flux: keeps one night's precise points from deciding alone
_TAIL_SCATTER = 0.01  # of flux, per day after the fitted phases


def search_minima(problem: FitProblem) -> list[LocalFit]:
    """Return the best fit, followed by the others that the points do not rule out."""
    no_points = np.zeros(problem.time.size, np.bool_)
    guesses = compute_initial_guesses(problem.model, problem.curve, problem.time, no_points)
    try:
        first = fit_locally(problem, *solve_robustly(problem, guesses[0], no_points))
    except CannotDerive:
        # The likeliest date gives no fit, so another counts only if it explains the points well.
        minima = _compare_minima(problem, [], _list_other_starts(problem, guesses, None))
        if minima and _is_convincing(problem, minima[0].solution):
            return minima
        raise
    starts = list(_list_other_starts(problem, guesses, first.solution))
    return _compare_minima(problem, [first], starts) if starts else [first]


def _compare_minima(
    problem: FitProblem, known_fits: list[LocalFit], starts: Iterable[tuple[Floats, Bools]]
) -> list[LocalFit]:
    """Fit from each of ``starts``, and return the distinct competitive fits in order of cost."""
    costs = {fit: _compute_cost(problem, fit.solution.theta) for fit in known_fits}
    for start in starts:
        with suppress(CannotDerive):
            theta, suspects = solve_robustly(problem, *start)
            max_cost = min(costs.values(), default=np.inf) + _COMPETITIVE_COST + _UNPROMISING_COST
            if _is_known(costs, theta, suspects) or _compute_cost(problem, theta) > max_cost:
                continue
            fit = fit_locally(problem, theta, suspects)
            if suspects.any() and abs(fit.solution.theta[0] - theta[0]) > _MAX_READMISSION_DAYS:
                # The fit followed a suspect, so the fit without it is a separate explanation.
                fit = fit_free_or_provisional(problem, theta, suspects)
            solution = fit.solution
            # A peculiar supernova misfits at every date, and the first guess dates it best.
            if _is_acceptable(solution) and not _is_known(costs, solution.theta, solution.rejected):
                costs[fit] = _compute_cost(problem, solution.theta)
    fits = sorted(costs, key=costs.__getitem__)
    return [fit for fit in fits if costs[fit] <= costs[fits[0]] + _COMPETITIVE_COST]


def _is_known(fits: Iterable[LocalFit], theta: Floats, excluded: Bools) -> bool:
    return any(
        abs(fit.solution.theta[0] - theta[0]) < _SAME_MINIMUM_DAYS
        and np.array_equal(fit.solution.rejected, excluded)
        for fit in fits
    )


def _list_other_starts(
    problem: FitProblem, guesses: Floats, first: FitSolution | None
) -> Iterator[tuple[Floats, Bools]]:
    """Yield pairs of an initial theta and excluded points that could improve on ``first``."""
    curve, time = problem.curve, problem.time
    if not (first and _is_convincing(problem, first)):
        for guess in _select_other_guesses(guesses, time[curve.detected].min()):
            yield guess, np.zeros(time.size, np.bool_)

    # Among few points, the fit can follow an outlier and reject or misfit a valid point instead.
    candidates = curve.detected & (first.used | first.rejected) if first else curve.detected
    has_tension = not first or np.abs(first.residuals).max() > _TENSION_SIGMAS
    if has_tension and 4 <= candidates.sum() <= _MAX_SPARSE_POINTS:
        for index in np.flatnonzero(candidates):
            excluded = np.arange(time.size) == index
            yield compute_initial_guesses(problem.model, curve, time, excluded)[0], excluded


def _select_other_guesses(guesses: Floats, first_time: float) -> list[Floats]:
    """Select the best of ``guesses`` whose dates differ from the first's and from each other."""
    selected = [guesses[0]]
    while len(guesses := guesses[np.abs(guesses[:, 0] - selected[-1][0]) > _GUESS_SEPARATION]):
        if len(selected) >= _GUESS_COUNT:
            # Supernovae redden as they fade, so every guess can place a very red one too late.
            if max(guess[0] for guess in selected) < first_time:
                selected.extend(guesses[guesses[:, 0] > first_time][:1])
            break
        selected.append(guesses[0])
    return selected[1:]


def _is_convincing(problem: FitProblem, solution: FitSolution) -> bool:
    """Test for an acceptable fit to both the rise and the decline."""
    phase = problem.time[solution.used & problem.curve.detected] - solution.theta[0]
    bracketing_count = min((phase < _RISE_PHASE).sum(), (phase > _DECLINE_PHASE).sum())
    return bool(bracketing_count >= _MIN_BRACKETING_POINTS) and _is_acceptable(solution)


def _is_acceptable(solution: FitSolution) -> bool:
    return solution.chi2 <= MAX_REDUCED_CHI2 * max(solution.ndof, 1)


def _compute_cost(problem: FitProblem, theta: Floats) -> float:
    """Approximate -2 ln(posterior) from all points, with the heavy tails of Student's t.

    χ² cannot compare minima: they fit different points, with different model errors. Here the model
    is extended by an exponential tail. The prior on c has a long red tail, for dust in the host.
    """
    model, curve = problem.model, problem.curve
    t0, _, x1, c = theta.tolist()
    time = np.minimum(problem.time, t0 + problem.phases[1])
    tail_days = problem.time - time
    expected = compute_fluxes(model, curve.band, time, theta)[:, 0]
    expected *= np.exp(-compute_tail_rates(model)[curve.band] * tail_days)
    relative_variance = compute_relative_variance(model, curve.band, time, theta)
    relative_variance += model.dispersion[curve.band] ** 2 + _MODEL_SCATTER**2
    relative_variance += (_TAIL_SCATTER * tail_days) ** 2
    variance_ratio = 1 + relative_variance * (expected / curve.flux_err) ** 2
    squared_pulls = ((curve.flux - expected) / curve.flux_err) ** 2 / variance_ratio
    point_costs = np.minimum(
        (_STUDENT_DOF + 1) * np.log1p(squared_pulls / _STUDENT_DOF) + np.log(variance_ratio),
        _MAX_POINT_COST,
    )
    color_cost = 3 * np.log1p((c / 0.2) ** 2) if c > 0 else (c / 0.1) ** 2
    return float(point_costs.sum() + (x1 / 1.3) ** 2 + color_cost)
