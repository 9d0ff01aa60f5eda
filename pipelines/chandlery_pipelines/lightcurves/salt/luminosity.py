"""The luminosity of a normal Type Ia, as a prior for fits that only date the peak."""

import numpy as np

from chandlery_pipelines.ranking.cosmology import (
    compute_distance_modulus,
    compute_redshift_variance,
)

# mB + α x1 - β c - μ(z) is Gaussian. Betoule et al. (2014) give these values.
STANDARDIZATION = np.array([1.0, 0.14, -3.1])
"""The coefficients of (mB, x1, c) in the standardized magnitude."""
_ABSOLUTE_MAGNITUDE = -19.1
_MAGNITUDE_SCATTER = 0.2

_LN_Z_GRID = np.linspace(np.log(0.001), np.log(1.2), 100)
_MODULUS_GRID = compute_distance_modulus(np.exp(_LN_Z_GRID))


def predict_standardized_magnitude(z: float) -> tuple[float, float]:
    """Return the mean and variance at ``z``, with peculiar velocities."""
    z = max(z, np.exp(_LN_Z_GRID[0]))
    mean = _ABSOLUTE_MAGNITUDE + np.interp(np.log(z), _LN_Z_GRID, _MODULUS_GRID)
    return float(mean), float(_MAGNITUDE_SCATTER**2 + compute_redshift_variance(np.array(z)))


def estimate_redshift(magnitude: float, variance: float = 0.0) -> tuple[float, float]:
    """Return z and its error, from a standardized ``magnitude`` measured with ``variance``."""
    z = _convert_to_redshift(magnitude)
    magnitude_err = np.sqrt(variance + predict_standardized_magnitude(z)[1])
    z_low, z_high = (_convert_to_redshift(magnitude + sign * magnitude_err) for sign in (-1, 1))
    return z, (z_high - z_low) / 2


def _convert_to_redshift(magnitude: float) -> float:
    return float(np.exp(np.interp(magnitude - _ABSOLUTE_MAGNITUDE, _MODULUS_GRID, _LN_Z_GRID)))
