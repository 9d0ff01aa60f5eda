"""Storing a run: first its request and frozen inputs, then its result."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
from sqlalchemy import Connection, select
from sqlalchemy.dialects.postgresql import insert

from chandlery.db import bulk
from chandlery.notifications.verdicts import record_verdict_change
from chandlery.ranking import tables
from chandlery.ranking.inputs.data_sets import DataSet, load_data_sets
from chandlery.ranking.inputs.loading import load_members, load_sample, require_members
from chandlery.ranking.inputs.provenance import Provenance, load_provenance
from chandlery.ranking.request import RunRequest
from chandlery.ranking.runs.serialization import serialize_request
from chandlery.ranking.runs.verdicts import decide_verdicts
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import parse_model
from chandlery_pipelines.ranking.results import METRIC_NAMES, FamilyRanking, RunResult, Verdict
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.search.chunked_run import ChunkedRun
from chandlery_pipelines.ranking.search.families import find_usable_rows
from chandlery_pipelines.ranking.status import STATUS_MESSAGES
from chandlery_pipelines.ranking.storage.model_format import serialize_trained_model
from chandlery_pipelines.ranking.storage.sample_format import serialize_sample

TOP_BLOCK_SIZE = 100
"""A family's best candidates are stored in a separate row: see ``survey.ranking.on_top``."""

_FAMILY_METRICS = (
    *("wrms", "wrms_err", "sigma_pred", "p_value"),
    *("nested_wrms", "nested_wrms_err", "nested_delta", "nested_delta_err"),
)


@dataclass(frozen=True, eq=False)
class FrozenRequest:
    """A request with the input arrays that its cuts selected."""

    request: RunRequest
    sample: Sample
    provenance: Provenance
    screening: str
    data_sets: Sequence[DataSet]
    companion: FrozenRequest | None = None
    """The run of the predictor ``spectrum``, which has a joint verdict with this run."""

    @property
    def parts(self) -> tuple[FrozenRequest, ...]:
        return (self, self.companion) if self.companion else (self,)

    @cached_property
    def serialized_sample(self) -> bytes:
        return serialize_sample(self.sample)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.serialized_sample).hexdigest()


def freeze_request(snapshot: Connection, request: RunRequest) -> FrozenRequest:
    """Load the samples of ``request``. Reject it if the main run's models cannot be scored."""
    main_request, companion_request = request.split()
    if companion_request is None:
        return _freeze_single_run(snapshot, main_request)
    companion_models = ", ".join(companion_request.selection.models)
    try:
        companion = _freeze_single_run(snapshot, companion_request)
    except ChandleryError as error:
        main = _freeze_single_run(snapshot, main_request)
        remark = f"{companion_models} is not ranked: {str(error).splitlines()[0]}"
        return replace(main, screening=f"{main.screening} {remark}")
    try:
        return replace(_freeze_single_run(snapshot, main_request), companion=companion)
    except ChandleryError as error:
        raise ChandleryError(
            f"{error}\n`--family {companion_models}` alone can use {len(companion.sample):,} "
            "supernovae."
        ) from None


def _freeze_single_run(snapshot: Connection, request: RunRequest) -> FrozenRequest:
    selection = request.selection
    members, screening = load_members(snapshot, request.cuts)
    sample = load_sample(snapshot, members, request.cuts, selection.requirements)
    require_members(members, screening)
    selection.check_sample(sample)
    try:
        ChunkedRun(sample, selection.models, selection.settings)
    except ChandleryError as error:
        raise ChandleryError(f"{str(error).rstrip('.')}.\n{screening}") from None
    provenance = load_provenance(snapshot, selection.requirements)
    standard, *models = map(parse_model, (selection.settings.standard, *selection.models))
    used_names = set(sample.names[find_usable_rows(sample, standard, models)].tolist())
    used_members = [member for member in members if member.name in used_names]
    data_sets = load_data_sets(
        snapshot, used_members, selection.requirements, selection.settings.correct_velocities
    )
    return FrozenRequest(request, sample, provenance, screening, data_sets)


def create_run(
    conn: Connection,
    frozen: FrozenRequest,
    schedule_id: int | None = None,
    sequence_number: int | None = None,
    created_by: str | None = None,
) -> int | None:
    """Store ``frozen`` as a new run. Return None if ``sequence_number`` is already used.

    A companion is stored first, with that number, so that the main run is the latest.
    """
    companion_id = None
    if frozen.companion:
        companion_id = create_run(conn, frozen.companion, schedule_id, sequence_number, created_by)
        if companion_id is None:
            return None
        sequence_number = sequence_number and sequence_number + 1
    inputs = {"digest": frozen.digest, "inputs": frozen.serialized_sample}
    conn.execute(insert(tables.RunInputRow).values(inputs).on_conflict_do_nothing())
    statement = insert(tables.RunRow).values(
        **serialize_request(frozen.request),
        digest=frozen.digest,
        provenance=frozen.provenance,
        version=version("chandlery"),
        screening=frozen.screening,
        schedule_id=schedule_id,
        turn=sequence_number,
        companion_id=companion_id,
        created_by=created_by,
    )
    run_id = conn.scalar(statement.on_conflict_do_nothing().returning(tables.RunRow.run_id))
    if run_id and frozen.data_sets:
        records = [{"run_id": run_id, **asdict(data_set)} for data_set in frozen.data_sets]
        conn.execute(insert(tables.DataSetRow), records)
    return run_id


