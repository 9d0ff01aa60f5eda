"""Detection of options that describe one supernova or exposure but are applied to several."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from chandlery_pipelines.catalog.identity import get_name_series
from chandlery_pipelines.errors import BadFile, ChandleryError
from chandlery_pipelines.names import is_iau_name, is_survey_name, make_name_key
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.readers.source import SkippedFile, SourceFile
from chandlery_pipelines.records import Reading

type _PathsAndValues = list[tuple[str, Any]]


def check_option_conflicts(
    files: Iterable[SourceFile | SkippedFile], command_options: ReadOptions
) -> None:
    """Refuse an ``object``, ``z`` or ``mjd`` in ``command_options`` that cannot fit all ``files``.

    A single file never conflicts, because overriding is how its header is corrected.
    """
    if not (command_options.object or command_options.z or command_options.mjd):
        return
    seen: defaultdict[tuple[str, str], _PathsAndValues] = defaultdict(list)
    for source in files:
        if isinstance(source, SourceFile):
            for check_name, group, value in _iter_overridden_values(source, command_options):
                for path, other_value in seen[check_name, group]:
                    if path != source.path and _CONFLICT_PREDICATES[check_name](value, other_value):
                        raise ChandleryError(
                            f"{_CONFLICT_MESSAGES[check_name]}: {path} and {source.path}. "
                            "Nothing was stored. "
                            "Give the files one at a time, or list them in a manifest."
                        )
                if all(value != other_value for _, other_value in seen[check_name, group]):
                    seen[check_name, group].append((source.path, value))


_CONFLICT_PREDICATES = {
    "object": lambda a, b: a != b,
    "z": lambda a, b: a != b,
    "time": lambda a, b: abs(a - b) > 1,
    # The spectrograph arms of one exposure overlap only at their ends.
    "range": lambda a, b: a[0] < sum(b) / 2 < a[1],
}
_CONFLICT_MESSAGES = {
    "object": "--object gives one name, but two files name different supernovae",
    "z": "--z gives one redshift, but two files name different supernovae",
    "time": "--mjd gives one time, but two spectra are dated on different nights",
    "range": "--mjd gives one time, but there are two exposures of one supernova",
}


def _iter_overridden_values(
    source: SourceFile, command_options: ReadOptions
) -> Iterator[tuple[str, str, Any]]:
    """Yield (check name, comparison group, the file's value) for each overridden value."""
    options = source.options
    reading = _read_without_overrides(source, command_options)
    for claim in reading.claims[:1]:  # the readers refuse these options if there are several
        is_renamed = options.object == command_options.object and (
            reading.spectra or reading.photometry
        )
        if (
            command_options.object
            and is_renamed
            and (is_iau_name(claim.name) or is_survey_name(claim.name))
        ):
            yield "object", get_name_series(make_name_key(claim.name)), make_name_key(claim.name)
        if command_options.z and options.z == command_options.z:
            yield "z", "", make_name_key(options.object or claim.name)
    if command_options.mjd and options.mjd == command_options.mjd:
        for spectrum in reading.spectra:
            if spectrum.mjd is not None:
                yield "time", "", spectrum.mjd
            if name := options.object or spectrum.name:
                yield "range", make_name_key(name), (spectrum.wave[0], spectrum.wave[-1])


def _read_without_overrides(source: SourceFile, command_options: ReadOptions) -> Reading:
    manifest_name = (
        None if source.options.object == command_options.object else source.options.object
    )
    with suppress(BadFile):
        return read_file(
            replace(source, options=replace(source.options, object=manifest_name, mjd=None, z=None))
        )
    return Reading("", "")
