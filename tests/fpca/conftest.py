import time

import pytest

from chandlery.api.survey import Survey
from chandlery.registry.tasks import run_pending_tasks
from chandlery.work import queue


class LocalSurvey(Survey):
    """Runs pending tasks in this process, which is faster than starting workers."""

    def __init__(self, backend):
        self.backend = backend
        backend.wake_workers = lambda: None

    def wait(self):
        # Workers that earlier tests started may claim some of the tasks.
        while (
            run_pending_tasks(self.backend)
            or self.backend.run_with_retry(queue.get_backlog).pending_count
        ):
            time.sleep(0.01)


@pytest.fixture(scope="session")
def new_survey(reset_survey):
    return lambda: LocalSurvey(reset_survey())
