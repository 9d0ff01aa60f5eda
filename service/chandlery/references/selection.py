"""The choice of stored data for a reference. The command line imports this module at start-up."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Annotated


@dataclass(frozen=True, slots=True)
class DataSelection:
    """Either the files that match both ``file`` and ``instrument``, or one SALT model."""

    file: Annotated[list[str], "A stored file's name, or a quoted pattern such as '*.flm'."] = (
        field(default_factory=list)
    )
    instrument: Annotated[list[str], "Files of this instrument or survey, such as CFA3K."] = field(
        default_factory=list
    )
    model: Annotated[str | None, "This SALT model, instead of files."] = None

    def matches_file(self, file_name: str, instrument: str | None) -> bool:
        patterns = [PurePath(pattern).name for pattern in self.file] or ["*"]
        instruments = [name.casefold() for name in self.instrument]
        return any(file_name == item or fnmatchcase(file_name, item) for item in patterns) and (
            not instruments or (instrument or "").casefold() in instruments
        )
