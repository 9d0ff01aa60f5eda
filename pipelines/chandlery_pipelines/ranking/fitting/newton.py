"""One Newton step of the fit of a distance model (B11 §2.2), for eight candidates at a time.

A Hubble residual is r = y + a₀ + Σ aⱼxⱼ, where y = mB - μ(z) and a₀ = -M. The fit minimizes
χ² = Σ r²/σ² with σ² = v + 2 Σ aⱼC₀ⱼ + Σ aⱼaₖCⱼₖ + s, while s = σ_int² makes χ² equal the degrees
of freedom, or is zero. Newton's method updates a and s together, with the exact derivatives of σ².

The memory layouts, for p predictors and q = p + 1 coefficients:

row
    One supernova: y, v, the p predictors, their covariances C₀ⱼ with mB, and the lower triangle
    of Cⱼₖ. A supernova that a candidate lacks has v = ∞, and so zero weight.
fit
    a₀ … aₚ, then s, then the variance of aₚ. A failed fit is all NaN.
sums
    Sums over supernovae: χ², -∂χ²/∂s, and the four arrays of ``get_derivatives``.

Loops have constant bounds, even over a triangle, so that the compiler unrolls them.
"""

from math import sqrt

import numpy as np

from chandlery_pipelines.arrays import Ints
from chandlery_pipelines.jit.compiler import inline_kernel
from chandlery_pipelines.jit.lanes import (
    Lanes,
    Pointer,
    allocate_stack,
    broadcast,
    clamp_min,
    is_any_set,
    select,
)
from chandlery_pipelines.ranking.models import MAX_PREDICTORS

FIT_CAPACITY = MAX_PREDICTORS + 3
SUMS_CAPACITY = 2 * FIT_CAPACITY**2

_BUFFER_SIZE = 24
"""The number of rows whose factors are kept at once, in the fastest CPU cache."""
_FACTORS_CAPACITY = _BUFFER_SIZE * (3 + 2 * MAX_PREDICTORS)
_MAX_VARIANCE_GROWTH = 0.5
"""The largest fraction that a step may add to the variances: χ² is far from quadratic beyond."""
_DIVERGENCE_VARIANCE = 100.0
"""In mag². A fit whose typical variance exceeds it is diverging along a predictor's noise."""
_COLLINEARITY_TOLERANCE = 1e-11


@inline_kernel
def get_row_length(p: int) -> int:
    return 2 + 2 * p + p * (p + 1) // 2


@inline_kernel
def get_sums_length(p: int) -> int:
    return 2 + 2 * (p + 1) * (p + 2)


@inline_kernel
def get_derivatives(p: int, sums: Pointer) -> tuple[Pointer, Pointer, Pointer, Pointer]:
    """Return pointers to the derivatives of χ²/2 within ``sums``.

    ``gradient`` is with respect to a, and ``mixed_partial`` is minus its derivative in s. The
    Hessian is ``hessian_main - hessian_correction``; only their lower triangles are filled.
    """
    q = p + 1
    return sums + 2, sums + (2 + q), sums + (2 + 2 * q), sums + (2 + 2 * q + q * q)


@inline_kernel
def compute_residual(p: int, row: Pointer, fit: Pointer) -> Lanes:
    r = row[0] + fit[0]
    for j in range(p):
        r += fit[1 + j] * row[2 + j]
    return r


