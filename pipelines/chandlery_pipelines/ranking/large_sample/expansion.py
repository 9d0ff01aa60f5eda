"""The fit of every training set, from a Taylor expansion about the fit θ₀ to the whole sample.

At θ₀, the sums of ``fitting.newton`` over a training set are the whole sample's minus those of its
held-out folds. So one pass over the rows gives the first Newton step, to θ₁, of all the training
sets of a repeat. The second step needs the sums at θ₁. Among them, the derivatives change in
proportion to the whole sample's, whose slopes in θ are measured once for all repeats. The gradient
and χ² follow by integrating those derivatives from θ₀ to θ₁.

In standard errors, the first step is about 1, the second of order 1/√n, and the remainder of order
1/n. A long second step marks a χ² that is far from quadratic, where the expansion does not hold.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.jit.compiler import compile_kernel, inline_kernel
from chandlery_pipelines.jit.lanes import (
    Pointer,
    allocate_blocks,
    allocate_stack,
    broadcast,
    get_item_pointer,
    get_pointer,
)
from chandlery_pipelines.ranking.fitting.newton import (
    FIT_CAPACITY,
    SUMS_CAPACITY,
    accumulate_sums,
    compute_residual,
    compute_step,
    get_derivatives,
    get_row_length,
    get_sums_length,
)
from chandlery_pipelines.ranking.large_sample.fold_rows import TILE_SIZE, FoldRows

_DIFFERENCE_STEP = 1e-7
"""Of the finite differences in each element of θ = (a₀ … aₚ, s)."""
_MAX_VARIANCE_RATIO = 1.6
"""Of the variances of γ among the training sets."""


@dataclass(frozen=True, eq=False)
class ExpandedFits:
    """Indexed (blocks, repeats, k, j, ..., lanes), for the training set without the folds k and j.

    The training set without only the fold k has j = k.
    """

    fits: Floats
    """In the layout of ``fitting.newton``."""
    second_steps: Floats
    """θ₂ - θ₁, then the squared length of that step in standard errors."""

    @property
    def outer_fits(self) -> Floats:
        """(blocks, repeats, folds, p + 3, lanes)."""
        return np.einsum("brkk...->brk...", self.fits).copy()

    @cached_property
    def step_lengths(self) -> Floats:
        """(blocks, lanes): the longest second step in standard errors.

        It is NaN if a step failed, or if a few outliers determine γ: then a training set's sums
        are not in proportion to the whole sample's.
        """
        splits, variances = (1, 2, 3), self.fits[..., -1, :]
        is_uniform = variances.max(splits) < _MAX_VARIANCE_RATIO * variances.min(splits)
        return np.where(is_uniform, np.sqrt(self.second_steps[..., -1, :].max(splits)), np.nan)


def expand_fits(p: int, table: Floats, full_fit: Floats, fold_rows: FoldRows) -> ExpandedFits:
    """``table`` and ``full_fit`` are those of a ``Trainer``. No candidate may lack some rows."""
    shape = len(table), *fold_rows.sizes.shape, fold_rows.sizes.shape[1], p + 3
    result = ExpandedFits(allocate_blocks(*shape), allocate_blocks(*shape))
    kernel = _build_kernel(p)
    sums = allocate_blocks(fold_rows.sizes.size + p + 3, get_sums_length(p))
    for block, rows in enumerate(table):
        sums[:] = 0.0
        outputs = result.fits[block], result.second_steps[block]
        kernel(rows, full_fit[block], *fold_rows, sums, *outputs)
    return result


@compile_kernel(_nrt=False, error_model="numpy")
def fill_held_out_residuals(table: Floats, fits: Floats, folds: Ints, residuals: Floats) -> None:
    """Fill (blocks, repeats, n, lanes) from ``ExpandedFits.outer_fits`` and ``folds``."""
    (repeat_count, n), fold_count, p = folds.shape, fits.shape[2], fits.shape[3] - 3
    for block in range(len(table)):
        rows, block_fits = get_item_pointer(table, block), get_item_pointer(fits, block)
        output = get_item_pointer(residuals, block)
        for start in range(0, n, TILE_SIZE):
            for repeat in range(repeat_count):
                for i in range(start, min(start + TILE_SIZE, n)):
                    fit = block_fits + (repeat * fold_count + folds[repeat, i]) * (p + 3)
                    output[repeat * n + i] = compute_residual(p, rows + i * get_row_length(p), fit)


@cache
def _build_kernel(p: int) -> Callable[..., None]:
    @compile_kernel(_nrt=False, error_model="numpy")
    def expand_block(
        table: Floats,
        full_fit: Floats,
        rows: Ints,
        offsets: Ints,
        cells: Ints,
        sizes: Ints,
        sums: Floats,
        fits: Floats,
        second_steps: Floats,
    ) -> None:
        """``sums`` is a zeroed work array: a row for each fold, the whole sample and each slope."""
        origin, (repeat_count, fold_count) = get_pointer(full_fit), sizes.shape
        total, slopes = get_item_pointer(sums, sizes.size), get_item_pointer(sums, sizes.size + 1)
        _sum_folds(p, get_pointer(table), origin, rows, offsets, cells, sizes, sums)
        training_sums = allocate_stack(SUMS_CAPACITY)
        for cell in range(repeat_count * fold_count):
            repeat, k = divmod(cell, fold_count)
            for j in range(k + 1):
                first, second = get_item_pointer(sums, cell), get_item_pointer(sums, cell - k + j)
                one_if_inner = int(j != k)
                for m in range(get_sums_length(p)):
                    training_sums[m] = total[m] - first[m] - one_if_inner * second[m]
                size = len(table) - sizes[repeat, k] - one_if_inner * sizes[repeat, j]
                fit = get_pointer(fits) + (cell * fold_count + j) * (p + 3)
                step = get_pointer(second_steps) + (cell * fold_count + j) * (p + 3)
                _take_two_steps(p, training_sums, slopes, size, len(table), origin, fit, step)
                to_mirror = (j - k) * (fold_count - 1) * (p + 3)
                for m in range(p + 3):
                    fit[to_mirror + m], step[to_mirror + m] = fit[m], step[m]

    return expand_block


@inline_kernel
def _sum_folds(
    p: int,
    table: Pointer,
    origin: Pointer,
    rows: Ints,
    offsets: Ints,
    cells: Ints,
    sizes: Ints,
    sums: Floats,
) -> None:
    """Fill ``sums``: at θ₀ for each fold and for all rows, then its slope in each element of θ."""
    fold_count, length = sizes.shape[1], get_sums_length(p)
    total = get_item_pointer(sums, sizes.size)
    theta, group_sums = allocate_stack(FIT_CAPACITY), allocate_stack(SUMS_CAPACITY)
    for group in range(len(cells)):
        # The folds of the first repeat contain each row once, so they also sum the whole sample.
        for shifted in range(-1, p + 2 if cells[group] < fold_count else 0):
            for m in range(p + 2):
                theta[m] = origin[m] + (m == shifted) * _DIFFERENCE_STEP
            target = get_item_pointer(
                sums, cells[group] if shifted < 0 else sizes.size + 1 + shifted
            )
            for m in range(length):
                group_sums[m] = broadcast(0.0)
            accumulate_sums(p, table, rows[offsets[group] : offsets[group + 1]], theta, group_sums)
            for m in range(length):
                target[m] += group_sums[m]
    for m in range(length):
        for fold in range(fold_count):
            total[m] += get_item_pointer(sums, fold)[m]
        for shifted in range(p + 2):
            slope = total + (1 + shifted) * length
            slope[m] = (slope[m] - total[m]) / _DIFFERENCE_STEP


@inline_kernel
def _take_two_steps(
    p: int,
    origin_sums: Pointer,
    slopes: Pointer,
    size: int,
    n: int,
    origin: Pointer,
    fit: Pointer,
    step: Pointer,
) -> None:
    """Write θ₂ to ``fit`` and the second step to ``step``, for ``size`` of the ``n`` rows."""
    sums, no_penalty = allocate_stack(SUMS_CAPACITY), allocate_stack(SUMS_CAPACITY)
    shift, next_fit = allocate_stack(FIT_CAPACITY), allocate_stack(FIT_CAPACITY)
    for m in range(p * p):
        no_penalty[m] = broadcast(0.0)
    for m in range(p + 3):
        fit[m] = origin[m]
    for _ in range(2):
        for m in range(p + 2):
            shift[m] = fit[m] - origin[m]
        _extrapolate_sums(p, origin_sums, slopes, size / n, shift, sums)
        squared_length = compute_step(p, sums, no_penalty, broadcast(size - p - 1), fit, next_fit)
        for m in range(p + 3):
            step[m], fit[m] = next_fit[m] - fit[m], next_fit[m]
        step[p + 2] = squared_length


@inline_kernel
def _extrapolate_sums(
    p: int, origin_sums: Pointer, slopes: Pointer, fraction: float, shift: Pointer, sums: Pointer
) -> None:
    """Write the sums at θ₀ + ``shift`` of a training set that has ``fraction`` of all rows."""
    q, length = p + 1, get_sums_length(p)
    for m in range(length):
        sums[m] = origin_sums[m]
    for element in range(p + 2):
        for m in range(length):
            sums[m] += fraction * shift[element] * slopes[element * length + m]

    # The trapezoid rule is exact for derivatives that are linear in θ.
    gradient_0, mixed_partial_0, main_0, correction_0 = get_derivatives(p, origin_sums)
    gradient, mixed_partial, main, correction = get_derivatives(p, sums)
    sums[0] = origin_sums[0] - 0.5 * (origin_sums[1] + sums[1]) * shift[q]
    for j in range(q):
        gradient[j] = gradient_0[j] - 0.5 * (mixed_partial_0[j] + mixed_partial[j]) * shift[q]
        for k in range(q):
            m = max(j, k) * q + min(j, k)
            gradient[j] += 0.5 * (main_0[m] - correction_0[m] + main[m] - correction[m]) * shift[k]
        sums[0] += (gradient_0[j] + gradient[j]) * shift[j]
