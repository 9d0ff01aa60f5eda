"""Compiled projection of a point onto linear inequality constraints."""

import numpy as np

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.jit.algebra import (
    compute_dot,
    factorize_cholesky,
    substitute_backward,
    substitute_forward,
)
from chandlery_pipelines.jit.compiler import compile_kernel


@compile_kernel(error_model="numpy")
def project_onto_constraints(constraints: Floats, lower_bounds: Floats, point: Floats) -> bool:
    """Move ``point`` from the origin to the nearest with ``constraints @ point >= lower_bounds``.

    This is the dual active-set method of Goldfarb & Idnani (1983). Return False if the constraints
    are infeasible.
    """
    size = len(point)
    # The indices of the active constraints, followed by the violated one that is being added.
    active, multipliers, active_count = np.full(size + 1, -1), np.zeros(size + 1), 0
    for _ in range(200):
        if active[active_count] < 0:
            active[active_count], multipliers[active_count] = (
                _find_most_violated(constraints, lower_bounds, point),
                0.0,
            )
            if active[active_count] < 0:
                return True
        new_row = constraints[active[active_count]]
        multiplier_step, direction = _decompose_row(constraints, active, active_count)

        # Step until the new constraint is satisfied, or an active one's multiplier reaches zero.
        step_length, dropped_index = np.inf, active_count
        if active_count < size and compute_dot(direction, new_row) > 1e-12 * compute_dot(
            new_row, new_row
        ):
            step_length = (
                lower_bounds[active[active_count]] - compute_dot(new_row, point)
            ) / compute_dot(direction, new_row)
        for j in range(active_count):
            if multiplier_step[j] > 0 and multipliers[j] / multiplier_step[j] < step_length:
                step_length, dropped_index = multipliers[j] / multiplier_step[j], j
        if step_length == np.inf:
            return False
        for k in range(size):
            point[k] += step_length * direction[k]
            multipliers[k] -= step_length * multiplier_step[k]
        multipliers[active_count] += step_length

        for j in range(dropped_index, active_count):
            active[j], multipliers[j] = active[j + 1], multipliers[j + 1]
        if dropped_index < active_count:
            active_count -= 1
        else:
            active_count += 1
            active[active_count] = -1
    return False


@compile_kernel(error_model="numpy")
def _find_most_violated(constraints: Floats, lower_bounds: Floats, point: Floats) -> int:
    worst_index, worst_violation = -1, 1e-12
    for i in range(len(constraints)):
        if lower_bounds[i] - compute_dot(constraints[i], point) > worst_violation:
            worst_index, worst_violation = i, lower_bounds[i] - compute_dot(constraints[i], point)
    return worst_index


@compile_kernel(error_model="numpy")
def _decompose_row(constraints: Floats, active: Ints, active_count: int) -> tuple[Floats, Floats]:
    """Decompose the new row into a combination of the active rows and an orthogonal remainder."""
    new_row = constraints[active[active_count]]
    gram, coefficients, remainder = (
        np.zeros((active_count, active_count)),
        np.zeros(len(new_row)),
        new_row.copy(),
    )
    for j in range(active_count):
        coefficients[j] = compute_dot(constraints[active[j]], new_row)
        for k in range(j + 1):
            gram[j, k] = compute_dot(constraints[active[j]], constraints[active[k]])
    factorize_cholesky(gram, 0, active_count)
    substitute_forward(gram, coefficients, 0, active_count)
    substitute_backward(gram, coefficients, 0, active_count)
    for j in range(active_count):
        for k in range(len(new_row)):
            remainder[k] -= coefficients[j] * constraints[active[j], k]
    return coefficients, remainder
