"""Tables whose columns are aligned, so that a cell may be blank or contain spaces.

Astropy's readers need a ruler, and silently truncate a cell that is wider than its dashes.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

_MAX_CHARACTERS = 50_000_000


def split_aligned_rows(
    heading_line: str, headings: Sequence[str], lines: Sequence[str]
) -> list[list[str]] | None:
    """Split ``lines`` where all of them are blank. Return None unless each part has one heading."""
    width = max(map(len, (heading_line, *lines)))
    if width * len(lines) > _MAX_CHARACTERS or any("\t" in line for line in lines):
        return None
    heading_line = re.sub(r"^\s*[#%!]+", lambda match: " " * len(match[0]), heading_line)
    characters = np.array([heading_line, *lines], dtype=f"U{width}").view(np.uint32)
    is_occupied = (characters.reshape(-1, width) > ord(" ")).any(axis=0)
    segment_starts = np.flatnonzero(np.diff(is_occupied, prepend=False) & is_occupied)

    starts, position = [], 0
    for heading in headings:
        position = heading_line.find(heading, position)
        if position < 0 or not heading:
            return None
        starts.append(int(segment_starts[segment_starts <= position][-1]))
        position += len(heading)
    if len(set(starts)) < len(headings) or starts[0] != segment_starts[0]:
        return None
    bounds = list(pairwise([*starts, width]))
    return [[line[start:end].strip() for start, end in bounds] for line in lines]
