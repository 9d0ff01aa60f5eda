"""Simulated spectra that are not of a Type Ia: schematic, with the lines that define each class."""

import numpy as np

from chandlery_pipelines.records import Spectrum
from chandlery_pipelines.simulation.model import evaluate_gaussian
from tests.matching.faults import simulate_galaxy

CLASSES = ("II", "IIn", "Ib", "Ic", "Ic-BL", "galaxy", "AGN", "star")
_SPEED_OF_LIGHT = 299_792.458

# Rest wavelength in Å, and typical optical depth.
_BALMER = {6563: 0.6, 4861: 0.5, 4340: 0.4, 4102: 0.3}
_HELIUM = {4471: 0.3, 5876: 0.7, 6678: 0.3, 7065: 0.35}
_METALS = {3945: 1.0, 4450: 0.4, 4570: 0.3, 4924: 0.25, 5018: 0.3, 5169: 0.5, 8579: 0.7}
_STRIPPED = _METALS | {5893: 0.25, 6355: 0.3, 7774: 0.45}
# Lines, and the range of the velocity of their absorption minima in km/s.
_SUPERNOVAE = {
    "II": (_METALS | _BALMER | {5893: 0.2}, (4_000, 11_000)),
    "Ib": (_METALS | _HELIUM | {6355: 0.15, 7774: 0.2}, (7_000, 13_000)),
    "Ic": (_STRIPPED, (7_000, 13_000)),
    "Ic-BL": (_STRIPPED, (15_000, 30_000)),
}
_QUASAR_LINES = {1549: 2, 1909: 0.7, 2798: 0.8, 4340: 0.3, 4861: 0.8, 6563: 3}


def simulate_contaminant(class_name, rng):
    """Draw an observed spectrum of one of ``CLASSES``, with a S/N of 5 to 50 in 3 Å pixels."""
    wave = np.arange(rng.uniform(3500, 4000), rng.uniform(7400, 9500), 3.0)
    z = rng.uniform(0, {"star": 0, "AGN": 2, "galaxy": 0.3}.get(class_name, 0.08))
    flux = _simulate_rest_flux(class_name, wave / (1 + z), rng)
    flux_err = np.full_like(flux, np.median(flux) / rng.uniform(5, 50))
    return Spectrum(wave, rng.normal(flux, flux_err), flux_err)


def _simulate_rest_flux(class_name, wave, rng):
    if class_name == "galaxy":
        return simulate_galaxy(wave, rng)
    if class_name == "AGN":
        return wave**-1.5 * (1 + _sum_lines(wave, _QUASAR_LINES, 0, rng.uniform(800, 4000), rng))
    temperature = rng.uniform(3000 if class_name == "star" else 5000, 13_000)
    continuum = wave**-5 / np.expm1(1.4388e8 / wave / temperature)
    if class_name == "IIn":
        emission = sum(_sum_lines(wave, _BALMER, 0, width, rng) for width in (300, 2000))
        return continuum * (1 + rng.uniform(0.5, 4) * emission)
    if class_name == "star":
        if temperature > 4000:
            return continuum * np.exp(-_sum_lines(wave, _BALMER, 0, rng.uniform(300, 3000), rng))
        band_heads = np.array([4954, 5167, 5448, 5847, 6159, 6651, 7054, 7589, 8432])[:, None]
        titanium_oxide = (wave > band_heads) * np.exp(-np.abs(wave - band_heads) / 150)
        return continuum * np.exp(-rng.uniform(0.2, 1) * titanium_oxide.sum(axis=0))

    lines, velocity_range = _SUPERNOVAE[class_name]
    velocity = rng.uniform(*velocity_range)
    width = velocity * rng.uniform(0.25, 0.4)
    absorption = _sum_lines(wave, lines, -velocity, width, rng)
    emission = 0.4 * _sum_lines(wave, lines, 0, 1.3 * width, rng)
    if class_name == "II":
        emission += _sum_lines(wave, {6563: 1.2}, 0, 1.3 * width, rng)
    return continuum * np.exp(-absorption) * (1 + emission)


def _sum_lines(wave, lines, velocity, width, rng):
    """Sum Gaussians of σ ``width`` at ``velocity`` (km/s), with strengths scattered by 35%."""
    shift, sigma = 1 + velocity / _SPEED_OF_LIGHT, width / _SPEED_OF_LIGHT
    return sum(
        strength * rng.lognormal(0, 0.35) * evaluate_gaussian(wave, centre * shift, centre * sigma)
        for centre, strength in lines.items()
    )
