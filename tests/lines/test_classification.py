import numpy as np
import pytest

from chandlery_pipelines.lines.classification import (
    EpochMeasurement,
    Estimate,
    classify_supernova,
    fit_velocity_at_maximum,
    fit_velocity_gradient,
    get_benetti_class,
    get_branch_class,
)


def build_epochs(phases, at_maximum=-12_000, gradient=120, noise=40):
    return [
        EpochMeasurement(t, at_maximum + gradient * t, np.hypot(noise, 150), noise) for t in phases
    ]


def test_velocity_at_maximum_and_gradient_are_recovered():
    epochs = build_epochs([-3, -1, 1, 3, 8, 12])
    assert fit_velocity_at_maximum(epochs).measured == pytest.approx(-12_000, abs=5)
    assert fit_velocity_gradient(epochs).measured == pytest.approx(120)


def test_gradient_error_is_that_of_a_two_point_slope_and_excludes_the_redshift_error():
    assert fit_velocity_gradient(build_epochs([0, 10], noise=120)).measured_err == pytest.approx(
        130 * 2**0.5 / 10
    )


def test_many_spectra_do_not_average_away_the_redshifts_error():
    assert fit_velocity_at_maximum(
        build_epochs(np.linspace(-2, 2, 50))
    ).measured_err == pytest.approx(150, abs=2)


def test_one_spectrum_is_extrapolated_to_maximum_with_a_growing_error():
    near, far = (fit_velocity_at_maximum(build_epochs([t], gradient=70)) for t in (0, 6))
    assert near.measured == pytest.approx(-12_000) == far.measured
    assert far.measured_err > 6 * 70 > near.measured_err


def test_spectra_far_from_maximum_or_close_together_give_no_estimate():
    assert fit_velocity_at_maximum(build_epochs([-12, 9])) is None
    assert fit_velocity_gradient(build_epochs([-9, -5, 1, 3, 30])) is None
    assert fit_velocity_gradient(build_epochs([8, 10, 13])) is None


@pytest.mark.parametrize(
    ("pew_5972", "pew_6355", "expected"),
    [(31, 130, "CL"), (15, 106, "BL"), (15, 90, "CN"), (5, 69, "SS")],
)
def test_branch_classes_follow_the_two_widths(pew_5972, pew_6355, expected):
    assert get_branch_class(pew_5972, pew_6355) == expected


@pytest.mark.parametrize(
    ("gradient", "dm15", "expected"),
    [
        (None, 1.6, "FAINT"),
        (Estimate(90, 10), 1.1, "HVG"),
        (Estimate(40, 10), 1.1, "LVG"),
        (Estimate(80, 60), 1.1, None),
        (Estimate(90, 10), None, None),
    ],
)
def test_benetti_classes_need_a_decline_rate_and_a_significant_gradient(gradient, dm15, expected):
    assert get_benetti_class(gradient, dm15) == expected


def test_an_undetected_si5972_excludes_cool_but_an_unobserved_one_does_not():
    pew_6355 = [EpochMeasurement(0, 50, 2, 1)]
    assert classify_supernova([], [], pew_6355, 0.9, phases_without_5972=[0]).branch == "SS"
    assert classify_supernova([], [], pew_6355, 0.9).branch is None


def test_wang_class_depends_on_the_velocity_at_maximum():
    assert classify_supernova(build_epochs([-6, -4, -2]), [], [], 1.1).wang == "N"
    assert classify_supernova(build_epochs([2, 4, 6], at_maximum=-12_400), [], [], 1.1).wang == "HV"


@pytest.mark.parametrize(
    ("phase", "velocity", "pew", "expected"),
    [
        (0, -20_718, 120, None),
        (-7, -20_718, 120, None),
        (3, -15_700, 21, None),
        (0, -15_500, 170, "HV"),
        (-6, -18_200, 126, "HV"),
        (0, -10_000, 21, "N"),
    ],
)
def test_a_trough_too_fast_or_weak_for_si_6355_gives_no_class(phase, velocity, pew, expected):
    classes = classify_supernova(
        [EpochMeasurement(phase, velocity, 200, 100)], [], [EpochMeasurement(phase, pew, 5, 2)], 1.1
    )
    assert classes.wang == expected


def test_a_misidentified_trough_does_not_move_the_velocity_of_the_other_spectra():
    epochs = [*build_epochs([-2, 2], at_maximum=-11_000), EpochMeasurement(0, -20_718, 200, 40)]
    assert classify_supernova(epochs, [], [], 1.1).v_max_si6355 == pytest.approx(-11_000)
