"""Storing spectra beside ``numpy.loadtxt``, and the whole ingest beside a plain script."""

import multiprocessing
import signal
import tempfile
import warnings
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
from sqlalchemy import text
from threadpoolctl import threadpool_limits

from benchmarks import salt
from benchmarks.harness import (
    get_real_data_directory,
    measure_best_time,
    report_duration,
    report_slowdown,
    report_speedup,
)
from benchmarks.resources import measure_usage
from benchmarks.surveys import create_temporary_survey
from chandlery.backend import Backend
from chandlery.ingest.pipeline import ingest_paths
from chandlery.servers import lifecycle
from chandlery.settings import Settings
from chandlery_pipelines.lightcurves.bands import compute_effective_wavelength
from chandlery_pipelines.lightcurves.salt.model import build_sncosmo_source
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import write_programme
from tests.fixtures.real import build_loading_steps


def load_with_numpy(paths):
    loaded_count = 0
    for path in paths:
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            loaded_count += np.loadtxt(path).ndim == 2
    return loaded_count


def benchmark_storage(directory, pattern):
    baseline, loaded_count = measure_best_time(
        lambda: load_with_numpy(sorted(directory.rglob(pattern)))
    )
    seconds = min(_measure_storage(directory, loaded_count) for _ in range(3))
    report_slowdown(
        f"Storing {loaded_count:,} text spectra", seconds, "numpy.loadtxt", baseline, limit=3
    )


def _measure_storage(directory, expected_count):
    # With only a database URL, a client starts no worker, so nothing is derived meanwhile.
    with create_temporary_survey(start_workers=False) as survey:
        backend = Backend(Settings(database_url=lifecycle.ensure_database(survey.settings)))
        seconds, _ = measure_best_time(
            lambda: ingest_paths(backend, [directory], ReadOptions()), repeats=1
        )
        with backend.begin() as conn:
            assert conn.scalar(text("SELECT count(*) FROM survey.spectrum")) >= expected_count
        backend.close()
    return seconds


@cache
def _load_salt_source(directory):
    return build_sncosmo_source(salt.read_files(directory / "salt/salt2-4.tar.gz")[0].model)


def _run_baseline_half(directory, offset):
    """Run half of the baseline script. It uses Chandlery's readers, which favors it."""
    threadpool_limits(1)
    load_with_numpy(sorted((directory / "cfa").rglob("*.flm"))[offset::2])
    for case in list(salt.load_real_cases(directory))[offset::2]:
        rest_wavelengths = {
            band.name: compute_effective_wavelength(band) / (1 + case.z)
            for band in case.curve.bands
        }
        bands = [name for name, wave in rest_wavelengths.items() if 3900 <= wave <= 7000]
        with suppress(Exception):  # sncosmo fails on some light curves, in many ways
            salt.fit_with_sncosmo(
                *salt.build_sncosmo_inputs(_load_salt_source(directory), case, bands)
            )


def run_baseline_script(directory):
    # The pool ends its processes with SIGTERM, so they must not inherit the benchmark's handler.
    restore_sigterm = partial(signal.signal, signal.SIGTERM, signal.SIG_DFL)
    with multiprocessing.get_context("fork").Pool(2, restore_sigterm) as pool:
        pool.starmap(_run_baseline_half, [(directory, 0), (directory, 1)])


def run_steps(survey, steps):
    for step in steps:
        survey.run_cli(*step, expected_statuses=(0, 1))


def benchmark_full_ingest(directory):
    steps = build_loading_steps(directory)
    no_wait_steps = [steps[0], *((*step, "--no-wait") for step in steps[1:-1]), steps[-1]]
    with create_temporary_survey() as survey:
        wait_once_seconds, _ = measure_best_time(
            lambda: run_steps(survey, no_wait_steps), repeats=1
        )
    with create_temporary_survey() as survey:
        wait_each = measure_usage([survey], lambda: run_steps(survey, steps))
        repeat_seconds, _ = measure_best_time(lambda: run_steps(survey, steps), repeats=1)
    baseline_seconds, _ = measure_best_time(lambda: run_baseline_script(directory), repeats=1)
    report_speedup(
        "The real survey, waiting at the end",
        wait_once_seconds,
        "a two-process script",
        baseline_seconds,
        3,
    )
    report_speedup(
        "The real survey, waiting at each step",
        wait_each.seconds,
        "that script",
        baseline_seconds,
        5,
    )
    report_duration("The same commands again", repeat_seconds)
    for role, seconds in wait_each.cpu_seconds.items():
        report_duration(f"CPU time when waiting at each step: {role}", seconds)


def main():
    if directory := get_real_data_directory():
        benchmark_storage(directory / "cfa", "*.flm")
        benchmark_full_ingest(directory)
    else:
        with tempfile.TemporaryDirectory() as temporary_directory:
            benchmark_storage(
                write_programme(Path(temporary_directory), Design(500, 5, 0)).spectra, "*.txt"
            )


if __name__ == "__main__":
    main()
