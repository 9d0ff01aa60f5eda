"""A result table as LaTeX floats, which need no package."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TextIO

from chandlery.results.glossary import find_term
from chandlery.results.latex_numbers import convert_to_math, format_measurement
from chandlery.results.latex_text import escape_latex
from chandlery.results.table import ResultTable
from chandlery.results.text import deduplicate_names, format_cell, format_column

_MISSING = r"$\cdots$"
_MAX_WIDTH_BY_FONT_SIZE = {"footnotesize": 106, "scriptsize": 126}
"""In characters, for a text block that is 170 mm wide."""
_COLUMN_PADDING = 2
_MAX_TEXT_WIDTH = 44
_MAX_LINE_COUNT = 50
_MAX_CELL_LENGTH = 1200
"""Longer text, such as an array of pixels, would not fit a page."""


@dataclass(frozen=True, slots=True)
class _Column:
    heading: str
    unit: str
    cells: Sequence[str]
    lengths: Sequence[int]
    """The printed length of each cell, in characters."""
    heading_length: int
    is_numeric: bool

    @property
    def width(self) -> int:
        return max(self.heading_length, min(max(self.lengths, default=0), _MAX_TEXT_WIDTH))


def write_latex(result: ResultTable, stream: TextIO) -> None:
    """Write the table's print form, continued in further floats if it is too wide or too long."""
    table = result.print_form or result
    floats = [
        (columns, rows)
        for columns in _split_columns(_build_columns(table))
        for rows in _split_rows(columns)
    ]
    caption = escape_latex(table.title or "Results")
    for index, (columns, rows) in enumerate(floats):
        lines = [r"\begin{table*}", r"\centering"]
        if index:
            lines += [r"\addtocounter{table}{-1}", rf"\caption[]{{{caption} (continued)}}"]
        else:
            lines += [rf"\caption{{{caption}}}"]
        lines += _iter_tabular_lines(columns, rows)
        if table.notes and index == len(floats) - 1:
            notes = " ".join(map(escape_latex, table.notes))
            lines += [rf"\par\smallskip\parbox{{\linewidth}}{{{notes}}}"]
        lines.append(r"\end{table*}")
        if index % 10 == 9:  # LaTeX can defer only a limited number of floats.
            lines.append(r"\clearpage")
        stream.writelines(f"{line}\n" for line in lines)


def _iter_tabular_lines(columns: Sequence[_Column], rows: range) -> Iterator[str]:
    is_wide = _measure_width(columns) > _MAX_WIDTH_BY_FONT_SIZE["footnotesize"]
    yield (r"\scriptsize" if is_wide else r"\footnotesize") + r"\setlength{\tabcolsep}{4pt}"
    alignments = "".join("r" if column.is_numeric else "l" for column in columns)
    yield rf"\smallskip\begin{{tabular}}{{{alignments}}}"
    yield r"\hline\hline"
    yield " & ".join(column.heading for column in columns) + r" \\"
    if any(column.unit for column in columns):
        yield " & ".join(column.unit for column in columns) + r" \\"
    yield r"\hline"
    yield from (" & ".join(column.cells[row] for column in columns) + r" \\" for row in rows)
    yield r"\hline"
    yield r"\end{tabular}"


def _measure_width(columns: Sequence[_Column]) -> int:
    return sum(column.width + _COLUMN_PADDING for column in columns)


def _split_columns(columns: Sequence[_Column]) -> list[list[_Column]]:
    """Group the columns to fit the page. Each further group repeats the first column of text."""
    groups = [list(columns[:1])]
    key_columns = [column for column in columns[:3] if not column.is_numeric][:1] or columns[:1]
    for column in columns[1:]:
        width = _measure_width([*groups[-1], column])
        if width > _MAX_WIDTH_BY_FONT_SIZE["scriptsize"] and len(groups[-1]) > 1:
            groups.append([key for key in key_columns if key is not column])
        groups[-1].append(column)
    return groups


def _split_rows(columns: Sequence[_Column]) -> Iterator[range]:
    start = line_count = 0
    rows = list(zip(*(column.lengths for column in columns), strict=True))
    for index, lengths in enumerate(rows):
        height = max(1, math.ceil(max(lengths) / _MAX_TEXT_WIDTH))
        if line_count + height > _MAX_LINE_COUNT:
            yield range(start, index)
            start, line_count = index, 0
        line_count += height
    yield range(start, len(rows))


def _build_columns(table: ResultTable) -> list[_Column]:
    """Join each numeric column X with any column X_err."""
    cells = {
        name: [row[index] for row in table.rows]
        for index, name in enumerate(deduplicate_names(table.columns))
    }
    numeric_names = {name for name in cells if all(map(_is_numeric_cell, cells[name]))}
    columns, joined_names = [], {f"{name}_err" for name in numeric_names} & numeric_names
    for name in (name for name in cells if name not in joined_names):
        term = find_term(table, name)
        if name in numeric_names:
            errors = cells[f"{name}_err"] if f"{name}_err" in joined_names else None
            texts, lengths = _format_numbers(name, cells[name], errors, term.number_format)
        else:
            texts, lengths = _format_texts(cells[name])
        unit = table.units.get(name, "").replace("Angstrom", "Å")
        heading, unit_text = term.symbol or escape_latex(name), unit and f"({escape_latex(unit)})"
        heading_length = max(min(len(name), len(heading)) + 2, len(unit) + 2)
        columns.append(
            _Column(heading, unit_text, texts, lengths, heading_length, name in numeric_names)
        )
    return columns


def _is_numeric_cell(cell: object) -> bool:
    return cell is None or type(cell) in (int, float, Decimal)


def _format_numbers(
    name: str, values: Sequence[Any], errors: Sequence[Any] | None, number_format: str | None
) -> tuple[list[str], list[int]]:
    numbers = [float(value) if isinstance(value, Decimal) else value for value in values]
    texts = []
    for index, plain_text in enumerate(format_column(name, numbers)):
        value, error = numbers[index], errors[index] if errors else None
        if value is None or math.isnan(value):
            texts.append("")
        elif error is not None and 0 < float(error) < math.inf and math.isfinite(value):
            texts.append(format_measurement(value, float(error)))
        elif number_format and isinstance(value, float):
            texts.append(convert_to_math(format(value, number_format)))
        else:
            texts.append(convert_to_math(plain_text))
    lengths = [len(text.replace(r" \pm ", "+-").replace(r"\times", "")) + 1 for text in texts]
    return [f"${text}$" if text else _MISSING for text in texts], lengths


def _format_texts(cells: Sequence[Any]) -> tuple[list[str], list[int]]:
    texts = [_format_text(cell) for cell in cells]
    return [_typeset_text(text) for text in texts], [len(text) for text in texts]


def _format_text(cell: object) -> str:
    text = ("no", "yes")[cell] if isinstance(cell, bool) else format_cell(cell)
    return text if len(text) <= _MAX_CELL_LENGTH else f"{text[: _MAX_CELL_LENGTH - 3]}..."


def _typeset_text(text: str) -> str:
    if len(text) <= _MAX_TEXT_WIDTH:
        return escape_latex(text) or _MISSING
    # A word that is wider than the column, such as a digest, needs break points.
    has_long_word = any(len(word) > _MAX_TEXT_WIDTH - 10 for word in text.split())
    pieces = textwrap.wrap(text, 8, drop_whitespace=False) if has_long_word else [text]
    body = r"\allowbreak{}".join(map(escape_latex, pieces))
    return rf"\parbox[t]{{{_MAX_TEXT_WIDTH / 2:g}em}}{{\raggedright {body}\strut}}"
