"""Recomputing a stored run from its frozen inputs, and comparing the two results."""

import math
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection

from chandlery.db.query import query_table
from chandlery.ranking.runs.leaderboard import COLUMNS
from chandlery.ranking.runs.lookup import find_run, load_frozen_sample
from chandlery.results.table import ResultTable
from chandlery_pipelines.ranking.results import FamilyRanking, LeaderboardEntry
from chandlery_pipelines.ranking.validation.folds import MIN_LARGE_SAMPLE_SIZE

TOLERANCE = 1e-5
"""On one machine the numbers repeat exactly. Another processor may round differently."""

_METRICS = tuple(name for name in COLUMNS if name not in ("family", "model", "rank", "reason"))
"""Rounding can swap the ranks of near ties, and ``reason`` is only the wording of ``status``."""

_RESULT_COLUMNS = ("family", "candidates", "ranks_moved", "largest_difference", "same", "run_id")

type _StoredScores = Mapping[tuple[str, str], Mapping[str, Any]]
"""Rows of ``survey.ranking``, by family and model."""


def verify_run(conn: Connection, run_id: int | None = None) -> ResultTable:
    """Return one row per family of the run and its companion. Each should have ``same`` true."""
    rows, notes = [], []
    for id_ in find_run(conn, run_id).run_ids:
        run, stored_scores = find_run(conn, id_), _load_scores(conn, id_)
        sample = load_frozen_sample(conn, id_)
        # Release 0.1.0 had no shortcuts for a large sample, so only exact fits repeat its runs.
        for exact in (False, True) if len(sample) >= MIN_LARGE_SAMPLE_SIZE else (True,):
            result = run.request.selection.compute_run(sample, exact=exact)
            comparisons = [
                _compare_family(ranking, stored_scores)
                for ranking in (*result.rankings, result.standard)
            ]
            if is_same := all(is_same_family for *_, is_same_family in comparisons):
                break
        rows += [(*comparison, id_) for comparison in comparisons]
        if is_same:
            notes.append(f"Run {id_} gives the same numbers from its stored inputs.")
        else:
            notes.append(
                f"Run {id_} gives other numbers from its stored inputs. "
                f"It was computed by version {run.version}."
            )
    return ResultTable(_RESULT_COLUMNS, rows, notes=notes)


def _load_scores(conn: Connection, run_id: int) -> _StoredScores:
    statement = f"SELECT status, {', '.join(COLUMNS)} FROM survey.ranking WHERE run_id = :id"
    records = query_table(conn, statement, id=run_id).to_records()
    return {(record["family"], record["model"]): record for record in records}


def _compare_family(
    ranking: FamilyRanking, stored_scores: _StoredScores
) -> tuple[str, int, int, float, bool]:
    statuses = dict(zip(ranking.candidates.list_names(), ranking.scores["status"], strict=True))
    entries = ranking.list_entries()
    stored_models = {model for family, model in stored_scores if family == ranking.family}
    moved_count = len(stored_models - statuses.keys())
    max_difference = math.inf if moved_count else 0.0
    for entry in entries:
        stored = stored_scores.get((ranking.family, entry.model))
        moved_count += stored is None or stored["rank"] != entry.rank
        if stored is None or stored["status"] != statuses[entry.model]:
            max_difference = math.inf
        else:
            max_difference = max(max_difference, _compute_max_difference(stored, entry))
    return ranking.family, len(entries), moved_count, max_difference, max_difference <= TOLERANCE


def _compute_max_difference(stored: Mapping[str, Any], entry: LeaderboardEntry) -> float:
    return max(compute_difference(stored[name], getattr(entry, name)) for name in _METRICS)


def compute_difference(stored: object, computed: object) -> float:
    """Return the difference of two floats: absolute, or relative if ``stored`` is above one.

    It is infinite for other values that are unequal, and for NaN.
    """
    if stored == computed:
        return 0.0
    if not (isinstance(stored, float) and isinstance(computed, float)):
        return math.inf
    difference = abs(stored - computed) / max(1, abs(stored))
    return math.inf if math.isnan(difference) else difference
