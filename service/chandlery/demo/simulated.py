"""The simulated part of the demo: a follow-up programme, from files to a ranking."""

from collections.abc import Callable

from chandlery.backend import Backend
from chandlery.demo.home import read_start_mjd
from chandlery.ingest.pipeline import ingest_paths
from chandlery.ingest.report import summarize_ingest
from chandlery.lightcurves.model_ingest import add_model
from chandlery.ranking.execution.evaluation import evaluate_models
from chandlery.ranking.request import RunType
from chandlery.results.table import ResultTable
from chandlery.samples.cuts import Cuts
from chandlery.samples.saved import save_sample
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.simulation.design import FEATURE_WAVE, FEATURE_WIDTH, Design
from chandlery_pipelines.simulation.files import Programme, write_programme

SAMPLE_NAME = "maximum"
FAMILY = "x1+c+Rc"
"""The family that should detect the feature, which correlates with the residual of x1+c."""


def write_demo_programme(backend: Backend) -> Programme:
    """Write a programme that is still in progress, so that some supernovae are current targets."""
    today = read_start_mjd(backend.settings)
    design = Design(supernovae=70, last_peak=today + 4, days=250, until=today)
    return write_programme(backend.settings.home / "simulation", design)


def ingest_programme(
    backend: Backend, programme: Programme, wait: Callable[[Backend], None]
) -> ResultTable:
    """Ingest ``programme``, call ``wait`` for the derived data, and summarize the result."""
    add_model(backend, programme.model)
    with backend.begin() as conn:
        save_sample(conn, SAMPLE_NAME, Cuts())
    result = ingest_paths(backend, [programme.data], ReadOptions())
    wait(backend)
    return backend.run_with_retry(lambda conn: summarize_ingest(conn, result))


def rank_flux_ratios(backend: Backend, on_progress: Callable[[int, int], None]) -> ResultTable:
    """Rank every flux ratio on the saved sample, and return the best two of each family."""
    options = {"repeats": 2}  # A fifth of the default, which suffices for so strong a feature.
    return evaluate_models(
        backend, RunType.RANK, (), options, SAMPLE_NAME, top=2, progress=on_progress
    ).table


def describe_best_ratio(leaderboard: ResultTable) -> str:
    """State whether the best ratio of ``FAMILY`` has a bin on the planted feature."""
    model = next(row["model"] for row in leaderboard.to_records() if row["family"] == FAMILY)
    waves = map(int, model.split("_")[1:])
    is_detected = any(abs(wave - FEATURE_WAVE) <= 2 * FEATURE_WIDTH for wave in waves)
    outcome = "found" if is_detected else "missed"
    return f"The scan {outcome} the planted feature at {FEATURE_WAVE:.0f} Å: its best is {model}."
