"""Permuted samples, for the null hypothesis that spectra add no information to x1 and c.

A plain shuffle would also remove the correlation of the spectra with x1 and c, so a good ratio
would be significant without beating the standard model. Instead, only the residuals of a
regression on x1 and c are permuted (Freedman and Lane's scheme).
"""

from dataclasses import replace

import numpy as np

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.ranking.predictors.ratios import compute_log_shapes, regress_columns
from chandlery_pipelines.ranking.sample import Predictor, Sample, SampleSpectra
from chandlery_pipelines.ranking.validation.folds import shuffle_by_hash


def permute_sample(sample: Sample, seed: int, permutation_index: int) -> Sample:
    """Permute a sorted ``sample``. Errors, phases and gaps are permuted with the spectra."""
    source_rows = shuffle_by_hash(sample.names, f"{seed}:permutation:{permutation_index}")
    salt = np.column_stack([sample.x1, sample.c])
    spectra = sample.spectra and _permute_spectra(sample, sample.spectra, salt, source_rows)
    predictors = tuple(
        _permute_indicator(predictor, salt, source_rows) if predictor.indicator else predictor
        for predictor in sample.predictors
    )
    return replace(sample, spectra=spectra, predictors=predictors).sort_by_name()


def _permute_indicator(indicator: Predictor, salt: Floats, source_rows: Ints) -> Predictor:
    shift = (salt - salt[source_rows]) @ regress_columns(salt, indicator.measured[:, None])[:, 0]
    measured = indicator.measured[source_rows] + shift
    return replace(indicator, measured=measured, err=indicator.err[source_rows])


def _permute_spectra(
    sample: Sample, spectra: SampleSpectra, salt: Floats, source_rows: Ints
) -> SampleSpectra:
    old_rows = np.searchsorted(sample.names, spectra.owner)
    new_rows = np.argsort(source_rows)[old_rows]

    def shift_flux(flux: Floats) -> Floats:
        slopes = regress_columns(salt[old_rows], compute_log_shapes(flux))
        return flux * np.exp((salt[new_rows] - salt[old_rows]) @ slopes)

    return replace(
        spectra,
        owner=sample.names[new_rows],
        flux=shift_flux(spectra.flux),
        corrected=shift_flux(spectra.corrected),
    )
