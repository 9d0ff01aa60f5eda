"""The type, subtype, redshift and phase of one spectrum, from the templates that match it best."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.matching.correlation import (
    Estimate,
    Matches,
    estimate_parameters,
    match_templates,
)
from chandlery_pipelines.matching.flattening import FlatSpectra, flatten_spectrum
from chandlery_pipelines.matching.library import Library, TemplateLabel
from chandlery_pipelines.records import Spectrum
from chandlery_pipelines.spectra.prepare import prepare_spectrum
from chandlery_pipelines.spectra.spikes import mask_spikes

Z_RANGE = (-0.01, 0.5)
Z_TOLERANCE = 0.02
"""Half the range that is searched about a given redshift."""
MIN_OVERLAP = 0.4
"""In ln λ, as in Blondin & Tonry (2007). Over less, even an M dwarf matches some Type Ia."""

# The correlation of a confident match: above what simulated Ic spectra reach with a Type Ia. That
# is higher among thousands of observed spectra than among the phases of a model.
_MODEL_THRESHOLD, _OBSERVED_THRESHOLD = 0.87, 0.91
_UNCERTAIN_MARGIN = 0.06
"""A match is uncertain down to this far below its threshold."""
_TYPE_MARGIN = 0.02
"""The lead in correlation that a confident type needs over every other type."""
_MIN_LIKELIHOOD_RATIO = 0.01
"""Relative to the best template. A noisy one can correlate well by chance, but is not likely."""
_BEST_MATCH_COUNT = 5


class Confidence(StrEnum):
    CONFIDENT = "confident"
    UNCERTAIN = "uncertain"
    NO_MATCH = "no good match"


@dataclass(frozen=True, slots=True, eq=False)
class TemplateMatch:
    label: TemplateLabel
    template: FlatSpectra
    z: float
    correlation: float


@dataclass(frozen=True, slots=True, eq=False)
class Classification:
    """Without a good match, the type and all that follows it are None."""

    spectrum: FlatSpectra
    """In the observer's frame."""
    confidence: Confidence
    best_matches: Sequence[TemplateMatch]
    """The best template of each of a few supernovae or models, the most likely first."""
    sn_type: str | None = None
    subtype: str | None = None
    subtype_share: float | None = None
    """The weighted fraction of the best matches with a subtype that have this one."""
    z: float | None = None
    z_err: float | None = None
    phase: float | None = None
    phase_err: float | None = None

    def describe(self) -> str:
        if self.confidence is Confidence.NO_MATCH:
            return self.confidence.value
        parts = [f"{self.confidence} {self.sn_type}"]
        if self.subtype:
            parts[0] += f" ({self.subtype} by {self.subtype_share:.0%} of the vote)"
        parts.append(f"z = {self.z:.4f} ± {self.z_err:.4f}")
        if self.phase is not None:
            parts.append(f"phase {self.phase:+.1f} ± {self.phase_err:.1f} d")
        return ", ".join(parts)


def flatten_observed(spectrum: Spectrum) -> FlatSpectra:
    """Flatten ``spectrum`` without a redshift. Dust changes only the continuum, so it is left."""
    return flatten_spectrum(mask_spikes(prepare_spectrum(spectrum, z=0, mw_ebv=0)))


def classify_spectrum(
    spectrum: FlatSpectra, library: Library, z: float | None = None
) -> Classification:
    """Classify ``spectrum`` at any redshift in ``Z_RANGE``, or within ``Z_TOLERANCE`` of ``z``."""
    z_range = Z_RANGE if z is None else (z - Z_TOLERANCE, z + Z_TOLERANCE)
    matches = match_templates(spectrum, library.spectra, *z_range)
    matches = replace(matches, correlation=matches.correlation * (matches.overlap >= MIN_OVERLAP))
    labels = library.labels
    thresholds = [_MODEL_THRESHOLD if label.is_model else _OBSERVED_THRESHOLD for label in labels]
    excess = matches.correlation - thresholds
    overall = estimate_parameters(matches, np.zeros(len(labels)))
    if overall is None:
        return Classification(spectrum, Confidence.NO_MATCH, [])
    is_good = excess >= -_UNCERTAIN_MARGIN
    is_likely = overall.weights >= _MIN_LIKELIHOOD_RATIO * overall.weights.max()
    if not (is_good & is_likely).any():
        best_matches = _list_best_matches(matches, library, overall.weights)
        return Classification(spectrum, Confidence.NO_MATCH, best_matches)

    best_index = (overall.weights * is_good).argmax()
    sn_type = labels[int(best_index)].main_type
    has_type = np.array([label.main_type == sn_type for label in labels])
    is_solution = has_type & (overall.weights > 0)
    estimate = _compute_estimate(matches, is_solution)
    rival_correlation = matches.correlation.max(where=~has_type, initial=0)
    is_confident = (
        excess[is_solution & is_likely].max() >= 0
        and matches.correlation[is_solution].max() >= rival_correlation + _TYPE_MARGIN
    )
    best_matches = _list_best_matches(matches, library, estimate.weights)
    subtype, subtype_share = _vote_on_subtype(best_matches, library)
    classification = Classification(
        spectrum,
        Confidence.CONFIDENT if is_confident else Confidence.UNCERTAIN,
        best_matches,
        sn_type,
        subtype,
        subtype_share,
        estimate.z,
        estimate.z_err,
    )

    phases = np.array([label.phase for label in labels], dtype=float)
    has_phase = is_solution & np.isfinite(phases)
    if not (has_phase & is_good).any():
        return classification
    estimate = _compute_estimate(matches, has_phase, np.nan_to_num(phases))
    return replace(classification, phase=estimate.phase, phase_err=estimate.phase_err)


def _compute_estimate(
    matches: Matches, is_selected: Bools, phases: Floats | None = None
) -> Estimate:
    """Estimate from the selected templates, which must include a good match."""
    estimate = estimate_parameters(
        replace(matches, correlation=matches.correlation * is_selected),
        np.zeros(len(is_selected)) if phases is None else phases,
    )
    assert estimate is not None
    return estimate


def _list_best_matches(matches: Matches, library: Library, scores: Floats) -> list[TemplateMatch]:
    best_by_name: dict[str, TemplateMatch] = {}
    for row in np.argsort(-scores)[: np.count_nonzero(scores)].tolist():
        label = library.labels[row]
        if label.name not in best_by_name:
            best_by_name[label.name] = TemplateMatch(
                label, library.spectra[[row]], matches.z.item(row), matches.correlation.item(row)
            )
        if len(best_by_name) == _BEST_MATCH_COUNT:
            break
    return list(best_by_name.values())


def _vote_on_subtype(
    best_matches: Sequence[TemplateMatch], library: Library
) -> tuple[str, float] | tuple[None, None]:
    """Give the n-th best supernova 1/n of a vote. A library of one subtype cannot tell any."""
    subtypes = {label.sn_type for label in library.labels if label.sn_type != label.main_type}
    votes: dict[str, float] = defaultdict(float)
    for rank, match in enumerate(best_matches, start=1):
        if match.label.sn_type in subtypes:
            votes[match.label.sn_type] += 1 / rank
    if len(subtypes) < 2 or not votes:
        return None, None
    subtype = max(votes, key=votes.__getitem__)
    return subtype, votes[subtype] / sum(votes.values())
