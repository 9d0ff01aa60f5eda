"""Detection of a text table's first row, delimiter, headings and units."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.lightcurves.band_names import parse_band_heading
from chandlery_pipelines.names import is_iau_name
from chandlery_pipelines.readers.aliases import COLUMNS, KNOWN_ALIASES, normalize_key, split_heading
from chandlery_pipelines.readers.common.values import is_missing

WHITESPACE = " "
"""The delimiter value that means any run of whitespace."""

THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:[ '’]\d{3})+(?:[.,]\d+)?")
"""A number whose digits are grouped by spaces or apostrophes."""

_SAMPLE_LINE_COUNT = 12
_MAX_PREAMBLE_LINES = 5_000
_MAX_FOOTER_LINES = 30
_UNKNOWN_HEADINGS_SCORE = 1  # the score of a heading row without any known alias
_WAVELENGTH_ALIASES = COLUMNS["wave"] + COLUMNS["rest_wave"]
_TIME_ALIASES = frozenset(COLUMNS["mjd"] + COLUMNS["jd"] + COLUMNS["date"])
_PROSE = re.compile(r",$|=|^(?:and|for|from|in|is|of|the|vs\.?|versus)$")
_KEYWORD = re.compile(r"\s*[A-Za-z][\w -]*[:=]")
# A value and its error, as in 17.0 ± 0.1 and 17.0 (0.1), are one word.
_WORD = re.compile(r'"([^"]*)"|(#.*)|([<>] ?\S+|\S+(?: *(?:±|\+/?-|\+or-) *[\d.]\S*| \([\d.]+\))?)')
_IS_PLAIN_LINE = re.compile(r'[^"#±(<>]*+').fullmatch
_FOOTER = re.compile(r"""[\s"(]*(?:notes?|references?|this table)\b(?![,;|\t])""", re.IGNORECASE)
# A unit in brackets belongs to the preceding heading, even after a space.
_HEADING = re.compile(r'"([^"]*)"|((?:[^\s(\[]+| ?\([^()]*\)| ?\[[^\[\]]*\])++)')
# A number with any decimal separator and thousands separator.
_DIGITS = r"[-+−]?(?:\.?\d++(?:[{marks}]\d++)*+\.?(?:[ed][-+−]?\d++|[-+]\d{{3}})?|inf)"
_NUMBER = re.compile(_DIGITS.format(marks=",.'’ "), re.IGNORECASE)
_SPACED_NUMBERS = re.compile(rf"\s*{_DIGITS}(?:\s++{_DIGITS})++\s*".format(marks=",."), re.I)
_DIGIT_COMMA = re.compile(r"(?<=\d),(?=\d)")
_NO_DATA = re.compile(r"""[\s,;|"`=+:_*-]*+(?:#(?!N/A|[A-Z/0]+[!?])|$)""")  # not Excel's #REF!
_UNIT = re.compile(
    r"[(\[].*[)\]]|a|aa|å|ang(stroms?)?|nm|[uµμ]m|microns?|.*erg.*|[mnuµμ]?jy|m?mag|d|days?|deg|km/s"
    r'|h|s|arcsec|"?[hd]:m:s"?|"?y[-:/]m[-:/]d"?',
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class TableLayout:
    delimiter: str
    start: int
    """Index of the first line that may contain a row."""
    headings: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    """From a separate row below the headings."""
    heading_index: int | None = None
    """Index of the line of the headings."""


def is_data_line(line: str) -> bool:
    """False for a comment, a horizontal rule or an empty row."""
    return _NO_DATA.match(line) is None


def contains_number(cells: Iterable[str]) -> bool:
    return any(map(_is_number, cells))


def find_footer(lines: Sequence[str], start: int) -> int:
    """Return the index of the first line of the notes below a table, or else ``len(lines)``."""
    indices = range(max(start + 1, len(lines) - _MAX_FOOTER_LINES), len(lines))
    return next((index for index in indices if _FOOTER.match(lines[index])), len(lines))


def iter_rows(lines: Sequence[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each row, from index ``start``."""
    line_numbers = [index + 1 for index in range(start, len(lines)) if is_data_line(lines[index])]
    if delimiter == WHITESPACE:
        yield from (
            (line_number, _split_cells(lines[line_number - 1], WHITESPACE))
            for line_number in line_numbers
        )
        return
    reader = csv.reader(
        (f"{lines[line_number - 1]}\n" for line_number in line_numbers),
        delimiter=delimiter,
        skipinitialspace=True,
    )
    consumed_line_count = 0
    try:
        for cells in reader:
            yield line_numbers[consumed_line_count], [cell.strip() for cell in cells]
            consumed_line_count = reader.line_num  # a quoted cell may span lines
    except csv.Error:
        raise BadFile(
            "a quotation mark is never closed", line_numbers[consumed_line_count]
        ) from None


def find_layout(lines: Sequence[str], delimiter: str | None = None) -> TableLayout:
    """Detect the layout. The best-scoring line above the first row supplies the headings."""
    sample = _sample_data_lines(lines[: find_footer(lines, 0)])
    if not sample:
        raise BadFile("the file contains no data")
    delimiter = delimiter or _find_delimiter(sample)
    column_count = Counter(len(_split_cells(line, delimiter)) for line in sample).most_common(1)[0][
        0
    ]
    best_layout, best_score = TableLayout(delimiter, start=-1), 0
    for index, line in enumerate(islice(lines, _MAX_PREAMBLE_LINES)):
        is_comment = not is_data_line(line)
        if not is_comment and _is_row(
            line, delimiter, column_count, lenient=best_score > _UNKNOWN_HEADINGS_SCORE
        ):
            if not best_score:
                best_layout = TableLayout(
                    delimiter, _find_first_row(lines, index, delimiter, column_count)
                )
            break
        score, headings = _parse_headings(line, delimiter, column_count, is_comment)
        if score > best_score or (score and is_comment and score == best_score):
            best_layout, best_score = TableLayout(delimiter, index + 1, headings, (), index), score
    if best_layout.start < 0:  # no headings, and text in every row
        row_indices = (
            index
            for index, line in enumerate(islice(lines, _MAX_PREAMBLE_LINES))
            if is_data_line(line) and _is_row(line, delimiter, column_count, lenient=True)
        )
        best_layout = TableLayout(delimiter, next(row_indices, -1) if column_count > 2 else -1)
    if best_layout.start < 0:
        raise BadFile("no table was found: the file needs columns of numbers, or known headings")
    return _add_unit_row(best_layout, lines)


def _split_cells(line: str, delimiter: str) -> list[str]:
    if delimiter != WHITESPACE:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]
    if _IS_PLAIN_LINE(line) and "+-" not in line and "+/" not in line and "+or" not in line:
        return line.split()
    return [quoted or word for quoted, comment, word in _WORD.findall(line) if not comment]


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _sample_data_lines(lines: Sequence[str]) -> list[str]:
    """Sample rows from the second half, so that a long preamble does not dominate."""
    step = max(len(lines) // (2 * _SAMPLE_LINE_COUNT), 1)
    sample = list(islice(filter(is_data_line, lines[::-step]), _SAMPLE_LINE_COUNT))
    if len(sample) < _SAMPLE_LINE_COUNT:
        sample = list(islice(filter(is_data_line, reversed(lines)), _SAMPLE_LINE_COUNT))
    return sample


def _find_delimiter(sample: Sequence[str]) -> str:
    """Return the delimiter that splits the most rows into the same number of cells."""
    if 2 * sum(map(_is_spaced_numbers, sample)) >= len(sample):
        return WHITESPACE
    unquoted = [re.sub(r'"[^"]*"', "", line.partition(" #")[0]) for line in sample]

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        counts = Counter(line.count(delimiter) for line in unquoted if delimiter in line)
        # A comma between digits may be a decimal separator, so it does not break a tie.
        unambiguous_count = sum(_DIGIT_COMMA.sub("", line).count(delimiter) for line in unquoted)
        return max(counts.values(), default=0), unambiguous_count

    delimiter = max("\t;|,", key=score_delimiter)
    return (
        delimiter if 2 * sum(delimiter in line for line in unquoted) >= len(sample) else WHITESPACE
    )


def _is_spaced_numbers(line: str) -> bool:
    """Whether ``line`` is space-separated numbers, so that any comma is part of a number."""
    if not _SPACED_NUMBERS.fullmatch(line):
        return False
    return "\t" not in line or any(
        " " in cell.strip() and not THOUSANDS.fullmatch(cell) for cell in line.split("\t")
    )


def _parse_headings(
    line: str, delimiter: str, column_count: int, is_comment: bool
) -> tuple[int, tuple[str, ...]]:
    """Return the score of ``line`` as a heading row (0 if it is not one), and its cells."""
    line = re.sub(r"^\s*[#%!]+ *(?:(?:columns?|fields)\s*[:=] *)?", "", line, flags=re.I)
    if is_comment and _KEYWORD.match(line):
        return 0, ()
    candidates = [_split_cells(line, delimiter)] if delimiter != WHITESPACE else []
    # Programs often use a different delimiter for the headings than for the rows.
    candidates.append([quoted or word.strip() for quoted, word in _HEADING.findall(line)])
    candidates += [_split_cells(line, ","), re.split(r"\t+|\s{2,}", line.strip())]
    scored = (
        (_score_headings(cells, column_count, is_comment), tuple(cells)) for cells in candidates
    )
    # Known headings as wide as the table outrank a split into more words with a higher score.
    return max(
        scored,
        key=lambda pair: (
            pair[0] > _UNKNOWN_HEADINGS_SCORE and len(pair[1]) == column_count,
            pair[0],
        ),
    )


def _score_headings(cells: Sequence[str], column_count: int, is_comment: bool) -> int:
    if any(_PROSE.search(cell) or _is_number(cell) or is_iau_name(cell) for cell in cells):
        return 0
    names = [split_heading(cell)[0] for cell in cells if cell]
    known_count = len(set(names) & KNOWN_ALIASES)
    if has_times := not _TIME_ALIASES.isdisjoint(names):
        known_count += sum(parse_band_heading(cell) is not None for cell in cells)
    matches_width = len(cells) == column_count and len(names) > 1
    if is_comment and has_times and known_count > 2 and len(cells) > column_count:
        return 2 * known_count  # the rows have blank cells
    if is_comment:  # most comments are not headings, so one known alias is not enough
        return (
            2 * known_count + 1
            if matches_width and (known_count > 1 or names[0] in _WAVELENGTH_ALIASES)
            else 0
        )
    if known_count > 1 or (matches_width and known_count):
        return 2 * known_count + 1 + matches_width
    return _UNKNOWN_HEADINGS_SCORE if matches_width else 0


def _is_row(line: str, delimiter: str, column_count: int, lenient: bool) -> bool:
    """Whether ``line`` is all numbers or, if ``lenient``, has a number and the table's width."""
    cells = _split_cells(line, delimiter)
    is_numeric = [_is_number(cell) for cell in cells if not is_missing(cell)]
    if len(is_numeric) > 1 and all(is_numeric):
        return True
    return lenient and len(cells) == column_count and any(is_numeric) and not _KEYWORD.match(line)


def _find_first_row(lines: Sequence[str], index: int, delimiter: str, column_count: int) -> int:
    """Move ``index`` back over malformed rows, so that they are refused and not taken as titles."""
    while index and is_data_line(lines[index - 1]):
        if not _is_row(lines[index - 1], delimiter, column_count, lenient=True):
            break
        index -= 1
    return index


def _add_unit_row(layout: TableLayout, lines: Sequence[str]) -> TableLayout:
    """Add the units to ``layout`` if a row of units directly follows the headings."""
    next_line = lines[layout.start] if layout.start < len(lines) else ""
    cells = [
        "" if is_missing(cell) else cell
        for cell in _split_cells(next_line.lstrip("# "), layout.delimiter)
    ]
    if layout.delimiter != WHITESPACE:  # trailing empty cells may be omitted
        cells += [""] * (len(layout.headings) - len(cells))
    if len(cells) != len(layout.headings) or not any(cells):
        return layout
    for heading, cell in zip(layout.headings, cells, strict=True):
        if cell and (normalize_key(heading) in COLUMNS["name"] or not _UNIT.fullmatch(cell)):
            return layout
    units = tuple(re.sub(r"^[(\[](.*)[)\]]$", r"\1", cell) for cell in cells)
    return replace(layout, start=layout.start + 1, units=units)
