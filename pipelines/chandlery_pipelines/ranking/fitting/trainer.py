"""The compiled kernel that runs every fit of one partition, for eight candidates at a time.

``newton`` defines the layouts of rows, fits and sums, and ``plan`` defines splits and stages.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.jit.compiler import compile_kernel, inline_kernel
from chandlery_pipelines.jit.lanes import (
    Lanes,
    Pointer,
    allocate_blocks,
    allocate_stack,
    broadcast,
    clamp_min,
    get_item_pointer,
    get_pointer,
    is_any_set,
    select,
)
from chandlery_pipelines.ranking.fitting.newton import (
    FIT_CAPACITY,
    SUMS_CAPACITY,
    accumulate_sums,
    compute_residual,
    compute_step,
    get_row_length,
    get_sums_length,
)
from chandlery_pipelines.ranking.fitting.plan import (
    FIRST_PARENT,
    INNER_FOLD,
    INNER_FOLD_PLANE,
    MAX_STAGE_SIZE,
    OUTER_FOLD,
    OUTER_FOLD_PLANE,
    SECOND_PARENT,
    FitPlan,
    plan_full_sample_fit,
)

TOLERANCE = 0.03
"""The length of the last step, in standard errors. The remaining error is below its square."""
_MAX_ITERATIONS = 40
_FULL_STEP_ITERATIONS = 8
"""After this many iterations a fit is probably oscillating, so its steps are halved."""
_TILE_SIZE = 128
"""The number of rows that all splits of a stage process together, to keep them in the CPU cache."""

# The layout of a split's state. The status is 1 while active, 0 if converged, and NaN if failed.
_DOF, _STATUS, _SUMS = range(3)


class Trainer:
    """Fits ``table`` (blocks, n, row, lanes): first to the full sample, then to training sets.

    ``penalty`` is (p² + 1, lanes): a matrix P that adds aᵀPa to χ², then the number of parameters.
    Residuals are NaN for a missing supernova, and ∞ after a failed fit.
    """

    def __init__(self, p: int, table: Floats, penalty: Floats) -> None:
        self._p, self._table, self._penalty = p, table, penalty
        self._full_states = allocate_blocks(len(table), _SUMS + get_sums_length(p))
        self._initial_fit: Floats | float = np.nan
        fits, _ = self.run_plan(plan_full_sample_fit(table.shape[1]), allocate_blocks(0, 0, 0), 0)
        self._initial_fit, self.full_fit = fits[:, 0], fits[:, 1]

    def run_plan(
        self, plan: FitPlan, outer_residuals: Floats, repeat: int
    ) -> tuple[Floats, Floats]:
        """Write the held-out residuals to ``outer_residuals[:, repeat]``, (blocks, n, lanes).

        Returns the fits, (blocks, splits, p + 3, lanes), and the nested folds' inner residuals.
        """
        block_count, n, *_ = self._table.shape
        fits = allocate_blocks(block_count, 1 + sum(map(len, plan.stages)), self._p + 3)
        fits[:, 0] = self._initial_fit
        inner_residuals = allocate_blocks(block_count, len(plan.nested_folds), n)
        inputs = self._table, self._penalty, self._full_states, plan.folds
        outputs = outer_residuals, repeat, inner_residuals
        memberships = np.empty((MAX_STAGE_SIZE, 1 + n), np.int64)
        states = allocate_blocks(MAX_STAGE_SIZE, self._full_states.shape[1])
        fit_stage, fit_offset = _build_stage_kernel(self._p), 1
        for stage in plan.stages:
            fit_stage(*inputs, stage, fits, fit_offset, *outputs, memberships, states)
            fit_offset += len(stage)
        return fits[:, 1:], inner_residuals


@cache
def _build_stage_kernel(p: int) -> Callable[..., None]:
    """Specialize the kernel for ``p`` predictors: with constant p, the sums stay in registers."""

    # Without Numba's runtime (_nrt), slicing an array updates no reference count.
    @compile_kernel(_nrt=False, error_model="numpy")
    def fit_stage(
        table: Floats,
        penalty_array: Floats,
        full_states: Floats,
        folds: Ints,
        stage: Ints,
        fits: Floats,
        fit_offset: int,
        outer_residuals: Floats,
        repeat: int,
        inner_residuals: Floats,
        memberships: Ints,
        states: Floats,
    ) -> None:
        """Fit ``stage`` into ``fits[:, fit_offset:]``. The last two arguments are work arrays."""
        n, penalty = table.shape[1], get_pointer(penalty_array)
        for index in range(len(stage)):
            _partition_rows(folds, stage[index], memberships[index])
        for block in range(len(table)):
            rows, full_state = (
                get_item_pointer(table, block),
                get_item_pointer(full_states, block),
            )
            block_fits = get_item_pointer(fits, block)
            stage_fits = block_fits + fit_offset * (p + 3)
            if stage[0, OUTER_FOLD] < 0:
                row_count = _count_present(p, rows, _get_training_rows(memberships[0]))
                full_state[_DOF] = row_count - penalty[p * p]
            for index in range(len(stage)):
                held_out = _get_held_out_rows(memberships[index])
                state, fit = get_item_pointer(states, index), stage_fits + index * (p + 3)
                status = _initialize_fit(p, block_fits, stage[index], len(held_out) / n, fit)
                state[_DOF] = full_state[_DOF] - _count_present(p, rows, held_out)
                state[_STATUS] = select(state[_DOF] > 0.5, status, np.nan)
            _iterate_fits(p, rows, penalty, full_state, stage, memberships, states, stage_fits)
            outer = get_item_pointer(outer_residuals, block) + repeat * n
            inner = get_item_pointer(inner_residuals, block)
            for index in range(len(stage)):
                held_out = _get_held_out_rows(memberships[index])
                fit = stage_fits + index * (p + 3)
                _write_residuals(p, rows, folds[0], stage[index], held_out, fit, outer, inner)

    return fit_stage


@inline_kernel
def _iterate_fits(
    p: int,
    rows: Pointer,
    penalty: Pointer,
    full_state: Pointer,
    stage: Ints,
    memberships: Ints,
    states: Floats,
    fits: Pointer,
) -> None:
    """Iterate the fits of ``stage`` together until they converge, one tile of rows at a time.

    The full-sample fit saves its initial sums in ``full_state``. An outer fit has the same initial
    guess, so its first iteration only subtracts the held-out rows from those sums. This downdate
    has rounding errors, so it is never accepted as the last iteration.
    """
    is_full_sample = stage[0, OUTER_FOLD] < 0
    is_outer = stage[0, INNER_FOLD] < 0 <= stage[0, OUTER_FOLD]
    sums = allocate_stack(SUMS_CAPACITY)
    for iteration in range(_MAX_ITERATIONS):
        is_downdate, is_active = is_outer and iteration == 0, False
        for tile_start in range(0, memberships.shape[1] - 1, _TILE_SIZE):
            for index in range(len(stage)):
                state, fit = get_item_pointer(states, index), fits + index * (p + 3)
                if not is_any_set(state[_STATUS] > 0.0):
                    continue
                for j in range(get_sums_length(p)):
                    sums[j] = state[_SUMS + j] if tile_start else broadcast(0.0)
                membership = memberships[index]
                indices = (
                    _get_held_out_rows(membership)
                    if is_downdate
                    else _get_training_rows(membership)
                )
                accumulate_sums(p, rows, indices[tile_start : tile_start + _TILE_SIZE], fit, sums)
                for j in range(get_sums_length(p)):
                    state[_SUMS + j] = sums[j]
        for index in range(len(stage)):
            state, fit = get_item_pointer(states, index), fits + index * (p + 3)
            if not is_any_set(state[_STATUS] > 0.0):
                continue
            for j in range(get_sums_length(p)):
                partial_sum = state[_SUMS + j]
                sums[j] = full_state[_SUMS + j] - partial_sum if is_downdate else partial_sum
                if is_full_sample and iteration == 0:
                    full_state[_SUMS + j] = sums[j]
            tolerance = -np.inf if is_downdate else TOLERANCE**2
            _apply_step(p, sums, penalty, tolerance, iteration >= _FULL_STEP_ITERATIONS, state, fit)
            is_active |= is_any_set(state[_STATUS] > 0.0)
        if not is_active:
            break
    for index in range(len(stage)):
        one_if_converged = select(get_item_pointer(states, index)[_STATUS] == 0.0, 1.0, np.nan)
        for j in range(p + 3):
            fits[index * (p + 3) + j] *= one_if_converged


@inline_kernel
def _apply_step(
    p: int,
    sums: Pointer,
    penalty: Pointer,
    tolerance: float,
    use_half_step: bool,
    state: Pointer,
    fit: Pointer,
) -> None:
    """Update ``fit`` and ``state`` in the active lanes only, so that lanes stay independent."""
    next_fit = allocate_stack(FIT_CAPACITY)
    squared_length = compute_step(p, sums, penalty, state[_DOF], fit, next_fit)
    is_active, has_converged = state[_STATUS] > 0.0, squared_length < tolerance
    if use_half_step:
        for j in range(p + 2):
            next_fit[j] = select(has_converged, next_fit[j], 0.5 * (fit[j] + next_fit[j]))
    for j in range(p + 3):
        fit[j] = select(is_active, next_fit[j], fit[j])
    status = select(has_converged, 0.0, select(squared_length < np.inf, 1.0, np.nan))
    state[_STATUS] = select(is_active, status, state[_STATUS])


@inline_kernel
def _initialize_fit(
    p: int, block_fits: Pointer, split: Ints, held_out_fraction: float, fit: Pointer
) -> Lanes:
    """Write the initial guess. Return the status: 1, or NaN if an inner fit's parents all failed.

    Holding out two folds shifts a fit by the sum of their separate shifts, scaled up because fewer
    rows remain.
    """
    first = block_fits + split[FIRST_PARENT] * (p + 3)
    second = block_fits + split[SECOND_PARENT] * (p + 3)
    scale = (1 - held_out_fraction / 2) / (1 - held_out_fraction) if split[SECOND_PARENT] else 1.0
    for j in range(p + 3):
        guess = block_fits[j] + scale * ((first[j] - block_fits[j]) + (second[j] - block_fits[j]))
        fit[j] = select(guess == guess, guess, select(first[j] == first[j], first[j], second[j]))
    # Without a warm start, a very large s makes the first step an ordinary least-squares fit.
    has_warm_start = fit[0] == fit[0]
    for j in range(p + 1):
        fit[j] = select(has_warm_start, fit[j], 0.0)
    fit[0] = select(has_warm_start, fit[0], 19.3)
    fit[p + 1] = select(has_warm_start, clamp_min(fit[p + 1], 0.0), 10.0)
    return select(has_warm_start, 1.0, 1.0 if split[INNER_FOLD] < 0 else np.nan)


@inline_kernel
def _partition_rows(folds: Ints, split: Ints, membership: Ints) -> None:
    """Write, without branching: the end offset of the training rows, those rows, and the rest."""
    outer_fold, inner_fold = split[OUTER_FOLD], split[INNER_FOLD]
    front, back = 1, len(membership) - 1
    for i in range(folds.shape[1]):
        is_held_out = (folds[0, i] == outer_fold) | (folds[1, i] == inner_fold)
        membership[front] = membership[back] = i
        front, back = front + 1 - is_held_out, back - is_held_out
    membership[0] = front


@inline_kernel
def _get_training_rows(membership: Ints) -> Ints:
    return membership[1 : membership[0]]


@inline_kernel
def _get_held_out_rows(membership: Ints) -> Ints:
    return membership[membership[0] :]


@inline_kernel
def _count_present(p: int, rows: Pointer, indices: Ints) -> Lanes:
    """Count the rows at ``indices`` that each candidate has values for."""
    count = broadcast(0.0)
    for i in indices:
        count += select(rows[i * get_row_length(p) + 1] < np.inf, 1.0, 0.0)
    return count


@inline_kernel
def _write_residuals(
    p: int,
    rows: Pointer,
    outer_folds: Ints,
    split: Ints,
    held_out: Ints,
    fit: Pointer,
    outer_residuals: Pointer,
    inner_residuals: Pointer,
) -> None:
    """Write the residuals of the rows ``held_out`` to the outer array or to the inner planes."""
    n = len(outer_folds)
    for i in held_out:
        row = rows + i * get_row_length(p)
        residual = select(fit[0] == fit[0], compute_residual(p, row, fit), np.inf)
        residual = select(row[1] < np.inf, residual, np.nan)
        if split[INNER_FOLD] < 0:
            outer_residuals[i], residual = residual, broadcast(np.nan)
        in_outer_fold = outer_folds[i] == split[OUTER_FOLD]
        plane = split[OUTER_FOLD_PLANE] if in_outer_fold else split[INNER_FOLD_PLANE]
        if plane >= 0:
            inner_residuals[plane * n + i] = residual
