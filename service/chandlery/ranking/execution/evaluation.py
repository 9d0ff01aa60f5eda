"""``rank`` and ``compare`` on the survey: freeze the inputs, compute, store and tabulate."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from sqlalchemy import Connection, text, update

from chandlery.backend import Backend
from chandlery.ranking.execution import chunks
from chandlery.ranking.inputs.loading import load_members
from chandlery.ranking.request import ProgressCallback, RunRequest, RunType, build_request
from chandlery.ranking.runs.leaderboard import (
    COLUMNS,
    Leaderboard,
    build_age_scan_table,
    build_leaderboard,
    check_top,
    load_leaderboard,
)
from chandlery.ranking.runs.storage import FrozenRequest, create_run, freeze_request, store_results
from chandlery.ranking.runs.verdicts import decide_verdicts
from chandlery.ranking.tables import RunRow
from chandlery.results.table import ResultTable
from chandlery.samples.snapshots import is_survey_current, open_current_snapshot
from chandlery.work import queue, task_types
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import DEFAULT_FAMILIES
from chandlery_pipelines.ranking.results import RunResult

MAX_AGES = 50


class ExecutionMode(Enum):
    LOCAL = auto()
    """In this process, on this machine's cores."""
    WORKERS = auto()
    """On the workers, waiting for the result."""
    BACKGROUND = auto()
    """On the workers, returning once the run is enqueued."""


@dataclass(frozen=True, slots=True)
class Evaluation:
    table: ResultTable
    run_ids: Sequence[int]
    """One for each age; empty if nothing was stored."""
    companion_id: int | None = None


def evaluate_models(
    backend: Backend,
    run_type: RunType,
    models: str | Sequence[str] = (),
    options: Mapping[str, Any] | None = None,
    saved: str | None = None,
    *,
    ages: Sequence[float] = (),
    top: int = 5,
    mode: ExecutionMode = ExecutionMode.LOCAL,
    store: bool = True,
    progress: ProgressCallback = lambda completed_count, total_count: None,
) -> Evaluation:
    """Score ``models`` with the cuts and scoring ``options``. Read-only logins store nothing."""
    options = options or {}
    check_top(top)
    if ages and "age" in options:
        raise ChandleryError("Give either one age or a list of ages.")
    store = backend.read(_has_store_privilege) and store
    if mode is not ExecutionMode.LOCAL and not store:
        raise ChandleryError("The workers can only compute a run that is stored.")

    with open_current_snapshot(backend) as conn:
        if ages:
            models = models or DEFAULT_FAMILIES
            request = build_request(conn, run_type, models, {**options, "age": 0}, saved)
            frozen_requests, remarks = _freeze_ages(conn, request, ages)
        else:
            request = build_request(conn, run_type, models, options, saved)
            frozen_requests, remarks = [freeze_request(conn, request)], []

    run_ids: list[int] = []
    if not store:
        leaderboards = [
            _compute_leaderboard(backend, frozen, top, progress) for frozen in frozen_requests
        ]
    else:
        if mode is ExecutionMode.LOCAL:
            run_ids = _run_locally(backend, frozen_requests, bool(ages), progress)
        else:
            run_ids = backend.write(_enqueue_runs, frozen_requests, bool(ages))
        if mode is ExecutionMode.BACKGROUND:
            notes = [*remarks, *(f"Run {run_id} is with the workers." for run_id in run_ids)]
            return Evaluation(ResultTable(COLUMNS, [], notes=notes), run_ids)
        if mode is ExecutionMode.WORKERS:
            chunks.wait_for_runs(backend, run_ids, progress)
        with backend.open_snapshot() as conn:
            leaderboards = [load_leaderboard(conn, run_id, top) for run_id in run_ids]
    if not ages:
        (leaderboard,) = leaderboards
        companion_id = leaderboard.companion.run_id if leaderboard.companion else None
        return Evaluation(leaderboard.to_table(), run_ids, companion_id)
    ranked_ages = [frozen.request.cuts.age for frozen in frozen_requests]
    leaderboards_by_age = dict(zip(ranked_ages, leaderboards, strict=True))
    return Evaluation(build_age_scan_table(leaderboards_by_age, remarks), run_ids)


