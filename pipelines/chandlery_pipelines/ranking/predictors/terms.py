"""The values and covariances that a predictor's name denotes in a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Ints
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking import cosmology
from chandlery_pipelines.ranking.models import (
    MASS_STEP,
    MAX_PREDICTORS,
    RATIO_PATTERN,
    SALT,
    SHAPE,
    SPECTRUM,
    TermSpec,
    parse_term,
    suggest_predictors,
)
from chandlery_pipelines.ranking.predictors.ratios import (
    RatioBins,
    RatioSource,
    fit_phase_drift,
    shift_to_age,
)
from chandlery_pipelines.ranking.predictors.wide_bins import (
    find_centres,
    find_scanned_bins,
    widen_bins,
)
from chandlery_pipelines.ranking.sample import Predictor, Sample, ShapeScores
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.spectra.grid import NAMES, find_bin

STEP_LOG_MASS = 10.0
"""``mass_step`` is +1/2 for hosts of at least this log stellar mass, and -1/2 below."""

_MB, _X1, _COLOR = range(3)


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    """One predictor's values, as (n, candidates), or as (n, 1) if all candidates share it."""

    name: str
    measured: Floats
    variance: Floats | float = 0.0
    """Excludes the contributions of the SALT fit and the FPCA scores."""
    salt_index: int | None = None
    """The index, among mB, x1 and c, of the SALT parameter that it depends on."""
    salt_slope: Floats | float = 1.0
    """Its derivative with respect to that parameter."""
    bins: RatioBins | None = None
    component: int | None = None
    """Its index among the FPCA scores of Q."""
    source: str | None = None
    """The measured predictor of which it is a function. Terms with one source share its error."""
    source_sign: Floats | float = 1.0
    """The sign of its derivative with respect to that predictor."""

    @property
    def present(self) -> Bools:
        return np.isfinite(self.measured + self.variance)


@dataclass(frozen=True, slots=True)
class PhaseDrift:
    """The age that spectra are shifted to, and d ln f / dt in each bin."""

    age: float
    slopes: tuple[float, ...]


