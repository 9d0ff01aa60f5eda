"""The stated errors, against the scatter and bias of simulated spectra."""

from dataclasses import replace

import numpy as np
import pytest
import sncosmo

from chandlery_pipelines.lines import variants
from chandlery_pipelines.lines.indicators import BUILT_IN
from chandlery_pipelines.lines.variants import SystematicErrors
from chandlery_pipelines.records import Spectrum
from chandlery_pipelines.spectra.prepare import ArmJoint, prepare_spectrum
from tests.lines.synthetic import (
    SILICON,
    SPEED_OF_LIGHT,
    WAVE,
    add_systematics,
    compute_true_indicators,
    compute_velocity,
    correlate_noise,
    evaluate_double_trough,
    evaluate_gaussian,
    evaluate_model,
    measure_indicators,
    simulate_spectrum,
)

TRUTH = compute_true_indicators()


def assert_errors_calibrated(trials, expected, names):
    for name in names:
        measured, total_err, noise_err = np.array(
            [t[name][:3] for t in trials if not t[name].reason]
        ).T
        assert 0.60 <= np.mean(abs(measured - expected[name]) < noise_err) <= 0.76, name
        assert abs(measured.mean() - expected[name]) < total_err.mean(), name


@pytest.mark.parametrize("snr", [5.3, 10, 30, 100])
def test_errors_cover_the_truth_and_exceed_the_bias(snr):
    rng = np.random.default_rng(1)
    trials = [
        measure_indicators(simulate_spectrum(evaluate_model(), snr, rng)) for _ in range(1500)
    ]  # Coverage to ±1.2%.
    assert_errors_calibrated(
        trials, TRUTH, [name for name, indicator in BUILT_IN.items() if indicator.predictor]
    )


@pytest.mark.parametrize("snr", [10, 100])
def test_silicon_errors_are_calibrated_on_the_hsiao_template(snr):
    def evaluate_template(wave):
        return sncosmo.get_source("hsiao-subsampled").flux(0, wave)

    expected = compute_true_indicators(
        evaluate_template, {"si5972": (5600, 5900, 5971.85), "si6355": (5900, 6320, 6355.21)}
    )
    rng, flux = np.random.default_rng(2), evaluate_template(WAVE)
    assert_errors_calibrated(
        [measure_indicators(simulate_spectrum(flux, snr, rng)) for _ in range(400)],
        expected,
        SILICON,
    )


@pytest.mark.parametrize("has_errors", [True, False], ids=["with errors", "without"])
@pytest.mark.parametrize("correlated", [True, False], ids=["resampled", "independent"])
def test_noise_errors_match_the_scatter_whatever_the_file_states(has_errors, correlated):
    rng, flux, pulls = np.random.default_rng(2), evaluate_model(), []
    for _ in range(120):
        spectrum = simulate_spectrum(flux, 20, rng)
        spectrum = correlate_noise(spectrum, flux) if correlated else spectrum
        result = measure_indicators(
            prepare_spectrum(
                Spectrum(WAVE, spectrum.flux, spectrum.flux_err if has_errors else None), 0, 0
            )
        )
        pulls += [
            (result[name].measured - TRUTH[name]) / result[name].noise_err for name in SILICON
        ]
    assert 0.60 <= np.mean(np.abs(pulls) < 1) <= 0.76


def test_a_second_peak_that_smoothing_removes_is_within_twice_the_total_error():
    flux = evaluate_model() * (1 + 0.04 * evaluate_gaussian(WAVE, 6375, 10))
    expected = compute_velocity(WAVE[np.where(abs(WAVE - 6340) < 60, flux, 0).argmax()], 6355.21)
    result = measure_indicators(simulate_spectrum(flux, 6))["v_peak_si6355"]
    assert result.noise_err < abs(result.measured - expected) < 2 * result.measured_err


@pytest.mark.parametrize("snr", [7, 80])
def test_total_errors_cover_the_truth_under_the_systematic_errors(snr):
    rng, names = np.random.default_rng(4), [name for name in TRUTH if BUILT_IN[name].predictor]
    trials = [
        measure_indicators(simulate_spectrum(add_systematics(evaluate_model(), rng), snr, rng))
        for _ in range(200)
    ]
    pulls = [
        (trial[name].measured - TRUTH[name]) / trial[name].measured_err
        for trial in trials
        for name in names
        if not trial[name].reason
    ]
    assert 0.62 <= np.mean(np.abs(pulls) < 1) <= 0.75


