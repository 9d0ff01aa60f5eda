"""The survey's status: process states, and counts of stored items, pending tasks and problems."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sqlalchemy import text

from chandlery.backend import Backend
from chandlery.fpca.status import explain_missing_basis
from chandlery.operations.health import COMPONENTS, Health, check_health
from chandlery.results.table import ResultTable
from chandlery.servers import broker_queue, lifecycle
from chandlery.servers.home import Home
from chandlery.settings import Settings
from chandlery.work.heartbeat import load_heartbeats

_NO_RESPONSE = "not answering"

# Public views only, so that a collaborator's login is enough.
_COUNTED_VIEWS = {
    "supernovae": "supernova",
    "spectra": "spectrum",
    "photometric points": "photometry",
    "SALT fits": "salt_fit",
    "FPCA fits": "fpca_fit",
    "runs": "cv_run",
}


@dataclass(frozen=True, slots=True)
class Status:
    stored: Mapping[str, int]
    pending_count: int
    """Tasks that are queued or running."""
    oldest_pending_seconds: float | None
    parked_count: int
    """Tasks that reached the attempt limit, and wait for `chandlery retry`."""
    problems_by_state: Mapping[str, int]
    queue_depth: int | None
    """Messages queued in the broker, or None if it is unreachable."""

    @property
    def problem_count(self) -> int:
        return sum(self.problems_by_state.values())


@dataclass(frozen=True, slots=True)
class StatusReport:
    table: ResultTable
    is_healthy: bool


def load_status(backend: Backend) -> Status:
    with backend.open_snapshot() as conn:
        row_counts = conn.execute(text("SELECT * FROM survey.row_count")).mappings().one()
        stored_counts = {label: row_counts[view] for label, view in _COUNTED_VIEWS.items()}
        pending_count, oldest_seconds = conn.execute(
            text("""
                SELECT count(*), date_part('epoch', now() - min(owed_since))
                FROM survey.work WHERE state <> 'parked'
            """)
        ).one()
        query = text("SELECT state, count(*) AS total FROM survey.problem GROUP BY 1 ORDER BY 1")
        problem_counts = {row.state: row.total for row in conn.execute(query)}
    return Status(
        stored_counts,
        pending_count,
        oldest_seconds,
        problem_counts.get("parked", 0),
        problem_counts,
        broker_queue.get_queue_depth(lifecycle.get_broker_url(backend.settings)),
    )


def build_status_report(backend: Backend) -> StatusReport:
    """Tabulate each process's state and each counter, without starting a server."""
    settings = backend.settings
    status = load_status(backend) if lifecycle.get_database_url(settings) else None
    health = check_health(backend)
    rows: list[tuple[str, str | None, int | None]] = [
        (name, state, None) for name, state in _get_component_states(settings, health).items()
    ]
    if status:
        rows.append(("progress", "ok" if health.progress else "stalled", None))
        rows += [(label, None, count) for label, count in _label_counters(status, health).items()]
        notes = list(_build_notes(backend, status, health))
    else:
        notes = [f"The survey in {settings.home} is not running. Start it with `chandlery up`."]
    return StatusReport(ResultTable(["item", "state", "count"], rows, notes=notes), health.ok)


def _get_component_states(settings: Settings, health: Health) -> dict[str, str]:
    if not settings.embedded:
        return {name: "running" if getattr(health, name) else _NO_RESPONSE for name in COMPONENTS}
    # To supervisord, a process that is stopped by a signal or deadlocked is still running.
    responds = {name: getattr(health, name) for name in COMPONENTS} | {"worker": health.workers}
    return {
        name: _NO_RESPONSE if state == "running" and not responds.get(name, True) else state
        for name, state in lifecycle.get_process_states(settings).items()
    }


def _label_counters(status: Status, health: Health) -> dict[str, int | None]:
    """Scripts select rows of `status --format json` by these labels, so they must not change."""
    return {
        **status.stored,
        "owed work": status.pending_count,
        "oldest owed work (s)": round(status.oldest_pending_seconds or 0),
        "oldest runnable work (s)": health.oldest_runnable_seconds,
        "worker heartbeat (s)": health.worker_heartbeat_seconds,
        "scheduler heartbeat (s)": health.scheduler_heartbeat_seconds,
        "queue depth": status.queue_depth,
        "problems": status.problem_count,
        **{f"problems: {state}": count for state, count in status.problems_by_state.items()},
    }


def _build_notes(backend: Backend, status: Status, health: Health) -> Iterator[str]:
    if status.problem_count:
        yield "See the problems with `chandlery problems`."
    if status.parked_count or status.problems_by_state.get("crashed"):
        yield "Retry the failed tasks with `chandlery retry`."
    if explanation := backend.read(explain_missing_basis):
        yield explanation
    if status.pending_count and not health.workers:
        log_path = Home(backend.settings.home).get_log_path("worker")
        log_hint = f", or see {log_path}" if backend.settings.embedded else ""
        yield f"No worker is connected yet. Start them with `chandlery up`{log_hint}."
    for heartbeat in backend.read(load_heartbeats):
        if heartbeat.is_stalled:
            yield (
                f"The {heartbeat.program} process {heartbeat.process} has been inactive for "
                f"{heartbeat.inactive_seconds:.0f} s: it is suspended, or waits for a lock or a "
                "file system. Killing it loses nothing."
            )
