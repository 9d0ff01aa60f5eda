"""Cross-validation of a batch of candidates, which are specified by their terms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Ints
from chandlery_pipelines.jit.lanes import LANE_COUNT, allocate_blocks, to_lanes
from chandlery_pipelines.ranking.fitting.penalty import build_eta_grid, build_kernel_penalty
from chandlery_pipelines.ranking.fitting.trainer import Trainer
from chandlery_pipelines.ranking.predictors.terms import PreparedSample, Term
from chandlery_pipelines.ranking.validation.folds import FitPlans, Partitions
from chandlery_pipelines.ranking.validation.scoring import compute_single_scores


@dataclass(frozen=True, slots=True, eq=False)
class CrossValidation:
    """The first axis of each array indexes blocks of candidates, and the last axis their lanes."""

    full_fit: Floats
    """(blocks, p + 3, lanes): the fit to the full sample."""
    residuals: Floats
    """(blocks, repeats, n, lanes): held out. NaN for a missing supernova, ∞ if the fit failed."""
    gammas: Floats
    """(blocks, repeats, folds, lanes): the last coefficient in each training set."""
    inner_scores: Floats
    """(blocks, repeats, folds, 2, lanes): σ_pred and WRMS within each training set, if nested."""
    eta: Floats
    """(blocks, lanes): the weight of the penalty on Q in the full-sample fit."""


def cross_validate(
    data: PreparedSample,
    terms: Sequence[Term],
    present: Bools,
    partitions: Partitions,
    plans: FitPlans,
) -> CrossValidation:
    """Cross-validate on the mask ``present``, (n, candidates), for whole blocks of candidates."""
    table = build_kernel_table(data, terms, present)
    if all(term.component is None for term in terms):
        result = _cross_validate_at_eta(data, terms, table, 0.0, partitions, plans)
    else:
        plans = partitions.build_plans(nested=True)
        trials = [
            _cross_validate_at_eta(data, terms, table, eta, partitions, plans)
            for eta in build_eta_grid(data)
        ]
        result = _select_eta(trials, partitions.outer, data.noise)
    if data.settings.in_sample:
        residuals = _compute_in_sample_residuals(len(terms), table, result.full_fit)
        result.residuals[:] = residuals[:, None]
    return result


def fit_full_sample(
    data: PreparedSample, terms: Sequence[Term], present: Bools, eta: float
) -> Floats:
    """Return only the fit to the full sample, as (blocks, p + 3, lanes)."""
    table = build_kernel_table(data, terms, present)
    return Trainer(len(terms), table, build_kernel_penalty(data, terms, eta)).full_fit


def find_minimum(key: Floats, tie_breaker: Floats, axis: int) -> Ints:
    """Return the argmin of ``key``, breaking ties by ``tie_breaker``, then index. NaN is last."""
    key = np.where(np.isnan(key + tie_breaker), np.inf, key)
    is_minimum = key == key.min(axis=axis, keepdims=True)
    return np.where(is_minimum & ~np.isnan(tie_breaker), tie_breaker, np.inf).argmin(axis=axis)


def build_kernel_table(
    data: PreparedSample, terms: Sequence[Term], present: Bools, reused: Floats | None = None
) -> Floats:
    """Build the rows that ``fitting.newton`` defines, as (blocks, n, row, lanes).

    ``reused`` is overwritten. It is a table of the same family that has no missing row.
    """
    columns: list[Floats | float] = [data.uncorrected[:, None], data.noise[:, None]]
    columns += [term.measured for term in terms]
    columns += [data.compute_covariance(data.magnitude, term) for term in terms]
    columns += [
        data.compute_covariance(first, second)
        for j, first in enumerate(terms)
        for second in terms[: j + 1]
    ]
    if not present.all():
        columns = [
            np.where(present, column, np.inf if j == 1 else 0) for j, column in enumerate(columns)
        ]
    n, candidate_count = present.shape
    varying_indices = {j for j, column in enumerate(columns) if np.shape(column) == present.shape}
    if reused is None:
        common_block = np.zeros((n, len(columns), LANE_COUNT))
        for j in set(range(len(columns))) - varying_indices:
            common_block[:, j] = columns[j]
        table = allocate_blocks(candidate_count // LANE_COUNT, n, len(columns))
        table[:] = common_block
    else:
        table = reused[: candidate_count // LANE_COUNT]
    for j in varying_indices:
        to_lanes(np.asarray(columns[j]), table[:, :, j])
    return table


def _cross_validate_at_eta(
    data: PreparedSample,
    terms: Sequence[Term],
    table: Floats,
    eta: float,
    partitions: Partitions,
    plans: FitPlans,
) -> CrossValidation:
    p, (block_count, n, *_), (repeat_count, fold_count) = len(terms), table.shape, partitions.shape
    trainer = Trainer(p, table, build_kernel_penalty(data, terms, eta))
    is_nested = any(plan.nested_folds for plan in plans.values())
    nested_shape = partitions.shape if is_nested else (0, 0)
    result = CrossValidation(
        full_fit=trainer.full_fit,
        residuals=allocate_blocks(block_count, repeat_count, n),
        gammas=np.full((block_count, repeat_count, fold_count, LANE_COUNT), np.nan),
        inner_scores=np.full((block_count, *nested_shape, 2, LANE_COUNT), np.nan),
        eta=np.full((block_count, LANE_COUNT), eta),
    )
    skipped_repeats = [repeat for repeat in range(repeat_count) if repeat not in plans]
    result.residuals[:, skipped_repeats] = np.nan
    for repeat, plan in plans.items():
        fits, inner_residuals = trainer.run_plan(plan, result.residuals, repeat)
        gammas = result.gammas[:, repeat] = fits[:, :fold_count, p]
        if folds := plan.nested_folds:
            scores = compute_single_scores(inner_residuals, data.noise)
            inner_scores = np.stack([scores["sigma_pred"], scores["wrms"]], axis=2)
            # A candidate whose fit to an outer training set failed cannot be selected there.
            has_fit = np.isfinite(gammas[:, folds, None])
            result.inner_scores[:, repeat, folds] = np.where(has_fit, inner_scores, np.nan)
    return result


def _compute_in_sample_residuals(p: int, table: Floats, fit: Floats) -> Floats:
    corrections = (fit[:, None, 1 : 1 + p] * table[:, :, 2 : 2 + p]).sum(axis=2)
    return np.where(table[:, :, 1] < np.inf, table[:, :, 0] + fit[:, :1] + corrections, np.nan)


def _select_eta(trials: Sequence[CrossValidation], outer: Ints, noise: Floats) -> CrossValidation:
    """In each training set, select the trial of η that has the best inner score."""

    def gather_field(name: str, trial_indices: Ints) -> Floats:
        values = np.array([getattr(trial, name) for trial in trials])
        return np.take_along_axis(values, trial_indices[None], 0)[0]

    inner_scores = np.array([trial.inner_scores for trial in trials])
    best_by_cell = find_minimum(inner_scores[..., 0, :], inner_scores[..., 1, :], axis=0)
    best_by_row = np.take_along_axis(best_by_cell, outer[None, ..., None], axis=2)
    scores = compute_single_scores(np.array([trial.residuals for trial in trials]), noise)
    best_overall = find_minimum(
        scores["sigma_pred"].mean(axis=2), scores["wrms"].mean(axis=2), axis=0
    )
    return CrossValidation(
        full_fit=gather_field("full_fit", best_overall[:, None]),
        residuals=gather_field("residuals", best_by_row),
        gammas=gather_field("gammas", best_by_cell),
        inner_scores=gather_field("inner_scores", best_by_cell[..., None, :]),
        eta=gather_field("eta", best_overall),
    )
