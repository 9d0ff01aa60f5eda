"""Compiled linear algebra for systems so small that LAPACK's call overhead would dominate."""

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.jit.compiler import compile_kernel


@compile_kernel(error_model="numpy")
def compute_dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@compile_kernel(error_model="numpy")
def factorize_cholesky(matrix: Floats, start: int, stop: int) -> None:
    """Replace the lower triangle of the diagonal block ``start:stop`` by its Cholesky factor L."""
    for i in range(start, stop):
        for j in range(start, i + 1):
            total = matrix[i, j]
            for k in range(start, j):
                total -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = np.sqrt(total) if i == j else total / matrix[j, j]


@compile_kernel(error_model="numpy")
def substitute_forward(factor: Floats, vector: Floats, start: int, stop: int) -> float:
    """Multiply ``vector`` by L⁻¹ in place, and return its new squared norm."""
    squared_norm = 0.0
    for i in range(start, stop):
        for k in range(start, i):
            vector[i] -= factor[i, k] * vector[k]
        vector[i] /= factor[i, i]
        squared_norm += vector[i] ** 2
    return squared_norm


@compile_kernel(error_model="numpy")
def substitute_backward(factor: Floats, vector: Floats, start: int, stop: int) -> None:
    """Multiply ``vector`` by L⁻ᵀ in place."""
    for i in range(stop - 1, start - 1, -1):
        for k in range(i + 1, stop):
            vector[i] -= factor[k, i] * vector[k]
        vector[i] /= factor[i, i]
