"""The cross-validation of ``x1+c+spectrum``, against scikit-learn's Gaussian process.

Both maximize a likelihood over A and σ_int on the same remainders. scikit-learn has no restricted
likelihood, so its M, α and β get a wide Gaussian prior, which is nearly equivalent. Both use
the same ten folds. Only our time includes the preparation of the spectra and their remainders.
"""

from functools import partial

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, WhiteKernel
from threadpoolctl import threadpool_limits

from benchmarks.harness import measure_best_time, report_speedup
from benchmarks.ranking_samples import simulate_sample
from chandlery_pipelines.ranking.models import SPECTRUM_MODEL, parse_model
from chandlery_pipelines.ranking.predictors.terms import PreparedSample
from chandlery_pipelines.ranking.settings import DEFAULT_SETTINGS
from chandlery_pipelines.ranking.validation.folds import assign_folds
from chandlery_pipelines.ranking.whole_spectrum.training import SpectrumTrainer

SUPERNOVA_COUNT = 1000
SLOPE_SCALE = 30.0
"""The prior on M, α and β is this many times as wide as that on the weights."""


def predict_with_gaussian_process(design, remainders, target, variance, is_training):
    """Return the held-out residuals, from the same initial guess as ``RidgeProblem``."""
    initial_prior_variance = 0.05**2 / (remainders[is_training] ** 2).sum(axis=1).mean()
    kernel = initial_prior_variance * DotProduct(0.0, "fixed") + WhiteKernel(0.1**2)
    centered = target - design @ np.linalg.lstsq(design[is_training], target[is_training])[0]
    inputs = np.hstack([SLOPE_SCALE * design, remainders])
    process = GaussianProcessRegressor(kernel, alpha=variance)
    process.fit(inputs[is_training], centered[is_training])
    return process.predict(inputs[~is_training]) - centered[~is_training]


def cross_validate_gaussian_process(trainer, folds):
    """Return the seconds spent in scikit-learn, and the held-out residuals."""
    total_seconds, residuals = 0.0, np.empty(len(folds))
    for fold in np.unique(folds):
        is_training = folds != fold
        remainders = trainer.features.compute_remainders(trainer.features.fit_trend(is_training))
        arrays = trainer.design, remainders, trainer.target, trainer.compute_variance(is_training)
        seconds, residuals[~is_training] = measure_best_time(
            partial(predict_with_gaussian_process, *arrays, is_training), repeats=1
        )
        total_seconds += seconds
    return total_seconds, residuals


def main():
    sample = simulate_sample(SUPERNOVA_COUNT, gain=0.3, wave_range=(3800, 7000)).sort_by_name()
    folds = assign_folds(sample.names, DEFAULT_SETTINGS.folds)

    def build_trainer():
        data = PreparedSample(sample, DEFAULT_SETTINGS, None)
        return SpectrumTrainer(data, parse_model(SPECTRUM_MODEL))

    with threadpool_limits(1):
        seconds, residuals = measure_best_time(lambda: build_trainer().cross_validate(folds), 5)
        baseline_seconds, expected = cross_validate_gaussian_process(build_trainer(), folds[0])
    difference = np.abs(residuals - expected).max()
    print(f"Held-out distances differ by up to {difference:.1g} mag")
    assert difference < 5e-3
    label = f"{SPECTRUM_MODEL} on {SUPERNOVA_COUNT:,} supernovae, in ten folds"
    report_speedup(label, seconds, "scikit-learn's Gaussian process", baseline_seconds, 100)


if __name__ == "__main__":
    main()
