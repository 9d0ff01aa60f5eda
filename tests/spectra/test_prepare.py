import extinction
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.ndimage import gaussian_filter1d

from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.options import Flag, Frame
from chandlery_pipelines.records import Spectrum
from chandlery_pipelines.spectra.binning import bin_spectrum
from chandlery_pipelines.spectra.prepare import prepare_spectrum
from chandlery_pipelines.spectra.spikes import mask_artifacts
from chandlery_pipelines.spectra.summary import summarise_spectrum

WAVE = np.arange(3400.0, 8600.0, 1.5)
ONES = np.ones_like(WAVE)
SUPERNOVA = 1 + 0.4 * np.sin(WAVE / 50)
FLUXES = st.floats(-1, 5, width=16) | st.sampled_from([0, np.nan, np.inf, -999, 1e30])


def test_redshift_and_dust_are_corrected():
    reddened = extinction.apply(extinction.fitzpatrick99(WAVE, 3.1 * 0.2, 3.1), ONES)
    rest = prepare_spectrum(Spectrum(WAVE, reddened, 0.1 * reddened), 0.05, 0.2)
    assert rest.wave == pytest.approx(WAVE / 1.05)
    assert rest.flux == pytest.approx(1)
    assert rest.flux_err == pytest.approx(0.1)


def test_rest_frame_file_is_not_shifted_twice_and_is_dereddened_in_the_observer_frame():
    observed = prepare_spectrum(Spectrum(WAVE * 1.05, ONES), 0.05, 0.2)
    rest = prepare_spectrum(Spectrum(WAVE, ONES, frame=Frame.REST), 0.05, 0.2)
    assert rest.wave == pytest.approx(WAVE)
    assert rest.flux == pytest.approx(observed.flux)


@pytest.mark.parametrize("mw_ebv", [0.2, None])
def test_dereddened_file_is_not_dereddened_twice(mw_ebv):
    spectrum = Spectrum(WAVE, ONES, flags=frozenset({Flag.DEREDDENED}))
    assert prepare_spectrum(spectrum, 0.05, mw_ebv).flux == pytest.approx(1)


def test_missing_reddening_is_not_taken_as_zero():
    with pytest.raises(CannotDerive, match=r"E\(B-V\)"):
        prepare_spectrum(Spectrum(WAVE, ONES), 0.05, None)


def test_nans_padding_and_markers_are_dropped():
    flux, err = 1e-15 * ONES, 1e-16 * ONES
    flux[:100], flux[500], flux[600], err[700], err[800] = 0, np.nan, -999, 1e30, np.nan
    rest = prepare_spectrum(Spectrum(WAVE, flux, err), 0, 0)
    assert set(WAVE) - set(rest.wave) == {*WAVE[:100], *WAVE[[500, 600, 700]]}
    assert np.all(rest.flux_err == 1e-16)


def test_markers_are_dropped_even_where_they_fill_most_of_the_file():
    flux = np.where(WAVE < 5000, 1e-15 * SUPERNOVA, -999)
    assert np.array_equal(prepare_spectrum(Spectrum(WAVE, flux), 0, 0).wave, WAVE[WAVE < 5000])


def test_model_spectrum_that_is_mostly_faint_infrared_keeps_its_optical():
    wave = np.arange(3000.0, 200_000, 20)
    assert len(prepare_spectrum(Spectrum(wave, wave**-4), 0, 0).wave) == len(wave)


@given(
    arrays(float, st.integers(1, 300), elements=FLUXES), st.floats(900, 9000), st.floats(0.1, 60)
)
def test_any_pixels_give_a_summary_or_a_reason(flux, start, step):
    spectrum = Spectrum(start + step * np.arange(len(flux)), flux)
    try:
        summary = summarise_spectrum(
            mask_artifacts(prepare_spectrum(spectrum, 0.03, 0.1)), 55000, None
        )
    except CannotDerive:
        assert len(set(flux[np.isfinite(flux)])) < 20
    else:
        assert np.isfinite(summary.snr)
        assert not np.isinf([summary.bins.flux, summary.bins.relative_err]).any()


@pytest.mark.parametrize("fill", [0, np.nan])
def test_empty_spectrum_is_refused(fill):
    with pytest.raises(CannotDerive, match="0 good pixels"):
        prepare_spectrum(Spectrum(WAVE, fill * ONES), 0, 0)