@inline_kernel
def accumulate_sums(p: int, rows: Pointer, indices: Ints, fit: Pointer, sums: Pointer) -> None:
    """Add the contributions of the rows at ``indices`` to ``sums``.

    There are more sums than vector registers, so several short loops each add a few of them.
    """
    gradient, mixed_partial, hessian_main, hessian_correction = get_derivatives(p, sums)
    factors, length = allocate_stack(_FACTORS_CAPACITY), 3 + 2 * p
    for start in range(0, len(indices), _BUFFER_SIZE):
        count = min(_BUFFER_SIZE, len(indices) - start)
        for i in range(count):
            row = rows + indices[start + i] * get_row_length(p)
            _compute_factors(p, row, fit, factors + i * length)
        for i in range(count):
            r, w, t = factors[i * length], factors[i * length + 1], factors[i * length + 2]
            sums[0] += r * t
            sums[1] += t * t
            gradient[0] += t
            mixed_partial[0] += t * w
            hessian_main[0] += w
        for j in range(p):
            offset = (1 + j) * (p + 1)
            for i in range(count):
                w, t = factors[i * length + 1], factors[i * length + 2]
                z = factors + (i * length + 3 + p)
                wz = w * z[j]
                mixed_partial[1 + j] += t * wz
                hessian_main[offset] += wz
                for k in range(p):
                    if k <= j:
                        hessian_main[offset + 1 + k] += wz * z[k]
        for j in range(p):
            offset = (1 + j) * (p + 1)
            for i in range(count):
                t, true_x = factors[i * length + 2], factors + (i * length + 3)
                covariance = rows + (indices[start + i] * get_row_length(p) + 2 + 2 * p)
                gradient[1 + j] += t * true_x[j]
                for k in range(p):
                    if k <= j:
                        element = covariance[j * (j + 1) // 2 + k]
                        hessian_correction[offset + 1 + k] += t * t * element


@inline_kernel
def _compute_factors(p: int, row: Pointer, fit: Pointer, factors: Pointer) -> None:
    """Write r, w = 1/σ², t = rw, then the best estimates x - tu of the true x, then z = x - 2tu."""
    covariance, u = row + (2 + 2 * p), allocate_stack(FIT_CAPACITY)
    variance = row[1] + fit[p + 1]
    for j in range(p):
        u[j] = row[2 + p + j]  # Half of ∂σ²/∂aⱼ.
        for k in range(p):
            u[j] += fit[1 + k] * covariance[max(j, k) * (max(j, k) + 1) // 2 + min(j, k)]
        variance += fit[1 + j] * (row[2 + p + j] + u[j])
    r, w = compute_residual(p, row, fit), 1.0 / variance
    t = r * w
    factors[0], factors[1], factors[2] = r, w, t
    for j in range(p):
        factors[3 + j] = row[2 + j] - t * u[j]
        factors[3 + p + j] = row[2 + j] - (t + t) * u[j]


@inline_kernel
def compute_step(
    p: int, sums: Pointer, penalty: Pointer, dof: Lanes, fit: Pointer, next_fit: Pointer
) -> Lanes:
    """Write the iterate after ``fit`` to ``next_fit``, overwriting ``sums``.

    Returns the step's squared length in standard errors: at least 1 where χ² is not convex, and
    NaN where the fit is singular or diverges.
    """
    gradient, mixed_partial, hessian_main, hessian_correction = get_derivatives(p, sums)
    inverse_pivots = allocate_stack(FIT_CAPACITY)
    for j in range(p):
        for k in range(p):
            gradient[1 + j] += penalty[j * p + k] * fit[1 + k]
            hessian_main[(1 + j) * (p + 1) + 1 + k] += penalty[j * p + k]
    is_convex = _factorize_hessian(p + 1, hessian_main, hessian_correction, inverse_pivots)

    # Scaling all weights equally changes no coefficient, so that component is subtracted.
    chi2 = clamp_min(sums[0], 1e-30)
    weight = clamp_min(sums[1], 1e-30) / chi2
    for j in range(p + 1):
        mixed_partial[j] = weight * gradient[j] - mixed_partial[j]
    _substitute_forward(p + 1, hessian_main, inverse_pivots, gradient)
    _substitute_forward(p + 1, hessian_main, inverse_pivots, mixed_partial)
    decrement = broadcast(0.0)
    for j in range(p + 1):
        decrement += gradient[j] * gradient[j] * inverse_pivots[j]
    # The step in s is Newton's on 1/χ², which is nearly linear in s.
    ds = clamp_min((clamp_min(chi2 - decrement, 0.0) - dof) / (dof * weight), 0.0 - fit[p + 1])
    step = gradient  # Solved for in place.
    for j in range(p + 1):
        step[j] += mixed_partial[j] * ds
    _substitute_backward(p + 1, hessian_main, inverse_pivots, step)

    damping = _compute_damping(p + 1, hessian_correction, step, chi2)
    for j in range(p + 1):
        next_fit[j] = fit[j] - damping * step[j]
    next_fit[p + 1] = fit[p + 1] + damping * ds
    next_fit[p + 2] = inverse_pivots[p]
    squared_length = decrement + 0.5 * dof * (ds * weight) * (ds * weight) + (1.0 - is_convex)
    return select(weight > 1.0 / _DIVERGENCE_VARIANCE, squared_length, np.nan)


@inline_kernel
def _factorize_hessian(
    q: int, hessian_main: Pointer, hessian_correction: Pointer, inverse_pivots: Pointer
) -> Lanes:
    """Overwrite ``hessian_main`` with LD of the Hessian LDLᵀ, and ``inverse_pivots`` with 1/|D|.

    The absolute value keeps the step a descent direction where χ² has negative curvature.
    Returns 0 in those lanes, and 1 in the others.
    """
    factors, is_convex = hessian_main, broadcast(1.0)
    for j in range(q):
        scale = hessian_main[j * q + j]
        for k in range(q):
            if k <= j:
                element = hessian_main[j * q + k] - hessian_correction[j * q + k]
                for i in range(q - 1):
                    if i < k:
                        element -= factors[j * q + i] * (factors[k * q + i] * inverse_pivots[i])
                factors[j * q + k] = element
        pivot = factors[j * q + j]
        is_convex = select(pivot > 0.0, is_convex, 0.0)
        is_regular = abs(pivot) > _COLLINEARITY_TOLERANCE * scale
        inverse_pivots[j] = 1.0 / select(is_regular, abs(pivot), np.nan)
    return is_convex


@inline_kernel
def _substitute_forward(q: int, factors: Pointer, inverse_pivots: Pointer, vector: Pointer) -> None:
    """Multiply ``vector`` by L⁻¹, in place."""
    for j in range(q):
        for k in range(q - 1):
            if k < j:
                vector[j] -= factors[j * q + k] * inverse_pivots[k] * vector[k]


@inline_kernel
def _substitute_backward(
    q: int, factors: Pointer, inverse_pivots: Pointer, vector: Pointer
) -> None:
    """Multiply ``vector`` by (DLᵀ)⁻¹, in place."""
    for j in range(q - 1, -1, -1):
        for k in range(q):
            if k > j:
                vector[j] -= factors[k * q + j] * vector[k]
        vector[j] *= inverse_pivots[j]


@inline_kernel
def _compute_damping(q: int, hessian_correction: Pointer, step: Pointer, chi2: Lanes) -> Lanes:
    """Return the factor, at most 1, that keeps ``step`` within ``_MAX_VARIANCE_GROWTH``."""
    growth = broadcast(0.0)
    for j in range(1, q):
        for k in range(1, q):
            growth += step[j] * step[k] * hessian_correction[max(j, k) * q + min(j, k)]
    limit = _MAX_VARIANCE_GROWTH * chi2
    if is_any_set(growth > limit):
        return select(growth > limit, sqrt(limit / growth), 1.0)
    return broadcast(1.0)
