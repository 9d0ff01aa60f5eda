"""Processes are killed or frozen, and the service recovers without intervention."""

import random

import psutil
import pytest
import redis

from benchmarks import faults
from chandlery.backend import Backend
from chandlery.servers import lifecycle
from chandlery.servers.home import Home
from chandlery.servers.supervisor import Supervisor
from chandlery.supernovae.invalidation import enqueue_all_supernovae
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import write_programme
from tests.fixtures.servers import wait_until
from tests.fixtures.survey import build_spectrum_text, fetch_rows, fetch_survey_state


def test_killing_and_freezing_each_process_leaves_the_same_final_state(backend, new_home, tmp_path):
    programme = write_programme(tmp_path, Design(supernovae=9))
    expected_state = faults.load_undisturbed(backend, programme)

    rng = random.Random(1)
    settings = new_home(inbox_settle_seconds=0.1)  # with the durable settings that users have
    plan = faults.plan_faults(rng, count=1, long_freeze_count=0, max_freeze_seconds=1)
    results = list(faults.Campaign(settings, programme, rng).run_faults(plan))

    assert len(results) == 12
    disturbed = Backend(settings)
    assert fetch_rows(disturbed, "SELECT count(*) FROM store.spectrum") == [(27,)]
    assert fetch_survey_state(disturbed) == expected_state
    disturbed.close()


def test_a_worker_acknowledges_messages_without_the_broker(backend, settings):
    """An emulated acknowledgement is a ZADD and a ZREM, and a failed one can stop the consumer."""
    backend.wake_workers()
    url = lifecycle.ensure_workers(settings).replace("redis+socket", "unix")
    with redis.Redis.from_url(url) as client:
        wait_until(lambda: client.llen("celery") == 0)
        assert {"cmdstat_brpop", "cmdstat_zadd"} & client.info("commandstats").keys() == {
            "cmdstat_brpop"
        }


@pytest.fixture
def frozen_broker(backend, cli, write, settings):
    """A survey with one spectrum, whose Redis accepts connections but never responds."""
    assert cli("ingest", write("a.txt", build_spectrum_text())).code == 0
    broker = psutil.Process(Supervisor(Home(settings.home)).get_pid("broker"))
    broker.suspend()
    yield
    broker.resume()


@pytest.mark.usefixtures("frozen_broker")
def test_tasks_complete_and_clients_return_while_the_broker_is_frozen(backend):
    backend.write(enqueue_all_supernovae)  # which tries to send a message
    wait_until(lambda: fetch_rows(backend, "SELECT * FROM survey.work") == [])
