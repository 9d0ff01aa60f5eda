"""The few flux ratios that can win in a training set, so that a trial need not fit them all."""

import numpy as np
from numpy.typing import NDArray

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.ranking.search.families import Family

SHORTLIST_SIZE = 32
"""The number of ratios that each training set contributes."""
_BATCH_SIZE = 1000


class RatioTable:
    """Every ratio of one wildcard, as (n, candidates) in float32. It uses no magnitudes."""

    def __init__(self, family: Family) -> None:
        shape = len(family.data.sample), len(family.candidates)
        self.values, self.variances = np.empty((2, *shape), np.float32)
        for start in range(0, shape[1], _BATCH_SIZE):
            indices = np.arange(shape[1])[start : start + _BATCH_SIZE]
            ratio, columns = family.build_terms(indices)[-1], slice(start, start + _BATCH_SIZE)
            self.values[:, columns] = ratio.measured - ratio.measured.mean(axis=0)
            self.variances[:, columns] = ratio.variance
        self._squares = self.values**2

    def list_contenders(self, family: Family, folds: Ints, sigma_pred: float) -> Ints:
        """Return the indices of the ratios that lower χ² most in any training set of ``folds``.

        The fit is linear, with the slope corrected for the ratio's error by the method of moments.
        """
        data = family.data
        design = data.build_design(family.fixed_terms)
        is_training = folds != np.arange(folds.max() + 1)[:, None]
        weights = is_training * (np.isfinite(design.sum(axis=1)) / (data.noise + sigma_pred**2))
        root_weights = np.sqrt(weights)[:, None, :]
        basis = np.linalg.qr((root_weights * np.nan_to_num(design.T)).mT).Q.mT * root_weights
        target = data.uncorrected - data.uncorrected.mean()
        weighted_residuals = weights * target - np.vecmat(basis @ target, basis)

        projections = _multiply(basis.reshape(-1, len(design)), self.values)
        explained = (projections.reshape(*basis.shape[:2], -1) ** 2).sum(axis=1)
        spread = _multiply(weights, self._squares) - explained
        true_spread = np.subtract(spread, _multiply(weights, self.variances))
        covariance = _multiply(weighted_residuals, self.values)
        with np.errstate(divide="ignore", invalid="ignore"):
            slope = covariance / true_spread
            chi2_change = np.where(
                true_spread > 0, slope * (slope * spread - 2 * covariance), np.inf
            )
        count = min(SHORTLIST_SIZE, chi2_change.shape[1])
        return np.unique(np.argpartition(chi2_change, count - 1, axis=1)[:, :count])


def _multiply(rows: Floats, table: NDArray[np.float32]) -> NDArray[np.floating]:
    return rows.astype(np.float32) @ table
