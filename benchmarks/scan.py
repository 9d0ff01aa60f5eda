"""The ratio scan against batched NumPy and Minuit, and nested selection against separate scans.

python -m benchmarks.scan           47 simulated supernovae, 9,506 ratios, four families
python -m benchmarks.scan --large   also one nested repeat on 500 and 5,000 supernovae
"""

import resource
import sys
from dataclasses import replace

import numpy as np
from llvmlite.binding import get_host_cpu_features

from benchmarks import harness
from benchmarks.ranking_samples import simulate_sample
from benchmarks.scan_baselines import (
    build_design,
    compute_delta_with_numpy,
    predict_with_minuit,
    predict_with_numpy,
    score_with_numpy,
)
from chandlery_pipelines.ranking.models import DEFAULT_FAMILIES
from chandlery_pipelines.ranking.run import rank
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.validation.folds import assign_folds
from chandlery_pipelines.ranking.validation.scoring import score_residuals

UNNESTED = Settings(nested=False)
NUMPY_BATCH_SIZE = 600
"""The batch size at which NumPy is fastest, as its arrays stay in the cache."""
MINUIT_CANDIDATE_COUNT = 8


def get_ratio_bins(sample, ranking, indices):
    bins, candidates = sample.spectra.bins, ranking.candidates
    return bins[candidates.left[indices]], bins[candidates.right[indices]]


def compare_with_numpy(sample, run, kernel_seconds):
    """Timed on every fourth candidate, and scaled to the whole scan."""
    folds = assign_folds(sample.names, UNNESTED.folds, UNNESTED.repeats)
    indices = np.arange(0, len(run.rankings[0].scores), 4)

    y, v, x, covariance = build_design(
        sample, "x1+c+Rc", *get_ratio_bins(sample, run.rankings[0], [0])
    )
    standard = predict_with_numpy(y, v, x[:2], covariance[:3, :3], folds)

    def score_batch(residuals, standard):
        wrms, sigma_pred = score_with_numpy(residuals**2, v[:, None])
        return wrms, sigma_pred, compute_delta_with_numpy(residuals, standard, v[:, None])

    def scan_family(ranking):
        scores = []
        for batch in np.array_split(indices, round(len(indices) / NUMPY_BATCH_SIZE)):
            arrays = build_design(sample, ranking.family, *get_ratio_bins(sample, ranking, batch))
            scores.append(
                np.mean(
                    [*map(score_batch, predict_with_numpy(*arrays, folds), standard, strict=True)],
                    axis=0,
                )
            )
        return np.hstack(scores)

    with np.errstate(all="ignore"):
        seconds, results = harness.measure_best_time(
            lambda: [scan_family(r) for r in run.rankings], repeats=2
        )
    for ranking, numpy_metrics in zip(run.rankings, results, strict=True):
        scores, wrms = ranking.scores[indices], numpy_metrics[0]
        kernel_metrics = np.array([scores["wrms"], scores["sigma_pred"], scores["delta"]])
        is_close = (abs(kernel_metrics - numpy_metrics) < 1e-4).all(axis=0)
        # Undamped Newton steps diverge for a few ratios that are pure noise.
        assert is_close[np.isfinite(wrms)].mean() > 0.99, ranking.family
        assert np.isnan(scores["wrms"]).sum() <= np.isnan(wrms).sum(), ranking.family
        assert is_close[(scores["rank"] > 0) & (scores["rank"] <= 100)].all(), ranking.family
    target = 50 if get_host_cpu_features().get("avx512f") else 40
    harness.report_speedup("Ratio scan", kernel_seconds, "batched NumPy", 4 * seconds, target)


def compare_with_minuit(sample, kernel_seconds):
    """Timed on one repeat of a few candidates, and scaled to the whole scan."""
    fold_indices = assign_folds(sample.names, UNNESTED.folds)[0]
    seconds = 0.0
    for ranking in rank(sample, settings=replace(UNNESTED, repeats=1)).rankings:
        ranks = np.linspace(1, 0.9 * len(ranking.scores), MINUIT_CANDIDATE_COUNT).round()
        indices = np.flatnonzero(np.isin(ranking.scores["rank"], ranks))
        y, v, x, covariance = build_design(
            sample, ranking.family, *get_ratio_bins(sample, ranking, indices)
        )
        for column, index in enumerate(indices):
            arguments = y, v, x[..., column], covariance[..., column], fold_indices
            fit_seconds, residuals = harness.measure_best_time(
                lambda arguments=arguments: predict_with_minuit(*arguments), repeats=1
            )
            assert abs(score_residuals(residuals, v).wrms - ranking.scores["wrms"][index]) < 1e-3
            seconds += fit_seconds * UNNESTED.repeats * len(ranking.scores) / len(indices)
    harness.report_speedup("Ratio scan", kernel_seconds, "a loop of Minuit fits", seconds, 20_000)


def compare_with_separate_scans(sample):
    """Each training set gets a 10-fold scan of its own: 110 scans a repeat and family."""
    kernel_seconds, _ = harness.measure_best_time(lambda: rank(sample))
    one_repeat = replace(UNNESTED, repeats=1)

    def scan_separately():
        rank(sample, settings=UNNESTED)
        for fold_indices in assign_folds(sample.names, UNNESTED.folds, UNNESTED.repeats):
            for fold in range(UNNESTED.folds):
                rank(sample.sort_by_name(fold_indices != fold), DEFAULT_FAMILIES, one_repeat)

    seconds, _ = harness.measure_best_time(scan_separately, repeats=1)
    harness.report_speedup("Default nested ranking", kernel_seconds, "separate scans", seconds, 2)


def measure_scaling():
    small, large = simulate_sample(500), simulate_sample(5000)
    one_repeat = Settings(repeats=1)
    small_seconds, _ = harness.measure_best_time(
        lambda: rank(small, settings=one_repeat), repeats=1
    )
    large_seconds, _ = harness.measure_best_time(
        lambda: rank(large, settings=one_repeat), repeats=1
    )
    harness.report_slowdown(
        "One nested repeat on 5,000 supernovae", large_seconds, "500", small_seconds, 10
    )
    unit = 2**20 if sys.platform == "darwin" else 2**10
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit:.0f} MB")


def main():
    sample = simulate_sample(47).sort_by_name()
    kernel_seconds, run = harness.measure_best_time(
        lambda: rank(sample, settings=UNNESTED), repeats=5
    )
    compare_with_numpy(sample, run, kernel_seconds)
    compare_with_minuit(sample, kernel_seconds)
    compare_with_separate_scans(sample)
    if "--large" in sys.argv:
        measure_scaling()


if __name__ == "__main__":
    main()
