"""The rows of every fold, in an order that lets a kernel sum them with one read of its table."""

from typing import NamedTuple

import numpy as np

from chandlery_pipelines.arrays import Ints

TILE_SIZE = 256
"""The number of consecutive rows that all folds process together, to keep them in the CPU cache."""


class FoldRows(NamedTuple):
    """Group g is ``rows[offsets[g] : offsets[g + 1]]``: the part of a fold within one tile."""

    rows: Ints
    offsets: Ints
    cells: Ints
    """The fold of each group, as a flat index of (repeats, folds)."""
    sizes: Ints
    """(repeats, folds): the number of rows in each fold."""


def group_rows_by_fold(folds: Ints) -> FoldRows:
    """``folds`` has each supernova's fold, as (repeats, n)."""
    (repeat_count, n), fold_count = folds.shape, folds.max() + 1
    cell_count = repeat_count * fold_count
    cells = folds + fold_count * np.arange(repeat_count)[:, None]
    keys = (np.arange(n) // TILE_SIZE * cell_count + cells).ravel()
    group_keys, group_sizes = np.unique(keys, return_counts=True)
    return FoldRows(
        rows=np.argsort(keys, kind="stable") % n,
        offsets=np.cumulative_sum(group_sizes, include_initial=True),
        cells=group_keys % cell_count,
        sizes=np.bincount(cells.ravel()).reshape(repeat_count, fold_count),
    )
