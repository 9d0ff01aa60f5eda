"""Flux ratios and their errors (B11 §4.1), computed from the bins on demand."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.jit.compiler import compile_kernel
from chandlery_pipelines.ranking.sample import Sample, SampleSpectra
from chandlery_pipelines.spectra.grid import N_BINS, TILT, correlate_response

type RatioBins = tuple[Ints, Ints]
"""The bin indices of the numerators and of the denominators."""


@dataclass(frozen=True, eq=False)
class RatioSource:
    """The spectra of a sorted sample, indexed by supernova."""

    spectra: SampleSpectra
    offsets: Ints
    """Supernova i has the spectra from ``offsets[i]`` up to ``offsets[i + 1]``."""
    color_variance: Floats

    @classmethod
    def from_sample(cls, sample: Sample, spectra: SampleSpectra) -> Self:
        offsets = np.append(np.searchsorted(spectra.owner, sample.names), len(spectra.owner))
        return cls(spectra, offsets, sample.covariance[:, 2, 2].copy())

    @cached_property
    def owner_rows(self) -> Ints:
        return np.repeat(np.arange(len(self.color_variance)), np.diff(self.offsets))

    @cached_property
    def _arrays_by_bin(self) -> list[Floats]:
        """A ratio reads two bins of every spectrum, so each bin is contiguous in these copies."""
        spectra = self.spectra
        arrays = spectra.flux, spectra.corrected, spectra.relative_err, spectra.scale_variance
        return [np.asfortranarray(array) for array in arrays]

    def compute_ratios(self, bins: RatioBins, corrected: bool) -> tuple[Floats, Floats, Floats]:
        """Return the ratios, their variances without the error of c, and dR/dc, as (n, ratios)."""
        numerators, denominators = bins
        flux, corrected_flux, relative_err, scale_variance = self._arrays_by_bin
        spectra, color_slope = self.spectra, np.zeros(len(numerators))
        if corrected:
            flux = corrected_flux
            color_slope = spectra.color_slope[numerators] - spectra.color_slope[denominators]
        tilt_slope = TILT[numerators] - TILT[denominators]
        slopes = tilt_slope, 2 * (1 - correlate_response(*bins)), color_slope
        ratio, variance = np.empty((2, len(self.color_variance), len(numerators)))
        errors = relative_err, scale_variance, spectra.tilt_err, self.color_variance
        _average_ratios(flux, *errors, self.owner_rows, *bins, *slopes, ratio, variance)
        return ratio, variance, ratio * color_slope

    def compute_error_correlation(self, first: RatioBins, second: RatioBins) -> Floats:
        """Correlate two ratios via calibration and shared bins, in the best-calibrated spectrum."""
        owners = self.owner_rows
        best_rows = np.append(np.lexsort((self.spectra.tilt_err, owners)), 0)[self.offsets[:-1]]
        if not len(owners):
            return np.zeros((len(best_rows), 1))
        tilt_variance = self.spectra.tilt_err[best_rows, None] ** 2

        def compute_covariance(a: RatioBins, b: RatioBins) -> Floats:
            total = tilt_variance * (TILT[a[0]] - TILT[a[1]]) * (TILT[b[0]] - TILT[b[1]])
            for bins, sign in (a[0], 1), (a[1], -1):
                overlap = sign * ((bins == b[0]).astype(float) - (bins == b[1]))
                total = total + overlap * self.spectra.relative_err[np.ix_(best_rows, bins)] ** 2
                # Joints form a random walk, whose covariance is its variance at the bluer bin.
                walk = self.spectra.scale_variance[best_rows]
                shared = walk[:, np.minimum(bins, b[0])] - walk[:, np.minimum(bins, b[1])]
                response = correlate_response(bins, b[0]) - correlate_response(bins, b[1])
                total = total + sign * (shared + walk[:, :1] * response)
            return total

        with np.errstate(invalid="ignore"):
            scale = np.sqrt(compute_covariance(first, first) * compute_covariance(second, second))
            return np.nan_to_num(compute_covariance(first, second) / scale)


@compile_kernel(error_model="numpy")
def _average_ratios(
    flux: Floats,
    relative_err: Floats,
    scale_variance: Floats,
    tilt_err: Floats,
    color_variance: Floats,
    owner_rows: Ints,
    numerators: Ints,
    denominators: Ints,
    tilt_slope: Floats,
    response_factor: Floats,
    color_slope: Floats,
    ratio: Floats,
    variance: Floats,
) -> None:
    """Fill ``ratio`` and ``variance`` with means over spectra, weighted by the relative errors.

    The error of a mean is at least the scatter of the spectra. The error of c is common to a
    supernova's spectra, and so does not average down.
    """
    weights, spectrum_ratios, noises = np.empty(len(flux)), np.empty(len(flux)), np.empty(len(flux))
    owner_variance, sums = color_variance[owner_rows], np.empty((len(ratio), 4))
    for m in range(len(numerators)):
        a, b, slope = numerators[m], denominators[m], color_slope[m]
        tilt, response = tilt_slope[m], response_factor[m]
        # This loop has no branch and no dependency between spectra, so that it is vectorized.
        for s in range(len(flux)):
            noise = relative_err[s, a] ** 2 + relative_err[s, b] ** 2
            noise += (tilt_err[s] * tilt) ** 2
            noise += abs(scale_variance[s, a] - scale_variance[s, b])
            noise += scale_variance[s, 0] * response
            is_valid = (flux[s, a] > 0) & (flux[s, b] > 0) & (noise < np.inf)
            weight = 1 / (noise + owner_variance[s] * slope * slope + 1e-30)
            measured = flux[s, a] / flux[s, b]
            weights[s] = weight if is_valid else 0.0
            spectrum_ratios[s] = measured if is_valid else 0.0
            noises[s] = noise if is_valid else 0.0
        sums[:] = 0.0
        for s, i in enumerate(owner_rows):
            weight, measured = weights[s], spectrum_ratios[s]
            sums[i, 0] += weight
            sums[i, 1] += weight * measured
            sums[i, 2] += weight * measured * measured
            sums[i, 3] += weight * weight * noises[s]
        for i in range(len(ratio)):
            norm = 1 / sums[i, 0]
            mean = ratio[i, m] = sums[i, 1] * norm
            scatter = sums[i, 2] * norm - mean * mean * (1 + color_variance[i] * slope * slope)
            variance[i, m] = max(sums[i, 3] * norm * norm * mean * mean, scatter)


def compute_log_shapes(flux: Floats) -> Floats:
    """Return ln f without each spectrum's arbitrary scale, and NaN in a bin without flux."""
    log_flux = np.log(np.where(flux > 0, flux, np.nan))
    counts = np.isfinite(log_flux).sum(axis=0)
    reference = log_flux[:, counts == counts.max()]
    log_scale = np.nansum(reference, axis=1) / np.maximum(np.isfinite(reference).sum(axis=1), 1)
    return log_flux - log_scale[:, None]


