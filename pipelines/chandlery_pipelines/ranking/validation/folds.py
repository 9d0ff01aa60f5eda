"""Partitions of a sample into folds.

The seed strings passed to ``shuffle_by_hash`` determine the numbers of every stored run, and must
not change.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from chandlery_pipelines.arrays import Bools, Ints, Strings
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.fitting.plan import FitPlan, plan_fold_fits
from chandlery_pipelines.ranking.settings import Settings

MIN_LARGE_SAMPLE_SIZE = 1000
"""From this size, estimates replace the fits that cannot affect a selection or a p-value."""
INNER_FOLD_COUNT = 10
_REUSABLE_FOLD_COUNTS = range(5, 2 * INNER_FOLD_COUNT + 2)
"""Numbers of outer folds that can also serve as the inner folds. With fewer, the inner training
sets would be much too small; with more, ten separate inner folds take fewer fits."""

type FitPlans = Mapping[int, FitPlan]
"""Keyed by the index of the repeat."""


def shuffle_by_hash(names: Sequence[str] | Strings, seed_string: str) -> Ints:
    """Return a permutation that depends only on the arguments, and on no library's version."""
    keys = [f"{seed_string}:{name}".encode() for name in np.asarray(names).tolist()]
    return np.argsort(np.array([hashlib.sha256(key).digest() for key in keys], "S32"))


def shuffle_indices(n: int, seed_string: str) -> Ints:
    """Like ``shuffle_by_hash``, for rows in a fixed order. It hashes once, and not each name."""
    return np.argsort(np.frombuffer(hashlib.shake_128(seed_string.encode()).digest(8 * n), "<u8"))


def assign_folds(
    names: Sequence[str] | Strings,
    folds: int | Literal["loo"],
    repeats: int = 1,
    seed: int = 0,
    first_repeat: int = 0,
) -> Ints:
    """Return each supernova's fold, as (repeats, n). Sizes differ by at most one (B11 §2.3)."""
    if folds == "loo" or folds == len(names):
        return np.argsort(np.argsort(names))[None]
    if folds > len(names):
        raise ChandleryError(
            f"{len(names)} supernovae cannot fill {folds} folds: use fewer folds, or loo"
        )
    seed_strings = [f"{seed}:{first_repeat + repeat}" for repeat in range(repeats)]
    return np.array([_assign_partition(names, folds, string) for string in seed_strings])


def _assign_partition(names: Sequence[str] | Strings, fold_count: int, seed_string: str) -> Ints:
    return np.argsort(shuffle_by_hash(names, seed_string)) % fold_count


def _assign_inner_folds(names: Strings, outer: Ints, seed: int, first_repeat: int) -> Ints:
    """Return the folds that subdivide each outer training set, as (repeats, n)."""
    if outer.max() + 1 in _REUSABLE_FOLD_COUNTS:
        return outer
    seed_strings = [f"{seed}:{first_repeat + repeat}:inner" for repeat in range(len(outer))]
    return np.array([_assign_partition(names, INNER_FOLD_COUNT, string) for string in seed_strings])


class Partitions:
    """The folds of one run, which all its candidates share. Each round has other repeats."""

    def __init__(self, names: Strings, settings: Settings, round_index: int = 0) -> None:
        seed, first_repeat = settings.seed, round_index * settings.repeats
        self.outer = assign_folds(names, settings.folds, settings.repeats, seed, first_repeat)
        self.inner = _assign_inner_folds(names, self.outer, seed, first_repeat)
        self.shape = len(self.outer), int(self.outer.max()) + 1
        """(repeats, folds). A cell of this grid identifies one outer training set."""
        self.outer_plans = self.build_plans(nested=False)

    def get_min_training_size(self, nested: bool) -> int:
        max_held_out = 0
        for outer, inner in zip(self.outer, self.inner, strict=True):
            sizes = np.sort(np.bincount(outer))
            if nested and np.array_equal(outer, inner):
                sizes = sizes[-2:].sum(keepdims=True)
            elif nested:
                overlaps = np.zeros((outer.max() + 1, inner.max() + 1), np.int64)
                np.add.at(overlaps, (outer, inner), 1)
                sizes = overlaps.sum(axis=0) + overlaps.sum(axis=1, keepdims=True) - overlaps
            max_held_out = max(max_held_out, int(sizes.max()))
        return self.outer.shape[1] - max_held_out

    def build_plans(self, nested: Bools | bool, every_repeat: bool = True) -> FitPlans:
        """Plan inner folds in the cells that are true in ``nested``.

        Unless ``every_repeat``, the repeats that have no such cell are omitted.
        """
        return {
            repeat: plan_fold_fits(
                self.outer[repeat], self.inner[repeat], np.flatnonzero(mask).tolist()
            )
            for repeat, mask in enumerate(np.broadcast_to(nested, self.shape))
            if every_repeat or mask.any()
        }
