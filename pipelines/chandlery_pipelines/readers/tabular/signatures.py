"""Recognition of the text formats that Astropy parses, without importing it."""

import re

# Each pattern starts with a literal, which makes the search fast.
_SIGNATURES = {
    "ECSV": re.compile(r"# %ECSV"),
    "MRT": re.compile(r"-by-[Bb]yte [Dd]escription of file"),
    "LaTeX": re.compile(r"\\begin\{(?:deluxetable|tabular)"),
    "IPAC": re.compile(r"\|\s*\n\|\s*(?:char|double|float|real|int|long)\s*\|"),
    "JSON": re.compile(r"\[(?<!.\[)\s*\{", re.DOTALL),
}


def find_text_format(head: str) -> str | None:
    """Return the name of the format whose signature is in ``head``, the start of a file."""
    return next((name for name, pattern in _SIGNATURES.items() if pattern.search(head)), None)
