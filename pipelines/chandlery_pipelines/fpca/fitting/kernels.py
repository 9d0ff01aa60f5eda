"""The compiled inner loops of a fit.

Parameters are (peak time, peak magnitude, four scores), with times in rest-frame days.
"""

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.fpca.basis import N_SCORES
from chandlery_pipelines.fpca.fitting.constraints import project_onto_constraints
from chandlery_pipelines.fpca.splines import KNOT_STEP, PHASE_MIN
from chandlery_pipelines.jit.algebra import (
    compute_dot,
    factorize_cholesky,
    substitute_backward,
    substitute_forward,
)
from chandlery_pipelines.jit.compiler import compile_kernel, inline_kernel

N_PARAMETERS = N_SCORES + 2


@inline_kernel
def _evaluate_model(polynomials: Floats, parameters: Floats, day: float, gradient: Floats) -> float:
    """Return the magnitude on ``day``, and fill in its ``gradient`` by the parameters."""
    offset = day - parameters[0] - PHASE_MIN
    interval = min(max(int(offset / KNOT_STEP), 0), len(polynomials) - 1)
    offset -= interval * KNOT_STEP
    # A trial peak time can move a point out of the phase range: extrapolate linearly.
    x = min(max(offset, 0.0), KNOT_STEP)
    mag, total_slope = parameters[1], 0.0
    for k in range(N_SCORES + 1):
        c1, c2, c3 = (
            polynomials[interval, 1, k],
            polynomials[interval, 2, k],
            polynomials[interval, 3, k],
        )
        slope = c1 + x * (2 * c2 + 3 * x * c3)
        value = polynomials[interval, 0, k] + x * (c1 + x * (c2 + x * c3)) + (offset - x) * slope
        score = parameters[1 + k] if k else 1.0
        mag += score * value
        total_slope += score * slope
        gradient[1 + k] = value
    gradient[0], gradient[1] = -total_slope, 1.0
    return mag


@compile_kernel(error_model="numpy")
def evaluate_points(
    polynomials: Floats, parameters: Floats, points: Floats
) -> tuple[Floats, Floats]:
    """Return the model's magnitude, and its slope in mag/day, on the day of each of ``points``."""
    mag, slope, gradient = np.empty(len(points)), np.empty(len(points)), np.empty(N_PARAMETERS)
    for i in range(len(points)):
        mag[i] = _evaluate_model(polynomials, parameters, points[i, 0], gradient)
        slope[i] = -gradient[0]
    return mag, slope


@compile_kernel(error_model="numpy")
def _build_normal_equations(
    polynomials: Floats,
    points: Floats,
    prior_mean: Floats,
    precision: Floats,
    parameters: Floats,
    normal_matrix: Floats,
    normal_rhs: Floats,
) -> float:
    """Fill in the normal equations' lower triangle, and return χ² including the prior term."""
    normal_matrix[:] = 0.0
    normal_rhs[:] = 0.0
    chi2 = 0.0
    for j in range(N_SCORES):
        for k in range(N_SCORES):
            normal_matrix[2 + j, 2 + k] = precision[j, k]
            normal_rhs[2 + j] += precision[j, k] * (prior_mean[k] - parameters[2 + k])
        chi2 += normal_rhs[2 + j] * (prior_mean[j] - parameters[2 + j])

    row = normal_matrix[N_PARAMETERS]  # A spare row saves an allocation.
    for i in range(len(points)):
        residual = points[i, 1] - _evaluate_model(polynomials, parameters, points[i, 0], row)
        weight = points[i, 2]
        chi2 += weight * residual**2
        for j in range(N_PARAMETERS):
            weighted = weight * row[j]
            normal_rhs[j] += weighted * residual
            for k in range(j + 1):
                normal_matrix[j, k] += weighted * row[k]
    return chi2


