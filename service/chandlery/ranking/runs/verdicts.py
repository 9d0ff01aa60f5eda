"""The verdicts of a run and its companion, with the count of earlier attempts at the question."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, text

from chandlery_pipelines.ranking.results import FamilyRanking, RunResult, Verdict
from chandlery_pipelines.ranking.search.verdict import account_for_attempts, compute_verdict

type _ScoreKey = tuple[str, float]
"""A family and its rounded nested Δ."""


def decide_verdicts(
    conn: Connection, results: Sequence[RunResult], scan_id: int | None = None
) -> tuple[list[RunResult], Verdict | None]:
    """Return the results of a run and any companion, and the verdict on both if there are two.

    Each result gets the verdict on its own families, at the threshold that allows for all.
    """
    rankings = (ranking for result in results for ranking in result.rankings)
    scores = {_make_key(r.family, r.nested.delta) for r in rankings if r.nested}
    attempt_count = _count_attempts(conn, results[0].settings.standard, scores, scan_id)
    return compute_verdicts(results, attempt_count)


def compute_verdicts(
    results: Sequence[RunResult], attempt_count: int
) -> tuple[list[RunResult], Verdict | None]:
    """As `decide_verdicts`, for a known number of analyses of the question."""
    if not any(result.verdict for result in results):
        return list(results), None
    settings = results[0].settings
    all_rankings = [ranking for result in results for ranking in result.rankings]

    def decide_verdict(rankings: Sequence[FamilyRanking]) -> Verdict:
        other_count = len(all_rankings) - len(rankings)
        verdict = compute_verdict(rankings, settings.ages_tried, settings.standard, other_count)
        scope = f"For {', '.join(r.family for r in rankings)} alone: " if other_count else ""
        return account_for_attempts(replace(verdict, text=scope + verdict.text), attempt_count)

    judged = [replace(result, verdict=decide_verdict(result.rankings)) for result in results]
    return judged, decide_verdict(all_rankings) if len(results) > 1 else None


def _count_attempts(
    conn: Connection, standard: str, scores: set[_ScoreKey], scan_id: int | None
) -> int:
    """Count the analyses that tested families against ``standard``, including that of ``scores``.

    A scan over ages counts once, as does a run with its companion: their p-values already allow
    for those searches. An analysis whose scores are all in another one is a repetition.
    """
    rows = conn.execute(
        text("""
            SELECT coalesce(scan_id, companion_of, run_id), family, nested_delta
            FROM survey.cv_run JOIN survey.run_family USING (run_id)
            WHERE standard = :standard AND sigma IS NOT NULL AND nested_delta IS NOT NULL
        """),
        {"standard": standard},
    )
    scores_by_run = defaultdict(set)
    for run_id, family, delta in rows:
        scores_by_run[run_id].add(_make_key(family, delta))
    current = frozenset(scores | scores_by_run.pop(scan_id, set()))
    analyses = {current, *map(frozenset, scores_by_run.values())}
    return sum(not any(analysis < other for other in analyses) for analysis in analyses)


def _make_key(family: str, delta: float) -> _ScoreKey:
    return family, round(delta, 7)