def regress_columns(predictors: Floats, columns: Floats) -> Floats:
    """Fit each column's finite rows with an intercept. Return the slopes, (predictors, columns)."""
    design = np.column_stack([np.ones(len(predictors)), predictors])
    is_finite = np.isfinite(columns)
    normal_matrix = np.einsum("sb,sj,sk->bjk", is_finite, design, design, optimize=True)
    normal_rhs = np.where(is_finite, columns, 0).T @ design
    return np.einsum("bjk,bk->jb", np.linalg.pinv(normal_matrix, hermitian=True), normal_rhs)[1:]


def fit_phase_drift(sample: Sample, spectra: SampleSpectra) -> Floats:
    """Fit d ln f / dt in each bin, per day, at fixed x1 and c. The fit uses no distances."""
    if len(spectra.phase) < 8 or not spectra.phase.std() > 0.1:
        raise ChandleryError("the drift with phase needs at least 8 spectra, at different phases")
    rows = np.searchsorted(sample.names, spectra.owner)
    predictors = np.column_stack([sample.x1[rows], sample.c[rows], spectra.phase])
    return regress_columns(predictors, compute_log_shapes(spectra.flux))[-1].reshape(N_BINS)


def shift_to_age(spectra: SampleSpectra, age: float, drift: Floats) -> SampleSpectra:
    factor = np.exp(np.outer(age - spectra.phase, drift))
    return replace(spectra, flux=spectra.flux * factor, corrected=spectra.corrected * factor)
