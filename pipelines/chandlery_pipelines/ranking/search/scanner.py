"""Scores for a range of one family's candidates, computed in batches of bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Ints
from chandlery_pipelines.jit.lanes import LANE_COUNT, from_lanes
from chandlery_pipelines.ranking.models import parse_model
from chandlery_pipelines.ranking.predictors.terms import PreparedSample, Term, find_complete_rows
from chandlery_pipelines.ranking.results import METRIC_NAMES, SCORE_DTYPE, ScoreRecords
from chandlery_pipelines.ranking.search.families import Family
from chandlery_pipelines.ranking.status import MIN_SUPERNOVAE, CandidateStatus
from chandlery_pipelines.ranking.validation import scoring
from chandlery_pipelines.ranking.validation.cross_validation import (
    CrossValidation,
    cross_validate,
    find_minimum,
)
from chandlery_pipelines.ranking.validation.folds import MIN_LARGE_SAMPLE_SIZE, FitPlans, Partitions

MAX_BATCH_RESIDUALS = 300_000
"""With the kernel's input rows, a batch of this many residuals takes about 10 MB."""


@dataclass(frozen=True, slots=True, eq=False)
class ChunkResult:
    """The result for consecutive candidates."""

    scores: ScoreRecords
    selections: Floats
    """(repeats, folds, 3): in each training set, the best inner score, its tie-breaker, and the
    index of its candidate. NaN where no candidate was selected."""

    @property
    def selected_indices(self) -> Floats:
        return self.selections[..., 2]

    @classmethod
    def merge_results(cls, results: Sequence[Self]) -> Self:
        selections = np.array([result.selections for result in results])
        best = find_minimum(selections[..., 0], selections[..., 1], axis=0)
        selections = np.take_along_axis(selections, best[None, ..., None], axis=0)[0]
        return cls(np.concatenate([result.scores for result in results]), selections)


@dataclass(frozen=True, slots=True, eq=False)
class CompletedScan:
    """One scan of a whole family. A second ratio needs one for each selected first ratio."""

    family: Family
    result: ChunkResult
    is_scored: bool
    """Whether this scan provides the scores of the leaderboard."""


@dataclass(frozen=True, slots=True, eq=False)
class CandidateBatch:
    """Candidates that were cross-validated together, padded to fill their last block."""

    indices: Ints
    terms: list[Term]
    row_counts: Ints
    status: Ints
    present: Bools
    validation: CrossValidation
    standard_validation: CrossValidation
    """On each candidate's supernovae. It has a single block if no candidate lacks any."""


