"""The roughness penalty η ∫ δ″² on the functional term Q (He et al. 2018)."""

from collections.abc import Sequence

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.jit.lanes import LANE_COUNT
from chandlery_pipelines.ranking.predictors.terms import PreparedSample, Term

_ETA_GRID_SIZE = 8
_TYPICAL_SCATTER = 0.12
"""In mag. It only sets the scale of the grid of η."""


def _compute_roughness_eigenvalues(data: PreparedSample) -> Floats:
    """Return the eigenvalues of the roughness matrix relative to the scores' Fisher information."""
    scores, weights = data.shape.scores, 1 / (data.noise + _TYPICAL_SCATTER**2)
    information = np.atleast_2d(np.cov(scores.T, aweights=weights, ddof=0)) * weights.sum()
    return np.linalg.eigvals(np.linalg.pinv(information) @ data.shape.roughness).real.clip(0)


def build_eta_grid(data: PreparedSample) -> list[float]:
    """Return values of η, from negligible for the roughest direction to dominant for all."""
    eigenvalues = _compute_roughness_eigenvalues(data)
    nonzero = eigenvalues[eigenvalues > 1e-9 * eigenvalues.max()]
    if not nonzero.size:
        return [0.0]
    return np.geomspace(0.1 / nonzero.max(), 10 / nonzero.min(), _ETA_GRID_SIZE).tolist()


def build_kernel_penalty(data: PreparedSample, terms: Sequence[Term], eta: float) -> Floats:
    """Return the flattened penalty matrix, then the trace of the hat matrix, in every lane."""
    matrix, parameter_count = np.zeros((len(terms), len(terms))), 1.0 + len(terms)
    if rows := [row for row, term in enumerate(terms) if term.component is not None]:
        components = np.array([terms[row].component for row in rows])
        matrix[np.ix_(rows, rows)] = eta * data.shape.roughness[np.ix_(components, components)]
        parameter_count += (1 / (1 + eta * _compute_roughness_eigenvalues(data))).sum() - len(rows)
    return np.repeat(np.append(matrix, parameter_count)[:, None], LANE_COUNT, axis=1)
