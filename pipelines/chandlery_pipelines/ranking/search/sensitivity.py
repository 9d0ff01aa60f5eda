"""The gains that a sample excludes, and the sample size that a given gain requires.

A gain g lowers σ_pred to (1 - g) σ_pred, so the better model explains a variance of
D = σ_pred² (1 - (1 - g)²) and leaves T = v + σ_pred² - D. The difference between the two models'
squared residuals then has the mean D and the variance 4DT + 2D², which gives its significance.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.ranking.validation.scoring import ResidualScore

_ONE_SIDED_95_PERCENT = 1.645
_GAIN_GRID = [percent / 100 for percent in range(1, 101)]


@dataclass(frozen=True, slots=True)
class Sensitivity:
    gain_limit: float
    """The 95% upper limit on the gain of the family's best model, given its true coefficients."""
    scatter_fraction: float
    """σ_pred² / (v + σ_pred²) of the standard model, averaged over the supernovae."""
    parameter_count: float
    """The effective number of parameters that a training set spends on finding the model."""

    @classmethod
    def from_best_candidate(
        cls, standard: ResidualScore, noise: Floats, candidate_count: int, n: int, delta: float
    ) -> Self:
        """Exclude each gain that would have given the best candidate a lower ``delta``.

        The nested Δ cannot set this limit: in a small sample the search misses a true gain.
        """
        scatter, fraction = _summarize_scatter(standard, noise)
        observed_gain = max(0.0, -delta / scatter)

        def is_excluded(gain: float) -> bool:
            sigma = math.sqrt(n * _compute_squared_significance(_explain_variance(gain) * fraction))
            return gain * (1 - _ONE_SIDED_95_PERCENT / sigma) > observed_gain

        gain_limit = next(filter(is_excluded, _GAIN_GRID), 1.0)
        return cls(gain_limit, fraction, 1 + 2 * math.log(candidate_count))

    @classmethod
    def from_variance_limit(
        cls, standard: ResidualScore, noise: Floats, parameter_count: float, variance_limit: float
    ) -> Self:
        """Convert an upper limit on D, in mag²."""
        scatter, fraction = _summarize_scatter(standard, noise)
        excluded_gains = (
            gain for gain in _GAIN_GRID if _explain_variance(gain) * scatter**2 > variance_limit
        )
        return cls(next(excluded_gains, 1.0), fraction, parameter_count)

    def estimate_sample_size(self, gain: float, sigma: float) -> int:
        """Return the size at which ``gain`` has the expected nested significance ``sigma``."""
        explained = _explain_variance(gain) * self.scatter_fraction
        n = 10.0
        while n < 1e7:
            # Wiener's filter: the fraction of the signal that a training set of n recovers.
            efficiency = explained / (explained + (1 - explained) * self.parameter_count / n)
            if n * _compute_squared_significance(efficiency * explained) >= sigma**2:
                break
            n *= 1.02
        return math.ceil(n)


def _summarize_scatter(standard: ResidualScore, noise: Floats) -> tuple[float, float]:
    """Return σ_pred, or its error if that is larger, and ``Sensitivity.scatter_fraction``."""
    scatter = max(standard.sigma_pred, standard.sigma_pred_err)
    return scatter, float(np.mean(scatter**2 / (noise + scatter**2)))


def _explain_variance(gain: float) -> float:
    """Return D / σ_pred²."""
    return 1 - (1 - gain) ** 2


def _compute_squared_significance(explained: float) -> float:
    """Return one supernova's contribution, for ``explained`` = D / (D + T)."""
    return explained / (4 - 2 * explained)
