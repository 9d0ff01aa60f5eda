import numpy as np
import pytest
import sncosmo
from hypothesis import given
from hypothesis import strategies as st

from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.records import Spectrum
from chandlery_pipelines.spectra import grid
from chandlery_pipelines.spectra.binning import SaltColor, bin_spectrum, compute_snr
from chandlery_pipelines.spectra.color import (
    COLOR_WAVE,
    compute_color_flux,
    compute_delta_bv,
    compute_synthetic_bv,
)
from chandlery_pipelines.spectra.defaults import DEFAULT_RANGE
from chandlery_pipelines.spectra.prepare import RestSpectrum, prepare_spectrum
from chandlery_pipelines.spectra.summary import summarise_spectrum

WAVE = np.arange(3400.0, 8600.0, 2.0)


def build_spectrum(flux=np.ones_like, wave=WAVE, err=0.1):
    return RestSpectrum(wave, flux(wave), np.full(len(wave), err), z=0.0)


def evaluate_hsiao(wave):
    return sncosmo.get_source("hsiao-subsampled").flux(0.0, wave)


def test_bin_names_include_the_wavelengths_of_published_ratios():
    assert {6630, 4400, 6420, 4430, 5290, 5690, 5360, 5160, 5550} <= set(grid.NAMES)
    assert [grid.find_bin(name) for name in grid.NAMES] == list(range(134))


def test_default_range_contains_98_bins():
    assert len(grid.find_bins_between(*DEFAULT_RANGE)) == 98


@pytest.mark.parametrize("wavelength", [3499, 8501, 642, float("nan")])
def test_wavelength_outside_the_bins_is_refused(wavelength):
    with pytest.raises(ChandleryError, match="3500 to 8500"):
        grid.find_bin(wavelength)


def test_range_without_two_bins_is_refused():
    with pytest.raises(ChandleryError, match="needs two bins"):
        grid.find_bins_between(7060, 3690)


@given(st.floats(0.5, 20), st.floats(0, 1))
def test_binned_flux_is_the_mean_for_any_pixel_width(pixel_width, offset):
    wave = np.arange(3400 + offset * pixel_width, 8600, pixel_width)
    binned = bin_spectrum(build_spectrum(lambda w: w**-2, wave))
    assert binned.flux == pytest.approx(1 / (grid.EDGES[:-1] * grid.EDGES[1:]), rel=1.5e-3)


def test_bin_errors_match_the_scatter_of_noisy_copies():
    rng = np.random.default_rng(0)
    copies = [bin_spectrum(build_spectrum(lambda w: rng.normal(1, 0.1, len(w)))) for _ in range(40)]
    pulls = [(binned.flux - 1) / binned.relative_err for binned in copies]
    assert np.std(pulls) == pytest.approx(1, abs=0.04)


@given(st.floats(3550, 5000), st.floats(6000, 8400))
def test_bins_beyond_the_ends_are_missing(blue, red):
    wave = np.arange(blue, red, 2.0)
    inside = (grid.EDGES[:-1] >= wave[0] - 1) & (grid.EDGES[1:] <= wave[-1] + 1)
    assert np.array_equal(np.isfinite(bin_spectrum(build_spectrum(wave=wave)).flux), inside)


def test_bins_in_a_gap_are_missing_but_a_few_bad_pixels_are_filled():
    wave = WAVE[(np.abs(WAVE - 6000) > 60) & (np.abs(WAVE - 5000) > 3)]
    missing = np.isnan(bin_spectrum(build_spectrum(wave=wave)).flux)
    assert list(grid.NAMES[missing]) == [5960, 6000, 6040]


def test_coarse_pixels_are_not_gaps():
    wave = np.concatenate((np.arange(3400.0, 6000, 1), np.arange(6000.0, 8700, 26)))
    assert np.isfinite(bin_spectrum(build_spectrum(wave=wave)).flux).all()


def test_color_correction_undoes_the_color_law():
    def evaluate_law(wave):
        return (4300 - wave) / 1130

    binned = bin_spectrum(
        build_spectrum(lambda w: 10 ** (-0.4 * 0.3 * evaluate_law(w))), SaltColor(0.3, evaluate_law)
    )
    assert binned.corrected == pytest.approx(1, abs=1e-4)
    assert binned.color_slope == pytest.approx(0.4 * np.log(10) * evaluate_law(grid.CENTRES))


def test_tilt_error_has_a_floor():
    assert bin_spectrum(build_spectrum(), delta_bv=-0.05).tilt_err == pytest.approx(
        np.hypot(0.05, 0.02)
    )


def test_signal_to_noise_is_per_angstrom():
    assert compute_snr(build_spectrum(wave=WAVE[::2])) == pytest.approx(10 / np.sqrt(4))


def test_synthetic_color_agrees_with_sncosmo():
    ab = sncosmo.get_source("hsiao-subsampled").bandmag(["bessellb", "bessellv"], "ab", 0.0)
    assert compute_synthetic_bv(
        compute_color_flux(build_spectrum(evaluate_hsiao))
    ) == pytest.approx(ab[0] - ab[1] + 0.102 + 0.010, abs=0.002)


def test_unit_tilt_reddens_a_supernova_by_one_magnitude():
    tilted = build_spectrum(lambda w: evaluate_hsiao(w) * np.exp(0.1 * grid.compute_tilt(w)))
    assert compute_delta_bv(
        compute_color_flux(tilted), evaluate_hsiao(COLOR_WAVE)
    ) == pytest.approx(0.1, rel=0.08)


def test_short_spectrum_is_compared_through_the_same_short_bands():
    flux = compute_color_flux(build_spectrum(evaluate_hsiao, np.arange(3930.0, 6200, 2)))
    assert compute_synthetic_bv(flux) is None
    assert compute_delta_bv(flux, evaluate_hsiao(COLOR_WAVE)) == pytest.approx(0, abs=0.001)


@pytest.mark.parametrize(("blue", "red"), [(4100, 8000), (3500, 5900)])
def test_spectrum_that_misses_much_of_a_band_has_no_delta_bv(blue, red):
    flux = compute_color_flux(build_spectrum(evaluate_hsiao, np.arange(blue, red, 2.0)))
    assert compute_delta_bv(flux, evaluate_hsiao(COLOR_WAVE)) is None


@pytest.mark.parametrize("snr", [5, 100])
@pytest.mark.parametrize("errors", ["stated", "understated", "missing"])
def test_bin_errors_cover_the_truth_in_resampled_spectra(errors, snr):
    rng, flux, pulls = np.random.default_rng(1), evaluate_hsiao(WAVE), []
    truth = bin_spectrum(build_spectrum(evaluate_hsiao)).flux
    flux_err = {"stated": flux / snr, "understated": flux / snr / 3, "missing": None}[errors]
    for _ in range(20):
        # Each pixel keeps its variance, but shares half of its noise with the next.
        noise = np.convolve(rng.standard_normal(len(WAVE)), np.full(2, 0.5**0.5), "same")
        spectrum = prepare_spectrum(Spectrum(WAVE, flux * (1 + noise / snr), flux_err), 0, 0)
        bins = summarise_spectrum(spectrum, 0, None).bins
        pulls.append((1 - truth / bins.flux) / bins.relative_err)
    assert 0.62 <= np.mean(np.abs(pulls) < 1) <= 0.75
