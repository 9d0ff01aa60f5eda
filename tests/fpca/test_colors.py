from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.curves import BandCurve
from chandlery_pipelines.fpca.fitting.band_fit import fit_band
from chandlery_pipelines.fpca.fitting.colors import (
    ColorTrack,
    FittedBand,
    build_color_track,
    compute_color_at_maximum,
    fit_cmagic,
)
from tests.fpca.synthetic import FUNCTIONS, PHASES, SCORE_SD, build_true_template

TEMPLATE = build_true_template()


def compute_true_curve(phase, scores=(0, 0, 0, 0)):
    return np.interp(phase, PHASES, FUNCTIONS @ np.append(1, scores))


def fit_points(days, mag, error):
    curve = BandCurve("sn", "B", 0.0, 55000.0, 55000 + days, mag, np.full(len(days), error))
    return FittedBand(curve, TEMPLATE, fit_band(curve, TEMPLATE))


def draw_linear_track(rng, slope=2.1, error=0.04):
    color = np.linspace(0.1, 1.1, 9)
    b, errors = 17 + slope * (color - 0.6), np.full(9, error)
    v = rng.normal(b - color, error)
    return ColorTrack(np.linspace(4, 24, 9), rng.normal(b, error), errors, v, errors)


def test_the_color_is_taken_at_b_maximum_and_its_error_matches_the_scatter():
    rng, days, pulls = np.random.default_rng(1), np.arange(-6.0, 45, 4), []
    for _ in range(300):
        scores = rng.normal(0, SCORE_SD, (2, 4))
        b = fit_points(days, rng.normal(15.1 + compute_true_curve(days, scores[0]), 0.03), 0.03)
        v = fit_points(days, rng.normal(15.0 + compute_true_curve(days - 3, scores[1]), 0.03), 0.03)
        color, error = compute_color_at_maximum(b, v)
        pulls.append((color - (0.1 - compute_true_curve(-3, scores[1]))) / error)
    assert np.mean(pulls) == pytest.approx(0, abs=0.2)
    assert np.std(pulls) == pytest.approx(1, abs=0.15)


def test_points_pair_within_a_night_and_v_is_moved_to_the_time_of_b():
    b_days = np.array([-8, -4, 0, 5, 10, 10.3, 15, 20, 30, 40])
    v_days = np.array([-8, -4, 0, 7, 10.1, 15.4, 20, 30, 40])
    b, v = (fit_points(days, 15 + compute_true_curve(days), 0.001) for days in (b_days, v_days))
    track = build_color_track(b, v)
    assert track.phase == pytest.approx([-8, -4, 0, 10, 15, 20, 30, 40], abs=0.01)
    assert track.b - track.v == pytest.approx(np.zeros(8), abs=0.001)


def test_the_cmagic_line_minimises_chi2_with_the_correlated_errors_of_both_axes():
    track = draw_linear_track(np.random.default_rng(2))

    def compute_chi2(line):
        b_bv, slope = line
        variance = ((1 - slope) * track.b_err) ** 2 + (slope * track.v_err) ** 2
        return np.sum((track.b - b_bv - slope * (track.b - track.v - 0.6)) ** 2 / variance)

    fit, reference = fit_cmagic(track), minimize(compute_chi2, [17, 2])
    assert [fit.b_bv, fit.slope, fit.chi2] == pytest.approx([*reference.x, reference.fun], abs=1e-5)


def test_the_cmagic_slope_is_unbiased_and_the_errors_match_the_scatter():
    rng = np.random.default_rng(3)
    fits = [fit_cmagic(draw_linear_track(rng)) for _ in range(1000)]
    assert np.median([fit.slope for fit in fits]) == pytest.approx(2.1, abs=0.015)
    assert 0.66 < np.mean([abs(fit.slope - 2.1) < fit.slope_err for fit in fits]) < 0.76
    assert 0.66 < np.mean([abs(fit.b_bv - 17) < fit.b_bv_err for fit in fits]) < 0.76


def test_too_few_nights_or_an_unmeasured_slope_give_a_reason():
    rng = np.random.default_rng(4)
    with pytest.raises(CannotDerive, match="there are 4"):
        fit_cmagic(replace(draw_linear_track(rng), phase=np.arange(22.0, 31)))
    with pytest.raises(CannotDerive, match="not measured"):
        fit_cmagic(draw_linear_track(rng, error=0.4))
