import numpy as np
import pytest

from chandlery_pipelines.options import Uncertainty
from tests.readers.files import format_columns, read_content

NOISE = 0.03


def read_noisy_spectrum(error, pixel_count=500, noise=NOISE, **options):
    wave = np.linspace(3600, 7400, pixel_count)
    flux = 1 - 0.5 * np.exp(-(((wave - 6150) / 90) ** 2))
    flux += np.random.default_rng(1).normal(0, noise, pixel_count)
    return read_content(format_columns(wave, flux, np.full(pixel_count, error)), **options)


@pytest.mark.parametrize("pixel_count", [80, 500, 4000])
@pytest.mark.parametrize("factor", [0.4, 1, 3])
def test_errors_near_the_scatter_are_used(factor, pixel_count):
    (spectrum,) = read_noisy_spectrum(factor * NOISE, pixel_count).spectra
    assert spectrum.flux_err == pytest.approx(factor * NOISE)


@pytest.mark.parametrize(
    ("error", "pixel_count"), [(1, 80), (1, 500), (0.3, 4000), (500, 500), (NOISE**2, 500)]
)
def test_errors_that_the_scatter_rules_out_are_not_used(error, pixel_count):
    reading = read_noisy_spectrum(error, pixel_count)
    assert reading.spectra[0].flux_err is None
    assert "the scatter of the flux (--uncertainty overrides)" in reading.description


def test_declared_errors_are_used_and_the_conflict_is_reported():
    reading = read_noisy_spectrum(1, uncertainty=Uncertainty.ERROR)
    assert reading.spectra[0].flux_err == pytest.approx(1)
    assert "as declared, although over 5 times the scatter" in reading.description


def test_a_noiseless_spectrum_keeps_its_errors():
    assert read_noisy_spectrum(0.02, noise=0).spectra[0].flux_err == pytest.approx(0.02)
