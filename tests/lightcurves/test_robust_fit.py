from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.light_curve_errors import get_salt_errors, get_salt_values, simulate_salt_pulls
from benchmarks.salt import simulate_curve
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.salt.fit import fit_salt
from chandlery_pipelines.lightcurves.salt.photometric_redshift import fit_salt_and_redshift
from chandlery_pipelines.lightcurves.salt.predict import SaltParameters, predict_rest_magnitude
from chandlery_pipelines.ranking.cosmology import compute_distance_modulus

TRUTH = SaltParameters(t0=55000.0, x0=0.005, x1=0.7, c=0.1, z_helio=0.03, mw_ebv=0.08)
PHASES = np.arange(-10, 41, 3)
RISE = [-13, -11, -9, -7, -5]

magnitude_shifts = st.floats(1, 5) | st.floats(-5, -1)


@pytest.fixture(scope="module")
def simulate(toy_salt):
    return lambda phases=PHASES, truth=TRUTH, **options: simulate_curve(
        toy_salt, truth, phases, **options
    )


@pytest.fixture(scope="module")
def run_fit(toy_salt):
    return lambda curve: fit_salt(toy_salt, curve, TRUTH.z_helio, TRUTH.mw_ebv)


def shift_points(curve, indices, magnitudes):
    scale = np.ones(curve.mjd.size)
    scale[indices] = 10 ** (-0.4 * magnitudes)
    return replace(curve, flux=curve.flux * scale, flux_err=curve.flux_err * scale)


@given(index=st.integers(0, 3 * PHASES.size - 1), magnitudes=magnitude_shifts)
def test_a_mistyped_magnitude_is_rejected_and_listed(simulate, run_fit, index, magnitudes):
    curve = simulate()
    fit = run_fit(shift_points(curve, index, magnitudes))
    (outlier,) = fit.outliers
    assert (outlier.band, outlier.mjd) == (curve.bands[curve.band[index]].name, curve.mjd[index])
    assert outlier.residual * magnitudes < 0
    assert fit.passes
    assert get_salt_values(fit) == pytest.approx(get_salt_values(run_fit(curve)), abs=0.005)


@pytest.mark.parametrize("magnitudes", [-1.0, 0.5, 1.0, 3.0])
@pytest.mark.parametrize(
    "indices", [[0, 1], [0, PHASES.size, 2 * PHASES.size]], ids=["rise in B", "first night"]
)
def test_outliers_that_agree_with_each_other_are_all_rejected(
    simulate, run_fit, indices, magnitudes
):
    curve = simulate()
    fit = run_fit(shift_points(curve, indices, magnitudes))
    assert [outlier.mjd for outlier in fit.outliers] == curve.mjd[indices].tolist()
    assert fit.params.t0 == pytest.approx(TRUTH.t0, abs=0.01)


def test_a_fit_fails_if_it_rejects_the_only_point_on_the_rise(simulate, run_fit):
    curve = simulate([-8, 4, 8, 12, 16, 20], letters="BV")
    curve = curve.select_points(np.arange(12) != 6)
    fit = run_fit(shift_points(curve, 0, 3.0))
    assert (fit.n_outliers, fit.phase_reason) == (1, None)
    assert "curate reject-point" in fit.failed_cut
    assert run_fit(curve.select_points(np.arange(11) != 0)).passes


def test_an_outliers_residual_is_the_root_of_the_chi2_that_it_would_add(simulate, run_fit):
    curve = simulate()
    kept, rejected = (
        run_fit(replace(curve, flux=curve.flux * np.where(np.arange(51) == 8, 1 + excess, 1)))
        for excess in (0.1, 0.4)
    )
    assert not kept.outliers
    assert rejected.outliers[0].residual == pytest.approx(4 * np.sqrt(kept.chi2), rel=0.02)


@given(index=st.integers(0, 2 * len(RISE) - 1), magnitudes=magnitude_shifts)
def test_a_mistyped_magnitude_on_the_rise_does_not_move_the_peak(
    simulate, run_fit, index, magnitudes
):
    fit = run_fit(shift_points(simulate(RISE, letters="BV"), index, magnitudes))
    assert fit.phase_reason is None
    assert abs(fit.params.t0 - TRUTH.t0) < fit.t0_err < 2


def test_scatter_in_all_points_is_not_rejected_and_supports_no_color(simulate, run_fit):
    curve = simulate()
    scatter = np.random.default_rng(1).normal(1, 0.2, curve.mjd.size)
    fit = run_fit(replace(curve, flux=curve.flux * scatter))
    assert (fit.outliers, fit.passes, fit.phase_reason) == ((), False, None)
    assert "reduced χ²" in fit.color_reason
    assert abs(fit.params.t0 - TRUTH.t0) < 2 * fit.t0_err


@given(first_phase=st.floats(10, 30), c=st.floats(-0.1, 0.6), seed=st.integers(0, 1000))
def test_a_late_start_neither_passes_nor_gives_phases(simulate, run_fit, first_phase, c, seed):
    phases = np.arange(first_phase, 50, 4)
    fit = run_fit(simulate(phases, replace(TRUTH, c=c), rng=np.random.default_rng(seed)))
    assert not fit.passes
    assert fit.phase_reason


def test_two_competitive_minima_give_no_phase(simulate, run_fit):
    # Either of the first two points can be the outlier.
    fit = run_fit(shift_points(simulate([-6, -5, 8, 9], letters="V"), 0, 1.0))
    assert "A second solution" in fit.phase_reason
    assert abs(fit.params.t0 - TRUTH.t0) < 2 * fit.t0_err


@pytest.mark.parametrize("error", [0.01, 0.15])
def test_noise_errors_cover_the_truth_two_times_in_three(toy_salt, error):
    pulls = simulate_salt_pulls(toy_salt, error, 400, np.random.default_rng(1))
    assert np.mean(np.abs(pulls) < 1, axis=0) == pytest.approx(np.full(4, 0.685), abs=0.065)


def test_errors_add_the_scatter_between_instruments_to_the_noise(simulate, run_fit):
    fit = run_fit(simulate())
    assert get_salt_errors(fit) == pytest.approx(np.hypot(fit.noise_errors, [0.35, 0.02, 0.11, 0]))


@pytest.mark.parametrize("z", [0.005, 0.03, 0.1, 0.25])
@pytest.mark.parametrize("phases", [RISE, PHASES], ids=["rise", "complete"])
def test_a_standard_candle_is_dated_without_its_redshift(toy_salt, simulate, phases, z):
    truth = replace(TRUTH, z_helio=z)
    mb = compute_distance_modulus(np.array(z)) - 19.1 - 0.14 * truth.x1 + 3.1 * truth.c
    x0 = truth.x0 * 10 ** (-0.4 * (mb - predict_rest_magnitude(toy_salt, truth, "B", 0.0)))
    fit, z_err = fit_salt_and_redshift(toy_salt, simulate(phases, replace(truth, x0=x0)), 0.08)
    assert abs(fit.params.z_helio - z) < z_err < 0.2 * z + 0.004
    assert abs(fit.params.t0 - truth.t0) < fit.t0_err < 2


def test_one_night_gives_no_redshift(toy_salt, simulate):
    with pytest.raises(CannotDerive, match="two nights"):
        fit_salt_and_redshift(toy_salt, simulate([-8]), 0.08)
