"""Correlations and regressions between light-curve scores and spectral indicators."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import spearmanr
from sklearn.linear_model import HuberRegressor

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.basis import N_SCORES, Basis

MIN_PAIRS = 8


@dataclass(frozen=True, slots=True)
class Correlation:
    indicator: str
    band: str
    score: int
    n: int
    rho: float | None
    """Spearman's ρ. None with fewer than ``MIN_PAIRS`` supernovae."""
    p_value: float | None
    """Two-sided, not corrected for multiple comparisons."""


@dataclass(frozen=True, slots=True, eq=False)
class MeanCurve:
    band: str
    level: float
    n: int
    phase: Floats
    mag: Floats
    """Magnitudes below the peak."""


def correlate_scores(
    scores: Mapping[str, Floats], indicators: Mapping[str, Floats]
) -> Iterator[Correlation]:
    """Correlate each indicator with each score, over the supernovae that have both.

    ``scores`` has a (supernova, score) array for each band. NaN marks a missing value.
    """
    for indicator, measured in indicators.items():
        for k in range(N_SCORES):
            for band, band_scores in scores.items():
                has_both = np.isfinite(measured + band_scores[:, k])
                rho = p_value = None
                if _has_enough_pairs(measured[has_both]):
                    rho, p_value = map(
                        float, spearmanr(measured[has_both], band_scores[has_both, k])
                    )
                yield Correlation(indicator, band, k + 1, int(has_both.sum()), rho, p_value)


def compute_mean_curves(
    basis: Basis, scores: Mapping[str, Floats], measured: Floats, levels: Sequence[float] = ()
) -> Iterator[MeanCurve]:
    """Compute the curves whose scores lie on their robust regression lines against an indicator.

    By default there are four levels, evenly spaced from its 5th to its 95th percentile.
    """
    masks = {
        band: np.isfinite(measured + band_scores[:, 0]) for band, band_scores in scores.items()
    }
    masks = {
        band: has_both for band, has_both in masks.items() if _has_enough_pairs(measured[has_both])
    }
    if not masks:
        raise CannotDerive(f"fewer than {MIN_PAIRS} supernovae have both scores and the indicator")
    paired_values = measured[np.any(list(masks.values()), axis=0)]
    low, high = np.percentile(paired_values, [5, 95])
    level_values = np.array(levels) if levels else np.linspace(low, high, 4)
    if not np.all((level_values >= paired_values.min()) & (level_values <= paired_values.max())):
        raise CannotDerive(
            f"levels must be within the measured {paired_values.min():g} to {paired_values.max():g}"
        )

    standardized_values, standardized_levels = (
        (x[:, None] - paired_values.mean()) / paired_values.std() for x in (measured, level_values)
    )
    for band, has_both in masks.items():
        template = basis.templates[band]
        regressions = [
            HuberRegressor(alpha=0).fit(standardized_values[has_both], y)
            for y in scores[band][has_both].T
        ]
        for level, predicted_scores in zip(
            level_values,
            np.array([regression.predict(standardized_levels) for regression in regressions]).T,
            strict=True,
        ):
            mag = template.evaluate_curve(predicted_scores, template.phases)
            yield MeanCurve(band, float(level), int(has_both.sum()), template.phases, mag)


def _has_enough_pairs(measured: Floats) -> bool:
    return len(measured) >= MIN_PAIRS and bool(np.ptp(measured) > 0)
