"""What makes the files of a shell glob behave like their directory.

The shell expands a glob before the command sees it, so a glob is recognized by its result.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from chandlery_pipelines.readers.discovery.sidecars import is_sidecar_candidate

_ARCHIVE_SIDECAR = re.compile(r".*\.(list|ignore)|.*mjdspec\.dat|wiserep_spectra\.csv", re.I)


def covers_directories(paths: Sequence[Path]) -> bool:
    """Whether ``paths`` are several, and have all their directories' files of their extensions."""
    names_by_pattern = defaultdict(set)
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112
            names_by_pattern[path.parent, path.suffix].add(path.name)
    return len(paths) > 1 and all(
        sibling.name in names or sibling.suffix != suffix or sibling.name.startswith(".")
        for (directory, suffix), names in names_by_pattern.items()
        for sibling in _list_files(directory)
    )


def iter_neighboring_sidecars(paths: Sequence[Path]) -> Iterator[Path]:
    """Yield the possible sidecars beside the files of ``paths``, and in their common directory."""
    directories = {path.parent for path in paths if not os.path.isdir(path)}  # noqa: PTH112
    if len(paths) > 1 and len({len(path.parts) for path in paths}) == 1:
        with suppress(ValueError):  # some paths are absolute, and others relative
            directories.add(Path(os.path.commonpath([path.parent for path in paths])))
    # A single file has only its archive's own sidecars: any other table may be unrelated.
    is_candidate = is_sidecar_candidate if len(paths) > 1 else _ARCHIVE_SIDECAR.fullmatch
    for directory in sorted(directories):
        yield from (path for path in _list_files(directory) if is_candidate(path.name))


def _list_files(directory: Path) -> list[Path]:
    try:
        with os.scandir(directory) as entries:
            return sorted(directory / entry.name for entry in entries if entry.is_file())
    except OSError:
        return []
