"""The result of an ingest, for each file and as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import PurePath
from typing import Self

from chandlery.ingest.incoming_file import IncomingFile
from chandlery.supernovae.points import DuplicateCounts
from chandlery_pipelines.readers.source import SkippedFile


class FileStatus(StrEnum):
    NEW = "new"
    KNOWN = "known"
    REFUSED = "refused"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class FileResult:
    path: str
    state: FileStatus
    detail: str
    """How it was read, or why it was not."""
    format: str | None = None
    file_id: int | None = None
    reading_id: int | None = None
    repeats: DuplicateCounts | None = None
    notes: Sequence[str] = ()
    required_option: str | None = None
    """The field of `ReadOptions` that would let a refused file be read."""
    refused_point_count: int = 0
    """Positive if only some points are refused, and not the whole file."""

    @classmethod
    def from_parsed(cls, file: IncomingFile) -> Self:
        path, reading = file.source.path, file.reading
        if reading is None:
            refusal = file.refusal or ""
            return cls(path, FileStatus.REFUSED, refusal, required_option=file.required_option)
        notes = [*file.notes, *reading.notes]
        return cls(path, FileStatus.NEW, reading.description, reading.format, notes=notes)

    @classmethod
    def from_skipped(cls, file: SkippedFile) -> Self:
        status = FileStatus.REFUSED if file.refused else FileStatus.SKIPPED
        return cls(file.path, status, file.reason, required_option=file.required_option)

    @property
    def name(self) -> str:
        return PurePath(self.path).name


@dataclass(frozen=True, slots=True)
class IngestResult:
    """The result of storing some files. ``+`` concatenates two results."""

    files: Sequence[FileResult] = ()
    new_supernovae: Sequence[int] = ()
    notes: Sequence[str] = ()

    def __add__(self, other: IngestResult) -> IngestResult:
        return concatenate_results([self, other])

    def select_files(self, status: FileStatus) -> list[FileResult]:
        return [file for file in self.files if file.state is status]


def concatenate_results(results: Sequence[IngestResult]) -> IngestResult:
    return IngestResult(
        [file for result in results for file in result.files],
        [id_ for result in results for id_ in result.new_supernovae],
        [note for result in results for note in result.notes],
    )
