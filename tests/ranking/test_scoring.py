"""The scores, against the likelihoods of Blondin et al. (2011) as they are written."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from iminuit import Minuit
from scipy.optimize import minimize

from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.validation.scoring import score_residuals


def simulate_residuals(seed, n=60, rho=0.6):
    rng = np.random.default_rng(seed)
    noise = rng.uniform(0.03, 0.14, n) ** 2
    covariance = np.array([[0.12**2, rho * 0.12 * 0.16], [rho * 0.12 * 0.16, 0.16**2]])
    pair = rng.multivariate_normal([0, 0], covariance, n).T + rng.normal(0, noise**0.5)
    return *pair, noise


def evaluate_equation_27(theta, residuals, standard, noise):
    p, q, rho = theta
    covariance = np.array([[p * p, rho * p * q], [rho * p * q, q * q]]) + noise[:, None, None]
    pair = np.column_stack([residuals, standard])
    squares = np.einsum("nj,njk,nk", pair, np.linalg.inv(covariance), pair)
    return 0.5 * (np.linalg.slogdet(covariance)[1].sum() + squares)


def test_equal_variances_have_a_closed_form():
    residuals, n = np.tile([0.2, -0.2], 25), 50
    score = score_residuals(residuals, np.full(n, 0.12**2))
    assert (score.n, score.wrms, score.sigma_pred) == pytest.approx((n, 0.2, 0.16))
    assert score.wrms_err == pytest.approx(0.2 / (2 * n) ** 0.5, rel=1e-4)
    assert score.sigma_pred_err == pytest.approx(0.2**2 / 0.16 / (2 * n) ** 0.5, rel=1e-4)
    assert np.isnan([score.rho, score.delta, score.wrms_spread]).all()


@given(st.integers(0, 1000), st.sampled_from([-0.5, 0.3, 0.9, 1.0]))
def test_rho_and_delta_maximize_the_joint_likelihood(seed, rho):
    residuals, standard, noise = simulate_residuals(seed, rho=rho)
    score = score_residuals(residuals, noise, standard)
    bounds = [(0.01, 0.5), (0.02, 0.6), (-1, 1)]
    arguments = residuals, standard, noise
    p, q, rho = minimize(
        evaluate_equation_27, [0.12, 0.16, 0], arguments, bounds=bounds, tol=1e-13
    ).x
    assert score.delta == pytest.approx(p - q, abs=1e-4)
    assert score.rho == pytest.approx(rho, abs=2e-3)
    assert 0 < score.delta_err < 0.05


def test_the_error_of_delta_is_equation_28():
    residuals, standard, noise = simulate_residuals(1)
    minuit = Minuit(
        lambda theta: evaluate_equation_27(theta, residuals, standard, noise), [0.12, 0.16, 0.5]
    )
    minuit.errordef = Minuit.LIKELIHOOD
    v = minuit.migrad().hesse().covariance
    expected = (v[0, 0] - 2 * v[0, 1] + v[1, 1]) ** 0.5
    assert score_residuals(residuals, noise, standard).delta_err == pytest.approx(
        expected, rel=0.01
    )


def test_residuals_within_the_noise_give_zero_with_a_finite_error():
    score = score_residuals(np.tile([0.05, -0.05], 25), np.full(50, 0.01))
    assert score.sigma_pred == 0
    assert score.sigma_pred_err == pytest.approx((0.01 * (2 / 50) ** 0.5) ** 0.5)


@pytest.mark.parametrize(("factor", "rho"), [(0.5, 1), (-0.5, -1)])
def test_proportional_residuals_reach_the_boundary_of_rho(factor, rho):
    _, standard, noise = simulate_residuals(2)
    score = score_residuals(factor * standard, noise, standard)
    assert score.rho == pytest.approx(rho)
    assert score.delta < -3 * score.delta_err < 0


def test_a_model_does_not_differ_from_itself():
    residuals, _, noise = simulate_residuals(3)
    score = score_residuals(residuals, noise, residuals)
    assert (score.rho, score.delta, score.delta_err) == (1, 0, 0)


def test_a_pair_is_scored_on_the_supernovae_that_both_have():
    residuals, standard, noise = simulate_residuals(4)
    expected = score_residuals(np.tile(residuals[5:-5], (2, 1)), noise[5:-5], standard[5:-5])
    residuals[:5] = standard[-5:] = noise[0] = np.nan
    assert score_residuals(np.tile(residuals, (2, 1)), noise, standard) == expected


def test_residuals_that_are_all_missing_are_rejected():
    with pytest.raises(ChandleryError, match="no residuals"):
        score_residuals(np.array([np.nan]), np.array([0.01]))
