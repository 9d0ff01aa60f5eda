"""A family's ranks and winner, from the results of its scans."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chandlery_pipelines.arrays import Ints
from chandlery_pipelines.ranking.models import parse_model
from chandlery_pipelines.ranking.results import FamilyRanking, NestedScore, ScoreRecords, Winner
from chandlery_pipelines.ranking.search.families import Family
from chandlery_pipelines.ranking.search.scanner import CompletedScan, Scanner
from chandlery_pipelines.ranking.search.sensitivity import Sensitivity
from chandlery_pipelines.ranking.status import CandidateStatus
from chandlery_pipelines.ranking.trained_model import TrainedModel
from chandlery_pipelines.ranking.validation.cross_validation import find_minimum
from chandlery_pipelines.ranking.validation.scoring import average_repeats, compute_spread


def find_best_candidate(family: Family, scores: ScoreRecords) -> int | None:
    """Return the index of the best candidate, or None if none has a score."""
    index = int(find_minimum(scores[_get_criterion(family)], scores["wrms"], axis=0))
    return index if scores["status"][index] == CandidateStatus.SCORED else None


def summarize_family(
    scanner: Scanner,
    name: str,
    scans: Sequence[CompletedScan],
    permutation_scores: Sequence[ScoreRecords],
    nested: NestedScore | None,
) -> FamilyRanking:
    family, result = next((scan.family, scan.result) for scan in scans if scan.is_scored)
    scores = result.scores.copy()
    scores["rank"] = _compute_ranks(scores, _get_criterion(family))
    selected = result.selected_indices
    scores["wins"] = np.bincount(selected[np.isfinite(selected)].astype(int), minlength=len(scores))
    if (best_index := find_best_candidate(family, scores)) is None:
        return FamilyRanking(name, family.candidates, scores, None, None, None)
    return FamilyRanking(
        family=name,
        candidates=family.candidates,
        scores=scores,
        nested=nested,
        p_value=_compute_p_value(family, scores[best_index], permutation_scores),
        winner=_train_winner(scanner, family, best_index, nested),
        sensitivity=_estimate_sensitivity(scanner, scores, best_index) if nested else None,
    )


def rank_named_models(rankings: Sequence[FamilyRanking]) -> list[FamilyRanking]:
    """Rank the named models among each other: by σ_pred if their ``n`` are equal, or else by Δ."""
    named_indices = [
        index for index, ranking in enumerate(rankings) if not parse_model(ranking.family).is_family
    ]
    scores = np.concatenate([rankings[index].scores for index in named_indices])
    has_equal_counts = (scores["n"] == scores["n"].max()).all()
    scores["rank"] = _compute_ranks(scores, "sigma_pred" if has_equal_counts else "delta")
    for name in "rho", "delta", "delta_err":
        scores[name][0] = np.nan  # The first is the standard model itself.
    ranked = list(rankings)
    for row, index in enumerate(named_indices):
        ranked[index] = replace(ranked[index], scores=scores[[row]])
    return ranked


def _get_criterion(family: Family) -> str:
    return "delta" if family.model.scans_indicators else "sigma_pred"


def _compute_ranks(scores: ScoreRecords, criterion: str) -> Ints:
    ranks = np.argsort(np.lexsort((scores["wrms"], scores[criterion]))) + 1
    return np.where(scores["status"] == CandidateStatus.SCORED, ranks, 0)


def _compute_p_value(
    family: Family, observed: ScoreRecords, permutation_scores: Sequence[ScoreRecords]
) -> float | None:
    """Count the observed sample as one of the permutations, which makes the test exact."""
    if not permutation_scores:
        return None
    criterion = _get_criterion(family) if family.model.is_family else "delta"
    extreme_count = sum(
        (permuted[criterion], permuted["wrms"]) <= (observed[criterion], observed["wrms"])
        for permuted in np.concatenate(permutation_scores)
    )
    return (1 + int(extreme_count)) / (1 + len(permutation_scores))


def _estimate_sensitivity(scanner: Scanner, scores: ScoreRecords, index: int) -> Sensitivity:
    return Sensitivity.from_best_candidate(
        scanner.standard_score,
        scanner.data.noise,
        candidate_count=int((scores["status"] == CandidateStatus.SCORED).sum()),
        n=int(scores["n"][index]),
        delta=float(scores["delta"][index]),
    )


def _train_winner(
    scanner: Scanner, family: Family, index: int, nested: NestedScore | None
) -> Winner:
    plans = scanner.partitions.outer_plans
    [(_, batch)] = scanner.validate_batches(family, np.array([index]), plans)
    residuals, eta = batch.validation.residuals[0, ..., 0], float(batch.validation.eta[0, 0])
    model = TrainedModel.fit(scanner.data, family.candidates.get_name(index), batch.present, eta)
    if nested and family.model.is_family:
        model = model.match_nested_scatter(scanner.data.sample, nested.wrms)
    return Winner(model, average_repeats(residuals), compute_spread(residuals))
