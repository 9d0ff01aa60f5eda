"""How often the queue is polled, and the periodic jobs that workers run when they are due."""

from dataclasses import dataclass

SWEEP_INTERVAL_SECONDS = 10
"""Between the scheduler's wake-up messages."""
POLL_INTERVAL_SECONDS = 5
"""Between the polls that each worker process makes without any message."""


@dataclass(frozen=True)
class PeriodicJob:
    """A service function, given as "module:function", that takes a Backend.

    It may run late, twice or in two workers at once, so the database must decide what is due.
    """

    name: str
    interval_seconds: float
    function: str


PERIODIC_JOBS = [
    PeriodicJob("inbox", 10, "chandlery.operations.inbox.polling:poll_inbox"),
    PeriodicJob("schedules", 5, "chandlery.ranking.scheduling.schedules:enqueue_due_schedules"),
    PeriodicJob("staged files", 600, "chandlery.operations.uploads.staging:delete_expired_files"),
]
