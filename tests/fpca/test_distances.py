from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from scipy.linalg import block_diag

from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.analysis.distances import DistanceInput, fit_distance_models
from chandlery_pipelines.fpca.analysis.regression import fit_regression
from tests.fpca.synthetic import SCORE_SD, build_true_template

TEMPLATE = build_true_template()


def simulate_inputs(count, delta, scatter=0.0):
    """Draw μ = m + 19.3 - 2.5 (B - V) - δ·β, with CMAGIC lines through the color at maximum."""
    rng = np.random.default_rng(1)
    z, color = rng.uniform(0.02, 0.08, count), rng.uniform(-0.1, 0.35, count)
    scores, slope = rng.normal(0, SCORE_SD, (count, 4)), rng.uniform(2.09, 2.11, count)
    dm15 = TEMPLATE.at_day_15[0] + scores @ TEMPLATE.at_day_15[1:]
    mag = FlatLambdaCDM(70, 0.3).distmod(z).value - 19.3 + 2.5 * color + scores @ delta
    mag += rng.normal(0, scatter, count)
    b_bv = mag - slope * (color - 0.6)
    columns = zip(z, mag, color, dm15, scores, slope, b_bv, strict=True)
    return [
        DistanceInput(
            f"sn{i:03}", z, 0.0, mag, 0.02, color, dm15, scores, dm15, -5 * dm15, slope, b_bv
        )
        for i, (z, mag, color, dm15, scores, slope, b_bv) in enumerate(columns)
    ]


def index_by_name(models):
    return {model.model: model for model in models}


def test_every_model_recovers_a_linear_law_in_dm15():
    models = index_by_name(
        fit_distance_models(simulate_inputs(60, 0.7 * TEMPLATE.at_day_15[1:]), TEMPLATE, [0.4])
    )
    assert sorted(models) == ["M1", "M2", "M3", "M4", "S1", "S2", "S3", "S4"]
    assert max(model.wrms for model in models.values()) < 0.005
    assert models["M1"].fit.coefficients[1:] == pytest.approx([2.5, 0.7], abs=1e-3)
    assert models["S2"].fit.coefficients[2] == pytest.approx(-0.14, abs=1e-3)
    assert models["M3"].fit.coefficients[1] == pytest.approx(2.5, abs=0.01)
    assert models["M1"].fit.dof == pytest.approx(57)
    assert models["M1"].compute_delta_function(TEMPLATE) is None


def test_the_functional_term_finds_a_law_that_dm15_misses():
    delta = np.array([0.1, -0.3, 0, 0])
    models = index_by_name(
        fit_distance_models(simulate_inputs(150, delta, scatter=0.05), TEMPLATE, [0.4])
    )
    assert models["M2"].wrms == pytest.approx(0.05, abs=0.01)
    assert models["M1"].wrms > 0.15
    assert 144 < models["M2"].fit.dof < 148
    fitted_delta, error = models["M2"].compute_delta_function(TEMPLATE)
    assert np.all(
        np.abs(fitted_delta - TEMPLATE.evaluate_functions(TEMPLATE.phases)[:, 1:] @ delta)
        <= 4 * error
    )


def test_a_cut_keeps_the_bluer_supernovae_and_cmagic_rejects_an_outlying_slope():
    sample = simulate_inputs(80, np.zeros(4), scatter=0.1)
    sample[0] = replace(sample[0], color=0.0, slope=3.5)
    sample[1] = replace(sample[1], color=0.0, slope=None, b_bv=None)
    models = index_by_name(fit_distance_models(sample[::-1], TEMPLATE, [-0.09, 0.1]))
    blue = [supernova.name for supernova in sample if supernova.color < 0.1]
    assert [supernova.name for supernova in models["M1"].members] == blue
    assert [supernova.name for supernova in models["M3"].members] == blue[2:]


def test_too_few_supernovae_give_a_reason():
    with pytest.raises(CannotDerive, match=r"need 12 supernovae.* there are 5"):
        fit_distance_models(simulate_inputs(5, np.zeros(4)), TEMPLATE)


@pytest.fixture
def problem():
    rng = np.random.default_rng(2)
    design = np.column_stack([np.ones(25), rng.normal(0, SCORE_SD, (25, 4))])
    target = rng.normal(design[:, 1] * 0.1, 0.1)
    return design, target, rng.uniform(0.005, 0.02, 25), block_diag(0, TEMPLATE.roughness)


def test_chi2_and_degrees_of_freedom_follow_from_the_hat_matrix(problem):
    design, target, variance, penalty = problem
    fit = fit_regression(*problem)
    weighted = design.T / variance
    hat = design @ np.linalg.solve(weighted @ design + fit.eta * penalty, weighted)
    assert fit.dof == pytest.approx(25 - hat.trace())
    assert fit.chi2 == pytest.approx(np.sum((target - hat @ target) ** 2 / variance))


@pytest.mark.parametrize("shift", [0.3, 30.0])
def test_a_held_out_supernova_does_not_affect_its_prediction_even_through_eta(problem, shift):
    design, target, variance, penalty = problem
    shifted_fit = fit_regression(design, target + shift * np.eye(25)[7], variance, penalty)
    assert shifted_fit.held_out[7] - fit_regression(*problem).held_out[7] == pytest.approx(
        shift, abs=1e-8
    )
