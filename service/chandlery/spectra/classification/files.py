"""Classification of files that are not stored."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from chandlery.results.table import ResultTable
from chandlery.spectra.files import process_spectrum_files
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.matching.classification import (
    Classification,
    Confidence,
    classify_spectrum,
    flatten_observed,
)
from chandlery_pipelines.matching.library import Library
from chandlery_pipelines.options import Frame, ReadOptions
from chandlery_pipelines.readers.discovery.files import discover_arguments
from chandlery_pipelines.readers.source import SkippedFile, SourceFile
from chandlery_pipelines.records import Claim, Spectrum

_ATTRIBUTES = ("sn_type", "subtype", "subtype_share", "z", "z_err", "phase", "phase_err")
_COLUMNS = ("file_name", "confidence", *_ATTRIBUTES, "best_match", "correlation")
_CONFIDENCE_NOTES = {
    Confidence.UNCERTAIN: "An uncertain match is no classification: a Ib, a Ic or a star can "
    "match a Type Ia as well. Inspect the plot.",
    Confidence.NO_MATCH: "No good match: the spectrum is too noisy, too short or dominated by its "
    "host, or the templates lack its type or phase.",
}


@dataclass(frozen=True, slots=True)
class ClassifiedFiles:
    table: ResultTable
    classifications: Sequence[tuple[str, Classification]]
    """With the name of each spectrum's file."""
    has_refused_files: bool


def classify_files(
    paths: Sequence[Path], options: ReadOptions, library: Library
) -> ClassifiedFiles:
    """Classify each spectrum. The option ``z`` limits the search; a header's redshift does not."""
    explicit_paths = {path.as_posix() for path in paths}
    return classify_sources(discover_arguments(paths, options), explicit_paths, options, library)


def classify_sources(
    sources: Iterable[SourceFile | SkippedFile],
    explicit_paths: Collection[str],
    options: ReadOptions,
    library: Library,
) -> ClassifiedFiles:
    if options.z is not None and not -0.01 <= options.z <= 5:
        raise ChandleryError(f"z is {options.z:g}, but must lie from -0.01 to 5.")
    notes = [_describe_library(library)]

    def classify(spectrum: Spectrum, file_options: ReadOptions, _: Claim) -> Classification:
        z = file_options.z
        if spectrum.frame == Frame.REST:
            notes.append("For a rest-frame file that states no redshift, z is only the residual.")
            z = 0.0
        return classify_spectrum(flatten_observed(spectrum), library, z)

    classifications, refusals = process_spectrum_files(sources, explicit_paths, classify)
    confidences = {classification.confidence for _, classification in classifications}
    notes += [note for confidence, note in _CONFIDENCE_NOTES.items() if confidence in confidences]
    table = ResultTable(
        _COLUMNS,
        [(name, *_build_cells(classification)) for name, classification in classifications],
        units={"phase": "d", "phase_err": "d"},
        notes=[*dict.fromkeys(notes), *refusals],
    )
    return ClassifiedFiles(table, classifications, bool(refusals))


def _build_cells(classification: Classification) -> tuple[object, ...]:
    values = [getattr(classification, attribute) for attribute in _ATTRIBUTES]
    best = next(iter(classification.best_matches), None)
    best_cells = (best.label.describe(), best.correlation) if best else (None, None)
    return classification.confidence.value, *values, *best_cells


def _describe_library(library: Library) -> str:
    observed_count = sum(not label.is_model for label in library.labels)
    types = ", ".join(sorted({label.main_type for label in library.labels}))
    return (
        f"Matched against the Hsiao template and {observed_count:,} typed spectra of the survey. "
        f"They can identify only these types: {types}."
    )
