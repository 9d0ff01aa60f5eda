"""The penalized least squares of training, and the cross-validation of its two penalties."""

from functools import cache
from typing import NamedTuple

import numpy as np

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.fpca.basis import N_SCORES
from chandlery_pipelines.fpca.splines import PHASE_MAX, build_spline_space
from chandlery_pipelines.fpca.training.moments import (
    compute_deviance,
    compute_score_moments,
    estimate_prior,
)
from chandlery_pipelines.jit.algebra import (
    factorize_cholesky,
    substitute_backward,
    substitute_forward,
)
from chandlery_pipelines.jit.compiler import compile_kernel

MEAN_EDGE_VARIATION = 0.005
"""A weak prior on the mean only: the knot-to-knot change of its curvature on the rise (mag/day²)
and of its slope in the tail (mag/day). Both ends have few points, and a mean that violated a shape
constraint by chance would bias the scores of every fit."""
ROUGHNESS_GRID = tuple(10 ** np.arange(1, 6.1, 0.5))
NUCLEAR_GRID = tuple(10 ** np.arange(0, 3.1, 0.5))


class Penalties(NamedTuple):
    roughness: float
    nuclear: float


INITIAL_PENALTIES = Penalties(ROUGHNESS_GRID[3], NUCLEAR_GRID[2])


def fit_functions(
    moments: Floats, penalties: Penalties, initial_functions: Floats | None, iteration_count: int
) -> Floats:
    """Fit the mean θ and the components, as columns, that minimize

        Σ χ²_i(θ + s_i) + η1 (θᵀΩθ + Σ s_iᵀΩs_i) + η2 ‖S‖_*

    over matrices S = (s_1 ... s_N) of rank four or less. The nuclear norm ‖S‖_* is the minimum of
    (‖U‖² + ‖V‖²)/2 over all factorizations S = UVᵀ, so alternating ridge regressions solve it.
    A component's squared norm is its singular value.
    """
    space = build_spline_space(PHASE_MAX)
    roughness_penalty = (
        penalties.roughness * space.peak_basis.T @ space.roughness @ space.peak_basis
    )
    edge_penalty = (
        space.peak_basis.T @ space.edge_variation @ space.peak_basis / MEAN_EDGE_VARIATION**2
    )
    ridge = penalties.nuclear / 2
    functions = (
        _build_initial_functions(moments, roughness_penalty)
        if initial_functions is None
        else initial_functions
    )
    return _alternate_regressions(
        moments, functions.copy(), roughness_penalty, edge_penalty, ridge, iteration_count
    )


@compile_kernel
def _alternate_regressions(
    moments: Floats,
    functions: Floats,
    roughness_penalty: Floats,
    edge_penalty: Floats,
    ridge: float,
    iteration_count: int,
) -> Floats:
    """Fit the scores and ``functions`` in turn, and return ``functions``, which is overwritten."""
    for _ in range(iteration_count):
        scores = _fit_scores(moments, functions, roughness_penalty, ridge)
        _balance_factors(scores, functions)
        _update_functions(moments, scores, functions, roughness_penalty, edge_penalty, ridge)
        _balance_factors(scores, functions)
    return functions


@compile_kernel(error_model="numpy")
def _fit_scores(
    moments: Floats, functions: Floats, roughness_penalty: Floats, ridge: float
) -> Floats:
    """Fit each curve's scores to fixed ``functions``, and subtract their mean."""
    score_moments = compute_score_moments(moments, functions)
    roughness = functions.T @ (roughness_penalty @ functions)
    scores, mean = np.empty((len(moments), N_SCORES)), np.zeros(N_SCORES)
    normal = np.empty((N_SCORES, N_SCORES))
    for i in range(len(moments)):
        for j in range(N_SCORES):
            scores[i, j] = -score_moments[i, 1 + j, 0]
            for k in range(j + 1):
                normal[j, k] = score_moments[i, 1 + j, 1 + k] + roughness[1 + j, 1 + k]
            normal[j, j] += ridge
        factorize_cholesky(normal, 0, N_SCORES)
        substitute_forward(normal, scores[i], 0, N_SCORES)
        substitute_backward(normal, scores[i], 0, N_SCORES)
        for j in range(N_SCORES):
            mean[j] += scores[i, j] / len(moments)
    return scores - mean


