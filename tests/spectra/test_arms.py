from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.spectra.arms import Exposure, group_arms, join_arms
from chandlery_pipelines.spectra.binning import bin_spectrum
from chandlery_pipelines.spectra.grid import CENTRES
from chandlery_pipelines.spectra.prepare import RestSpectrum

BLUE, RED = Exposure("Kast", 55000.20, 3300, 5500), Exposure("Kast", 55000.21, 5200, 10000)


def compute_true_flux(wave):
    return (wave / 5000) ** -2


def build_arm(blue, red, pixel_width=2.0, scale=1.0, err=0.01):
    wave = np.arange(blue, red, pixel_width)
    return RestSpectrum(
        wave, scale * compute_true_flux(wave), np.full(len(wave), abs(scale) * err), z=0.0
    )


def test_arms_of_one_night_form_one_spectrum():
    assert group_arms([RED, BLUE]) == [[1, 0]]
    named = [replace(BLUE, instrument="LRIS-B"), replace(RED, instrument="lris_red")]
    assert group_arms(named) == [[0, 1]]


@pytest.mark.parametrize(
    "change",
    [{"mjd": 55001.2}, {"instrument": "FAST"}, {"blue": 5600}, {"blue": 3310, "red": 5510}],
    ids=["next night", "other instrument", "gap", "repeated exposure"],
)
def test_unrelated_spectra_are_not_grouped(change):
    assert group_arms([BLUE, replace(RED, **change)]) == [[0], [1]]


@given(st.permutations(range(6)))
def test_two_visits_of_three_arms_pair_up_by_time_in_any_order(order):
    ranges = (3000, 5600), (5400, 10200), (10000, 24000)
    exposures = [Exposure("XS", mjd, *ends) for mjd in (55000.1, 55000.2) for ends in ranges]
    groups = group_arms([exposures[i] for i in order])
    assert [[order[i] for i in group] for group in groups] == [[0, 1, 2], [3, 4, 5]]


@given(st.floats(1e-3, 1e3))
def test_red_arm_is_matched_to_the_blue_in_the_overlap(scale):
    joined = join_arms([build_arm(5200, 9000, 4.5, scale), build_arm(3300, 5500)])
    assert np.all(np.diff(joined.wave) > 0)
    assert joined.flux == pytest.approx(compute_true_flux(joined.wave), rel=1e-4)
    assert joined.flux_err == pytest.approx(0.01, rel=1e-4)


@pytest.mark.parametrize(
    "red", [build_arm(5500, 9000, scale=1.1), build_arm(5450, 9000, scale=1.1, err=0.5)]
)
def test_arms_keep_their_calibration_if_the_joint_does_not_constrain_the_scale(red):
    assert join_arms([build_arm(3300, 5500), red]).flux[-1] == red.flux[-1]


def test_abutting_arms_on_different_scales_are_matched_by_their_ends():
    joined = join_arms([build_arm(3300, 5500), build_arm(5500, 9000, scale=1e15)])
    assert joined.flux == pytest.approx(compute_true_flux(joined.wave), rel=0.02)


def test_arms_without_signal_at_the_joint_are_refused():
    with pytest.raises(CannotDerive, match="no signal"):
        join_arms([build_arm(3300, 5500), build_arm(5200, 9000, scale=-1)])


@pytest.mark.parametrize("err", [0.01, 0.3], ids=["high S/N", "low S/N"])
@pytest.mark.parametrize("red_start", [5400, 5500], ids=["overlapping", "abutting"])
def test_the_error_of_the_scale_covers_the_truth(red_start, err):
    rng, pulls = np.random.default_rng(0), []
    for _ in range(800):
        # The step stands for the supernova's features between the ends of abutting arms.
        step = np.exp(rng.normal(0, 0.11)) if red_start == 5500 else 1
        blue = build_arm(4500, 5500, 4, err=err)
        red = build_arm(red_start, 6500, 4, step * np.exp(rng.normal(0, 0.2)), err)
        joined = join_arms(
            [replace(arm, flux=rng.normal(arm.flux, arm.flux_err)) for arm in (blue, red)]
        )
        scale = joined.flux_err[-1] / joined.flux_err[0] / step
        pulls.append(np.log(scale) / joined.joints[0].scale_err)
    assert 0.62 <= np.mean(np.abs(pulls) < 1) <= 0.75


def test_arms_that_disagree_in_slope_get_a_larger_error():
    red = build_arm(5200, 9000, err=1e-4)
    sloped = replace(red, flux=red.flux * np.exp(0.04 * np.minimum(red.wave - 5350, 150) / 150))
    (joint,) = join_arms([build_arm(3300, 5500, err=1e-4), sloped]).joints
    assert joint.scale_err == pytest.approx(0.02, rel=0.03)


def test_only_ratios_across_a_joint_get_the_error_of_its_scale():
    joined = join_arms([build_arm(3300, 5500, err=0.1), build_arm(5400, 9000, err=0.1)])
    variance = bin_spectrum(joined).scale_variance
    variance -= bin_spectrum(build_arm(3300, 9000)).scale_variance
    # Each arm has 50 pixels in the overlap.
    expected = 2 * (0.1 / compute_true_flux(5450)) ** 2 / 50
    assert variance == pytest.approx(expected * (CENTRES > 5450), rel=0.05, abs=1e-12)
