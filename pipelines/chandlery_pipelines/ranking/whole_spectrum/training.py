"""Training and cross-validation of a model that has the term ``spectrum``."""

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Ints
from chandlery_pipelines.ranking.models import ModelSpec
from chandlery_pipelines.ranking.predictors.terms import PreparedSample
from chandlery_pipelines.ranking.whole_spectrum.features import SpectrumFeatures
from chandlery_pipelines.ranking.whole_spectrum.ridge import RidgeProblem

_TYPICAL_SCATTER = 0.12
"""In mag. It only weights the preliminary fit whose slopes propagate the predictors' errors."""


class SpectrumTrainer:
    """The arrays of ``model`` on supernovae that have all of its inputs.

    The target is μ(z) - mB, so the coefficients are -M, the slopes of the terms, and w.
    """

    def __init__(self, data: PreparedSample, model: ModelSpec) -> None:
        self.data, self.terms = data, data.build_terms(model.fixed)
        self.features = SpectrumFeatures.from_sample(data.sample)
        self.design = data.build_design(self.terms)
        self.target = -data.uncorrected
        self._covariances = data.stack_covariances(self.terms)

    def compute_variance(self, is_training: Bools) -> Floats:
        """Return the variances, without σ_int², of the supernovae in ``is_training``."""
        design, target = self.design[is_training], self.target[is_training]
        weighted_design = design.T / (self.data.noise[is_training] + _TYPICAL_SCATTER**2)
        slopes = np.linalg.lstsq(weighted_design @ design, weighted_design @ target)[0]
        slopes[0] = 1.0  # The coefficient of mB takes the position of the intercept.
        return (self._covariances @ slopes @ slopes + self.data.mu_z_variance)[is_training]

    def build_problem(self, is_training: Bools, remainders: Floats) -> RidgeProblem:
        design, target = self.design[is_training], self.target[is_training]
        return RidgeProblem(
            design, remainders[is_training], target, self.compute_variance(is_training)
        )

    def compute_residuals(self, is_training: Bools) -> Floats:
        """Return μ - μ(z) of all supernovae, for the model that ``is_training`` selects."""
        remainders = self.features.compute_remainders(self.features.fit_trend(is_training))
        fit = self.build_problem(is_training, remainders).fit_model()
        return np.hstack([self.design, remainders]) @ fit.coefficients - self.target

    def cross_validate(self, folds: Ints) -> Floats:
        """Return the held-out residuals in the shape of ``folds``, (repeats, n)."""
        residuals = np.empty(folds.shape)
        for repeat, fold_by_row in enumerate(folds):
            for fold in range(fold_by_row.max() + 1):
                is_held_out = fold_by_row == fold
                residuals[repeat, is_held_out] = self.compute_residuals(~is_held_out)[is_held_out]
        return residuals
