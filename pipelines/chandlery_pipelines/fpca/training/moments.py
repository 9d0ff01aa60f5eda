"""Sufficient statistics of light curves for training, and the prior of their scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.fpca.basis import N_SCORES
from chandlery_pipelines.fpca.splines import SplineSpace
from chandlery_pipelines.jit.algebra import factorize_cholesky, substitute_forward
from chandlery_pipelines.jit.compiler import compile_kernel

BROAD_PRIOR = np.diag([2.0, 0.7, 0.5, 0.4]) ** 2
"""The approximate score covariance of He, Wang & Huang's table. Its weight is one light curve."""


@dataclass(frozen=True, slots=True, eq=False)
class AlignedCurve:
    """A light curve's points, in phases from its estimated peak."""

    name: str
    phase: Floats
    mag: Floats
    mag_err: Floats
    slope: Floats | None = None
    """The fitted curve's derivative in mag/day: each point's sensitivity to the peak time."""


def compute_second_moments(
    curves: Sequence[AlignedCurve], space: SplineSpace, scatter: float
) -> Floats:
    """Compute for each curve the matrix M such that spline coefficients s have χ² = xᵀMx.

    Here x = (s, -1), in the space's orthonormal basis. The peak magnitude and, to first order, the
    peak time are profiled out, so that their errors do not become components.
    """
    if not curves:
        size = space.peak_basis.shape[1] + 1
        return np.empty((0, size, size))
    phase = np.concatenate([curve.phase for curve in curves])
    mag = np.concatenate([curve.mag - curve.mag[0] for curve in curves])
    mag_err = np.concatenate([curve.mag_err for curve in curves])
    nuisance_columns = [np.ones(len(phase))]
    if curves[0].slope is not None:
        nuisance_columns.append(np.concatenate([curve.slope for curve in curves]))
    columns = np.column_stack([*nuisance_columns, space.splines(phase) @ space.peak_basis, mag])
    columns /= np.hypot(mag_err, scatter)[:, None]
    ends = np.cumsum([len(curve.phase) for curve in curves])
    moments = np.array([block.T @ block for block in np.split(columns, ends[:-1])])
    for _ in nuisance_columns:
        pivot = moments[:, 1:, :1] / np.sqrt(moments[:, :1, :1])
        moments = moments[:, 1:, 1:] - pivot * pivot.mT
    return moments


@compile_kernel
def compute_score_moments(moments: Floats, functions: Floats) -> Floats:
    """Project ``moments`` onto ``functions`` (mean first): scores β have χ² = xᵀMx, x = (1, β)."""
    size = len(functions) + 1
    residual = np.zeros((size, N_SCORES + 1))
    residual[-1, 0] = -1.0
    for a in range(size - 1):
        for j in range(N_SCORES + 1):
            residual[a, j] = functions[a, j]
    # Two large matrix products are several times as fast as two small ones for each curve.
    half = residual.T @ moments.reshape(-1, size).T
    full = (half.reshape(-1, size) @ residual).reshape(N_SCORES + 1, -1, N_SCORES + 1)
    return full.transpose(1, 0, 2)


def estimate_prior(moments: Floats, iterations: int = 30) -> tuple[Floats, Floats]:
    """Estimate the mean and covariance of the true scores by expectation-maximization.

    ``moments`` come from ``compute_score_moments``. The sample covariance of fitted scores would be
    biased: noise inflates it, and the prior shrinks it.
    """
    mean, cov = np.zeros(N_SCORES), BROAD_PRIOR
    for _ in range(iterations):
        scores, posterior_cov_sum = _compute_posteriors(moments, mean, np.linalg.inv(cov))
        mean = scores.sum(axis=0) / (len(scores) + 1)
        scatter_matrix = (scores - mean).T @ (scores - mean) + posterior_cov_sum
        cov = (scatter_matrix + BROAD_PRIOR) / (len(scores) + 1)
    return mean, cov


@compile_kernel(error_model="numpy")
def _compute_posteriors(moments: Floats, mean: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """Return each curve's posterior mean scores, and the sum of their posterior covariances."""
    scores, cov_sum = np.zeros((len(moments), N_SCORES)), np.zeros((N_SCORES, N_SCORES))
    factor, inverse_factor = np.empty((N_SCORES, N_SCORES)), np.empty((N_SCORES, N_SCORES))
    normal_rhs = np.empty(N_SCORES)
    for i in range(len(moments)):
        for j in range(N_SCORES):
            normal_rhs[j] = -moments[i, 1 + j, 0]
            for k in range(N_SCORES):
                normal_rhs[j] += precision[j, k] * mean[k]
                factor[j, k] = moments[i, 1 + j, 1 + k] + precision[j, k]
                inverse_factor[j, k] = j == k
        factorize_cholesky(factor, 0, N_SCORES)
        for j in range(N_SCORES):
            substitute_forward(factor, inverse_factor[j], 0, N_SCORES)
        for j in range(N_SCORES):
            for k in range(N_SCORES):
                cov = 0.0
                for index in range(N_SCORES):
                    cov += inverse_factor[j, index] * inverse_factor[k, index]
                cov_sum[j, k] += cov
                scores[i, j] += cov * normal_rhs[k]
    return scores, cov_sum


def compute_deviance(moments: Floats, mean: Floats, cov: Floats) -> Floats:
    """Compute -2 ln of each curve's likelihood, marginalized over scores, up to a constant."""
    precision = np.linalg.inv(cov)
    normal, normal_rhs = moments[:, 1:, 1:] + precision, precision @ mean - moments[:, 1:, 0]
    explained = np.einsum(
        "ij,ij->i", normal_rhs, np.linalg.solve(normal, normal_rhs[..., None])[..., 0]
    )
    chi2 = moments[:, 0, 0] + mean @ precision @ mean - explained
    return chi2 + np.linalg.slogdet(normal @ cov).logabsdet
