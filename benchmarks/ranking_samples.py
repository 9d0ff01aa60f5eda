"""Samples with known parameters, simulated as bins, which is far faster than simulating files."""

import numpy as np

from chandlery_pipelines.ranking.cosmology import (
    compute_distance_modulus,
    compute_redshift_variance,
)
from chandlery_pipelines.ranking.sample import Sample, SampleSpectra
from chandlery_pipelines.spectra.defaults import DEFAULT_RANGE
from chandlery_pipelines.spectra.grid import N_BINS, NAMES, TILT

ALPHA, BETA, ABSOLUTE_MAGNITUDE = 0.14, 3.0, -19.3
SIGMA_INT = 0.13
SIGNAL_BIN = 62
"""The bin whose flux correlates with luminosity if ``gain`` is positive."""


def get_range_around_signal(bin_count):
    """Return a wavelength range of ``bin_count`` bins, centered on ``SIGNAL_BIN``."""
    first = SIGNAL_BIN - bin_count // 2
    return float(NAMES[first]), float(NAMES[first + bin_count - 1])


def simulate_sample(n, seed=0, gain=0.0, wave_range=DEFAULT_RANGE, drift=0.0):
    """Simulate ``n`` supernovae with one to three spectra each.

    With no ``gain`` the spectra are a function of the measured x1 and c, plus noise that is
    independent of distance. Otherwise one bin predicts enough of the intrinsic scatter to lower it
    by the fraction ``gain``. ``drift`` reddens the spectra, in magnitudes of B-V per day.
    """
    rng = np.random.default_rng(seed)
    z = rng.uniform(0.015, 0.07, n)
    errors = np.array([0.02, 0.1, 0.015]) * rng.uniform(0.6, 1.6, (n, 1))
    correlation = np.array([[1, 0.1, 0.6], [0.1, 1, 0.1], [0.6, 0.1, 1]])
    error = errors * (rng.normal(size=(n, 3)) @ np.linalg.cholesky(correlation).T)
    x1, c, predictable, unpredictable, velocity = rng.normal(size=(5, n))
    c = 0.02 + 0.1 * c
    scatter = SIGMA_INT * (np.sqrt(1 - (1 - gain) ** 2) * predictable + (1 - gain) * unpredictable)
    mb = compute_distance_modulus(z) + ABSOLUTE_MAGNITUDE - ALPHA * x1 + BETA * c + scatter
    mb += np.sqrt(compute_redshift_variance(z)) * velocity
    mb, x1, c = np.array([mb, x1, c]) + error.T

    bins = np.arange(N_BINS)
    features = np.cos(np.outer([0.11, 0.23, 0.37, 0.53, 0.79, 1.1], bins) + np.arange(6)[:, None])
    shapes = 0.04 * np.outer(x1, np.sin(bins / 4)) - bins / 80
    shapes += 0.015 * rng.normal(size=(n, 6)) @ features + 0.01 * rng.normal(size=(n, N_BINS))
    shapes += np.outer(rng.normal(0, 0.06, n), TILT)
    shapes[:, SIGNAL_BIN] += 0.15 * predictable * (gain > 0)

    owner = np.repeat(np.arange(n), rng.integers(1, 4, n))
    phase = rng.uniform(-2.5, 2.5, len(owner))
    tilt_err = rng.uniform(0.02, 0.06, len(owner))
    relative_err = np.outer(rng.uniform(0.004, 0.012, len(owner)), np.ones(N_BINS))
    log_flux = shapes[owner] + np.outer(
        tilt_err * rng.normal(size=len(owner)) + drift * phase, TILT
    )
    corrected = np.exp(log_flux + relative_err * rng.normal(size=log_flux.shape))
    flux = corrected * np.exp(np.outer(c[owner], TILT))
    names = np.array([f"sim{index:04d}" for index in range(n)])
    spectra = SampleSpectra(
        names[owner], phase, flux, corrected, relative_err, -TILT, tilt_err, wave_range=wave_range
    )
    covariance = errors[:, :, None] * correlation * errors[:, None, :]
    return Sample(names, z, mb, x1, c, covariance, spectra=spectra)
