"""Distances from redshifts, in flat ΛCDM."""

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.constants import SPEED_OF_LIGHT

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)


def compute_distance_modulus(z: Floats, omega_m: float = 0.27, h0: float = 70.0) -> Floats:
    """Return μ(z) in mag. Astropy agrees, but importing it takes longer than a ranking run."""
    one_plus_z = 1 + np.multiply.outer(z, (_NODES + 1) / 2)
    mean_inverse_e = (_WEIGHTS / 2 / np.sqrt(omega_m * one_plus_z**3 + 1 - omega_m)).sum(axis=-1)
    return 25 + 5 * np.log10((1 + z) * z * mean_inverse_e * SPEED_OF_LIGHT / h0)


def compute_redshift_variance(
    z: Floats, v_pec: Floats | float = 300.0, z_err: Floats | float = 0.0
) -> Floats:
    """Return σ_pec² in mag² (B11 §2.2), for the rms peculiar velocity ``v_pec`` in km/s."""
    return (5 / np.log(10) / z) ** 2 * ((v_pec / SPEED_OF_LIGHT) ** 2 + z_err**2)


def remove_peculiar_velocity(z: Floats, velocity: Floats) -> Floats:
    """Return the Hubble-flow redshift, for a peculiar ``velocity`` in km/s, positive receding."""
    return (1 + z) / (1 + velocity / SPEED_OF_LIGHT) - 1
