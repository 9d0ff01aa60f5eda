"""The trained term w·s of a distance model."""

from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.whole_spectrum.features import SpectrumFeatures


@dataclass(frozen=True, slots=True, eq=False)
class SpectrumTerm:
    """The weights of k bins, and all that is needed to apply them to new spectra."""

    bins: Ints
    trend: Floats
    """(8, k): the training set's regression of each bin on phase, x1 and c."""
    weights: Floats
    """(k,): w, in magnitudes per unit of ln f."""
    prior_width: float
    """A, in the unit of ``weights``. It is 0 if the spectra explain nothing."""
    covariance: Floats
    """The posterior covariance of the intercept, the other terms' slopes, and w."""

    @property
    def weight_covariance(self) -> Floats:
        return self.covariance[-len(self.bins) :, -len(self.bins) :]

    @property
    def weight_errors(self) -> Floats:
        return np.sqrt(self.weight_covariance.diagonal())

    def compute_remainders(self, sample: Sample) -> Floats:
        """Return s for a sorted ``sample``, as (n, k). It is NaN without a usable spectrum."""
        return SpectrumFeatures.from_sample(sample, self.bins).compute_remainders(self.trend)

    def compute_corrections(self, sample: Sample) -> tuple[Floats, Floats]:
        """Return w·s and its error from the uncertainty of w, in magnitudes."""
        remainders = self.compute_remainders(sample)
        variance = (remainders @ self.weight_covariance * remainders).sum(axis=1)
        return remainders @ self.weights, np.sqrt(variance)