def store_results(
    conn: Connection, run_id: int, samples: Sequence[Sample], results: Sequence[RunResult]
) -> None:
    """Store the result of the run ``run_id``, and of any companion, unless it is cancelled."""
    statement = select(tables.RunRow).where(tables.RunRow.run_id == run_id)
    if (row := conn.execute(statement.with_for_update(key_share=True)).one()).cancelled_by:
        return
    results, joint_verdict = decide_verdicts(conn, results, row.scan_id)
    for id_, sample, result in zip((run_id, row.companion_id), samples, results, strict=False):
        members = sample.sort_by_name(np.isin(sample.names, result.names))
        _store_result(conn, id_, members, result, joint_verdict)
    record_verdict_change(conn, run_id)


def _store_result(
    conn: Connection, run_id: int, sample: Sample, result: RunResult, joint: Verdict | None
) -> None:
    record = {
        "run_id": run_id,
        **_build_result_record(sample, result),
        "joint_outcome": joint and joint.outcome and joint.outcome.value,
        "joint_family": joint and joint.family,
        "joint_verdict": joint and joint.text,
    }
    bulk.insert_records(conn, tables.ResultRow, [record])
    for position, ranking in enumerate((*result.rankings, result.standard), start=1):
        key = {"run_id": run_id, "place": position}
        family = _build_family_record(ranking, sample) | {"is_standard": ranking is result.standard}
        bulk.insert_records(conn, tables.FamilyRow, [key | family])
        for block in _iter_score_blocks(ranking):
            _insert_scores(conn, key | block)


def _build_result_record(sample: Sample, result: RunResult) -> dict[str, Any]:
    assert result.standard.winner is not None
    distances = result.standard.winner.model.predict(sample)
    verdict = result.verdict
    return {
        "n": len(sample),
        "names": sample.names.tolist(),
        **{name: getattr(sample, name) for name in ("z_cmb", "mb", "x1", "c")},
        "mu_z": distances.mu_z,
        "noise": distances.noise,
        "left_out": result.left_out.tolist(),
        "gain": verdict and verdict.gain,
        "best_family": verdict and verdict.family,
        "verdict": verdict and verdict.text,
        "sigma": verdict and verdict.sigma,
        "threshold": verdict and verdict.threshold,
        "outcome": verdict and verdict.outcome and verdict.outcome.value,
        "p_value": verdict and verdict.p_value,
        "monte_carlo_err": verdict and verdict.monte_carlo_err,
        "gain_limit": verdict and verdict.gain_limit,
        "required_n": verdict and verdict.required_size,
        "attempts": verdict and verdict.attempt_count,
        "adjusted_p_value": verdict and verdict.adjusted_p_value,
    }


def _build_family_record(ranking: FamilyRanking, sample: Sample) -> dict[str, Any]:
    (best_entry,), winner, nested = ranking.list_entries(1), ranking.winner, ranking.nested
    term = winner and winner.model.spectrum
    correction, correction_err = term.compute_corrections(sample) if term else (None, None)
    return {
        "family": ranking.family,
        "candidates": len(ranking.candidates),
        **{name: getattr(best_entry, name) for name in _FAMILY_METRICS},
        "selections": nested and nested.selections,
        "trained": winner and serialize_trained_model(winner.model),
        "residual": winner and winner.residuals,
        "residual_spread": winner and winner.residual_spread,
        "nested_residual": nested and nested.residuals,
        "nested_repeats": nested and nested.repeats,
        "monte_carlo_err": nested and nested.monte_carlo_err,
        "gain_limit": ranking.sensitivity and ranking.sensitivity.gain_limit,
        "correction": correction,
        "correction_err": correction_err,
    }


def _iter_score_blocks(ranking: FamilyRanking) -> Iterator[dict[str, Any]]:
    """Yield the scores in rank order: the first ``TOP_BLOCK_SIZE``, then the rest."""
    ranks, names = ranking.scores["rank"], ranking.candidates.list_names()
    order = np.lexsort((ranks, ranks == 0))
    for offset, indices in ((0, order[:TOP_BLOCK_SIZE]), (TOP_BLOCK_SIZE, order[TOP_BLOCK_SIZE:])):
        if indices.size:
            scores = ranking.scores[indices]
            yield {
                "skipped": offset,
                "first_rank": int(scores["rank"][0]),
                "model": [names[index] for index in indices.tolist()],
                "reason": [STATUS_MESSAGES[status] for status in scores["status"].tolist()],
                **{
                    name: scores[name].astype(float)
                    for name in ("status", "n", "wins", *METRIC_NAMES)
                },
            }


def _insert_scores(conn: Connection, block: Mapping[str, Any]) -> None:
    """Use INSERT, not COPY: the server then narrows the float64 arrays, which is much faster."""
    columns = tables.ScoresRow.__table__.c
    values = [f"CAST(:{name} AS {columns[name].type.compile(conn.dialect)})" for name in block]
    statement = f"INSERT INTO store.run_scores ({', '.join(block)}) VALUES ({', '.join(values)})"
    bulk.fetch_rows(conn, f"{statement} RETURNING run_id", **block)
