"""The score of predicting each fold by the candidate that its training set selected."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.jit.lanes import from_lanes
from chandlery_pipelines.ranking.results import NestedScore
from chandlery_pipelines.ranking.search.scanner import CompletedScan, Scanner
from chandlery_pipelines.ranking.validation.scoring import average_repeats, score_residuals


@dataclass(frozen=True, slots=True, eq=False)
class NestedResiduals:
    """Held-out residuals as (repeats, n), with NaN where the selected model lacks a supernova."""

    residuals: Floats
    standard_residuals: Floats
    selection_count: int
    likelihood_ratio: float | None = None
    """See ``NestedScore``."""


def collect_nested_residuals(
    scanner: Scanner, scans: Sequence[CompletedScan]
) -> NestedResiduals | None:
    """Return None if a training set selected no candidate: omitting it would bias the score."""
    partitions = scanner.partitions
    residuals, standard_residuals = np.full((2, *partitions.outer.shape), np.nan)
    selection_count = 0
    for scan in scans:
        selected_by_cell = scan.result.selected_indices
        selection_count += int(np.isfinite(selected_by_cell).sum())
        if not scan.family.model.is_family:
            selected_by_cell = np.zeros_like(selected_by_cell)
        selected_by_row = np.take_along_axis(selected_by_cell, partitions.outer, axis=1)
        winners = np.unique(selected_by_row[np.isfinite(selected_by_row)]).astype(np.int64)
        for indices, batch in scanner.validate_batches(
            scan.family, winners, partitions.outer_plans
        ):
            repeat, row = np.nonzero(np.isin(selected_by_row, indices))
            column = np.searchsorted(indices, selected_by_row[repeat, row])
            residuals[repeat, row] = from_lanes(batch.validation.residuals)[repeat, row, column]
            standard = from_lanes(batch.standard_validation.residuals)
            standard_residuals[repeat, row] = standard[repeat, row, column % standard.shape[-1]]
    if 0 < selection_count < np.prod(partitions.shape) or np.isnan(residuals).all(axis=1).any():
        return None
    return NestedResiduals(residuals, standard_residuals, selection_count)


def score_nested_residuals(
    rounds: Sequence[NestedResiduals | None], noise: Floats
) -> NestedScore | None:
    """Score the repeats of all ``rounds`` together. Return None if any of them has no score."""
    complete_rounds = [round_ for round_ in rounds if round_]
    if len(complete_rounds) < len(rounds):
        return None
    residuals = np.vstack([round_.residuals for round_ in complete_rounds])
    standard_residuals = np.vstack([round_.standard_residuals for round_ in complete_rounds])
    score = score_residuals(residuals, noise, standard_residuals)
    if np.isnan(score.delta):
        return None
    return NestedScore(
        **asdict(score),
        selections=complete_rounds[0].selection_count,
        repeats=len(residuals),
        residuals=average_repeats(residuals),
        likelihood_ratio=complete_rounds[0].likelihood_ratio,
    )
