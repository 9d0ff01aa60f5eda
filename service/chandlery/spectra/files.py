"""Spectra that are processed directly from files, without being stored."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from chandlery_pipelines.errors import BadFile, CannotDerive, ChandleryError
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.readers.source import SkippedFile, SourceFile
from chandlery_pipelines.records import Claim, Spectrum


def process_spectrum_files[T](
    sources: Iterable[SourceFile | SkippedFile],
    explicit_paths: Collection[str],
    process_spectrum: Callable[[Spectrum, ReadOptions, Claim], T],
) -> tuple[list[tuple[str, T]], list[str]]:
    """Call ``process_spectrum`` with each spectrum, and its file's options and claim.

    Returns each result with its file's name, and a message for each refused file. A file in
    ``explicit_paths``, which the user named, is refused if it has no spectrum.
    """
    named_results: list[tuple[str, T]] = []
    refusals: list[str] = []
    for source in sources:
        if isinstance(source, SkippedFile):
            if source.refused or source.path in explicit_paths:
                refusals.append(f"Refused {source.path}: {source.reason}")
            continue
        try:
            # Readers return a header's redshift only for a spectrum that has an object name.
            reading = read_file(replace(source, options=replace(source.options, object="unnamed")))
            claim = reading.claims[0] if len(reading.claims) == 1 else Claim("")
            results = [
                process_spectrum(spectrum, source.options, claim) for spectrum in reading.spectra
            ]
        except (BadFile, CannotDerive) as error:
            refusals.append(f"Refused {source.path}: {error}")
            continue
        if not results and source.path in explicit_paths:
            refusals.append(f"Refused {source.path}: it contains no spectrum")
        for number, result in enumerate(results, start=1):
            named_results.append(
                (f"{source.name}[{number}]" if results[1:] else source.name, result)
            )
    if not named_results and not refusals:
        raise ChandleryError("There is no spectrum at those paths.")
    return named_results, refusals
