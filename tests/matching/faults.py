"""Spectra that vetting must catch."""

import numpy as np

from chandlery_pipelines.simulation.model import evaluate_gaussian

# Centre and σ in Å, and strength relative to the continuum.
_STELLAR_LINES = [
    *((3835, 20, 0.3), (3934, 7, 0.5), (3969, 7, 0.45), (4102, 7, 0.2), (4304, 10, 0.25)),
    *((4383, 8, 0.15), (4861, 8, 0.15), (5130, 90, 0.1), (5175, 18, 0.25), (5270, 10, 0.1)),
    *((5893, 9, 0.2), (6230, 60, 0.04), (6563, 8, 0.1), (7150, 80, 0.05)),
]
_NEBULAR_LINES = {3727: 0.6, 4861: 0.25, 5007: 0.3, 6563: 1, 6583: 0.35, 6717: 0.2, 6731: 0.15}


def simulate_galaxy(wave, rng):
    """Draw a galaxy's f_λ at rest-frame ``wave``: a 4000 Å break, stellar lines, and emission."""
    step = (1 - np.tanh((wave - 4000) / rng.uniform(20, 120))) / 2
    flux = (wave / 5500) ** rng.uniform(-2, 1) * (1 - rng.uniform(0.05, 0.55) * step)
    absorption, emission = rng.uniform(0.3, 1.3), rng.choice([0, rng.uniform(0.3, 6)])
    for centre, sigma, depth in _STELLAR_LINES:
        flux *= 1 - absorption * depth * evaluate_gaussian(wave, centre, sigma)
    for centre, height in _NEBULAR_LINES.items():
        flux *= 1 + emission * height * evaluate_gaussian(wave, centre, 3.5)
    return flux