class PreparedSample:
    """A sorted sample with its redshift-based distances, from which terms are built."""

    def __init__(self, sample: Sample, settings: Settings, drift: PhaseDrift | None) -> None:
        self.sample, self.settings, self.drift = sample, settings, drift
        self.z, velocity_err = sample.z_cmb, np.full(len(sample), settings.v_pec, dtype=float)
        if settings.correct_velocities:
            self.z = cosmology.remove_peculiar_velocity(self.z, np.nan_to_num(sample.v_pec))
            has_error = np.isfinite(sample.v_pec) & (sample.v_pec_err > 0)
            velocity_err[has_error] = sample.v_pec_err[has_error]
            if (self.z <= 0).any():
                name = sample.names[self.z <= 0][0]
                raise ChandleryError(f"the peculiar velocity of {name} exceeds its redshift")
        self.mu_z = cosmology.compute_distance_modulus(self.z, settings.omega_m, settings.h0)
        z_err = np.nan_to_num(sample.z_err)
        self.mu_z_variance = cosmology.compute_redshift_variance(self.z, velocity_err, z_err)
        self.noise = sample.covariance[:, _MB, _MB] + self.mu_z_variance
        self.uncorrected = sample.mb - self.mu_z
        self.predictors = {predictor.name: predictor for predictor in sample.predictors}
        self._ratios = self._prepare_ratios()

    @classmethod
    def from_training_sample(cls, sample: Sample, settings: Settings) -> Self:
        """Prepare ``sample``, fitting the phase drift to it if ``settings.correct_drift``."""
        drift = None
        if settings.correct_drift and (spectra := sample.spectra):
            drift = PhaseDrift(spectra.age, tuple(fit_phase_drift(sample, spectra).tolist()))
        return cls(sample, settings, drift)

    def _prepare_ratios(self) -> RatioSource | None:
        if (spectra := self.sample.spectra) is None:
            return None
        if self.drift:
            spectra = shift_to_age(spectra, self.drift.age, np.array(self.drift.slopes))
        return RatioSource.from_sample(self.sample, widen_bins(spectra, self.settings.bin_width))

    @property
    def ratios(self) -> RatioSource:
        if self._ratios is None:
            raise ChandleryError("flux ratios need binned spectra, and this sample has none")
        return self._ratios

    @property
    def scanned_bins(self) -> Ints:
        return find_scanned_bins(self.ratios.spectra.bins, self.settings.bin_width)

    @property
    def shape(self) -> ShapeScores:
        if self.sample.shape is None:
            raise ChandleryError("Q needs FPCA fits, and this sample has none")
        return self.sample.shape

    @property
    def magnitude(self) -> Term:
        return Term("mB", self.sample.mb[:, None], salt_index=_MB)

    @property
    def indicator_names(self) -> set[str]:
        return {name for name, predictor in self.predictors.items() if predictor.indicator}

    def build_terms(self, names: Sequence[str]) -> list[Term]:
        """Build a model's terms: x1 and c first and Q's scores next, so that γ is the last."""
        terms = []
        for name in sorted(names, key=lambda name: (name not in SALT, name != SHAPE)):
            terms += self._build_shape_terms() if name == SHAPE else [self.build_term(name)]
        if len(terms) > MAX_PREDICTORS:
            raise ChandleryError(
                f"a model can have at most {MAX_PREDICTORS} coefficients, not {len(terms)}"
            )
        return terms

    def build_term(self, name: str) -> Term:
        if name in SALT:
            salt_index = _X1 if name == "x1" else _COLOR
            return Term(name, getattr(self.sample, name)[:, None], salt_index=salt_index)
        if name == SPECTRUM:
            raise ChandleryError(
                f"{SPECTRUM} has no value until it is trained: rank or compare x1+c+{SPECTRUM}"
            )
        if name in self.predictors:
            return replace(stack_predictors(name, [self.predictors[name]]), source=name)
        if (spec := parse_term(name)).base != name:
            return _transform_term(self.build_term(spec.base), spec, name.removeprefix(spec.base))
        if "/" in name:
            quotient = self.build_quotient_term(name, *map(self.build_term, name.split("/")))
            return replace(quotient, source=name)
        if name == MASS_STEP:
            return Term(name, _compute_step(self.sample.host_log_mass[:, None], STEP_LOG_MASS))
        if self._ratios and (match := RATIO_PATTERN.fullmatch(name)):
            prefix, *wavelengths = match.groups()
            numerator, denominator = (self._find_bin(name, int(wave)) for wave in wavelengths)
            if numerator == denominator:
                raise ChandleryError(f"{name} is constant: both wavelengths lie in one bin")
            canonical_name = f"{prefix}_{NAMES[numerator[0]]}_{NAMES[denominator[0]]}"
            return self.build_ratio_term(canonical_name, (numerator, denominator))
        raise ChandleryError(self._describe_unknown_predictor(name))

    def build_ratio_term(self, name: str, bins: RatioBins) -> Term:
        corrected = name.startswith("Rc")
        ratio, variance, color_slope = self.ratios.compute_ratios(bins, corrected)
        return Term(name, ratio, variance, _COLOR if corrected else None, color_slope, bins)

    def build_quotient_term(self, name: str, numerator: Term, denominator: Term) -> Term:
        if any(term.salt_index is not None or term.bins for term in (numerator, denominator)):
            raise ChandleryError(f"{name}: only indicators can be divided by each other")
        with np.errstate(divide="ignore", invalid="ignore"):
            quotient = numerator.measured / denominator.measured
            scaled_variance = numerator.variance + quotient**2 * denominator.variance
            variance = scaled_variance / denominator.measured**2
        finite = np.isfinite(quotient) & np.isfinite(variance)
        return Term(name, np.where(finite, quotient, np.nan), np.where(finite, variance, np.nan))

    def compute_covariance(self, first: Term, second: Term) -> Floats | float:
        """Return the covariance of two terms' errors: the variance if they are the same object."""
        if first.component is not None and second.component is not None:
            return self.shape.covariance[:, first.component, second.component, None]
        total = first.variance if first is second else 0.0
        if first.source and first.source == second.source and first is not second:
            sign = first.source_sign * second.source_sign
            total = sign * np.sqrt(first.variance * second.variance)
        if first.bins and second.bins and first is not second:
            scale = np.sqrt(first.variance * second.variance)
            total = scale * self.ratios.compute_error_correlation(first.bins, second.bins)
        if first.salt_index is not None and second.salt_index is not None:
            salt_covariance = self.sample.covariance[:, first.salt_index, second.salt_index, None]
            total = total + salt_covariance * first.salt_slope * second.salt_slope
        return total

    def stack_covariances(self, terms: Sequence[Term]) -> Floats:
        """Return the covariance C of mB and of one model's ``terms``, as (n, p + 1, p + 1)."""
        all_terms = [self.magnitude, *terms]
        covariances = np.empty((len(self.sample), len(all_terms), len(all_terms)))
        for j, first in enumerate(all_terms):
            for k, second in enumerate(all_terms):
                covariances[:, j, k, None] = self.compute_covariance(first, second)
        return covariances

    def build_design(self, terms: Sequence[Term]) -> Floats:
        """Return a column of ones and the values of one model's ``terms``, as (n, p + 1)."""
        return np.hstack([np.ones((len(self.sample), 1)), *(term.measured for term in terms)])

    def _build_shape_terms(self) -> list[Term]:
        has_fit = np.isfinite(self.shape.covariance.sum(axis=(1, 2)))[:, None]
        scores = np.where(has_fit, self.shape.scores, np.nan)
        return [Term(f"Q{k + 1}", scores[:, k, None], component=k) for k in range(scores.shape[1])]

    def _find_bin(self, ratio_name: str, wavelength: int) -> Ints:
        index = find_bin(wavelength)
        bins = find_centres(self.ratios.spectra.bins, self.settings.bin_width)
        if index not in bins:
            raise ChandleryError(
                f"{ratio_name}: {wavelength} Å is outside the sample's range, "
                f"{NAMES[bins[0]]} to {NAMES[bins[-1]]} Å"
            )
        return np.array([index])

    def _describe_unknown_predictor(self, name: str) -> str:
        known_names = [*SALT, *self.predictors]
        if suggestions := suggest_predictors(name, [*known_names, MASS_STEP, SHAPE, SPECTRUM]):
            hint = f"did you mean {' or '.join(suggestions)}?"
        else:
            hint = f"it has {', '.join(known_names[:20])}."
        if self._ratios:
            syntax = "Flux ratios are written R_6630_4400 or Rc_6420_5290."
        else:
            syntax = f"A table needs a column {name}."
        return f"unknown predictor {name} in this sample: {hint} {syntax}"