@compile_kernel(error_model="numpy")
def _update_functions(
    moments: Floats,
    scores: Floats,
    functions: Floats,
    roughness_penalty: Floats,
    edge_penalty: Floats,
    ridge: float,
) -> None:
    """Overwrite ``functions`` with the best fit for fixed ``scores``."""
    size, function_count = functions.shape
    pairs = [(j, k) for j in range(function_count) for k in range(j + 1)]
    loading_products = np.empty((len(pairs), len(moments)))
    for index, (j, k) in enumerate(pairs):
        for i in range(len(moments)):
            left, right = scores[i, j - 1] if j else 1.0, scores[i, k - 1] if k else 1.0
            loading_products[index, i] = left * right
    sums = (loading_products @ moments.reshape(len(moments), -1)).reshape(-1, size + 1, size + 1)

    normal, solution = np.zeros((functions.size, functions.size)), np.empty(functions.size)
    for index, (j, k) in enumerate(pairs):
        roughness_weight = loading_products[index].sum() if j else 1.0
        for a in range(size):
            for b in range(size):
                penalty = roughness_weight * roughness_penalty[a, b]
                penalty += ridge * (a == b) if j else edge_penalty[a, b]
                entry = sums[index, a, b] + penalty * (j == k)
                normal[j * size + a, k * size + b] = normal[k * size + b, j * size + a] = entry
            if k == 0:
                solution[j * size + a] = sums[index, a, size]
    factor = np.linalg.cholesky(normal)
    substitute_forward(factor, solution, 0, len(solution))
    substitute_backward(factor, solution, 0, len(solution))
    for j in range(function_count):
        for a in range(size):
            functions[a, j] = solution[j * size + a]


def _build_initial_functions(moments: Floats, roughness_penalty: Floats) -> Floats:
    """Build a deterministic starting point: the best-fit mean, and the smoothest splines."""
    total = moments.sum(axis=0)
    mean = np.linalg.solve(total[:-1, :-1] + roughness_penalty, total[:-1, -1])
    return np.column_stack([mean, 3 * np.linalg.eigh(roughness_penalty).eigenvectors[:, :N_SCORES]])


@compile_kernel
def _balance_factors(scores: Floats, functions: Floats) -> None:
    """Refactor scores × components, in place, into orthogonal columns of equal norm."""
    left_q, left_r = np.linalg.qr(scores)
    right_q, right_r = np.linalg.qr(functions[:, 1:].copy())
    core = np.ascontiguousarray(left_r) @ np.ascontiguousarray(right_r).T
    left_rotation, singular_values, right_rotation = np.linalg.svd(core)
    left = np.ascontiguousarray(left_q) @ left_rotation
    right = np.ascontiguousarray(right_q) @ right_rotation.T
    for k in range(N_SCORES):
        # The lower bound preserves the direction of a component that the penalty shrinks to zero.
        column_norm = np.sqrt(max(singular_values[k], 1e-6))
        for i in range(len(scores)):
            scores[i, k] = left[i, k] * column_norm
        for a in range(len(functions)):
            functions[a, 1 + k] = right[a, k] * column_norm


def normalize_components(functions: Floats) -> Floats:
    """Scale the components to unit norm, leaving the mean unchanged."""
    return functions / np.append(1.0, np.linalg.norm(functions[:, 1:], axis=0))


def choose_penalties(moments: Floats, folds: Ints) -> Penalties:
    """Minimize the cross-validated deviance over the penalty grid, by greedy descent."""
    splits = [(moments[folds != fold], moments[folds == fold]) for fold in np.unique(folds)]
    initial_by_fold = [
        fit_functions(training, INITIAL_PENALTIES, None, 10) for training, _ in splits
    ]

    @cache
    def compute_validation_deviance(penalties: Penalties) -> float:
        total = 0.0
        for (training, validation), initial_functions in zip(splits, initial_by_fold, strict=True):
            functions = normalize_components(
                fit_functions(training, penalties, initial_functions, 6)
            )
            prior = estimate_prior(compute_score_moments(training, functions), 4)
            total += compute_deviance(compute_score_moments(validation, functions), *prior).sum()
        return total

    best = INITIAL_PENALTIES
    while (candidate := min(_list_neighbors(best), key=compute_validation_deviance)) != best:
        best = candidate
    return best


def _list_neighbors(penalties: Penalties) -> list[Penalties]:
    def get_adjacent_values(grid: tuple[float, ...], penalty: float) -> tuple[float, ...]:
        index = grid.index(penalty)
        return grid[max(index - 1, 0) : index + 2]

    return [
        penalties,
        *(
            penalties._replace(roughness=penalty)
            for penalty in get_adjacent_values(ROUGHNESS_GRID, penalties.roughness)
        ),
        *(
            penalties._replace(nuclear=penalty)
            for penalty in get_adjacent_values(NUCLEAR_GRID, penalties.nuclear)
        ),
    ]
