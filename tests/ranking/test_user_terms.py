"""Powers, steps and wide bins."""

import numpy as np
import pytest

from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.cosmology import compute_distance_modulus
from chandlery_pipelines.ranking.models import parse_model
from chandlery_pipelines.ranking.predictors.terms import PreparedSample
from chandlery_pipelines.ranking.predictors.wide_bins import widen_bins
from chandlery_pipelines.ranking.run import train_model
from chandlery_pipelines.ranking.sample import Predictor, Sample, SampleSpectra
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.spectra.grid import CENTRES, EDGES, N_BINS, find_bin

SALT_COVARIANCE = np.array([[4, 1, 1], [1, 25, 1], [1, 1, 1]]) * 1e-4


def build_sample(size):
    """Return a sample with a term 2 c² and a step of -0.1 mag at mass = 10.5."""
    rng = np.random.default_rng(0)
    z, x1 = rng.uniform(0.05, 0.1, size), rng.normal(size=size)
    c, mass = rng.normal(0.1, 0.15, size), rng.normal(10.3, 0.7, size)
    mb = compute_distance_modulus(z, 0.27, 70) - 19.2 - 0.14 * x1 + 3 * c + 2 * c**2
    mb += -0.1 * (mass >= 10.5) + rng.normal(0, 0.05, size)
    noise = rng.multivariate_normal(np.zeros(3), SALT_COVARIANCE, size).T
    return Sample(
        np.array([f"sim{index:04}" for index in range(size)]),
        z,
        *(np.array([mb, x1, c]) + noise),
        covariance=np.tile(SALT_COVARIANCE, (size, 1, 1)),
        predictors=(Predictor("mass", mass, np.full(size, 0.05), indicator=False),),
    )


def test_a_power_and_a_step_recover_injected_coefficients():
    model = train_model(build_sample(600), "x1+c+c^2+mass@10.5", Settings(folds=2, repeats=1))
    assert model.terms[2:] == ("c^2", "mass@10.5")
    # A coefficient is dμ/dx, which cancels the term in mB.
    pulls = (np.array(model.coefficients[2:]) - (-2, 0.1)) / model.errors[2:]
    assert np.abs(pulls).max() < 3
    assert model.errors[2] < 0.15


def test_the_covariance_of_powers_matches_a_simulation():
    sample = build_sample(1)
    data = PreparedSample(sample, Settings(), None)
    actual = data.stack_covariances(data.build_terms(["c", "c^2", "mass", "mass^3"]))[0]
    rng = np.random.default_rng(1)
    mb, _, c = rng.multivariate_normal([0, 0, sample.c[0]], SALT_COVARIANCE, 200_000).T
    mass = rng.normal(sample.predictors[0].measured[0], 0.05, c.size)
    expected = np.cov([mb, c, c**2, mass, mass**3])
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    assert actual / scale == pytest.approx(expected / scale, abs=0.02)


@pytest.mark.parametrize("model", ["x1+c^1", "c^2.5", "c^2^2", "c@", "R^2", "mass_step@1", "c**2"])
def test_an_invalid_power_or_step_is_rejected(model):
    with pytest.raises(ChandleryError, match="power"):
        parse_model(model)


@pytest.mark.parametrize(("bin_width", "count"), [(4000, 2), (5000, 2.5), (6000, 3)])
def test_a_wide_bin_is_the_mean_of_f_lambda_over_its_width(bin_width, count):
    flux = np.random.default_rng(2).uniform(1, 2, (1, N_BINS))
    relative_err = 0.1 / flux
    spectra = SampleSpectra(["a"], [0], flux, flux, relative_err, np.zeros(N_BINS), [0])
    wide, index = widen_bins(spectra, bin_width), find_bin(6000)
    half_width = (EDGES[1] / EDGES[0]) ** (count / 2)
    wave = np.linspace(CENTRES[index] / half_width, CENTRES[index] * half_width, 100_000)
    pixel_bins = np.searchsorted(EDGES, wave) - 1
    assert wide.flux[0, index] == pytest.approx(flux[0, pixel_bins].mean(), rel=1e-3)
    expected_err = 0.1 * np.linalg.norm(np.bincount(pixel_bins) / wave.size)
    assert (wide.relative_err * wide.flux)[0, index] == pytest.approx(expected_err, rel=5e-3)
    assert np.isnan(wide.flux[0, spectra.bins[[0, -1]]]).all()
