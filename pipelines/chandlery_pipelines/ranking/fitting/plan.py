"""The fits that one partition into folds requires, ordered so that each has a warm start."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Ints

MAX_STAGE_SIZE = 16
"""The maximum number of splits that are fitted together."""

# The columns of a split. The folds and the output planes are -1 for none.
OUTER_FOLD, INNER_FOLD = 0, 1
"""The folds that the split holds out."""
FIRST_PARENT, SECOND_PARENT = 2, 3
"""Earlier fits that give the initial guess, counted from 1. The full-sample fit is 0."""
OUTER_FOLD_PLANE, INNER_FOLD_PLANE = 4, 5
"""The planes of inner residuals that receive the residuals of each held-out fold."""


@dataclass(frozen=True, slots=True, eq=False)
class FitPlan:
    """The splits of one partition, in stages that each start from the fits of earlier stages.

    The inner residuals of ``nested_folds[i]`` are written to plane i. In that plane, the split
    that holds out only that fold marks the fold's members as missing.
    """

    folds: Ints
    """(2, n): each supernova's outer and inner fold."""
    stages: list[Ints]
    """Each is (splits, 6)."""
    nested_folds: list[int]


def plan_full_sample_fit(n: int) -> FitPlan:
    """Plan a fit to all ``n`` rows. It runs twice, so that errors are evaluated at the minimum."""
    stages = [np.array([(-1, -1, parent, 0, -1, -1)]) for parent in (0, 1)]
    return FitPlan(np.zeros((2, n), np.int64), stages, nested_folds=[])


def plan_fold_fits(outer: Ints, inner: Ints, nested_folds: Sequence[int] = ()) -> FitPlan:
    """Plan to hold out each outer fold, and within ``nested_folds`` each inner fold as well.

    If the outer folds are also the inner ones, holding out j within k equals holding out k within
    j, and is fitted once: 55 fits instead of 100 for ten folds.
    """
    planes = {fold: index for index, fold in enumerate(nested_folds)}
    outer_splits = [(k, -1, 0, 0, planes.get(k, -1), -1) for k in range(outer.max() + 1)]
    inner_splits = []
    is_symmetric = np.array_equal(outer, inner)
    for k in nested_folds:
        for j in range(inner.max() + 1):
            if not is_symmetric:
                inner_splits.append((k, j, 1 + k, 0, -1, planes[k]))
            elif j < k or j not in planes:
                inner_splits.append((k, j, 1 + k, 1 + j, planes.get(j, -1), planes[k]))
    stages = [
        np.array(splits[start : start + MAX_STAGE_SIZE])
        for splits in (outer_splits, inner_splits)
        for start in range(0, len(splits), MAX_STAGE_SIZE)
    ]
    return FitPlan(np.array([outer, inner]), stages, list(nested_folds))
