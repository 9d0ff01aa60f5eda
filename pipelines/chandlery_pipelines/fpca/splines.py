"""The cubic spline space that represents the mean curve and the components."""

from dataclasses import dataclass
from functools import cache
from math import factorial

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import null_space

from chandlery_pipelines.arrays import Floats

PHASE_MIN = -10.0
PHASE_MAX = 50.0
TAIL_START = 35.0
"""From this phase on, the second maximum is over in every band and the flux only declines."""
KNOT_STEP = 2.5
"""Days. Every knot is a multiple of this."""
KNOTS = np.array([PHASE_MIN, -5, 0, *np.arange(5, TAIL_START, KNOT_STEP), TAIL_START, 42.5])
"""Sparse on the rise and in the tail, where the shape constraints act on derivatives and would
convert their noise into a bias of the scores."""


@dataclass(frozen=True, slots=True, eq=False)
class SplineSpace:
    """Linear and bilinear maps of B-spline coefficients, for training and fitting."""

    splines: BSpline
    """Evaluates every B-spline at a phase; NaN outside the phase range."""
    peak_basis: Floats
    """Columns of coefficients: an orthonormal basis of the splines with f(0) = f'(0) = 0."""
    overlap: Floats
    """∫ f g dq as a bilinear form."""
    roughness: Floats
    """∫ f'' g'' dq as a bilinear form."""
    polynomials: Floats
    """(interval, power, coefficient): per ``KNOT_STEP``, the polynomial in days since its start."""
    shape_constraints: Floats
    """Rows whose products with the coefficients are all non-negative only for a valid shape."""
    edge_variation: Floats
    """As a bilinear form, the squared changes of the rise's curvature and the tail's slope."""


@cache
def build_spline_space(phase_max: float) -> SplineSpace:
    """Build the space from ``PHASE_MIN`` to ``phase_max``, a multiple of ``KNOT_STEP``."""
    knots = np.append(KNOTS[phase_max > KNOTS], phase_max)
    splines = BSpline(np.pad(knots, 3, "edge"), np.eye(len(knots) + 2), 3, extrapolate=False)

    # Four-point Gauss quadrature per interval integrates a product of cubics exactly.
    nodes, weights = np.polynomial.legendre.leggauss(4)
    interval_starts = np.arange(PHASE_MIN, phase_max, KNOT_STEP)
    phases = (interval_starts[:, None] + (nodes + 1) * KNOT_STEP / 2).ravel()
    weights = np.tile(weights * KNOT_STEP / 2, len(interval_starts))
    overlap, roughness = ((splines(phases, nu).T * weights) @ splines(phases, nu) for nu in (0, 2))

    peak_basis = null_space(np.array([splines(0.0), splines(0.0, 1)]))
    peak_basis = (
        peak_basis @ np.linalg.inv(np.linalg.cholesky(peak_basis.T @ overlap @ peak_basis)).T
    )
    polynomials = np.stack(
        [splines(interval_starts, nu) / factorial(nu) for nu in range(4)], axis=1
    )

    # The constraints apply at every phase, not only on a grid. Curvature is linear between knots,
    # and a convex rise to a flat peak brightens monotonically. The slope is quadratic, and is
    # bounded below by its lowest Bézier control point.
    tail_knots = knots[knots >= TAIL_START]
    curvatures, slopes = splines(knots[knots <= 0], 2), splines(tail_knots, 1)
    control_points = slopes[:-1] + splines(tail_knots[:-1], 2) * np.diff(tail_knots)[:, None] / 2
    constraints = np.vstack([curvatures, slopes, control_points])
    differences = np.vstack(
        [np.diff(curvatures, axis=0), control_points - slopes[:-1], slopes[1:] - control_points]
    )
    return SplineSpace(
        splines,
        peak_basis,
        overlap,
        roughness,
        polynomials,
        constraints,
        differences.T @ differences,
    )