def stack_predictors(name: str, predictors: Sequence[Predictor]) -> Term:
    """Build a term that has one of ``predictors`` for each candidate."""
    measured = np.column_stack([predictor.measured for predictor in predictors])
    variance = np.column_stack([predictor.err for predictor in predictors]) ** 2
    slopes = [predictor.color_slope for predictor in predictors]
    if all(slope is None for slope in slopes):
        return Term(name, measured, variance)
    filled_slopes = [np.zeros(len(measured)) if slope is None else slope for slope in slopes]
    return Term(name, measured, variance, _COLOR, np.nan_to_num(np.column_stack(filled_slopes)))


def _transform_term(base: Term, spec: TermSpec, suffix: str) -> Term:
    """Build a step, which is taken as exact, or a power, with errors to first order."""
    name = base.name + suffix
    if spec.threshold is not None:
        return Term(name, _compute_step(base.measured, spec.threshold), bins=base.bins)
    assert spec.exponent is not None
    slope = np.nan_to_num(spec.exponent * base.measured ** (spec.exponent - 1))
    return replace(
        base,
        name=name,
        measured=base.measured**spec.exponent,
        variance=slope**2 * base.variance,
        salt_slope=slope * base.salt_slope,
        source_sign=np.sign(slope),
    )


def _compute_step(values: Floats, threshold: float) -> Floats:
    return np.heaviside(values - threshold, 1) - 0.5


def find_complete_rows(terms: Sequence[Term]) -> Bools:
    """Return the mask of supernovae that have all ``terms``, as (n, candidates) or (n, 1)."""
    return np.logical_and.reduce(np.broadcast_arrays(*(term.present for term in terms)))
