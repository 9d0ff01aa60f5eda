"""Health and status as Prometheus gauges, read from the database at each scrape."""

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from chandlery.backend import Backend
from chandlery.operations import health, status
from chandlery.work.heartbeat import load_heartbeats

CONTENT_TYPE = CONTENT_TYPE_LATEST

# Listed so that a state without problems reports zero, which lets its alert clear.
_PROBLEM_STATES = ("refused", "conflict", "suspect", "waiting", "impossible", "crashed", "parked")


def render_metrics(backend: Backend) -> bytes:
    registry = CollectorRegistry()

    def create_gauge(name: str, description: str, *labels: str) -> Gauge:
        return Gauge(name, description, labels, namespace="chandlery", registry=registry)

    service_health = health.check_health(backend)
    up = create_gauge("up", "Whether a component of the service responds.", "part")
    for component in (*health.COMPONENTS, "progress"):
        up.labels(component).set(getattr(service_health, component))
    if service_health.database:
        survey_status = status.load_status(backend)
        stored = create_gauge("stored", "Stored items, by kind.", "kind")
        for kind, count in survey_status.stored.items():
            stored.labels(kind).set(count)
        problems = create_gauge("problems", "Rows of survey.problem.", "state")
        for state, count in {
            **dict.fromkeys(_PROBLEM_STATES, 0),
            **survey_status.problems_by_state,
        }.items():
            problems.labels(state).set(count)
        create_gauge("owed_work", "Tasks that are queued or running.").set(
            survey_status.pending_count
        )
        create_gauge("oldest_owed_seconds", "Age of the oldest pending task.").set(
            survey_status.oldest_pending_seconds or 0
        )
        create_gauge("queue_depth", "Messages queued in the broker.").set(
            survey_status.queue_depth or 0
        )
        create_gauge("oldest_runnable_seconds", "Age of the oldest task that could start.").set(
            service_health.oldest_runnable_seconds or 0
        )
        heartbeat_age = create_gauge(
            "heartbeat_age_seconds", "Time since a process's last heartbeat.", "program", "process"
        )
        for heartbeat in backend.read(load_heartbeats):
            heartbeat_age.labels(heartbeat.program, heartbeat.process).set(
                heartbeat.heartbeat_age_seconds
            )
    return generate_latest(registry)
