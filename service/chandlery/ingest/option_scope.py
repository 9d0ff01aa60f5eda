"""The scope of a read option, which distinguishes a correction from a repeated load."""

from collections.abc import Iterable
from enum import IntEnum

from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.archives import escape_path, strip_compression_suffix
from chandlery_pipelines.readers.source import SourceFile


class OptionScope(IntEnum):
    """What an option was specified for, from widest to narrowest. The values are stored."""

    MANIFEST = 0
    """It is in a manifest, or in an archive's index."""
    DIRECTORY = 1
    """It was specified for a directory or archive that contains the file, or for all its files."""
    SELECTION = 2
    """It was specified for several files, which a shell glob may have selected."""
    FILE = 3

    def can_undo(self, correction: OptionScope) -> bool:
        """Whether this scope can restore a value that was replaced with scope ``correction``."""
        # Unlike a file or a directory, two selections that contain the file may differ.
        return self > correction or self == correction != OptionScope.SELECTION


class UserOptions:
    """The options that a user specified, and the paths that they apply to."""

    def __init__(
        self, options: ReadOptions, paths: Iterable[str], covers_directories: bool = False
    ) -> None:
        self._options = options
        self._paths = {strip_compression_suffix(escape_path(path)) for path in paths}
        self._path_scope = OptionScope.SELECTION if len(self._paths) > 1 else OptionScope.FILE
        if covers_directories:
            self._path_scope = OptionScope.DIRECTORY

    def get_scope(self, source: SourceFile, option: str) -> OptionScope:
        if getattr(source.options, option) != getattr(self._options, option):
            return OptionScope.MANIFEST
        return self._path_scope if source.path in self._paths else OptionScope.DIRECTORY


NO_USER_OPTIONS = UserOptions(ReadOptions(), ())