@compile_kernel(error_model="numpy")
def _minimize_chi2(
    polynomials: Floats,
    points: Floats,
    prior_mean: Floats,
    precision: Floats,
    parameters: Floats,
    normal_matrix: Floats,
    normal_rhs: Floats,
) -> float:
    """Minimize χ² locally by Gauss-Newton, updating ``parameters`` and the normal equations."""
    factor, step, best_chi2 = normal_matrix.copy(), np.zeros(N_PARAMETERS), np.inf
    chi2 = best_chi2
    for _ in range(60):
        chi2 = _build_normal_equations(
            polynomials, points, prior_mean, precision, parameters, normal_matrix, normal_rhs
        )
        if chi2 > best_chi2:
            for j in range(N_PARAMETERS):
                step[j] /= 2
                parameters[j] -= step[j]
            continue
        best_chi2 = chi2
        for j in range(N_PARAMETERS):
            step[j] = normal_rhs[j]
            for k in range(j + 1):
                factor[j, k] = normal_matrix[j, k]
        factorize_cholesky(factor, 0, N_PARAMETERS)
        # The squared length of the step in standard errors.
        if not substitute_forward(factor, step, 0, N_PARAMETERS) > 1e-6:
            break
        substitute_backward(factor, step, 0, N_PARAMETERS)
        for j in range(N_PARAMETERS):
            parameters[j] += step[j]
    return chi2


@compile_kernel(error_model="numpy")
def _is_feasible(shape_constraints: Floats, parameters: Floats) -> bool:
    for i in range(len(shape_constraints)):
        margin = shape_constraints[i, 0]
        for k in range(N_SCORES):
            margin += shape_constraints[i, 1 + k] * parameters[2 + k]
        if not margin >= 0:
            return False
    return True


@compile_kernel(error_model="numpy")
def _constrain_scores(
    shape_constraints: Floats, normal_matrix: Floats, parameters: Floats
) -> float:
    """Set the scores to the most probable feasible values, or NaN; return the increase in χ²."""
    if _is_feasible(shape_constraints, parameters):
        return 0.0
    factorize_cholesky(normal_matrix, 2, N_PARAMETERS)
    factor, scores = normal_matrix[2:N_PARAMETERS, 2:].copy(), parameters[2:]
    rows, lower_bounds, displacement = (
        shape_constraints[:, 1:].copy(),
        np.empty(len(shape_constraints)),
        np.zeros(N_SCORES),
    )
    for i in range(len(shape_constraints)):
        lower_bounds[i] = -shape_constraints[i, 0] - compute_dot(rows[i], scores)
        substitute_forward(factor, rows[i], 0, N_SCORES)
    is_feasible = project_onto_constraints(rows, lower_bounds, displacement)
    chi2 = compute_dot(displacement, displacement)
    substitute_backward(factor, displacement, 0, N_SCORES)
    for k in range(N_SCORES):
        scores[k] += displacement[k] if is_feasible else np.nan
    return chi2


@compile_kernel(error_model="numpy")
def fit_point_sets(
    polynomials: Floats,
    shape_constraints: Floats,
    precision: Floats,
    points: Floats,
    prior_means: Floats,
    parameter_sets: Floats,
) -> Floats:
    """Fit several sets of points, each with its own prior mean and initial parameters.

    ``points`` is (set, point, 3): day, magnitude and weight. ``parameter_sets`` is overwritten.
    Minimizing χ² plus the prior over the scores is equivalent to generalized least squares with the
    scores in the noise; that χ² is returned for each set.
    """
    normal_matrix, normal_rhs = np.empty((N_PARAMETERS + 1, N_PARAMETERS)), np.empty(N_PARAMETERS)
    chi2_values = np.empty(len(parameter_sets))
    for i in range(len(parameter_sets)):
        chi2_values[i] = _minimize_chi2(
            polynomials,
            points[i],
            prior_means[i],
            precision,
            parameter_sets[i],
            normal_matrix,
            normal_rhs,
        )
        chi2_values[i] += _constrain_scores(shape_constraints, normal_matrix, parameter_sets[i])
    return chi2_values
