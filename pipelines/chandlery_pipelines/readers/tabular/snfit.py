"""The tables of the SALT2 program snfit, as in the JLA's light curves (Betoule et al. 2014)."""

import re

from chandlery_pipelines.readers.accounting.remarks import Remark
from chandlery_pipelines.readers.aliases import normalize_key
from chandlery_pipelines.readers.common.header import Cards
from chandlery_pipelines.readers.common.text import split_lines
from chandlery_pipelines.readers.tabular.layout import WHITESPACE, iter_rows
from chandlery_pipelines.readers.tabular.table import Table, transpose_rows

_SIGNATURE = re.compile(r"#Date ?:.*\s+#Flux\w* ?:")
_HEADING = re.compile(r"\s*#(?!end\b)(\w+) ?:(.*)")
_KEYWORD = re.compile(r"\s*@(\w+)\s+(.*)")
_EBV_REMARK = Remark("SFD98", source="snfit's convention for MWEBV")


def is_snfit_table(head: str) -> bool:
    return _SIGNATURE.search(head) is not None


def parse_snfit_table(text: str) -> tuple[Table, Cards]:
    """Parse a table with a line ``#Name :`` for each column and ``@KEY value`` for each keyword."""
    lines = split_lines(text)
    cards = {normalize_key(m[1]): m[2].strip() for m in map(_KEYWORD.match, lines) if m}
    first_index = next(i for i, line in enumerate(lines) if re.search("#Date ?:", line))
    headings = [match for match in map(_HEADING.match, lines[first_index:]) if match]
    names = tuple("MJD" if match[1] == "Date" else match[1] for match in headings)
    rows = iter_rows(["" if _KEYWORD.match(line) else line for line in lines], 0, WHITESPACE)
    comments = [Remark(line, n) for n, line in enumerate(lines, 1) if line.lstrip().startswith("#")]
    return Table(names, *transpose_rows(names, rows), remarks=[*comments, _EBV_REMARK]), cards
