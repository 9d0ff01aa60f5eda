"""The candidates that a model name expands to, and whether a sample can support them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from chandlery_pipelines.arrays import Bools, Ints
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import SALT, SHAPE, ModelSpec, parse_model
from chandlery_pipelines.ranking.predictors.terms import (
    PreparedSample,
    Term,
    find_complete_rows,
    stack_predictors,
)
from chandlery_pipelines.ranking.results import CandidateNames
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.settings import DEFAULT_SETTINGS
from chandlery_pipelines.ranking.status import MIN_SUPERNOVAE
from chandlery_pipelines.ranking.whole_spectrum.features import SpectrumFeatures
from chandlery_pipelines.spectra.grid import NAMES

_MIN_DEGREES_OF_FREEDOM = 2
"""Required of the smallest training set."""


class Family:
    """The candidates of one selection step. A named model is a family with one candidate."""

    def __init__(self, data: PreparedSample, model: ModelSpec) -> None:
        self.data, self.model = data, model
        self.fixed_terms = data.build_terms(model.fixed)
        self._indicators = [
            predictor
            for predictor in data.sample.predictors
            if predictor.indicator and predictor.name not in model.fixed
        ]
        self.candidates = self._list_candidates()

    def _list_candidates(self) -> CandidateNames:
        wildcards = self.model.wildcards
        names = [
            name if name == SHAPE else self.data.build_term(name).name for name in self.model.fixed
        ]
        prefix = "".join(f"{name}+" for name in names)
        if not wildcards:
            return CandidateNames.from_labels("", ("+".join(names),))
        if not self.model.scans_indicators:
            labels = tuple(str(name) for name in NAMES[self.data.scanned_bins])
            pairs = _list_ordered_pairs(len(labels))
            return CandidateNames(f"{prefix}{wildcards[0]}_", labels, "_", *pairs)
        labels = tuple(predictor.name for predictor in self._indicators)
        if wildcards == ("S",):
            return CandidateNames.from_labels(prefix, labels)
        if wildcards == ("S/S",):
            return CandidateNames(prefix, labels, "/", *_list_ordered_pairs(len(labels)))
        return CandidateNames(prefix, labels, "+", *np.triu_indices(len(labels), 1))

    @property
    def has_gamma(self) -> bool:
        return self.model.is_family or any(name not in (*SALT, SHAPE) for name in self.model.terms)

    def build_terms(self, indices: Ints) -> list[Term]:
        """Build the terms of the candidates at ``indices``."""
        wildcards = self.model.wildcards
        left, right = self.candidates.left[indices], self.candidates.right[indices]
        if not wildcards:
            return self.fixed_terms
        if not self.model.scans_indicators:
            bins = self.data.scanned_bins
            ratio = self.data.build_ratio_term(wildcards[0], (bins[left], bins[right]))
            return [*self.fixed_terms, ratio]
        operands = (left,) if wildcards == ("S",) else (left, right)
        terms = [
            stack_predictors("S", [self._indicators[index] for index in operand])
            for operand in operands
        ]
        if wildcards == ("S/S",):
            terms = [self.data.build_quotient_term("S/S", *terms)]
        return [*self.fixed_terms, *terms]

    def add_second_ratio(self, index: int) -> Family:
        """Return the family that adds a second ratio to the candidate at ``index`` (B11 §4.5)."""
        terms = (*parse_model(self.candidates.get_name(index)).terms, *self.model.wildcards)
        return Family(self.data, ModelSpec(terms))

    def check_feasible(self, training_fraction: float) -> None:
        """Raise ChandleryError, with the cause, if no candidate can be fitted."""
        name, sample_size = self.model.name, len(self.data.sample)
        rows = find_complete_rows([self.data.magnitude, *self.fixed_terms])[:, 0]
        n = int(rows.sum())
        if n < min(sample_size, MIN_SUPERNOVAE):
            raise ChandleryError(
                f"{name} is measured for {n} of the {sample_size} supernovae, "
                f"and needs {min(sample_size, MIN_SUPERNOVAE)}"
            )
        if self.model.has_spectrum_term and n < MIN_SUPERNOVAE:
            raise ChandleryError(f"{name} needs {MIN_SUPERNOVAE} supernovae or more; got {n}")
        parameter_count = 1 + len(self.fixed_terms) + len(self.model.wildcards)
        required_size = parameter_count + _MIN_DEGREES_OF_FREEDOM
        if (training_size := round(n * training_fraction)) < required_size:
            raise ChandleryError(
                f"too few supernovae for {name}: it fits {parameter_count} parameters, so each "
                f"training set needs {required_size}, but the smallest has {training_size} "
                f"of the {n}"
            )
        if self.model.scans_indicators:
            usable_count = sum(
                np.isfinite(indicator.measured + indicator.err)[rows].sum() >= MIN_SUPERNOVAE
                for indicator in self._indicators
            )
            if usable_count < (1 if self.model.wildcards == ("S",) else 2):
                raise ChandleryError(
                    f"{name} needs indicators that are measured for {MIN_SUPERNOVAE} supernovae "
                    f"or more, and this sample of {n} has {usable_count}"
                )
        if self.fixed_terms:
            _check_independent(self.fixed_terms, rows)


def find_usable_rows(sample: Sample, standard: ModelSpec, models: Sequence[ModelSpec]) -> Bools:
    """Return the mask of supernovae that have every input of the models.

    An indicator is required only in the standard model or beside ``spectrum``: any other is scored
    on its own subset.
    """
    data = PreparedSample(sample, DEFAULT_SETTINGS, None)
    masks = {standard.name: find_complete_rows(data.build_terms(standard.terms))[:, 0]}
    for name in dict.fromkeys(name for model in models for name in model.fixed):
        term, present = ModelSpec((name,)), find_complete_rows(data.build_terms([name]))[:, 0]
        if not term.needs_spectra and data.indicator_names.isdisjoint(term.columns):
            masks[name] = present
    if sample.spectra and any(model.needs_spectra for model in models):
        masks["a spectrum"] = np.diff(data.ratios.offsets) > 0
    for model in models:
        if model.has_spectrum_term:
            terms = [data.magnitude, *data.build_terms(model.fixed)]
            masks[f"the inputs of {model.name}"] = (
                SpectrumFeatures.from_sample(sample).present & find_complete_rows(terms)[:, 0]
            )
    is_usable = np.logical_and.reduce(list(masks.values()))
    if not is_usable.any():
        missing = " and ".join(name for name, mask in masks.items() if not mask.all())
        raise ChandleryError(f"no supernova has {missing}" if missing else "the sample is empty")
    return is_usable


def _check_independent(terms: list[Term], rows: Bools) -> None:
    name_counts = Counter(term.name for term in terms)
    if duplicates := [name for name, count in name_counts.items() if count > 1]:
        raise ChandleryError(f"two ratios have the same bins, those of {duplicates[0]}: drop one")
    values = np.hstack([term.measured for term in terms])[rows]
    for term, column in zip(terms, values.T, strict=True):
        if column.std() <= 1e-9 * np.abs(column).max():
            raise ChandleryError(f"{term.name} is constant in this sample, so it predicts nothing")
    standardized = (values - values.mean(axis=0)) / values.std(axis=0)
    _, singular_values, right_vectors = np.linalg.svd(standardized, full_matrices=False)
    if singular_values[-1] < 1e-5 * singular_values[0]:
        loadings = zip(terms, right_vectors[-1], strict=True)
        names = [term.name for term, loading in loadings if abs(loading) > 1e-3]
        raise ChandleryError(f"{' and '.join(names)} are collinear in this sample: drop one")


def _list_ordered_pairs(count: int) -> tuple[Ints, Ints]:
    left, right = np.nonzero(~np.eye(count, dtype=bool))
    return left, right
