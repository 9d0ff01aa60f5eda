"""The scores of any model's held-out Hubble residuals."""

from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.jit.lanes import LANE_COUNT, allocate_blocks
from chandlery_pipelines.ranking.validation.likelihood import (
    PAIRED_SCORE_NAMES,
    SINGLE_SCORE_NAMES,
    fill_paired_scores,
    fill_single_scores,
)


@dataclass(frozen=True, slots=True)
class ResidualScore:
    """Means over the repeats, in magnitudes except for n and ρ."""

    n: int
    wrms: float
    wrms_err: float
    wrms_spread: float
    """The standard deviation of WRMS among repeats. NaN for a single repeat."""
    sigma_pred: float
    """The scatter in excess of the errors of mB and of peculiar velocities."""
    sigma_pred_err: float
    rho: float
    """The correlation of that scatter with the standard model's."""
    delta: float
    """σ_pred minus the standard model's, from their joint likelihood. Negative is better."""
    delta_err: float
    delta_spread: float
    """The standard deviation of Δ among repeats."""


def score_residuals(
    residuals: Floats, noise: Floats, standard: Floats | None = None
) -> ResidualScore:
    """Score ``residuals`` of shape (n,) or (repeats, n), in which NaN means missing.

    ``noise`` is σ²(mB) + σ_pec² in mag². With the ``standard`` model's residuals, both models
    are scored on the supernovae that they share. Without them ρ and Δ are NaN.
    """
    residuals, noise = np.atleast_2d(residuals), np.array(noise, dtype=float)
    if noise.shape != residuals.shape[1:]:
        raise ChandleryError(
            f"noise must have {residuals.shape[1]} variances, one a residual, not {noise.size}"
        )
    if standard is not None:
        residuals = np.where(np.isnan(standard), np.nan, residuals)
    present = ~np.isnan(residuals)
    if not present.any(axis=1).all():
        raise ChandleryError("there are no residuals to score")
    if not (noise[present.any(axis=0)] > 0).all():
        raise ChandleryError("each residual needs a positive variance")
    noise[~present.any(axis=0)] = 1.0

    model_lanes = _repeat_in_lanes(residuals)
    scores = {name: np.full((len(residuals), 1), np.nan) for name in PAIRED_SCORE_NAMES}
    scores |= compute_single_scores(model_lanes, noise)
    if standard is not None:
        standard_lanes = _repeat_in_lanes(np.where(present, standard, np.nan))
        scores |= compute_paired_scores(model_lanes, standard_lanes, noise)
    means = {name: float(values[:, 0].mean()) for name, values in scores.items()}
    for name in "wrms", "delta":
        means[f"{name}_spread"] = float(compute_spread(scores[name])[0])
    return ResidualScore(n=round(means.pop("n")), **means)


def compute_single_scores(
    residuals: Floats, noise: Floats, chain_length: int = 1
) -> dict[str, Floats]:
    """Return each of ``SINGLE_SCORE_NAMES`` as (..., lanes), for ``residuals`` (..., n, lanes).

    Each ``chain_length`` consecutive sets of residuals must have nearly the same scores.
    """
    scores = allocate_blocks(*residuals.shape[:-2], len(SINGLE_SCORE_NAMES))
    fill_single_scores(_flatten_sets(residuals), noise, chain_length, _flatten_sets(scores))
    return {name: scores[..., index, :] for index, name in enumerate(SINGLE_SCORE_NAMES)}


def compute_paired_scores(
    residuals: Floats, standard: Floats, noise: Floats, chain_length: int = 1
) -> dict[str, Floats]:
    """Return each of ``PAIRED_SCORE_NAMES``. ``standard`` may omit leading axes."""
    scores = allocate_blocks(*residuals.shape[:-2], len(PAIRED_SCORE_NAMES))
    fill_paired_scores(
        _flatten_sets(residuals),
        _flatten_sets(standard),
        noise,
        chain_length,
        _flatten_sets(scores),
    )
    return {name: scores[..., index, :] for index, name in enumerate(PAIRED_SCORE_NAMES)}


def compute_spread(values: Floats) -> Floats:
    """Return the standard deviation along the first axis, or NaN if its length is 1."""
    return values.std(axis=0, ddof=1) if len(values) > 1 else np.full(values.shape[1:], np.nan)


def average_repeats(residuals: Floats) -> Floats:
    """Return the mean of the finite values along the first axis, or NaN if there are none."""
    counts = np.isfinite(residuals).sum(axis=0)
    return np.where(counts, np.nansum(residuals, axis=0) / np.maximum(counts, 1), np.nan)


def compute_pearson(columns: Floats, target: Floats, present: Bools) -> tuple[Floats, Floats]:
    """Return each column's correlation with ``target`` and the slope, over the rows ``present``."""
    row_counts = present.sum(axis=0)

    def subtract_mean(values: Floats) -> Floats:
        values = np.where(present, values, 0.0)
        return np.subtract(values, values.sum(axis=0) / row_counts, out=values, where=present)

    with np.errstate(divide="ignore", invalid="ignore"):
        x, y = subtract_mean(columns), subtract_mean(target[:, None])
        xx, xy, yy = (x * x).sum(axis=0), (x * y).sum(axis=0), (y * y).sum(axis=0)
        return xy / np.sqrt(xx * yy), xy / xx


def _flatten_sets(array: Floats) -> Floats:
    return np.ascontiguousarray(array).reshape(-1, *array.shape[-2:])


def _repeat_in_lanes(residuals: Floats) -> Floats:
    return np.repeat(residuals.astype(float)[..., None], LANE_COUNT, axis=-1)
