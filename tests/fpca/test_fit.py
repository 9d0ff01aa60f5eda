from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.fitting.band_fit import fit_band, solve_band
from tests.fpca.synthetic import (
    FUNCTIONS,
    PHASES,
    assert_shape_constraints,
    build_true_template,
    draw_curve,
)

TEMPLATE = build_true_template()
WIDE_PRIOR_TEMPLATE = replace(TEMPLATE, score_cov=np.eye(4) * 4)
"""With this prior, only the constraints enforce a valid shape for sparse curves."""
seeds = st.integers(0, 2**32)


def select_points(curve, selection):
    return replace(
        curve, mjd=curve.mjd[selection], mag=curve.mag[selection], mag_err=curve.mag_err[selection]
    )


def test_precise_points_recover_the_peak_the_scores_and_dm15():
    curve, truth = draw_curve(np.random.default_rng(1), n_points=60, error=1e-3)
    fit = fit_band(curve, TEMPLATE)
    assert [fit.t_peak, fit.m_peak, *fit.scores] == pytest.approx(truth, abs=0.02)
    true_dm15 = np.interp(15, PHASES, FUNCTIONS @ np.append(1, truth[2:]))
    assert fit.dm15 == pytest.approx(true_dm15, abs=0.003)


@pytest.mark.parametrize(("n_points", "error"), [(7, 0.03), (14, 0.005), (14, 0.1)])
def test_bootstrap_errors_cover_the_truth_about_two_times_in_three(n_points, error):
    rng, covered = np.random.default_rng(2), []
    for _ in range(600):
        curve, truth = draw_curve(rng, n_points=n_points, error=error)
        try:
            fit = fit_band(curve, TEMPLATE)
        except CannotDerive:
            continue
        offsets = np.array([fit.t_peak, fit.m_peak, *fit.scores]) - truth
        dm15_offset = offsets[2:] @ TEMPLATE.at_day_15[1:]
        covered.append([*(np.abs(offsets) < fit.errors), abs(dm15_offset) < fit.dm15_err])
    assert len(covered) > 580
    assert np.mean(covered, axis=0) == pytest.approx(np.full(7, 0.68), abs=0.08)


def test_the_peak_minimises_the_generalised_least_squares_chi2():
    curve, _ = draw_curve(np.random.default_rng(3))
    fit = solve_band(curve, TEMPLATE)

    def compute_chi2(t_peak, m_peak):
        functions = TEMPLATE.evaluate_functions(curve.compute_phase(t_peak))
        cov = np.diag(curve.mag_err**2) + functions[:, 1:] @ TEMPLATE.score_cov @ functions[:, 1:].T
        residual = curve.mag - m_peak - functions[:, 0]
        return residual @ np.linalg.solve(cov, residual)

    assert compute_chi2(fit.t_peak, fit.m_peak) == pytest.approx(fit.chi2, abs=1e-4)
    for dt, dm in [(0.01, 0), (-0.01, 0), (0, 0.001), (0, -0.001)]:
        assert compute_chi2(fit.t_peak + dt, fit.m_peak + dm) > fit.chi2


def test_constrained_scores_meet_the_conditions_for_an_optimum():
    rng, n_constrained = np.random.default_rng(4), 0
    for _ in range(300):
        curve, _ = draw_curve(rng, n_points=7, error=0.08)
        try:
            fit = solve_band(curve, WIDE_PRIOR_TEMPLATE)
        except CannotDerive:
            continue
        curve = select_points(curve, fit.used)
        functions = WIDE_PRIOR_TEMPLATE.evaluate_functions(curve.compute_phase(fit.t_peak))
        residual = curve.mag - fit.m_peak - functions @ np.append(1, fit.scores)
        gradient = fit.scores / 4 - functions[:, 1:].T @ (residual / curve.mag_err**2)
        active = WIDE_PRIOR_TEMPLATE.shape_constraints[
            WIDE_PRIOR_TEMPLATE.shape_constraints @ np.append(1, fit.scores) < 1e-9, 1:
        ]
        n_constrained += len(active) > 0
        # Karush-Kuhn-Tucker: the gradient is a non-negative sum of the active normals.
        assert nnls(np.vstack([active, np.zeros(4)]).T, gradient)[1] < 0.03
        assert_shape_constraints(WIDE_PRIOR_TEMPLATE, fit.scores)
    assert n_constrained > 40


