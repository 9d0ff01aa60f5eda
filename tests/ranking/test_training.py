"""The fit, against Minuit, plain NumPy and the true parameters of simulations."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from iminuit import Minuit

from benchmarks.ranking_samples import (
    ABSOLUTE_MAGNITUDE,
    ALPHA,
    BETA,
    SIGMA_INT,
    SIGNAL_BIN,
    get_range_around_signal,
    simulate_sample,
)
from benchmarks.scan_baselines import build_design, fit_with_minuit, scan_with_numpy
from chandlery_pipelines.ranking.cosmology import compute_distance_modulus
from chandlery_pipelines.ranking.models import DEFAULT_FAMILIES
from chandlery_pipelines.ranking.run import compare, rank, train_model
from chandlery_pipelines.ranking.sample import Predictor
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.validation.folds import assign_folds
from chandlery_pipelines.spectra.grid import NAMES


def build_ratio_design(sample, family, numerator, denominator):
    y, v, x, covariance = build_design(
        sample, family, np.array([numerator]), np.array([denominator])
    )
    return f"{family}_{NAMES[numerator]}_{NAMES[denominator]}", (
        y,
        v,
        x[..., 0],
        covariance[..., 0],
    )


@pytest.mark.parametrize("family", DEFAULT_FAMILIES)
def test_the_fit_is_minuits_minimum(family):
    sample = simulate_sample(40, gain=0.3).sort_by_name()
    name, arrays = build_ratio_design(sample, family, SIGNAL_BIN, 25)
    a, sigma_int = fit_with_minuit(*arrays)
    model = train_model(sample, name)
    signs = [-1 if term == "c" else 1 for term in model.terms]
    assert model.coefficients == pytest.approx(a[1:] * signs, abs=0.01 * min(model.errors))
    assert model.absolute_magnitude == pytest.approx(-a[0], abs=2e-3)
    assert model.sigma_int == pytest.approx(sigma_int, abs=2e-4)


def test_coefficient_errors_are_those_of_the_curvature():
    sample = simulate_sample(40, gain=0.3).sort_by_name()
    name, (y, v, x, covariance) = build_ratio_design(sample, "x1+c+Rc", SIGNAL_BIN, 25)
    a, sigma_int = fit_with_minuit(y, v, x, covariance)

    def compute_chi2(a):
        coefficients = np.append(1, a[1:])
        variance = (
            v + np.einsum("j,jkn,k", coefficients, covariance, coefficients) - covariance[0, 0]
        )
        return np.sum((y + a[0] + a[1:] @ x) ** 2 / (variance + sigma_int**2))

    errors = Minuit(compute_chi2, a).migrad().hesse().errors
    assert train_model(sample, name).errors == pytest.approx(errors[1:], rel=0.01)


@pytest.mark.parametrize("family", DEFAULT_FAMILIES)
def test_a_scan_matches_plain_numpy(family):
    sample = simulate_sample(47, gain=0.3, wave_range=get_range_around_signal(10)).sort_by_name()
    [ranking] = rank(sample, [family], Settings(repeats=2, nested=False)).rankings
    bins, pairs = sample.spectra.bins, ranking.candidates
    arrays = build_design(sample, family, bins[pairs.left], bins[pairs.right])
    wrms, sigma_pred = scan_with_numpy(*arrays, assign_folds(sample.names, 10, 2))
    converged = np.isfinite(wrms)
    assert converged.mean() > 0.9
    assert ranking.scores["wrms"][converged] == pytest.approx(wrms[converged], abs=1e-4)
    assert ranking.scores["sigma_pred"][converged] == pytest.approx(sigma_pred[converged], abs=1e-4)
    assert ranking.scores["rank"][np.nanargmin(sigma_pred)] == 1


def test_a_large_sample_recovers_the_true_parameters():
    model = train_model(simulate_sample(3000), "x1+c", Settings(repeats=1))
    pulls = (np.array(model.coefficients) - [ALPHA, BETA]) / model.errors
    assert abs(pulls).max() < 3
    assert model.absolute_magnitude == pytest.approx(ABSOLUTE_MAGNITUDE, abs=0.01)
    assert model.sigma_int == pytest.approx(SIGMA_INT, abs=0.006)


def test_a_noisy_predictor_is_not_diluted():
    """Least squares would find 80% of this slope."""
    sample, rng = simulate_sample(2000), np.random.default_rng(1)
    true_values = rng.normal(size=2000)
    noisy = Predictor("s", true_values + rng.normal(0, 0.5, 2000), np.full(2000, 0.5))
    sample = replace(sample, mb=sample.mb - 0.3 * true_values, predictors=(noisy,))
    gamma = train_model(sample, "x1+c+s", Settings(repeats=1)).coefficients[-1]
    assert gamma == pytest.approx(0.3, abs=0.015)


def test_scatter_below_the_errors_gives_zeros_and_ties_go_to_the_lower_wrms():
    sample = simulate_sample(40, wave_range=get_range_around_signal(6))
    run = rank(sample, ["x1+c+Rc"], Settings(repeats=2, v_pec=3000))
    rows = [row for row in run.rankings[0].list_entries() if row.sigma_pred == 0]
    assert len(rows) > 10
    assert [row.wrms for row in rows] == sorted(row.wrms for row in rows)
    assert rows[0].rank == 1
    assert rows[0].sigma_int == 0
    assert 0 < rows[0].sigma_pred_err < 1
    assert not run.verdict.gain


def test_in_sample_scores_are_those_of_the_trained_model():
    sample = simulate_sample(30)
    run = compare(sample, ["c+Rc_6420_5290"], Settings(in_sample=True))
    winner, row = run.rankings[0].winner, run.rows()[0]
    assert winner.residuals == pytest.approx(winner.model.predict(sample).residual, abs=1e-9)
    assert row.wrms < compare(sample, ["c+Rc_6420_5290"]).rows()[0].wrms


def test_spreads_are_taken_over_training_sets_and_repeats():
    sample, name = simulate_sample(30, gain=0.3).sort_by_name(), "R_6630_4400"
    folds = assign_folds(sample.names, 3, repeats=2)
    gammas = [
        train_model(sample.sort_by_name(row != fold), name).coefficients[0]
        for row in folds
        for fold in range(3)
    ]
    one_repeat, two_repeats = (
        compare(sample, [name], Settings(3, repeats)).rows()[0] for repeats in (1, 2)
    )
    assert two_repeats.gamma_spread == pytest.approx(np.std(gammas, ddof=1), rel=1e-3)
    assert one_repeat.wrms_spread is None
    assert two_repeats.wrms_spread == pytest.approx(
        2**0.5 * abs(two_repeats.wrms - one_repeat.wrms), abs=1e-6
    )


def test_distance_moduli_are_astropys():
    z = np.array([0.002, 0.03, 0.5, 2.0])
    expected = FlatLambdaCDM(H0=67, Om0=0.31).distmod(z).value
    assert compute_distance_modulus(z, 0.31, 67) == pytest.approx(expected, abs=1e-8)