class Scanner:
    """Scans families on the data, folds and standard model of one run."""

    def __init__(self, data: PreparedSample, partitions: Partitions) -> None:
        # glibc's trim threshold is twice the largest block that was freed. Without this allocation
        # it unmaps each batch's pages, and the next batch faults them in again.
        np.empty(12 * MAX_BATCH_RESIDUALS)
        self.data, self.partitions = data, partitions
        self._standard_terms = data.build_terms(parse_model(data.settings.standard).terms)
        all_rows = np.ones((len(data.sample), LANE_COUNT), bool)
        self._standard_validation = cross_validate(
            data, self._standard_terms, all_rows, partitions, partitions.outer_plans
        )

    @property
    def standard_residuals(self) -> Floats:
        """The standard model's held-out residuals, as (repeats, n)."""
        return self._standard_validation.residuals[0, ..., 0]

    @cached_property
    def standard_score(self) -> scoring.ResidualScore:
        return scoring.score_residuals(self.standard_residuals, self.data.noise)

    def scan_candidates(
        self, family: Family, indices: Ints, nested: Bools | bool, scored: bool = True
    ) -> ChunkResult:
        """Select a winner in each ``nested`` cell, and score the candidates if ``scored``."""
        plans = self.partitions.build_plans(nested, every_repeat=scored)
        results = []
        scores, selections = np.empty(0, SCORE_DTYPE), np.full((*self.partitions.shape, 3), np.nan)
        for batch_indices, batch in self.validate_batches(family, indices, plans):
            if scored:
                scores = self._score_batch(family, batch)[: len(batch_indices)]
            if np.any(nested):
                selections = _select_winners(family, batch)
            results.append(ChunkResult(scores, selections))
        return ChunkResult.merge_results(results)

    def validate_batches(
        self, family: Family, indices: Ints, plans: FitPlans
    ) -> Iterator[tuple[Ints, CandidateBatch]]:
        """Yield consecutive slices of ``indices``, each with its cross-validated, padded batch."""
        repeat_count, fold_count = self.partitions.shape
        is_nested = family.model.needs_shape or any(plan.nested_folds for plan in plans.values())
        plane_count = max(repeat_count, fold_count if is_nested else 0, 10)
        batch_size = MAX_BATCH_RESIDUALS // (plane_count * len(self.data.sample))
        for batch_indices, padded_indices in split_batches(indices, batch_size):
            yield batch_indices, self._validate_batch(family, padded_indices, plans)

    def _validate_batch(self, family: Family, indices: Ints, plans: FitPlans) -> CandidateBatch:
        data, n = self.data, len(self.data.sample)
        terms = family.build_terms(indices)
        row_counts, status, present = find_eligible_rows(family, terms, len(indices))
        validation = cross_validate(data, terms, present, self.partitions, plans)
        standard = self._standard_validation
        is_eligible = status == CandidateStatus.SCORED
        if family.model.scans_indicators or (row_counts[is_eligible] < n).any():
            standard = cross_validate(data, self._standard_terms, present, self.partitions, plans)
        return CandidateBatch(indices, terms, row_counts, status, present, validation, standard)

    def _score_batch(self, family: Family, batch: CandidateBatch) -> ScoreRecords:
        metrics = self._compute_metrics(family, batch)
        has_fit = np.isfinite(metrics["wrms"] + metrics["delta"] + metrics["sigma_int"])
        has_failed = ~has_fit & (batch.status == CandidateStatus.SCORED)
        scores = np.zeros(len(batch.indices), SCORE_DTYPE)
        scores["n"] = batch.row_counts
        scores["status"] = np.where(has_failed, CandidateStatus.NO_FIT, batch.status)
        for name in METRIC_NAMES:
            scores[name] = np.where(has_fit, metrics.get(name, np.nan), np.nan)
        return scores

    def _compute_metrics(self, family: Family, batch: CandidateBatch) -> dict[str, Floats]:
        data, validation, p = self.data, batch.validation, len(batch.terms)
        # In a large sample, all repeats have nearly the same scores.
        chain_length = self.partitions.shape[0] if len(data.sample) >= MIN_LARGE_SAMPLE_SIZE else 1
        lane_scores = scoring.compute_single_scores(validation.residuals, data.noise, chain_length)
        lane_scores |= scoring.compute_paired_scores(
            validation.residuals, batch.standard_validation.residuals, data.noise, chain_length
        )
        by_repeat = {name: from_lanes(values) for name, values in lane_scores.items()}
        metrics = {name: values.mean(axis=0) for name, values in by_repeat.items()}
        fit = from_lanes(validation.full_fit)
        correction = reduce(
            np.add, (fit[1 + j] * term.measured for j, term in enumerate(batch.terms))
        )
        metrics["pearson"], _ = scoring.compute_pearson(correction, data.uncorrected, batch.present)
        metrics["sigma_int"] = np.sqrt(fit[p + 1])
        if not data.settings.in_sample:
            metrics["wrms_spread"] = scoring.compute_spread(by_repeat["wrms"])
        if family.has_gamma:
            gammas = from_lanes(validation.gammas).reshape(-1, len(batch.indices))
            metrics |= {"gamma": fit[p], "gamma_err": np.sqrt(fit[p + 2])}
            metrics["gamma_spread"] = scoring.compute_spread(gammas)
        return metrics


def split_batches(indices: Ints, max_size: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield slices of ``indices`` of at least one block, each also padded to whole blocks."""
    size = LANE_COUNT * max(1, max_size // LANE_COUNT)
    for start in range(0, len(indices), size):
        batch = indices[start : start + size]
        yield batch, np.append(batch, np.full(-len(batch) % LANE_COUNT, batch[-1]))


def find_eligible_rows(
    family: Family, terms: Sequence[Term], candidate_count: int
) -> tuple[Ints, Ints, Bools]:
    """Return each candidate's row count, its status, and its rows: none if it is ineligible."""
    data = family.data
    present = np.broadcast_to(find_complete_rows(terms), (len(data.sample), candidate_count))
    row_counts = present.sum(axis=0)
    status = np.zeros(candidate_count, np.int64)
    if family.model.scans_indicators:
        status[row_counts < MIN_SUPERNOVAE] = CandidateStatus.TOO_FEW
    elif family.model.is_family:
        # Ratios are ranked by σ_pred, which is comparable only on the same supernovae.
        required_count = find_complete_rows([data.magnitude, *family.fixed_terms]).sum()
        status[row_counts < required_count] = CandidateStatus.INCOMPLETE
    return row_counts, status, present & (status == CandidateStatus.SCORED)


def _select_winners(family: Family, batch: CandidateBatch) -> Floats:
    """Return ``ChunkResult.selections`` for one batch."""
    inner_scores = from_lanes(batch.validation.inner_scores)
    if family.model.scans_indicators:
        inner_scores -= from_lanes(batch.standard_validation.inner_scores)
    best = find_minimum(inner_scores[:, :, 0], inner_scores[:, :, 1], axis=-1)
    best_scores = np.take_along_axis(inner_scores, best[..., None, None], axis=-1)[..., 0]
    selections = np.dstack([best_scores, batch.indices[best]])
    selections[np.isnan(selections).any(axis=-1)] = np.nan
    return selections
