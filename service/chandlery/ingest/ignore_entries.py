"""Validation of the points that a user asks to ignore, before anything is stored."""

from collections.abc import Iterable

from chandlery.backend import Backend
from chandlery.ingest.incoming_file import receive_file
from chandlery.ingest.stored_file import load_stored_files, parse_files
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.photometry.ignored import TIME_TOLERANCE, parse_ignore_entry
from chandlery_pipelines.readers.source import SkippedFile, SourceFile


def check_ignore_entries(
    backend: Backend, sources: Iterable[SourceFile | SkippedFile], options: ReadOptions
) -> None:
    """Raise unless each entry of ``options.ignore`` matches a point in one of ``sources``."""
    unmatched = {parse_ignore_entry(entry).text for entry in options.ignore or () if entry}
    if not unmatched:
        return
    refusal = ""
    for source in sources:
        if isinstance(source, SourceFile):
            files = [receive_file(source)]
            (file,) = parse_files(files, backend.read(load_stored_files, files), skip_known=False)
            if file.reading:
                unmatched -= {point.entry for point in file.reading.ignored_points}
            else:
                refusal = f" {source.path} is refused: {file.refusal}"
        if not unmatched:
            return
    raise ChandleryError(
        f"--ignore {min(unmatched)!r} matches no point: it needs the supernova's name, the MJD "
        f"within {TIME_TOLERANCE} d, and the band. Nothing was stored.{refusal}"
    )