@given(seeds, st.floats(0.01, 0.5))
def test_no_curve_violates_a_shape_constraint_at_any_noise_level(seed, noise):
    rng = np.random.default_rng(seed)
    curve, _ = draw_curve(rng, n_points=9)
    try:
        fit = solve_band(replace(curve, mag=rng.normal(curve.mag, noise)), WIDE_PRIOR_TEMPLATE)
    except CannotDerive:
        return
    assert_shape_constraints(WIDE_PRIOR_TEMPLATE, fit.scores)


@given(seeds, st.floats(-5, 5))
def test_a_fit_ignores_the_order_of_points_and_follows_a_change_of_zero_point(seed, shift):
    rng = np.random.default_rng(seed)
    curve, _ = draw_curve(rng, n_points=20)
    shifted_curve = select_points(replace(curve, mag=curve.mag + shift), rng.permutation(20))
    fit, shifted_fit = fit_band(curve, TEMPLATE), fit_band(shifted_curve, TEMPLATE)
    assert shifted_fit.m_peak - shift == pytest.approx(fit.m_peak, abs=1e-6)
    assert shifted_fit.scores == pytest.approx(fit.scores, abs=1e-5)
    assert shifted_fit.errors == pytest.approx(fit.errors, rel=1e-3)


def test_errors_grow_when_the_points_scatter_more_than_their_stated_errors():
    curve, _ = draw_curve(np.random.default_rng(5), n_points=40)
    reference_fit = fit_band(curve, TEMPLATE)
    underestimated_fit = fit_band(replace(curve, mag_err=curve.mag_err / 2), TEMPLATE)
    assert underestimated_fit.errors[1] > 0.7 * reference_fit.errors[1]


def test_the_seed_fixes_the_errors():
    curve, _ = draw_curve(np.random.default_rng(5))
    first, same, other = (fit_band(curve, TEMPLATE, seed=seed).cov for seed in (1, 1, 2))
    assert np.array_equal(first, same)
    assert not np.array_equal(first, other)


def test_one_outlier_is_rejected_and_counted():
    curve, _ = draw_curve(np.random.default_rng(6), n_points=20)
    fit = fit_band(replace(curve, mag=curve.mag + np.eye(20)[8]), TEMPLATE)
    clean = fit_band(select_points(curve, np.arange(20) != 8), TEMPLATE)
    assert fit.n_outliers == 1
    assert fit.scores == pytest.approx(clean.scores, abs=1e-3)


def test_points_without_a_magnitude_or_an_error_are_not_fitted():
    curve, _ = draw_curve(np.random.default_rng(7), n_points=20)
    curve.mag[5], curve.mag_err[6] = np.nan, np.inf
    assert set(range(20)) - set(fit_band(curve, TEMPLATE).used) == {5, 6}


@pytest.mark.parametrize(
    ("first", "last", "reason"),
    [
        (4, 50, "no point before the peak"),
        (-10, -1, "no point after the peak"),
        (20, 20.4, "5 points are needed"),
        (60, 70, "there are 0"),
    ],
)
def test_poor_sampling_gives_a_reason_and_no_fit(first, last, reason):
    curve, truth = draw_curve(np.random.default_rng(8), n_points=200, error=0.01)
    phase = curve.compute_phase(truth[0])
    with pytest.raises(CannotDerive, match=reason):
        fit_band(select_points(curve, (phase > first) & (phase < last)), TEMPLATE)
