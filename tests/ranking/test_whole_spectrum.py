"""The predictor ``spectrum``, against its definition as a Gaussian process."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from benchmarks.ranking_samples import SIGNAL_BIN, get_range_around_signal, simulate_sample
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import SPECTRUM_MODEL, parse_model
from chandlery_pipelines.ranking.predictors.terms import PreparedSample
from chandlery_pipelines.ranking.run import compare, rank, train_model
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.storage.model_format import (
    deserialize_trained_model,
    serialize_trained_model,
)
from chandlery_pipelines.ranking.whole_spectrum.features import SpectrumFeatures
from chandlery_pipelines.ranking.whole_spectrum.ridge import RidgeProblem
from chandlery_pipelines.ranking.whole_spectrum.training import SpectrumTrainer
from chandlery_pipelines.spectra.grid import CENTRES

RANGE = get_range_around_signal(20)
ONE_REPEAT = Settings(repeats=1)
FEW_PERMUTATIONS = Settings(repeats=2, permutations=19)


def solve_gaussian_process(design, features, target, variance, prior_variance, scatter_variance):
    """Return the restricted deviance and the coefficients, from the n × n covariance."""
    covariance = prior_variance * features @ features.T + np.diag(variance + scatter_variance)
    inverse = np.linalg.inv(covariance)
    normal_matrix = design.T @ inverse @ design
    slopes = np.linalg.solve(normal_matrix, design.T @ inverse @ target)
    residuals = target - design @ slopes
    log_determinants = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(normal_matrix)[1]
    weights = prior_variance * features.T @ inverse @ residuals
    return residuals @ inverse @ residuals + log_determinants, np.append(slopes, weights)


@pytest.mark.parametrize(
    ("n", "prior_width", "scatter"), [(80, 0.5, 0.1), (25, 0.5, 0.1), (80, 0, 0.1), (80, 0.5, 0)]
)
@pytest.mark.parametrize("seed", range(3))
def test_the_fit_maximizes_the_restricted_likelihood(n, prior_width, scatter, seed):
    rng = np.random.default_rng(seed)
    design = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    features = rng.normal(size=(n, 40)) * np.geomspace(0.1, 0.005, 40)
    variance = rng.uniform(0.03, 0.15, n) ** 2
    target = design @ [19.3, 0.14, -3] + features @ rng.normal(0, prior_width, 40)
    arrays = design, features, target + rng.normal(0, np.sqrt(variance + scatter**2)), variance
    fit = RidgeProblem(*arrays).fit_model()
    deviance, coefficients = solve_gaussian_process(
        *arrays, fit.prior_variance, fit.intrinsic_variance
    )
    optimum = minimize(
        lambda widths: solve_gaussian_process(*arrays, *widths**2)[0], [0.3, 0.1], method="Powell"
    )
    assert fit.deviance == pytest.approx(deviance, abs=1e-6)
    assert fit.coefficients == pytest.approx(coefficients, abs=1e-6)
    assert fit.deviance < optimum.fun + 1e-4


def test_the_remainders_follow_their_definition():
    sample = simulate_sample(30, wave_range=RANGE).sort_by_name()
    spectra, bins = replace(sample.spectra, phase=4 * sample.spectra.phase), sample.spectra.bins
    rows, log_wave = np.searchsorted(sample.names, spectra.owner), np.log(CENTRES[bins])
    log_flux = np.log(spectra.corrected[:, bins])
    shapes = np.array([f - np.polyval(np.polyfit(log_wave, f, 1), log_wave) for f in log_flux])
    p, x1, c = spectra.phase / 10, sample.x1[rows], sample.c[rows]
    design = np.column_stack([p**0, p, p**2, p**3, x1, x1 * p, x1 * p**2, c])
    noise = np.median(spectra.relative_err[:, bins], axis=1)
    weights = 1 / (0.04**2 * (1 + (spectra.phase / 6) ** 2) + noise**2)
    scale = np.sqrt(weights / np.bincount(rows)[rows] * (rows < 25))[:, None]
    residuals = shapes - design @ np.linalg.lstsq(scale * design, scale * shapes)[0]
    expected = [np.average(residuals, 0, weights * (rows == row)) for row in range(30)]

    features = SpectrumFeatures.from_sample(replace(sample, spectra=spectra))
    actual = features.compute_remainders(features.fit_trend(np.arange(30) < 25))
    assert actual == pytest.approx(np.array(expected), abs=1e-9)


def test_neither_the_flux_scale_nor_a_tilt_changes_a_distance():
    sample = simulate_sample(60, gain=0.5, wave_range=RANGE)
    scale, slope = np.random.default_rng(0).normal(size=(2, len(sample.spectra.owner), 1))
    corrected = sample.spectra.corrected * np.exp(10 * scale) * CENTRES**slope
    tilted = replace(sample, spectra=replace(sample.spectra, corrected=corrected))
    expected = train_model(sample, SPECTRUM_MODEL, ONE_REPEAT).predict(sample).mu
    assert train_model(tilted, SPECTRUM_MODEL, ONE_REPEAT).predict(tilted).mu == pytest.approx(
        expected
    )


def test_a_held_out_supernova_has_no_influence_on_the_fit():
    sample = simulate_sample(50, gain=0.5, wave_range=RANGE).sort_by_name()
    is_training = np.arange(50) >= 5
    data = PreparedSample(sample, ONE_REPEAT, None)
    actual = SpectrumTrainer(data, parse_model(SPECTRUM_MODEL)).compute_residuals(is_training)
    model = train_model(sample.sort_by_name(is_training), SPECTRUM_MODEL, ONE_REPEAT)
    assert actual == pytest.approx(model.predict(sample).residual, abs=1e-9)


def test_a_planted_feature_is_a_gain_with_the_largest_weight_on_its_bin():
    run = rank(simulate_sample(200, gain=0.4, wave_range=RANGE), [SPECTRUM_MODEL], FEW_PERMUTATIONS)
    row, term = run.rows()[0], run.rankings[0].winner.model.spectrum
    assert run.verdict.gain
    assert (row.nested_wrms, row.p_value) == (row.wrms, 0.05)
    assert term.bins[np.abs(term.weights).argmax()] == SIGNAL_BIN


def test_a_stored_model_predicts_new_supernovae_within_its_errors():
    model = train_model(simulate_sample(300, 0, 0.4, RANGE), SPECTRUM_MODEL, ONE_REPEAT)
    stored = deserialize_trained_model(json.loads(json.dumps(serialize_trained_model(model))))
    new_sample = simulate_sample(1000, 1, 0.4, RANGE)
    distances = stored.predict(new_sample)
    assert distances.mu_err == pytest.approx(model.predict(new_sample).mu_err)
    pulls = distances.residual / np.hypot(distances.mu_err, distances.mu_z_err)
    assert 0.8 < np.mean(pulls**2) < 1.25


def test_a_supernova_without_a_positive_spectrum_is_left_out():
    sample = simulate_sample(30, wave_range=RANGE)
    sample.spectra.corrected[sample.spectra.owner == "sim0003", SIGNAL_BIN] = -1
    run = compare(sample, [SPECTRUM_MODEL], ONE_REPEAT)
    assert (run.left_out.tolist(), run.verdict) == (["sim0003"], None)
    assert np.flatnonzero(np.isnan(run.rankings[0].winner.model.predict(sample).mu)).tolist() == [3]


@pytest.mark.parametrize(
    ("n", "model", "standard", "cause"),
    [
        (19, SPECTRUM_MODEL, "x1+c", "needs 20 supernovae"),
        (30, "c+spectrum+Rc", "x1+c", "cannot be combined"),
        (30, "spectrum+spectrum", "x1+c", "twice"),
        (30, "R", SPECTRUM_MODEL, "standard model cannot have"),
    ],
)
def test_an_unsupported_use_is_rejected_with_its_cause(n, model, standard, cause):
    with pytest.raises(ChandleryError, match=cause):
        rank(simulate_sample(n), [model], Settings(standard=standard))