def _has_store_privilege(conn: Connection) -> bool:
    return bool(conn.scalar(text("SELECT has_schema_privilege('store', 'USAGE')")))


def _freeze_ages(
    conn: Connection, request: RunRequest, ages: Sequence[float]
) -> tuple[list[FrozenRequest], list[str]]:
    """Freeze each age that can be ranked, and explain the others. All count in ``ages_tried``."""
    ages = sorted({float(age) for age in ages})
    if len(ages) > MAX_AGES or not all(map(math.isfinite, ages)):
        raise ChandleryError(f"Give up to {MAX_AGES} ages, each a finite number of days.")
    if request.selection.requirements.whole_spectrum:
        raise ChandleryError("spectrum uses all phases near maximum at once: rank it without ages.")
    settings = request.selection.settings
    settings = replace(settings, ages_tried=max(settings.ages_tried, len(ages)))
    selection = replace(request.selection, settings=settings)
    frozen_requests, remarks = [], []
    for age in ages:
        try:
            age_request = RunRequest(selection, replace(request.cuts, age=age))
            frozen_requests.append(freeze_request(conn, age_request))
        except ChandleryError as error:
            remarks.append(f"Age {age:+g} d cannot be ranked: {error}")
    if not frozen_requests:
        raise ChandleryError(remarks[0])
    return frozen_requests, remarks


def compute_results(
    frozen: FrozenRequest, progress: ProgressCallback | None = None
) -> list[RunResult]:
    """A companion uses only one core, so it is computed beside the main run and not after it."""
    with ThreadPoolExecutor(1) as pool:
        companions = [
            pool.submit(part.request.selection.compute_run, part.sample)
            for part in frozen.parts[1:]
        ]
        result = frozen.request.selection.compute_run(frozen.sample, progress)
        return [result, *(companion.result() for companion in companions)]


def _compute_leaderboard(
    backend: Backend, frozen: FrozenRequest, top: int, progress: ProgressCallback
) -> Leaderboard:
    results, joint_verdict = backend.read(decide_verdicts, compute_results(frozen, progress))
    main, *companions = (
        build_leaderboard(result, part.request.selection, top, [part.screening])
        for part, result in zip(frozen.parts, results, strict=True)
    )
    remarks = [frozen.screening, "This run is not stored.", *main.remarks[1:]]
    verdict = joint_verdict.text if joint_verdict else main.verdict
    return replace(main, remarks=remarks, verdict=verdict, companion=next(iter(companions), None))


def _run_locally(
    backend: Backend,
    frozen_requests: Sequence[FrozenRequest],
    is_age_scan: bool,
    progress: ProgressCallback,
) -> list[int]:
    results = [compute_results(frozen, progress) for frozen in frozen_requests]
    with backend.begin() as conn:
        run_ids = _create_runs(conn, frozen_requests, is_age_scan)
        for run_id, frozen, part_results in zip(run_ids, frozen_requests, results, strict=True):
            store_results(conn, run_id, [part.sample for part in frozen.parts], part_results)
    # Supernovae that arrived during the computation belong in the forward record.
    if backend.read(_may_have_new_members, frozen_requests):
        backend.write(queue.enqueue_tasks, task_types.FORWARD_RECORD)
    return run_ids


def _enqueue_runs(
    conn: Connection, frozen_requests: Sequence[FrozenRequest], is_age_scan: bool
) -> list[int]:
    run_ids = _create_runs(conn, frozen_requests, is_age_scan)
    for run_id in run_ids:
        chunks.advance_runs(conn, [run_id])
    return run_ids


def _create_runs(
    conn: Connection, frozen_requests: Sequence[FrozenRequest], is_age_scan: bool
) -> list[int]:
    run_ids = [run_id for frozen in frozen_requests if (run_id := create_run(conn, frozen))]
    if is_age_scan:
        conn.execute(update(RunRow).where(RunRow.run_id.in_(run_ids)).values(scan_id=run_ids[0]))
    return run_ids


def _may_have_new_members(conn: Connection, frozen_requests: Sequence[FrozenRequest]) -> bool:
    return not is_survey_current(conn) or any(
        {member.name for member in load_members(conn, part.request.cuts)[0]}
        - set(part.sample.names)
        for frozen in frozen_requests
        for part in frozen.parts
    )
