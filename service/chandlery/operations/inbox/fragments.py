"""Recognizing that a file finishes one that the inbox took while its writer paused.

A writer that resumes after the file was moved either sends it again from the start, or appends
the rest to a new file at the same path.
"""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from chandlery.ingest.incoming_file import parse_file, receive_file
from chandlery.operations.inbox.history import ProcessedFile
from chandlery.operations.inbox.manifests import Manifest, discover_with_manifest
from chandlery_pipelines.readers.discovery.archives import escape_path
from chandlery_pipelines.readers.source import SkippedFile, SourceFile
from chandlery_pipelines.records import Reading, Spectrum

_MAX_GAP_PIXELS = 5


@dataclass(frozen=True, slots=True)
class Completion:
    fragments: Sequence[ProcessedFile]
    """The earlier files at its path that a file finishes."""
    joined_content: bytes | None = None
    """The whole file, if the new one is only its end."""


def find_completion(
    content: bytes,
    earlier_files: Sequence[tuple[ProcessedFile, bytes]],
    get_manifest: Callable[[ProcessedFile], Manifest | None],
) -> Completion | None:
    """Compare `content` with `earlier_files` at its path, which are in order of arrival."""
    for start in reversed(range(len(earlier_files))):
        files = [file for file, _ in earlier_files[start:]]
        if files[0].is_continuation:
            continue
        head = b"".join(piece for _, piece in earlier_files[start:])
        if content.startswith(head):
            return Completion(files)
        if _is_continuation(files[0].original_path, head, content, get_manifest(files[0])):
            return Completion(files, head + content)
    return None


def discover_content(
    inbox: Path, path: Path, content: bytes, manifest: Manifest | None
) -> list[SourceFile | SkippedFile]:
    """Return the sources that a file at `path` in `inbox` would give if it had `content`."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, path).parent.mkdir(parents=True, exist_ok=True)
        Path(directory, path).write_bytes(content)
        return [
            replace(source, path=source.path.replace(directory, escape_path(inbox.as_posix()), 1))
            for source in discover_with_manifest(Path(directory), [path], manifest)
        ]


def _is_continuation(path: Path, head: bytes, tail: bytes, manifest: Manifest | None) -> bool:
    """Whether `tail` is no file of its own, and adds to what `head` contains."""

    def parse_content(content: bytes) -> list[Reading]:
        """Return no readings if any part of `content` is refused."""
        readings = []
        for source in discover_content(Path("/"), path, content, manifest):
            if isinstance(source, SourceFile):
                readings.append(parse_file(receive_file(source)).reading)
            elif source.refused:
                return []
        return [reading for reading in readings if reading] if all(readings) else []

    if not (joined := parse_content(head + tail)):
        return False
    is_tail_readable = bool(parse_content(tail))
    earlier = parse_content(head[: head.rfind(b"\n") + 1]) or parse_content(head)
    match [s for r in earlier for s in r.spectra], [s for r in joined for s in r.spectra]:
        case [earlier_spectrum], [joined_spectrum]:
            # With a manifest, the end of a text spectrum is readable by itself.
            has_header = is_tail_readable and tail.lstrip().startswith(b"#")
            return not has_header and _extends_spectrum(joined_spectrum, earlier_spectrum)
        case _:
            return not is_tail_readable and _count_records(joined) > _count_records(earlier)


def _extends_spectrum(joined: Spectrum, earlier: Spectrum) -> bool:
    """Whether `joined` is `earlier`, with further pixels that adjoin it."""
    start = int(np.searchsorted(joined.wave, earlier.wave[0]))
    stop = start + len(earlier.wave)
    steps = np.diff(joined.wave[max(start - 1, 0) : stop + 1])
    return bool(
        len(joined.wave) > len(earlier.wave)
        and np.array_equal(joined.wave[start:stop], earlier.wave)
        and max(steps[0], steps[-1]) <= _MAX_GAP_PIXELS * np.median(steps)
    )


def _count_records(readings: Sequence[Reading]) -> int:
    return sum(
        len(reading.claims)
        + len(reading.published)
        + sum(len(curve.mjd) for curve in reading.photometry)
        + sum(len(item.wave) for item in reading.spectra)
        + sum(len(band.wave) for band in reading.bands)
        for reading in readings
    )
