from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lines.indicators import BUILT_IN
from chandlery_pipelines.lines.measure import measure_lines
from chandlery_pipelines.records import Spectrum
from chandlery_pipelines.spectra.prepare import RestSpectrum, prepare_spectrum
from tests.lines.synthetic import (
    SILICON,
    WAVE,
    compute_true_indicators,
    correlate_noise,
    evaluate_gaussian,
    evaluate_model,
    measure_indicators,
    simulate_spectrum,
)

TRUTH = compute_true_indicators()


def select_pixels(spectrum, mask):
    return RestSpectrum(spectrum.wave[mask], spectrum.flux[mask], spectrum.flux_err[mask], 0.02)


def test_every_indicator_of_a_noiseless_spectrum_is_its_true_value():
    results = measure_indicators(simulate_spectrum(evaluate_model(), snr=1000))
    assert results.keys() == TRUTH.keys() == BUILT_IN.keys()
    for name, expected in TRUTH.items():
        tolerance = {"abs": 20} if name.startswith("v_") else {"rel": 0.006}
        assert results[name].measured == pytest.approx(expected, **tolerance), name


def test_resampled_pixels_pass_the_cut_on_signal_to_noise_with_or_without_errors():
    uncorrelated = simulate_spectrum(evaluate_model(), 6, np.random.default_rng(7))
    flux = correlate_noise(uncorrelated, evaluate_model()).flux
    stated, estimated = (
        measure_indicators(prepare_spectrum(Spectrum(WAVE, flux, errors), 0, 0))["pew_si6355"]
        for errors in (uncorrelated.flux_err, None)
    )
    assert estimated.measured == pytest.approx(stated.measured, abs=stated.noise_err / 2)
    fainter = Spectrum(WAVE, evaluate_model() + 1.5 * (flux - evaluate_model()))
    assert "S/N" in measure_indicators(prepare_spectrum(fainter, 0, 0))["pew_si6355"].reason


@given(st.integers(-30, 30), st.integers(0, 1000))
def test_the_unit_of_flux_changes_only_the_heights(exponent, seed):
    spectrum, scale = (
        simulate_spectrum(evaluate_model(), 20, np.random.default_rng(seed)),
        10.0**exponent,
    )
    scaled = measure_indicators(
        RestSpectrum(WAVE, spectrum.flux * scale, spectrum.flux_err * scale, 0.02)
    )
    for name, result in measure_indicators(spectrum).items():
        factor = scale if name.startswith("h_") else 1
        expected = [number and number * factor for number in result[:3]]
        assert scaled[name][:3] == pytest.approx(expected, rel=1e-5, abs=0), name


@pytest.mark.parametrize("pixel", [0.3, 5.9, 12, 25])
def test_results_are_nearly_independent_of_pixel_width(pixel):
    wave = np.arange(3400, 9200, pixel)
    results = measure_indicators(simulate_spectrum(evaluate_model(wave), 30, wave=wave))
    assert results["v_abs_si6355"].measured == pytest.approx(TRUTH["v_abs_si6355"], abs=60)
    assert results["pew_si6355"].measured == pytest.approx(TRUTH["pew_si6355"], abs=2)


@pytest.mark.parametrize("snr", [15, 100])
@pytest.mark.parametrize(
    ("centre", "sigma", "amplitude"),
    [
        pytest.param(6280, 0.8, 20, id="cosmic ray by the red peak"),
        pytest.param(5950, 0.8, 3, id="cosmic ray by the blue peak"),
        pytest.param(6150, 1.0, -0.9, id="dead pixels by the minimum"),
        pytest.param(6080, 4, -0.4, id="narrow absorption by the minimum"),
        pytest.param(5893, 5, -0.3, id="host Na I D"),
        pytest.param(5893 / 1.02, 4, -0.2, id="Galactic Na I D"),
        pytest.param(6284 / 1.02, 5, -0.1, id="telluric γ band"),
        pytest.param(6300, 4, 0.8, id="host [O I]"),
        pytest.param(6563, 8, 5, id="host Hα"),
    ],
)
def test_narrow_lines_become_neither_minimum_nor_end(centre, sigma, amplitude, snr):
    spectrum = simulate_spectrum(evaluate_model(), snr, np.random.default_rng(4))
    contaminated = replace(
        spectrum,
        flux=spectrum.flux + amplitude * evaluate_model() * evaluate_gaussian(WAVE, centre, sigma),
    )
    before, after = measure_indicators(spectrum), measure_indicators(contaminated)
    for name in (*SILICON, "v_abs_si5972"):
        assert after[name].measured == pytest.approx(
            before[name].measured, abs=after[name].measured_err
        )


def test_the_telluric_a_band_is_not_measured_as_oxygen():
    flux = evaluate_model() * (1 - 0.4 * (abs(WAVE * 1.02 - 7635) < 42))
    results = measure_indicators(simulate_spectrum(flux, 50, np.random.default_rng(5)))
    assert "telluric" in results["v_abs_o7773"].reason


@pytest.mark.parametrize(
    ("mask", "reason"),
    [
        (WAVE < 6250, "not covered"),
        (WAVE > 5950, "not covered"),
        (WAVE > 9150, "not covered"),
        (abs(WAVE - 6120) > 25, "gap"),
        (abs(WAVE - 6350) > 60, "gap"),
    ],
)
def test_missing_data_give_a_reason_and_no_number(mask, reason):
    results = measure_indicators(select_pixels(simulate_spectrum(evaluate_model(), 30), mask))
    for name in ("v_abs_si6355", "pew_si6355", "r_si"):
        assert results[name][:3] == (None, None, None)
        assert not results[name].is_undetected
        assert reason in results[name].reason or name == "r_si"


