"""The compiled fit that also selects its points: those in the phase range, less the outliers."""

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.fpca.fitting.kernels import N_PARAMETERS, evaluate_points, fit_point_sets
from chandlery_pipelines.fpca.splines import PHASE_MIN
from chandlery_pipelines.jit.compiler import compile_kernel

MIN_POINTS = 5
OUTLIER_SIGMA = 5.0
INITIAL_PEAK_OFFSETS = (-4.0, 0.0, 4.0)


@compile_kernel(error_model="numpy")
def select_and_fit_points(
    polynomials: Floats,
    shape_constraints: Floats,
    precision: Floats,
    prior_mean: Floats,
    phase_max: float,
    points: Floats,
) -> tuple[Floats, float, Bools, int, int]:
    """Fit ``points``, rejecting up to 10% of them. The arguments are those of `fit_point_sets`.

    Return the parameters (NaN if a fit is infeasible), χ², the mask of the fitted points, the count
    of points in the phase range, and the count of outliers.
    """
    is_usable = np.ones(len(points), np.bool_)
    is_used = _mask_phase_range(points, is_usable, 0.0, phase_max)
    parameter_sets = np.zeros((len(INITIAL_PEAK_OFFSETS), N_PARAMETERS))
    prior_means = np.empty((len(parameter_sets), len(prior_mean)))
    for i in range(len(parameter_sets)):
        parameter_sets[i, 0] = INITIAL_PEAK_OFFSETS[i]
        for k in range(len(prior_mean)):
            parameter_sets[i, 2 + k] = prior_means[i, k] = prior_mean[k]
    chi2, in_range_count, outlier_count, has_added_points = np.nan, is_used.sum(), 0, False

    # The points in range depend on the peak time. Points are added only once per rejected outlier;
    # otherwise one at the edge of the range could enter and leave indefinitely.
    while in_range_count >= MIN_POINTS:
        point_sets = _repeat_points(points, is_used, len(parameter_sets))
        chi2_values = fit_point_sets(
            polynomials, shape_constraints, precision, point_sets, prior_means, parameter_sets
        )
        if not np.isfinite(parameter_sets.sum()):
            parameter_sets[:] = np.nan
            break
        best = chi2_values.argmin()
        chi2, parameter_sets = chi2_values[best], parameter_sets[best : best + 1]
        candidates = is_used if has_added_points else is_usable
        is_in_range = _mask_phase_range(points, candidates, parameter_sets[0, 0], phase_max)
        in_range_count, has_added_points = is_in_range.sum(), True
        if in_range_count < MIN_POINTS:
            break
        if (is_in_range != is_used).any():
            is_used = is_in_range
            continue
        outlier = _find_outlier(polynomials, parameter_sets[0], points, is_used)
        if outlier < 0 or 10 * (outlier_count + 1) > in_range_count + outlier_count:
            break
        is_used[outlier] = is_usable[outlier] = False
        outlier_count, has_added_points = outlier_count + 1, False
    return parameter_sets[0], chi2, is_used, int(in_range_count), outlier_count


@compile_kernel
def _mask_phase_range(
    points: Floats, candidates: Bools, peak_day: float, phase_max: float
) -> Bools:
    mask = candidates.copy()
    for i in range(len(points)):
        mask[i] &= PHASE_MIN <= points[i, 0] - peak_day <= phase_max
    return mask


@compile_kernel
def _repeat_points(points: Floats, mask: Bools, set_count: int) -> Floats:
    point_sets, row = np.empty((set_count, mask.sum(), 3)), 0
    for i in range(len(points)):
        if mask[i]:
            for set_index in range(set_count):
                for column in range(3):
                    point_sets[set_index, row, column] = points[i, column]
            row += 1
    return point_sets


@compile_kernel(error_model="numpy")
def _find_outlier(polynomials: Floats, parameters: Floats, points: Floats, is_used: Bools) -> int:
    """Return the index of the largest residual beyond `OUTLIER_SIGMA`, or -1."""
    model, _ = evaluate_points(polynomials, parameters, points)
    outlier, max_pull = -1, OUTLIER_SIGMA
    for i in range(len(points)):
        pull = abs(points[i, 1] - model[i]) * np.sqrt(points[i, 2])
        if is_used[i] and pull > max_pull:
            outlier, max_pull = i, pull
    return outlier
