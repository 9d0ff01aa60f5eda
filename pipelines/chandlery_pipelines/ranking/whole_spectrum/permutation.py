"""The permutation test of the term ``spectrum``: s is shuffled among the supernovae."""

import math

import numpy as np

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.ranking.validation.folds import (
    MIN_LARGE_SAMPLE_SIZE,
    shuffle_by_hash,
    shuffle_indices,
)
from chandlery_pipelines.ranking.whole_spectrum.ridge import RidgeFit
from chandlery_pipelines.ranking.whole_spectrum.training import SpectrumTrainer

_ABSOLUTE_MARGIN, _RELATIVE_MARGIN = 0.1, 0.05
"""A permutation is fitted if the root of its estimated likelihood ratio is this close to the
observed one. The estimate's error is below a third of the margin."""
_SIGNAL_VARIANCES = np.geomspace(1e-8, 1.0, 200)
"""In mag²: the grid of the mean variance of w·s."""


def compute_p_value(
    trainer: SpectrumTrainer,
    remainders: Floats,
    null_fit: RidgeFit,
    fit: RidgeFit,
    permutation_count: int,
) -> float:
    """Count the permutations that reach the likelihood of ``fit``, which counts as one of them."""
    if fit.prior_variance == 0:
        return 1.0  # No fit is worse than A = 0.
    n, extreme_count = len(remainders), 0
    estimator = LikelihoodRatioEstimator(trainer, remainders, null_fit)
    observed = math.sqrt(null_fit.deviance - fit.deviance)
    for index in range(permutation_count):
        seed_string = f"{trainer.data.settings.seed}:permutation:{index}"
        if n >= MIN_LARGE_SAMPLE_SIZE:
            source_rows = shuffle_indices(n, seed_string)
            excess = math.sqrt(estimator.estimate_ratio(source_rows)) - observed
            if abs(excess) > _ABSOLUTE_MARGIN + _RELATIVE_MARGIN * observed:
                extreme_count += excess > 0
                continue
        else:
            source_rows = shuffle_by_hash(trainer.data.sample.names, seed_string)
        problem = trainer.build_problem(np.ones(n, bool), remainders[source_rows])
        extreme_count += problem.fit_model(null_fit).deviance <= fit.deviance
    return (1 + extreme_count) / (1 + permutation_count)


class LikelihoodRatioEstimator:
    """Twice the log-likelihood that shuffled remainders add, without a fit.

    In a large sample they change neither σ_int nor the slopes, and their principal components stay
    orthogonal. A component with the score b = Σ s r/σ² and the information λ = Σ s²/σ² then adds
    A²b²/(1 + A²λ) - ln(1 + A²λ).
    """

    def __init__(self, trainer: SpectrumTrainer, remainders: Floats, null_fit: RidgeFit) -> None:
        variance = trainer.compute_variance(np.ones(len(remainders), bool))
        self._weights = 1 / (variance + null_fit.intrinsic_variance)
        residuals = trainer.target - trainer.design @ null_fit.coefficients
        self._weighted_residuals = self._weights * residuals
        self._components = remainders @ np.linalg.eigh(remainders.T @ remainders).eigenvectors
        self._squares = self._components**2
        self._prior_variances = _SIGNAL_VARIANCES[:, None] / self._squares.sum(axis=1).mean()

    def estimate_ratio(self, source_rows: Ints) -> float:
        """Return the estimate for supernova i having the remainders of ``source_rows[i]``."""
        target_rows = np.empty_like(source_rows)
        target_rows[source_rows] = np.arange(len(source_rows))
        scores = self._weighted_residuals[target_rows] @ self._components
        inflation = 1 + self._prior_variances * (self._weights[target_rows] @ self._squares)
        ratios = (self._prior_variances * scores**2 / inflation - np.log(inflation)).sum(axis=1)
        return max(float(ratios.max()), 0.0)
