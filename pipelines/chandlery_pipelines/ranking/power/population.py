"""New supernovae, drawn from the distribution of a sample's redshifts, errors and spectra."""

from dataclasses import replace

import numpy as np

from chandlery_pipelines.arrays import Floats, Ints, Strings
from chandlery_pipelines.ranking.predictors.ratios import compute_log_shapes, regress_columns
from chandlery_pipelines.ranking.sample import Sample, SampleSpectra
from chandlery_pipelines.ranking.whole_spectrum.features import build_trend_design


class Population:
    """The distribution of a sorted ``sample``.

    A new supernova has the redshift, light curve, phases and errors of a random member. The part
    of its spectra and indicators that phase, x1 and c do not explain is a Gaussian draw with the
    sample's covariance, so it is no copy of that member.
    """

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._spectrum_remainders = np.empty((len(sample), 0))
        if sample.spectra:
            self._spectrum_remainders = _compute_spectrum_remainders(sample, sample.spectra)

    def draw_sample(self, size: int, rng: np.random.Generator) -> Sample:
        """Return ``size`` supernovae: members, and new ones if there are too few members."""
        sample, n = self._sample, len(self._sample)
        new_count = max(0, size - n)
        rows = np.append(rng.permutation(n)[:size], rng.integers(n, size=new_count))
        mixing = rng.normal(size=(new_count, n)) / np.sqrt(n)

        def draw_shifts(remainders: Floats) -> Floats:
            shifts = np.zeros((size, *remainders.shape[1:]))
            shifts[n:] = mixing @ remainders - remainders[rows[n:]]
            return shifts

        names = np.array([f"trial{index:05d}" for index in range(size)])
        spectra = sample.spectra and self._copy_spectra(
            sample.spectra, rows, names, draw_shifts(self._spectrum_remainders)
        )
        drawn = sample.take_rows(rows, names, spectra)
        predictors = tuple(
            replace(
                new, measured=new.measured + draw_shifts(remove_salt_trend(sample, old.measured))
            )
            if old.indicator
            else new
            for old, new in zip(sample.predictors, drawn.predictors, strict=True)
        )
        return replace(drawn, predictors=predictors).sort_by_name()

    def _copy_spectra(
        self, spectra: SampleSpectra, rows: Ints, names: Strings, log_shifts: Floats
    ) -> SampleSpectra:
        starts = np.searchsorted(spectra.owner, self._sample.names[rows])
        stops = np.searchsorted(spectra.owner, self._sample.names[rows], side="right")
        new_owner_rows = np.repeat(np.arange(len(rows)), stops - starts)
        spectrum_rows = np.concatenate([*map(np.arange, starts, stops, strict=True)])
        copies, factor = spectra.take_rows(spectrum_rows), np.exp(log_shifts[new_owner_rows])
        return replace(
            copies,
            owner=names[new_owner_rows],
            flux=copies.flux * factor,
            corrected=copies.corrected * factor,
        )


def remove_salt_trend(sample: Sample, values: Floats) -> Floats:
    """Return the residuals of ``values`` (n,) from a regression on x1 and c, and 0 where NaN."""
    return _compute_residuals(np.column_stack([sample.x1, sample.c]), values[:, None])[:, 0]


def _compute_spectrum_remainders(sample: Sample, spectra: SampleSpectra) -> Floats:
    """Return each supernova's mean residual of ln f, as (n, bins)."""
    design = build_trend_design(sample, spectra)[:, 1:]
    residuals = _compute_residuals(design, compute_log_shapes(spectra.corrected))
    owner_rows = np.searchsorted(sample.names, spectra.owner)
    means = np.zeros((len(sample), residuals.shape[1]))
    np.add.at(means, owner_rows, residuals / np.bincount(owner_rows)[owner_rows, None])
    return means - means.mean(axis=0)


def _compute_residuals(predictors: Floats, columns: Floats) -> Floats:
    residuals = np.ma.masked_invalid(columns - predictors @ regress_columns(predictors, columns))
    return (residuals - residuals.mean(axis=0)).filled(0.0)
