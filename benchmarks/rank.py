"""The default ranking of 5,000 supernovae against commit 8209137. Another size can be given.

CHANDLERY_TEST_RELEASED names the Python of an environment that has that commit. Without it, the
commit's code comes from the git history and runs in this environment. The sample has no signal, so
that many ratios nearly tie, and the bound excludes fewest of them.
"""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import measure_best_time, report_speedup
from benchmarks.ranking_samples import get_range_around_signal, simulate_sample
from chandlery.ranking.execution.evaluation import compute_results
from chandlery.ranking.request import RunRequest, RunType, build_selection
from chandlery.ranking.runs.storage import FrozenRequest
from chandlery.samples.cuts import Cuts
from chandlery_pipelines.ranking.results import METRIC_NAMES
from chandlery_pipelines.ranking.run import rank
from chandlery_pipelines.ranking.storage.sample_format import serialize_sample
from chandlery_pipelines.ranking.validation.folds import MIN_LARGE_SAMPLE_SIZE

RELEASED_COMMIT = "8209137"
BENCHMARK_DIRECTORY = Path(__file__).parent


def run_released_ranking(warm_up_sample, sample, directory):
    """Return the arrays that `released_rank` saves."""
    python = os.environ.get("CHANDLERY_TEST_RELEASED")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA")}
    environment["OPENBLAS_NUM_THREADS"] = "1"
    if python is None:
        command = "git", "-C", BENCHMARK_DIRECTORY.parent, "archive", f"{RELEASED_COMMIT}:pipelines"
        with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command))) as archive:
            archive.extractall(directory)
        python, environment["PYTHONPATH"] = sys.executable, str(directory)
    paths = [directory / f"{name}.npz" for name in ("warm_up", "sample", "output")]
    paths[0].write_bytes(serialize_sample(warm_up_sample))
    paths[1].write_bytes(serialize_sample(sample))
    script = BENCHMARK_DIRECTORY / "released_rank.py"
    subprocess.run([python, "-P", script, *paths], env=environment, check=True)
    return dict(np.load(paths[2]))


def check_agreement(run, released):
    scores, expected = np.array([ranking.scores for ranking in run.rankings]), released["scores"]
    for name in "status", "wins":
        assert (scores[name] == expected[name]).all(), name
    assert ((scores["rank"] == 1) == (expected["rank"] == 1)).all()
    nested_residuals = [ranking.nested.residuals for ranking in run.rankings]
    np.testing.assert_allclose(nested_residuals, released["nested_residuals"], atol=1e-9)
    spread_difference = np.nanmax(abs(scores["gamma_spread"] / expected["gamma_spread"] - 1))
    difference = max(
        np.nanmax(abs(scores[name] - expected[name]))
        for name in METRIC_NAMES
        if name != "gamma_spread"
    )
    print(
        f"The winners and nested residuals are the same. Scores differ by up to {difference:.1g}, "
        f"and gamma_spread by {spread_difference:.2%}."
    )
    assert difference < 1e-4
    assert spread_difference < 0.01


def freeze_default_request(sample):
    """Return what `chandlery rank` computes: the ratio families, and x1+c+spectrum beside them."""
    main_request, companion = RunRequest(build_selection(RunType.RANK, (), {}), Cuts()).split()
    companion_sample = simulate_sample(len(sample), wave_range=(3800, 7000))
    frozen_companion = FrozenRequest(companion, companion_sample, {}, "Simulated.", ())
    return FrozenRequest(main_request, sample, {}, "Simulated.", (), frozen_companion)


def main():
    sample = simulate_sample(int(sys.argv[1]) if sys.argv[1:] else 5000)
    warm_up_sample = simulate_sample(MIN_LARGE_SAMPLE_SIZE, wave_range=get_range_around_signal(3))
    with tempfile.TemporaryDirectory() as directory:
        released = run_released_ranking(warm_up_sample, sample, Path(directory))
    baseline = f"commit {RELEASED_COMMIT}", float(released["seconds"])
    frozen = freeze_default_request(sample)
    with threadpool_limits(1):
        rank(warm_up_sample)
        seconds, run = measure_best_time(lambda: rank(sample), repeats=1)
        check_agreement(run, released)
        report_speedup(f"The ratio families on {len(sample):,} supernovae", seconds, *baseline, 10)
        seconds, _ = measure_best_time(lambda: compute_results(frozen), repeats=1)
    report_speedup("The same with x1+c+spectrum and added repeats", seconds, *baseline, 10)


if __name__ == "__main__":
    main()
