"""The cross-correlation of one spectrum with many templates, and the estimate that it gives."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.matching.flattening import SIZE, STEP, FlatSpectra

MIN_OVERLAP = 0.25
"""In ln λ. A shorter overlap contains so few features that some template always fits them."""
_MAX_CORRELATION = 0.999
_PEAK_WIDTH = 0.02
"""In z."""
_BINS_PER_FEATURE = 5
"""The correlation length of the differences between a spectrum and its template."""
_Z_ERR_FLOOR, _PHASE_ERR_FLOOR = 0.004, 2.5
"""The scatter of real Type Ia spectra near maximum about SALT templates, in z and in days."""


@dataclass(frozen=True, slots=True, eq=False)
class Matches:
    """The highest correlation peak of each template. One without a peak has ``correlation`` 0."""

    z: Floats
    """The redshift of the spectrum relative to the template."""
    correlation: Floats
    """The weighted correlation coefficient over the overlap: 1 for identical features."""
    overlap: Floats
    """The range of ln λ that both cover."""
    bin_count: Floats
    """The number of bins in the overlap, each counted by its weight."""

    @property
    def quality(self) -> Floats:
        """The analogue of Blondin & Tonry's rlap: matched over unmatched amplitude, by overlap."""
        return self.overlap * self.correlation / np.sqrt(1 - self.correlation**2)


@dataclass(frozen=True, slots=True)
class Estimate:
    """The likelihood-weighted mean over the templates, and their scatter with a floor."""

    z: float
    z_err: float
    phase: float
    phase_err: float
    correlation: float
    """This and the next two are those of the most likely template."""
    overlap: float
    quality: float
    weights: Floats
    """Each template's share of the likelihood."""


def match_templates(
    spectrum: FlatSpectra, templates: FlatSpectra, z_min: float, z_max: float
) -> Matches:
    """Correlate ``spectrum``, which has one row, with each template from ``z_min`` to ``z_max``.

    Unlike a Fourier correlation, each shift is normalised over its own overlap and weights, so
    gaps, noisy ends and unequal wavelength ranges do not bias the peak. The range is rounded
    outwards to whole bins of 0.0066 in ln(1 + z).
    """
    first_lag = math.floor(math.log1p(z_min) / STEP) - 1
    lag_count = math.ceil(math.log1p(z_max) / STEP) + 2 - first_lag
    (features,), (weight,) = spectrum.features, spectrum.weight
    padded = np.zeros((4, SIZE + lag_count - 1))
    bins = np.arange(max(first_lag, 0), min(first_lag + padded.shape[1], SIZE))
    rows = np.array([weight * features, weight * features**2, weight, weight > 0])
    padded[:, bins - first_lag] = rows[:, bins]
    shifted = np.ascontiguousarray(sliding_window_view(padded, SIZE, axis=1))

    # Each product has a row per template and a column per lag.
    weighted = templates.weight * templates.features
    covariance = weighted @ shifted[0].T
    spectrum_power = templates.weight @ shifted[1].T
    template_power = (weighted * templates.features) @ shifted[2].T
    overlap = STEP * (templates.weight > 0) @ shifted[3].T
    correlation = covariance / np.sqrt(np.maximum(spectrum_power * template_power, 1e-30))

    is_usable = overlap[:, 1:-1] >= MIN_OVERLAP
    peaks = 1 + np.where(is_usable, correlation[:, 1:-1], -1).argmax(axis=1)
    indices = np.arange(len(templates))
    left, centre, right = (correlation[indices, peaks + step] for step in (-1, 0, 1))
    offset = ((right - left) / np.maximum(2 * (2 * centre - left - right), 1e-9)).clip(-0.5, 0.5)
    height = is_usable.any(axis=1) * (centre + offset * (right - left) / 4)
    return Matches(
        z=np.expm1(STEP * (first_lag + peaks + offset)),
        correlation=height.clip(0, _MAX_CORRELATION),
        overlap=overlap[indices, peaks],
        bin_count=np.vecdot(templates.weight, shifted[2, peaks]),
    )


def estimate_parameters(matches: Matches, phases: Floats) -> Estimate | None:
    """Estimate redshift and phase from ``matches`` of templates at ``phases``; None if no match."""
    if not (matches.correlation * matches.bin_count).any():
        return None
    # With a fitted amplitude, the likelihood of n independent values is (1 - ρ²)^(-n / 2).
    log_likelihood = (
        -matches.bin_count / _BINS_PER_FEATURE / 2 * np.log1p(-(matches.correlation**2))
    )
    best_index = log_likelihood.argmax()
    weights = (matches.correlation > 0) * np.exp(log_likelihood - log_likelihood[best_index])
    # A template at another correlation peak is another solution, not scatter about this one.
    weights *= np.abs(matches.z - matches.z[best_index]) < _PEAK_WIDTH
    weights /= weights.sum()

    def compute_moments(values: Floats, floor: float) -> tuple[float, float]:
        mean = weights @ values
        return float(mean), math.sqrt(weights @ (values - mean) ** 2 + floor**2)

    return Estimate(
        *compute_moments(matches.z, _Z_ERR_FLOOR),
        *compute_moments(phases, _PHASE_ERR_FLOOR),
        correlation=float(matches.correlation[best_index]),
        overlap=float(matches.overlap[best_index]),
        quality=float(matches.quality[best_index]),
        weights=weights,
    )
