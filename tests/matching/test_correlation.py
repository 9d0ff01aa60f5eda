import numpy as np
import pytest
import sncosmo
from hypothesis import given
from hypothesis import strategies as st

from chandlery_pipelines.matching.correlation import estimate_parameters, match_templates
from chandlery_pipelines.matching.flattening import flatten_bins, flatten_spectrum
from chandlery_pipelines.matching.templates import build_hsiao_templates, build_salt_templates
from chandlery_pipelines.spectra.binning import bin_spectrum
from chandlery_pipelines.spectra.prepare import RestSpectrum

WAVE = np.arange(3500.0, 8200.0, 4.0)


def observe_hsiao(phase, z=0.0, wave=WAVE, snr=30, slope=0.0, scale=1.0):
    flux = sncosmo.get_source("hsiao-subsampled").flux(phase, wave / (1 + z))
    flux *= scale * (wave / 5000) ** slope
    noise = np.random.default_rng(0).standard_normal(len(wave))
    return RestSpectrum(wave, flux * (1 + noise / snr), flux / snr, 0.0)


def estimate_with(spectrum, templates):
    matches = match_templates(flatten_spectrum(spectrum), templates.spectra, -0.02, 0.2)
    return estimate_parameters(matches, templates.phases)


@given(
    st.sampled_from([-10, -5, 0, 5, 10, 20]),
    st.floats(0, 0.18),
    st.floats(-2, 2),
    st.sampled_from([1e-20, 1, 1e20]),
)
def test_redshift_and_phase_are_recovered_whatever_the_continuum(phase, z, slope, scale):
    spectrum = observe_hsiao(phase, z, slope=slope, scale=scale)
    estimate = estimate_with(spectrum, build_hsiao_templates())
    assert estimate.z == pytest.approx(z, abs=0.001)
    assert estimate.phase == pytest.approx(phase, abs=1)
    assert estimate.correlation > 0.95


def test_a_gap_and_low_signal_to_noise_do_not_bias_the_match(toy_salt):
    spectrum = observe_hsiao(5, 0.05, WAVE[np.abs(WAVE - 5500) > 200], snr=2)
    estimate = estimate_with(spectrum, build_salt_templates(toy_salt))
    assert estimate.z == pytest.approx(0.05, abs=estimate.z_err)
    assert estimate.phase == pytest.approx(5, abs=estimate.phase_err)


def test_noise_matches_with_a_far_lower_quality_than_a_supernova():
    noise = np.random.default_rng(1).normal(1, 0.1, len(WAVE))
    templates = build_hsiao_templates()
    estimate = estimate_with(RestSpectrum(WAVE, noise, np.full(len(WAVE), 0.1), 0), templates)
    assert estimate.correlation < 0.5
    assert estimate.quality < 0.1 * estimate_with(observe_hsiao(0), templates).quality


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("wave", "scale"), [(WAVE[:100], 1), (WAVE, -1), (WAVE + 8000, 1)])
def test_a_short_negative_or_infrared_spectrum_has_no_match(wave, scale):
    assert estimate_with(observe_hsiao(0, 0, wave, scale=scale), build_hsiao_templates()) is None


def test_stored_bins_give_the_same_features_as_pixels():
    spectrum = observe_hsiao(0)
    bins = bin_spectrum(spectrum)
    from_bins = flatten_bins(bins.flux[None], bins.relative_err[None])
    assert from_bins.features == pytest.approx(flatten_spectrum(spectrum).features)
    assert from_bins.weight == pytest.approx(flatten_spectrum(spectrum).weight)
