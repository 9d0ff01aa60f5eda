"""Physical and statistical constants. Astropy has the former too, but is slow to import."""

SPEED_OF_LIGHT = 299_792.458
"""km/s."""

MEDIAN_TO_SIGMA = 1.4826
"""The ratio of a Gaussian's σ to its median absolute deviation."""
