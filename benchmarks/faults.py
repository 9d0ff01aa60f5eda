"""A fault campaign: each process is killed, and separately frozen, while the survey is at work.

Nothing restarts or retries on the service's behalf. At the end the survey is compared with one
that loaded the same files undisturbed. It takes half an hour, so it runs only when named.
"""

import contextlib
import random
import shutil
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import httpx2
import psutil
from sqlalchemy import text

from chandlery.backend import Backend
from chandlery.ingest.pipeline import ingest_paths
from chandlery.lightcurves.model_ingest import add_model
from chandlery.operations.inbox.directory import list_pending_files
from chandlery.servers import broker_queue, lifecycle
from chandlery.servers.home import Home
from chandlery.servers.supervisor import Supervisor
from chandlery.settings import Settings
from chandlery.supernovae.invalidation import enqueue_supernovae
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import write_programme
from tests.fixtures.servers import has_exited, wait_until
from tests.fixtures.survey import fetch_survey_state

TARGETS = ("broker", "database", "worker", "child", "scheduler", "web")
STALL_SECONDS = 60
LONG_FREEZE_SECONDS = 70
RECOVERY_TIMEOUT_SECONDS = 240


@dataclass(frozen=True)
class Fault:
    target: str
    freeze_seconds: float | None = None
    """None for a kill."""

    @property
    def action(self):
        return "kill" if self.freeze_seconds is None else "freeze"


@dataclass(frozen=True)
class FaultResult:
    fault: Fault
    was_busy: bool
    """Whether a task was running just before the signal."""
    backlog_seconds: float
    """From the signal until the queue was empty."""
    stalled_health: list[bool]
    """Whether /health was ok, at each request while the backlog was older than `STALL_SECONDS`."""


def plan_faults(rng, count, long_freeze_count, max_freeze_seconds=4):
    """Return `count` kills and `count` freezes of each target, in random order."""
    faults = []
    for target in TARGETS:
        durations = [LONG_FREEZE_SECONDS] * long_freeze_count
        durations += [rng.uniform(0.2, max_freeze_seconds) for _ in range(count - len(durations))]
        faults += [Fault(target)] * count + [Fault(target, seconds) for seconds in durations]
    rng.shuffle(faults)
    return faults