@pytest.mark.parametrize("snr", [6, 50])
def test_noise_error_of_a_double_trough_spans_both_minima(snr):
    # The narrow trough is the deeper, but smoothing fills it more than the broad one.
    rng, flux = np.random.default_rng(5), evaluate_double_trough(1.02, 40, 100)
    expected = compute_velocity(WAVE[flux.argmin()], 8578.75)
    results = [
        measure_indicators(simulate_spectrum(flux, snr, rng))["v_abs_ca8579"] for _ in range(150)
    ]
    assert np.mean([abs(r.measured - expected) < r.noise_err for r in results]) >= 0.62


def test_noise_passes_for_si_5972_in_at_most_one_percent_of_spectra():
    rng, flux = np.random.default_rng(6), 1 - 0.6 * evaluate_gaussian(WAVE, 6120, 55)
    trials = [measure_indicators(simulate_spectrum(flux, 6, rng)) for _ in range(600)]
    assert sum(trial["pew_si5972"].reason is None for trial in trials) <= 6


def test_the_error_of_an_arms_scale_enters_only_indicators_across_its_joint():
    spectrum = simulate_spectrum(evaluate_model(), 1000)
    single = measure_indicators(spectrum)
    joined = measure_indicators(replace(spectrum, joints=(ArmJoint(5900, 0.1),)))
    added_variance = joined["r_siss"].measured_err ** 2 - single["r_siss"].measured_err ** 2
    assert added_variance**0.5 == pytest.approx(0.1 * TRUTH["r_siss"], rel=0.01)
    assert joined["r_cas"] == single["r_cas"]


def test_noise_draws_are_white_and_do_not_amplify_rounding(monkeypatch):
    draws = variants._draw_unit_noise()
    # The mean of n bins of unit white noise has the variance 1 / n.
    for width in (16, 40, 100):
        assert draws[400 : 400 + width].mean(axis=0).var() * width == pytest.approx(1, abs=0.03)

    exact_qr = np.linalg.qr
    monkeypatch.setattr(np.linalg, "qr", lambda matrix: exact_qr(matrix + 1e-13 * np.cos(matrix)))
    assert variants._draw_unit_noise() == pytest.approx(draws, abs=1e-10)


def test_understated_errors_are_enlarged_to_match_the_scatter():
    accurate = simulate_spectrum(evaluate_model(), 20, np.random.default_rng(3))
    understated = replace(accurate, flux_err=accurate.flux_err / 3)
    expected = measure_indicators(accurate)["pew_si6355"].noise_err
    assert measure_indicators(understated)["pew_si6355"].noise_err == pytest.approx(
        expected, rel=0.25
    )


def test_redshift_error_propagates_to_velocities_by_the_doppler_formula():
    result = measure_indicators(
        simulate_spectrum(evaluate_model(), 1000), SystematicErrors(z_err=0.003)
    )["v_abs_si6355"]
    assert result.measured_err == pytest.approx(
        np.hypot(SPEED_OF_LIGHT * 0.003 / 1.02, 150), rel=0.02
    )
    assert (
        result.noise_err
        == measure_indicators(simulate_spectrum(evaluate_model(), 1000))["v_abs_si6355"].noise_err
    )


def test_host_light_enters_depths_and_dust_enters_flux_ratios():
    spectrum = simulate_spectrum(evaluate_model(), 1000)
    baseline = measure_indicators(spectrum)
    with_host_light = measure_indicators(spectrum, SystematicErrors(host_light=True))
    assert with_host_light["pew_si6355"].measured_err > 0.15 * TRUTH["pew_si6355"]
    host_flux = 0.05 * np.median(evaluate_model())
    diluted = compute_true_indicators(lambda wave: evaluate_model(wave) + host_flux)
    dilution = TRUTH["pew_si6355"] - diluted["pew_si6355"]
    assert dilution < baseline["pew_si6355"].measured_err < 1.5 * dilution
    # 0.12 mag in B-V is 0.055 mag between 5600 and 6330 Å, for a tilt linear in 1/λ.
    assert baseline["r_sis"].measured_err == pytest.approx(0.05 * TRUTH["r_sis"], rel=0.15)
    with_dust = measure_indicators(spectrum, SystematicErrors(dereddened=False))
    assert with_dust["r_sis"].measured_err > 1.2 * baseline["r_sis"].measured_err
