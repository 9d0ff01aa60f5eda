"""Leave-one-out regression with fixed weights, and a penalty that is chosen in each fold."""

from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Floats

PENALTY_GRID = 10 ** np.arange(-3, 4.1, 0.5)
"""Relative to the η at which the penalty and the data have equal weight."""


@dataclass(frozen=True, slots=True, eq=False)
class Regression:
    coefficients: Floats
    cov: Floats
    """Scaled so that χ² equals its degrees of freedom, because the weights omit σ_int."""
    eta: float
    chi2: float
    dof: float
    """The number of points minus the trace of the hat matrix."""
    held_out: Floats
    """Each point's residual from the fit to the other points, which also determine that fit's η."""


def fit_regression(design: Floats, target: Floats, variance: Floats, penalty: Floats) -> Regression:
    """Minimize χ² + η cᵀ penalty c, with η chosen by generalized cross-validation."""
    point_count = len(target)
    rows = np.column_stack([design, target]) / np.sqrt(variance)[:, None]
    # Entry i sums over all points except the i-th; the last entry sums over all points.
    sums = rows.T @ rows - np.pad(rows[:, :, None] * rows[:, None, :], [(0, 1), (0, 0), (0, 0)])
    gram, normal_rhs, target_norm = sums[:, :-1, :-1], sums[:, :-1, -1], sums[:, -1, -1]
    fold_sizes = np.append(np.full(point_count, point_count - 1), point_count)

    etas = np.zeros(1)
    if (is_penalized := penalty.diagonal() > 0).any():
        etas = PENALTY_GRID * gram[-1].diagonal()[is_penalized].sum() / penalty.trace()
    inverse = np.linalg.inv(gram + etas[:, None, None, None] * penalty)
    coefficients = np.einsum("efij,fj->efi", inverse, normal_rhs)
    fitted = np.einsum("fij,efj->efi", gram, coefficients)
    chi2 = target_norm + np.einsum("efi,efi->ef", coefficients, fitted - 2 * normal_rhs)
    dof = fold_sizes - np.einsum("efij,fji->ef", inverse, gram)

    best_eta_indices = np.argmin(chi2 / dof**2, axis=0)
    best_coefficients, full_fit = (
        coefficients[best_eta_indices, np.arange(point_count + 1)],
        (best_eta_indices[-1], -1),
    )
    return Regression(
        coefficients=best_coefficients[-1],
        cov=inverse[full_fit] @ gram[-1] @ inverse[full_fit] * chi2[full_fit] / dof[full_fit],
        eta=float(etas[best_eta_indices[-1]]),
        chi2=float(chi2[full_fit]),
        dof=float(dof[full_fit]),
        held_out=target - np.einsum("fi,fi->f", design, best_coefficients[:-1]),
    )
