"""The results of file discovery: files to read, and files that are skipped or refused."""

from dataclasses import dataclass

from chandlery_pipelines.options import ReadOptions


@dataclass(frozen=True, slots=True)
class SourceFile:
    """A file to read. A reader needs only its name, content and options."""

    path: str
    """Display path, which may point into an archive: ``night.tar.gz/a/b.txt``."""
    content: bytes
    options: ReadOptions

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True, slots=True)
class SkippedFile:
    """A file that is not read: refused, or skipped because it contains no data."""

    path: str
    reason: str
    refused: bool
    required_option: str | None = None
    """``BadFile.option`` of the error that refused the file."""
