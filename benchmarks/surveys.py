"""Surveys for the benchmarks, each with its own servers in a temporary directory."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import text

from benchmarks.harness import exit_on_sigterm
from chandlery.backend import Backend
from chandlery.servers import lifecycle
from chandlery.settings import ENVIRONMENT_PREFIX, Settings
from chandlery.work import queue, task_types
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import Programme, write_programme
from tests.fixtures.survey import build_spectrum_text

CHANDLERY = Path(sys.executable).with_name("chandlery")


@dataclass
class BenchmarkSurvey:
    settings: Settings
    backend: Backend

    def run_command(self, *command, expected_statuses=(0,)):
        """Run a program against this survey, and return its stdout."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith(ENVIRONMENT_PREFIX)}
        environment |= self.settings.to_environment()
        process = subprocess.run(
            list(map(str, command)), env=environment, capture_output=True, text=True
        )
        assert process.returncode in expected_statuses, process.stderr
        return process.stdout

    def run_cli(self, *arguments, **options):
        return self.run_command(CHANDLERY, *arguments, **options)

    def ingest_programme(self, programme):
        self.run_cli("models", "add", programme.model)
        self.run_cli("ingest", programme.data)

    def wait_until_idle(self):
        """Wait for all tasks, including the background ones that no command waits for."""
        query = text("SELECT EXISTS (SELECT FROM survey.work WHERE state <> 'parked')")
        while self.backend.read(lambda conn: conn.scalar(query)):
            time.sleep(0.05)


@contextmanager
def create_temporary_survey(start_workers=True, **overrides):
    """Yield an empty survey, by default with workers that have finished starting."""
    exit_on_sigterm()
    # Not TMPDIR, which root's servers may be unable to enter.
    with tempfile.TemporaryDirectory(prefix="chandlery-bench-", dir="/tmp") as home:
        settings = (
            Settings()
            .copy_isolated(Path(home))
            .model_copy(update={"downloads": False, **overrides})
        )
        backend = Backend(settings)
        try:
            target_ids = [0] if start_workers else []
            backend.run_with_retry(
                lambda conn: queue.enqueue_tasks(conn, task_types.SUPERNOVA, target_ids)
            )
            backend.wait_for_workers()
            yield BenchmarkSurvey(settings, backend)
        finally:
            try:
                backend.close()
                lifecycle.stop_all_services(settings)
            finally:
                lifecycle.stop_all_services(settings)  # in case SIGTERM interrupted the first call


@contextmanager
def open_programme(supernova_count):
    """Yield a simulated programme: for each supernova, 48 points and 3 spectra of 369 pixels.

    Its files are kept for later runs in the directory that BENCHMARK_CACHE names, if it is set.
    """
    design = Design(supernova_count, spectra=3, points=48, seed=7)
    with tempfile.TemporaryDirectory() as temporary_directory:
        cache_directory = Path(os.environ.get("BENCHMARK_CACHE", temporary_directory))
        programme = Programme(cache_directory / str(supernova_count), design)
        if not programme.catalog.exists():  # which is written last
            write_programme(programme.directory, design, pixel_stride=4)
        yield programme


class NewFileWriter:
    """Writes a file that is new to the survey, at each call."""

    def __init__(self, directory, name, t0):
        self.directory, self.name, self.days = directory, name, itertools.count(t0 + 5.25)

    def write_spectrum(self):
        return self._write_file(build_spectrum_text(self.name, next(self.days), wave=(3500, 9000)))

    def write_point(self):
        row = f"{self.name},extra,{next(self.days)},bessellb,17,0.5"
        return self._write_file(f"name,instrument,mjd,band,mag,mag_err\n{row}\n")

    def _write_file(self, content):
        path = self.directory / f"new-{next(self.days)}.txt"
        path.write_text(content)
        return path