@pytest.mark.parametrize(("oversampling", "smoothing"), [(1, 0), (1, 1.0), (5, 0)])
def test_estimated_errors_predict_the_scatter_of_bins(oversampling, smoothing):
    rng = np.random.default_rng(1)
    fine = np.arange(WAVE[0], WAVE[-1], 1.5 / oversampling)

    def bin_with_noise(noise):
        flux = np.interp(fine, WAVE, SUPERNOVA + noise)
        return bin_spectrum(prepare_spectrum(Spectrum(fine, flux), 0, 0))

    pulls = []
    for _ in range(12):
        noise = rng.normal(0, 0.02 + 0.2 * np.exp((3400 - WAVE) / 700))
        noisy = bin_with_noise(gaussian_filter1d(noise, smoothing) if smoothing else noise)
        pulls.append((noisy.flux - bin_with_noise(0).flux) / (noisy.flux * noisy.relative_err))
    assert np.std(pulls) == pytest.approx(1, abs=0.13)


@given(st.integers(10, 400), st.floats(0.01, 200), st.sampled_from([1e-18, 1.0, 1e12]))
def test_any_spectrum_gets_positive_errors_that_scale_with_its_flux(pixel_count, step, scale):
    wave = 4000 + step * np.arange(pixel_count)
    flux = np.random.default_rng(pixel_count).normal(1, 0.1, pixel_count)
    plain, scaled = (prepare_spectrum(Spectrum(wave, k * flux), 0, 0) for k in (1, scale))
    assert np.all(plain.flux_err > 0)
    assert scaled.flux_err / scale == pytest.approx(plain.flux_err)


@pytest.mark.parametrize("height", [3, -0.5])
def test_host_lines_do_not_change_the_bins(height):
    centres = 3727, 4861, 5007, 6563, 6583, 6716
    lines = sum(height * np.exp(-0.5 * ((WAVE - centre) / 3) ** 2) for centre in centres)
    continuum = (WAVE / 5000) ** -2
    clean, contaminated = (
        prepare_spectrum(Spectrum(WAVE, continuum + k * lines, 0.02 * ONES), 0, 0) for k in (0, 1)
    )
    expected = bin_spectrum(clean).flux
    assert np.abs(bin_spectrum(contaminated).flux / expected - 1).max() > 0.1
    assert bin_spectrum(mask_artifacts(contaminated)).flux == pytest.approx(expected, rel=1e-3)


def test_spectrum_without_host_lines_is_unchanged():
    flux = np.random.default_rng(2).normal(SUPERNOVA, 0.1)
    rest = prepare_spectrum(Spectrum(WAVE, flux, 0.1 * ONES), 0, 0)
    assert np.array_equal(mask_artifacts(rest).flux, flux)


@pytest.mark.parametrize(("pixel_width", "width"), [(0.3, 4), (1.5, 1), (1.5, 5), (6.0, 2)])
@pytest.mark.parametrize(("height", "spike_error"), [(30, 0.02), (30, 30), (-3, 0.02)])
def test_a_cosmic_ray_does_not_change_the_bins(pixel_width, width, height, spike_error):
    wave = np.arange(3400.0, 8600.0, pixel_width)
    flux, error = 1 + 0.4 * np.sin(wave / 50), np.full(wave.size, 0.02)
    expected = bin_spectrum(prepare_spectrum(Spectrum(wave, flux.copy(), error.copy()), 0, 0)).flux
    spike_indices = np.searchsorted(wave, 6360) + np.arange(width)
    flux[spike_indices], error[spike_indices] = height, spike_error
    contaminated = prepare_spectrum(Spectrum(wave, flux, error), 0, 0)
    assert np.abs(bin_spectrum(contaminated).flux / expected - 1).max() > 0.05
    assert bin_spectrum(mask_artifacts(contaminated)).flux == pytest.approx(expected, rel=0.01)


def test_the_troughs_of_a_coarse_spectrum_are_not_masked_as_spikes():
    wave = np.arange(3400.0, 8600.0, 30.0)
    flux = 1 - 0.8 * np.exp(-0.5 * ((wave - 6130) / 40) ** 2)
    assert np.array_equal(
        mask_artifacts(prepare_spectrum(Spectrum(wave, flux, flux / 100), 0, 0)).flux, flux
    )


@pytest.mark.parametrize("centre", [3727, 4340, 6563])
def test_the_minimum_of_a_supernova_trough_is_not_masked_as_a_host_line(centre):
    flux = 1 - 0.8 * np.exp(-0.5 * ((WAVE - centre) / 55) ** 2)
    rest = prepare_spectrum(Spectrum(WAVE, flux, flux / 100), 0, 0)
    assert np.array_equal(mask_artifacts(rest).flux, flux)
