"""The time, CPU time and peak memory of an operation, for each role of process."""

import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import psutil

from chandlery.servers.home import Home
from chandlery.servers.supervisor import Supervisor

SERVER_ROLES = ("database", "worker", "web")
_SAMPLE_INTERVAL_SECONDS = 0.05
_SAMPLES_PER_LISTING = 10


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: Counter
    """By role: one of `SERVER_ROLES`, "command" for child processes, or "Python" for this one."""
    peak_megabytes: Counter
    """The largest sampled RSS of one process, by role. PostgreSQL's includes shared buffers."""


def measure_usage(surveys, operation):
    """Call ``operation``, and measure it in this process, its children and the servers."""
    servers = _list_servers(surveys)
    peaks, stop_event = Counter(), threading.Event()
    processes = _list_processes(servers)

    def record_memory():
        for role, process in processes:
            with suppress(psutil.Error):
                peaks[role] = max(peaks[role], process.memory_info().rss >> 20)

    def sample_memory():
        sample_index = 0
        while not stop_event.wait(_SAMPLE_INTERVAL_SECONDS):
            if sample_index % _SAMPLES_PER_LISTING == 0:
                processes[:] = _list_processes(servers)
            record_memory()
            sample_index += 1

    initial_cpu_seconds = _sum_cpu_seconds(servers)
    sampler = threading.Thread(target=sample_memory)
    sampler.start()
    try:
        start = time.perf_counter()
        operation()
        seconds = time.perf_counter() - start
    finally:
        stop_event.set()
        sampler.join()
    record_memory()
    return Usage(seconds, _sum_cpu_seconds(servers) - initial_cpu_seconds, peaks)


def _list_servers(surveys):
    """List the role and the top process of each running server."""
    supervisors = [Supervisor(Home(survey.settings.home)) for survey in surveys]
    return [
        (role, psutil.Process(supervisor.get_pid(role)))
        for supervisor in supervisors
        for role, state in supervisor.get_states().items()
        if role in SERVER_ROLES and state in ("running", "starting")
    ]


def _list_server_processes(servers):
    processes = []
    for role, server in servers:
        with suppress(psutil.Error):  # `migrate` replaces the workers
            processes += [(role, process) for process in (server, *server.children())]
    return processes


def _list_processes(servers):
    benchmark = psutil.Process()
    commands = [("command", process) for process in benchmark.children(recursive=True)]
    return [("Python", benchmark), *commands, *_list_server_processes(servers)]


def _sum_cpu_seconds(servers):
    own_times = psutil.Process().cpu_times()
    seconds = Counter(command=own_times.children_user + own_times.children_system)
    for role, process in _list_server_processes(servers):
        with suppress(psutil.Error):
            seconds[role] += sum(process.cpu_times()[:4])  # with its finished children
    return seconds
