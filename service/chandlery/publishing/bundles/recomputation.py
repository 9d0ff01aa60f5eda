"""Computing a bundle's run again. Only its arrays, model names and scoring settings are used."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from chandlery.publishing.bundles.contents import CANDIDATE_COLUMNS, RESIDUAL_COLUMNS, Contents
from chandlery.publishing.record import summarize_result
from chandlery.ranking.request import MAX_MODELS
from chandlery.ranking.runs.verdicts import compute_verdicts
from chandlery.results.table import ResultTable
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.results import RunResult
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.storage.sample_format import deserialize_sample


def recompute_contents(contents: Contents) -> Contents:
    """Return ``contents`` with every number that follows from the inputs computed anew."""
    record = contents.record
    if any(len(part.models) > MAX_MODELS for part in record.parts):
        raise ChandleryError(f"A run can have at most {MAX_MODELS} models or families.")
    samples = [deserialize_sample(contents.inputs[part.run_id]) for part in record.parts]
    results = [
        part.selection.compute_run(sample, exact=part.is_from_first_release)
        for part, sample in zip(record.parts, samples, strict=True)
    ]
    # The number of attempts is a fact of the survey's history, and cannot be computed again.
    attempt_counts = [part.verdict.attempts or 1 for part in record.parts if part.verdict]
    results, _ = compute_verdicts(results, max(attempt_counts, default=1))

    parts, candidate_rows, residual_rows = [], [], []
    for part, sample, result in zip(record.parts, samples, results, strict=True):
        parts.append(replace(part, **summarize_result(result)))
        candidate_rows += [(part.run_id, *row) for row in _iter_candidate_rows(result)]
        residual_rows += [(part.run_id, *row) for row in _iter_residual_rows(sample, result)]
    return replace(
        contents,
        record=replace(parts[0], companion=parts[1] if record.companion else None),
        candidates=ResultTable(CANDIDATE_COLUMNS, candidate_rows),
        residuals=ResultTable(RESIDUAL_COLUMNS, residual_rows),
    )


def _iter_candidate_rows(result: RunResult) -> Iterator[tuple[Any, ...]]:
    for ranking in (*result.rankings, result.standard):
        names = ranking.candidates.list_names()
        statuses = dict(zip(names, ranking.scores["status"].tolist(), strict=True))
        for entry in ranking.list_entries():
            values = (getattr(entry, name) for name in CANDIDATE_COLUMNS[1:-1])
            yield *values, statuses[entry.model]


def _iter_residual_rows(sample: Sample, result: RunResult) -> Iterator[tuple[Any, ...]]:
    assert result.standard.winner is not None
    sample = sample.sort_by_name(np.isin(sample.names, result.names))
    distances = result.standard.winner.model.predict(sample)
    for ranking in (*result.rankings, result.standard):
        if (winner := ranking.winner) is None:
            continue
        columns: Mapping[str, Any] = {
            "name": sample.names,
            "z_cmb": sample.z_cmb,
            "mu": distances.mu_z + winner.residuals,
            "mu_z": distances.mu_z,
            "residual": winner.residuals,
            "residual_err": np.sqrt(distances.noise),
            "residual_spread": winner.residual_spread,
            "nested_residual": ranking.nested.residuals if ranking.nested else [None] * len(sample),
        }
        rows = ResultTable.from_columns(columns).rows
        for row, is_scored in zip(rows, np.isfinite(winner.residuals), strict=True):
            if is_scored:
                yield ranking.family, winner.model.name, *row
