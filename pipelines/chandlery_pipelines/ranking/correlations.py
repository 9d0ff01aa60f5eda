"""Correlations of a predictor (B11 Figs. 6, 16 and 18), and of all ratios with luminosity."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import linregress

from chandlery_pipelines.arrays import Floats, Ints
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import parse_model
from chandlery_pipelines.ranking.predictors.terms import PreparedSample
from chandlery_pipelines.ranking.run import train_model
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.settings import DEFAULT_SETTINGS, Settings
from chandlery_pipelines.ranking.validation.scoring import compute_pearson
from chandlery_pipelines.spectra.defaults import DEFAULT_RANGE
from chandlery_pipelines.spectra.grid import NAMES, find_bins_between

_MIN_SAMPLE_SIZE = 3


@dataclass(frozen=True, slots=True)
class Correlation:
    """The correlation of a predictor with the quantity named by ``against``."""

    against: str
    n: int
    pearson: float
    p_value: float
    """Two-sided, and not corrected for the selection of the predictor."""
    slope: float
    """Of the quantity on the predictor, by unweighted least squares."""


@dataclass(frozen=True, slots=True, eq=False)
class MagnitudeMap:
    """Element [i, j] is for the ratio bins[i] / bins[j], and NaN with fewer than three values."""

    bins: Ints
    """The bins' nominal wavelengths, in Å."""
    pearson: Floats
    slope: Floats
    """Γ of B11 Fig. 10: magnitudes per unit of the ratio."""


def correlate_predictor(
    sample: Sample, predictor: str, settings: Settings = DEFAULT_SETTINGS
) -> list[Correlation]:
    """Correlate ``predictor`` with x1, c, and Hubble residuals at three levels of correction."""
    model = parse_model(predictor)
    if len(model.terms) > 1 or model.is_family or model.needs_shape:
        raise ChandleryError(
            f"name one predictor, such as pew_si5972 or R_6630_4400, not {model.name}"
        )
    data = PreparedSample.from_training_sample(sample.sort_by_name(), settings)
    term = data.build_term(model.name)
    rows = term.present[:, 0]
    values = term.measured[rows, 0]
    if len(values) < _MIN_SAMPLE_SIZE:
        raise ChandleryError(f"{term.name} is measured for only {len(values)} supernovae")
    if not np.ptp(values):
        raise ChandleryError(f"{term.name} is constant in this sample")
    salt_settings = replace(settings, standard="x1+c", folds=min(10, len(sample)), repeats=1)
    salt_model = train_model(sample, "x1+c", salt_settings)
    beta = salt_model.coefficients[salt_model.terms.index("c")]
    quantities = {
        "x1": data.sample.x1,
        "c": data.sample.c,
        "uncorrected residual": data.uncorrected,
        "color-corrected residual": data.uncorrected - beta * data.sample.c,
        "x1+c residual": salt_model.predict(sample).residual,
    }
    fits = {name: linregress(values, quantity[rows]) for name, quantity in quantities.items()}
    return [
        Correlation(name, len(values), float(fit.rvalue), float(fit.pvalue), float(fit.slope))
        for name, fit in fits.items()
    ]


def compute_magnitude_map(
    flux: Floats, magnitudes: Floats, wave_range: tuple[float, float] = DEFAULT_RANGE
) -> MagnitudeMap:
    """Correlate ratios of synthetic ``flux`` (models, bins) with ``magnitudes`` (B11 §4.3.4)."""
    flux = np.where(np.asarray(flux) > 0, flux, np.nan)
    bins = find_bins_between(*wave_range)
    ratios = (flux[:, [numerator]] / flux[:, bins] for numerator in bins)
    rows = [_correlate_with_magnitudes(row, np.asarray(magnitudes)) for row in ratios]
    return MagnitudeMap(NAMES[bins], *np.stack(rows, axis=1))


def compute_observed_magnitude_map(
    sample: Sample, settings: Settings = DEFAULT_SETTINGS
) -> MagnitudeMap:
    """Correlate the ratios of ``sample`` with mB - μ(z), its estimate of absolute magnitude."""
    data = PreparedSample.from_training_sample(sample.sort_by_name(), settings)
    bins = data.ratios.spectra.bins
    terms = (
        data.build_ratio_term("R", (np.full(len(bins), numerator), bins)) for numerator in bins
    )
    rows = [_correlate_with_magnitudes(term.measured, data.uncorrected) for term in terms]
    return MagnitudeMap(NAMES[bins], *np.stack(rows, axis=1))


def _correlate_with_magnitudes(ratios: Floats, magnitudes: Floats) -> Floats:
    """Return each column's correlation with ``magnitudes``, and their slope on that column."""
    if len(magnitudes) < _MIN_SAMPLE_SIZE:
        raise ChandleryError(
            f"a correlation needs {_MIN_SAMPLE_SIZE} spectra, and there are {len(magnitudes)}"
        )
    present = np.isfinite(ratios + magnitudes[:, None])
    has_enough_rows = present.sum(axis=0) >= _MIN_SAMPLE_SIZE
    return np.where(has_enough_rows, compute_pearson(ratios, magnitudes, present), np.nan)
