"""`ingest` and `rank` on 1, 2 and 4 workers that share only the two URLs, each in its own home.

The number of supernovae can be given as an argument.
"""

import sys
import time
from contextlib import ExitStack, contextmanager

from benchmarks.harness import format_duration, print_header, print_row
from benchmarks.resources import measure_usage
from benchmarks.surveys import create_temporary_survey, open_programme
from chandlery.servers import lifecycle
from chandlery.servers.home import Home
from chandlery.servers.supervisor import Supervisor
from chandlery.work.heartbeat import load_heartbeats

WORKER_COUNTS = (1, 2, 4)
STARTUP_TIMEOUT_SECONDS = 120


@contextmanager
def start_cluster(worker_count):
    """Yield a survey with only a database and a broker, then one for each worker."""
    with ExitStack() as stack:
        host = stack.enter_context(create_temporary_survey(start_workers=False, workers=1))
        urls = {
            "broker_url": lifecycle.ensure_workers(host.settings),
            "database_url": lifecycle.ensure_database(host.settings),
        }
        Supervisor(Home(host.settings.home)).stop_program("worker")
        machines = [
            stack.enter_context(create_temporary_survey(start_workers=False, workers=1, **urls))
            for _ in range(worker_count)
        ]
        for machine in machines:
            lifecycle.start_all_services(machine.settings)
            for name in ("web", "scheduler"):
                Supervisor(Home(machine.settings.home)).stop_program(name)
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while sum(b.program == "worker" for b in host.backend.read(load_heartbeats)) < worker_count:
            assert time.monotonic() < deadline, "a worker did not start"
            time.sleep(0.2)
        yield host, *machines


def measure_cluster(worker_count, programme):
    """Print a row for each command, and return the ranking."""
    with start_cluster(worker_count) as surveys:
        client = surveys[1]
        client.run_cli("models", "add", programme.model)
        for command in (("ingest", programme.data), ("rank", "--workers")):
            usage = measure_usage(surveys, lambda command=command: client.run_cli(*command))
            cpu_seconds = [usage.cpu_seconds[role] for role in ("worker", "database", "command")]
            shares = [f"{s:.1f} s ({s / sum(cpu_seconds):.0%})" for s in cpu_seconds]
            print_row(f"`{command[0]}`", worker_count, format_duration(usage.seconds), *shares)
            client.wait_until_idle()
        query = "SELECT model, wrms, nested_wrms FROM survey.ranking WHERE rank = 1 ORDER BY 1, 2"
        return client.run_cli("sql", query, "--format=csv")


def main():
    supernova_count = int(sys.argv[1]) if sys.argv[1:] else 500
    print(f"{supernova_count:,} supernovae")
    print_header("Command", "Workers", "Time", "Workers' CPU", "Database's", "Client's")
    with open_programme(supernova_count) as programme:
        rankings = {measure_cluster(worker_count, programme) for worker_count in WORKER_COUNTS}
    assert len(rankings) == 1, "the ranking depends on the number of workers"


if __name__ == "__main__":
    main()