def test_the_cut_on_signal_to_noise_is_five_per_angstrom():
    assert measure_indicators(simulate_spectrum(evaluate_model(), 5.1))["pew_si6355"].measured > 0
    assert (
        "S/N" in measure_indicators(simulate_spectrum(evaluate_model(), 4.9))["pew_si6355"].reason
    )


@pytest.mark.parametrize("snr", [6, 30, 1000])
@pytest.mark.parametrize("slope", [0, -3])
def test_a_featureless_spectrum_has_no_troughs(snr, slope):
    rng = np.random.default_rng(6)
    trials = [measure_lines(simulate_spectrum((WAVE / 5000) ** slope, snr, rng)) for _ in range(30)]
    assert sum(len(trial.outlines) for trial in trials) <= 3  # 1% of the features


def test_a_weak_si_5972_is_detected_only_at_the_velocity_of_si_6355():
    weak = 1 - 0.09 * evaluate_gaussian(WAVE, 5750, 40)  # 4σ
    ends = 1 + 0.02 * (evaluate_gaussian(WAVE, 5620, 40) + evaluate_gaussian(WAVE, 5880, 40))

    def measure_si5972(strong_minimum):
        flux = weak * ends * (1 - 0.6 * evaluate_gaussian(WAVE, strong_minimum, 45))
        return measure_indicators(simulate_spectrum(flux, 6))["pew_si5972"]

    assert measure_si5972(5750 * 6355 / 5972).reason is None
    assert measure_si5972(6220).reason == "no significant trough"
    assert measure_si5972(6220).is_undetected


def test_the_ends_of_si_5972_follow_slow_ejecta():
    shift = 0.98  # 6,000 km/s, which puts the blue end beyond its usual window.
    peaks = sum(0.1 * evaluate_gaussian(WAVE, centre, 30) for centre in (5750, 5950, 6380))
    flux = (
        1
        + peaks
        - 0.15 * evaluate_gaussian(WAVE, 5972 * shift, 25)
        - 0.5 * evaluate_gaussian(WAVE, 6355 * shift, 40)
    )
    outline = measure_lines(simulate_spectrum(flux, 100)).outlines["si5972"]
    assert outline.blue_wave == pytest.approx(WAVE[flux[WAVE < 5850].argmax()], abs=2)


def test_a_peak_outside_its_window_is_not_replaced_by_the_windows_edge():
    flux = 1 - 0.6 * evaluate_gaussian(WAVE, 6150, 400)
    assert measure_indicators(simulate_spectrum(flux, 100))["pew_si6355"].measured is None


def test_a_trough_near_the_rest_wavelength_is_not_identified_as_the_line():
    results = measure_indicators(
        simulate_spectrum(1 - 0.4 * evaluate_gaussian(WAVE, 6335, 35), 100)
    )
    assert "too far to the red" in results["v_abs_si6355"].reason


def test_fixed_end_points_are_used_and_do_not_affect_other_features():
    spectrum = simulate_spectrum(evaluate_model(), 1000)
    lines = measure_lines(spectrum, end_points={"si6355": (6000, 6250)})
    wave = np.linspace(6000, 6250, 2000)
    expected = np.trapezoid(
        1 - evaluate_model(wave) / np.linspace(*evaluate_model(wave[[0, -1]]), 2000), wave
    )
    assert lines.indicators["pew_si6355"].measured == pytest.approx(expected, rel=0.002)
    assert lines.outlines["si6355"].red_wave == pytest.approx(6250)
    assert lines.indicators["v_peak_si6355"].reason == "the red end is no flux maximum"
    assert lines.indicators["pew_si5972"] == measure_indicators(spectrum)["pew_si5972"]


def test_fixed_end_points_around_a_peak_give_no_depth():
    spectrum = simulate_spectrum(evaluate_model(), 100)
    results = measure_indicators(spectrum, end_points={"si6355": (6280, 6400)})
    assert results["d_abs_si6355"].reason == "no significant trough"


@pytest.mark.parametrize("ends", [(6300, 5900), (590, 630), (6100, 6110), (np.nan, 6300)])
def test_invalid_end_points_are_rejected(ends):
    with pytest.raises(ChandleryError, match="Si II 6355 must lie"):
        measure_indicators(simulate_spectrum(evaluate_model(), 30), end_points={"si6355": ends})


@pytest.mark.filterwarnings("error")
@given(
    st.integers(0, 10**6),
    st.floats(1000, 9500),
    st.floats(0.2, 60),
    st.integers(10, 3000),
    st.sampled_from([-1, 0, 0.1, 1]),
    st.sampled_from([1e-9, 1e-2, 1, 1e3]),
)
def test_any_spectrum_gives_finite_numbers_or_reasons(seed, start, step, count, level, noise):
    rng = np.random.default_rng(seed)
    wave = start + step * rng.exponential(size=count).cumsum()
    error = noise * rng.lognormal(size=count)
    flux = level * evaluate_model(wave) + error * rng.standard_cauchy(count)
    for result in measure_indicators(RestSpectrum(wave, flux, error, rng.uniform(0, 1.5))).values():
        assert result[:3] == (None,) * 3 if result.reason else np.isfinite(result[:3]).all()