class Campaign:
    """Starts a service in the home of `settings`, and signals only that service's processes."""

    def __init__(self, settings, programme, rng):
        self.rng = rng
        self.inbox = lifecycle.get_inbox_directory(settings)
        self.supervisor = Supervisor(Home(settings.home))
        self.health_url = f"{lifecycle.start_all_services(settings)}/health"
        self.http = httpx2.Client(timeout=8, trust_env=False)
        # Given URLs, a client cannot start a server.
        urls = {
            "database_url": lifecycle.ensure_database(settings),
            "broker_url": lifecycle.ensure_workers(settings),
        }
        self.backend = Backend(settings.model_copy(update=urls))
        add_model(self.backend, programme.model)
        ingest_paths(self.backend, [programme.catalog], ReadOptions())
        self.files = sorted([*programme.photometry.iterdir(), *programme.spectra.iterdir()])
        rng.shuffle(self.files)

    def run_faults(self, faults):
        """Yield the result of each fault, and then wait until all is loaded and healthy."""
        with contextlib.closing(self.backend), self.http:
            wait_until(self.is_healthy, RECOVERY_TIMEOUT_SECONDS)
            for index, fault in enumerate(faults):
                yield self.run_fault(fault, self.files[index :: len(faults)])
            wait_until(lambda: not any(list_pending_files(self.inbox)), RECOVERY_TIMEOUT_SECONDS)
            self.wait_for_empty_queue()
            wait_until(self.is_healthy, RECOVERY_TIMEOUT_SECONDS)

    def run_fault(self, fault, files):
        processes = wait_until(lambda: self.find_processes(fault), RECOVERY_TIMEOUT_SECONDS)
        # Each file arrives through the inbox, through a client, or through both at once.
        routes = {
            file: self.rng.choice([{"inbox"}, {"client"}, {"inbox", "client"}]) for file in files
        }
        for file in (file for file in files if "inbox" in routes[file]):
            shutil.copy(file, self.inbox)
        client_files = [file for file in files if "client" in routes[file]]
        self.request_recomputation()
        with ThreadPoolExecutor() as executor:
            upload = executor.submit(ingest_paths, self.backend, client_files, ReadOptions())
            was_busy = self.wait_for_running_task()
            if fault.target == "child":
                processes = [self.choose_busy_process(processes)]
            start_time = time.monotonic()
            send_signal(processes, "kill" if fault.action == "kill" else "suspend")
            recovered = threading.Event()
            monitor = executor.submit(self.monitor_fault, fault, processes, recovered)
            try:
                self.request_recomputation()
                upload.result()
                self.wait_for_empty_queue()
                backlog_seconds = time.monotonic() - start_time
            finally:
                recovered.set()
        if fault.action == "kill":
            wait_until(lambda: all(map(has_exited, processes)))
        if fault.target == "broker":
            self.wait_for_consumer()
        return FaultResult(fault, was_busy, backlog_seconds, monitor.result())

    def monitor_fault(self, fault, processes, recovered):
        """Sample /health during a stall of over a minute, and end a freeze when it is due."""
        start_time = time.monotonic()
        end_time = start_time + (fault.freeze_seconds or RECOVERY_TIMEOUT_SECONDS)
        samples = []
        try:
            recovered.wait(min(STALL_SECONDS, end_time - start_time))
            while not recovered.is_set() and time.monotonic() < end_time:
                samples.append(self.is_healthy())
                recovered.wait(1)
            if fault.action == "freeze":
                time.sleep(max(0, end_time - time.monotonic()))
        finally:
            if fault.action == "freeze":
                send_signal(processes, "resume")
        return samples

    def find_processes(self, fault):
        pid = self.supervisor.get_pid("worker" if fault.target == "child" else fault.target)
        with contextlib.suppress(psutil.NoSuchProcess):
            if pid and not has_exited(process := psutil.Process(pid)):
                children = [child for child in process.children() if not has_exited(child)]
                if fault.target == "child":
                    return children
                # Some kills leave PostgreSQL's children to notice that their parent has died.
                if fault.target == "database" and (fault.freeze_seconds or self.rng.random() < 0.5):
                    return [process, *children]
                return [process]
        return []

    def choose_busy_process(self, processes):
        def sum_cpu_times():
            return [0 if has_exited(p) else sum(p.cpu_times()[:2]) for p in processes]

        before = sum_cpu_times()
        time.sleep(0.03)
        usage = [end - start for start, end in zip(before, sum_cpu_times(), strict=True)]
        return processes[usage.index(max(usage))]

    def request_recomputation(self):
        """Invalidate all derived data of a few supernovae."""

        def invalidate_derivations(conn):
            query = text("SELECT supernova_id FROM store.supernova ORDER BY 1")
            supernova_ids = self.rng.sample(conn.scalars(query).all(), 3)
            conn.execute(
                text("UPDATE store.derivation SET fingerprint = '' WHERE supernova_id = ANY(:ids)"),
                {"ids": supernova_ids},
            )
            enqueue_supernovae(conn, supernova_ids)

        self.backend.run_with_retry(invalidate_derivations)
        self.backend.wake_workers()

    def count_tasks(self, condition="true"):
        query = text(f"SELECT count(*) FROM survey.work WHERE {condition}")
        return self.backend.run_with_retry(lambda conn: conn.scalar(query))

    def wait_for_running_task(self):
        """Return at a random moment after a task has started, and whether it is still running."""
        deadline = time.monotonic() + RECOVERY_TIMEOUT_SECONDS
        while self.count_tasks() and not self.count_tasks("state = 'running'"):
            assert time.monotonic() < deadline, "no task has started"
            time.sleep(0.01)
        time.sleep(self.rng.uniform(0, 0.05))
        return self.count_tasks("state = 'running'") > 0

    def wait_for_empty_queue(self):
        wait_until(lambda: self.count_tasks() == 0, RECOVERY_TIMEOUT_SECONDS)

    def wait_for_consumer(self):
        """The workers' timers would hide a worker that no longer receives messages."""
        url = self.backend.settings.broker_url
        wait_until(lambda: broker_queue.get_queue_depth(url) is not None)
        self.backend.wake_workers()
        wait_until(lambda: broker_queue.get_queue_depth(url) == 0, RECOVERY_TIMEOUT_SECONDS)

    def is_healthy(self):
        try:
            return self.http.get(self.health_url).is_success
        except httpx2.TransportError:
            return False


def send_signal(processes, method):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            getattr(process, method)()


def load_undisturbed(backend, programme):
    add_model(backend, programme.model)
    ingest_paths(backend, [programme.data], ReadOptions())
    backend.wait_for_workers()
    return fetch_survey_state(backend)


@contextlib.contextmanager
def open_backend():
    with tempfile.TemporaryDirectory(prefix="chandlery-faults-", dir="/tmp") as home:
        settings = Settings(workers=2, downloads=False, inbox_settle_seconds=1)
        backend = Backend(settings.copy_isolated(Path(home)))
        try:
            yield backend
        finally:
            backend.close()
            lifecycle.stop_all_services(backend.settings)


def print_summary(results):
    print("target     action  faults  under load  longest backlog  stalls  health ok in a stall")
    for target in TARGETS:
        for action in ("kill", "freeze"):
            group = [r for r in results if (r.fault.target, r.fault.action) == (target, action)]
            samples = [sample for result in group for sample in result.stalled_health]
            print(
                f"{target:10} {action:7} {len(group):6} {sum(r.was_busy for r in group):11} "
                f"{max(r.backlog_seconds for r in group):14.1f} s "
                f"{sum(bool(r.stalled_health) for r in group):7}  {sum(samples)} of {len(samples)}"
            )


def main(count=20, long_freeze_count=2, seed=1):
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as directory:
        # Too few for an FPCA basis, whose training set would depend on the order of arrival.
        programme = write_programme(Path(directory), Design(supernovae=24))
        with open_backend() as backend:
            expected_state = load_undisturbed(backend, programme)
        with open_backend() as backend:
            campaign = Campaign(backend.settings, programme, rng)
            results = []
            for result in campaign.run_faults(plan_faults(rng, count, long_freeze_count)):
                results.append(result)
                print(len(results), result, file=sys.stderr, flush=True)
            is_equal = fetch_survey_state(backend) == expected_state
    print_summary(results)
    print(f"Equal to the undisturbed survey: {is_equal}")
    if not is_equal or any(any(result.stalled_health) for result in results):
        sys.exit(1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
