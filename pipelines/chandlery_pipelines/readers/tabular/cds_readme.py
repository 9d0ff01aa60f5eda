"""The ReadMe of a CDS catalog, which describes the columns of the data files beside it."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

README_NAME = re.compile(r"ReadMe(\.txt)?", re.IGNORECASE)

_SECTION_START = re.compile(r"^(?=Byte-by-byte Description of file:)", re.IGNORECASE | re.MULTILINE)
_RULE = re.compile(r"^-{20,}[ \t\r]*\n", re.MULTILINE)


def parse_readme(readme: str) -> dict[str, str]:
    """Return the column descriptions by file name or glob. One, followed by rows, is an MRT."""
    descriptions: dict[str, str] = {}
    for section in _SECTION_START.split(readme)[1:]:
        if rules := list(_RULE.finditer(section)):  # the last one follows any notes
            patterns = section.splitlines()[0].partition(":")[2].replace(",", " ").split()
            descriptions |= dict.fromkeys(patterns, section[: rules[-1].end()])
    return descriptions


def find_description(descriptions: Mapping[str, str], file_name: str) -> str | None:
    matches = (text for pattern, text in descriptions.items() if fnmatchcase(file_name, pattern))
    return descriptions.get(file_name) or next(matches, None)
