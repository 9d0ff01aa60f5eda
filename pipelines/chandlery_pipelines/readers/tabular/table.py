"""A table of named columns, and the parser of delimited text."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.errors import BadFile, BadRow
from chandlery_pipelines.readers import limits
from chandlery_pipelines.readers.accounting.remarks import Remark
from chandlery_pipelines.readers.aliases import COLUMNS, normalize_key, split_heading
from chandlery_pipelines.readers.common.text import decode_text, split_lines
from chandlery_pipelines.readers.common.values import is_missing, to_number
from chandlery_pipelines.readers.tabular.fixed_width import split_aligned_rows
from chandlery_pipelines.readers.tabular.layout import (
    THOUSANDS,
    WHITESPACE,
    TableLayout,
    contains_number,
    find_footer,
    find_layout,
    is_data_line,
    iter_rows,
)

_GROUPED = {
    separator: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{separator}]\d{{3}})+") for separator in ",."
}
_MAX_BAD_ROWS = 10_000
_ENDING = re.compile(r"(?:e-|\.)0+$")
_DECIMAL = re.compile(r"[-+−]?[\d., '’]*([.,])\d+(?:[ed][-+]?\d+)?", re.IGNORECASE)


@contextmanager
def add_line_to_errors(line: int) -> Iterator[None]:
    """Convert any ``BadFile`` that is raised inside the context to a ``BadRow`` at ``line``."""
    try:
        yield
    except BadFile as error:
        raise BadRow(str(error), line, option=error.option) from None


@dataclass(frozen=True, eq=False)
class Table:
    """Columns are selected by a key of ``aliases.COLUMNS``, by their heading or by index."""

    names: tuple[str, ...]
    """The headings as written. All are empty if the table has no heading row."""
    columns: Sequence[Sequence[str] | Floats]
    lines: Sequence[int]
    """The line number of each row in the file."""
    units: tuple[str, ...] = ()
    """Units that are stated separately from the headings."""
    preamble: Sequence[str] = ()
    """The lines above the first row."""
    remarks: Sequence[Remark] = ()
    """The titles, comments and footnotes, without the heading row."""
    descriptions: tuple[str, ...] = ()
    """The explanation of each column, in the formats that have one."""
    roles: Mapping[str, int] = field(default_factory=dict)
    """The index of each column that the user assigned to a key."""
    ignored_indices: frozenset[int] = frozenset()
    """The columns that the user declared unused."""
    bad_rows: Sequence[BadRow] = ()
    """The errors of the rows that could not be split into the columns."""

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, key: str) -> bool:
        if not self._indices_by_alias:  # most spectra have no headings
            return key in self.roles
        aliases = COLUMNS.get(key) or (normalize_key(key),)
        return key in self.roles or not self._indices_by_alias.keys().isdisjoint(aliases)

    def find_index(self, key: str | int) -> int | None:
        if isinstance(key, int):
            return key
        if key in self.roles:
            return self.roles[key]
        aliases = COLUMNS.get(key) or (normalize_key(key),)
        for alias in filter(self._indices_by_alias.__contains__, aliases):
            indices = self._indices_by_alias[alias]
            exact_indices = [index for index in indices if self.names[index] == key] or [
                index for index in indices if normalize_key(self.names[index]) == alias
            ]
            if len(indices) > 1 and len(exact_indices) != 1:
                raise BadFile(
                    f"two columns are called {self.names[indices[0]]!r}: choose one by its number, "
                    f"as in --column {key}={indices[0] + 1}",
                    option="column",
                )
            return (exact_indices or indices)[0]
        return None

    def find_indices(self, key: str) -> list[int]:
        """Return every column that has an alias of ``key``, in the order of precedence."""
        if key in self.roles:
            return [self.roles[key]]
        matches = (self._indices_by_alias.get(alias, ()) for alias in COLUMNS[key])
        return list(dict.fromkeys(index for indices in matches for index in indices))

    def find_heading(self, key: str) -> str | None:
        """Return the column's heading as written, or None if there is no such column."""
        index = self.find_index(key)
        return None if index is None else self.names[index]

    def get_unit(self, key: str | int) -> str:
        index = self.require_index(key)
        return (self.units[index] if self.units else "") or split_heading(self.names[index])[1]

    def get_label(self, key: str | int) -> str:
        """Return all that the file states about a column: heading, unit and description."""
        index = self.require_index(key)
        parts = (self.names, self.units, self.descriptions)
        return " ".join(part[index] for part in parts if part and part[index])

    def get_strings(self, key: str | int) -> list[str]:
        """Return a column as strings, with an empty string for each missing value."""
        column = self.columns[self.require_index(key)]
        cells = map(repr, column.tolist()) if isinstance(column, np.ndarray) else column
        return ["" if is_missing(cell) else cell for cell in cells]

    def get_numbers(self, key: str | int) -> Floats:
        """Return a column as floats, with NaN for each missing value."""
        index = self.require_index(key)
        column = self.columns[index]
        if isinstance(column, np.ndarray):
            return column.copy()
        has_commas = self._decimal_separators == {","} or "," in "".join(column)
        if not has_commas:
            with suppress(ValueError):
                return np.array(column, dtype=np.float64)
        return np.array(
            self.parse_column(index, lambda cell: self._parse_cell(cell, index, has_commas))
        )

    def parse_column[T](self, key: str | int, parser: Callable[[str], T]) -> list[T]:
        """Apply ``parser`` to each cell of a column, adding the line number to its errors."""
        cells = self.get_strings(key)
        parsed: dict[str, T] = {}
        for cell, line in zip(cells, self.lines, strict=True):
            if cell not in parsed:
                with add_line_to_errors(line):
                    parsed[cell] = parser(cell)
        return [parsed[cell] for cell in cells]

    def has_numbers(self, index: int) -> bool:
        column = self.columns[index]
        return isinstance(column, np.ndarray) or contains_number(column)

    def select_rows(self, mask: Bools) -> Self:
        indices = np.flatnonzero(mask).tolist()
        columns = [
            column[mask] if isinstance(column, np.ndarray) else [column[i] for i in indices]
            for column in self.columns
        ]
        return replace(self, columns=columns, lines=[self.lines[i] for i in indices])

    def replace_column(self, key: str | int, cells: Sequence[str]) -> Self:
        columns = list(self.columns)
        columns[self.require_index(key)] = cells
        return replace(self, columns=columns)

    def require_index(self, key: str | int) -> int:
        """Return the index of a column, or raise ``BadFile`` if it is absent."""
        index = self.find_index(key)
        if index is None:
            raise BadFile(f"the table has no column {key!r}")
        return index

    @cached_property
    def _indices_by_alias(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        assigned_indices = {*self.roles.values(), *self.ignored_indices}
        for index, name in enumerate(self.names):
            if index not in assigned_indices:
                for alias in {normalize_key(name), split_heading(name)[0]} - {""}:
                    indices.setdefault(alias, []).append(index)
        return indices

    @cached_property
    def _decimal_separators(self) -> set[str]:
        """The decimal separators used by cells in which they cannot be thousands separators."""
        columns = [column for column in self.columns if not isinstance(column, np.ndarray)]
        if not any("," in "".join(column) for column in columns):
            return {"."}
        return {
            match[1]
            for column in columns
            for cell in column
            if (match := _DECIMAL.fullmatch(cell)) and not _GROUPED[match[1]].fullmatch(cell)
        }

    def _parse_cell(self, cell: str, index: int, has_commas: bool) -> float:
        if not cell:
            return math.nan
        cell_description = f"{cell[:40]!r} in column {self.names[index] or index + 1}"
        digits = re.sub(r"[\s'’]", "", cell) if THOUSANDS.fullmatch(cell) else cell
        if has_commas:
            decimal_separator, thousands_separator = (
                ",." if "," in self._decimal_separators else ".,"
            )
            integer_part, separator, fraction = digits.partition(decimal_separator)
            if _GROUPED[thousands_separator].fullmatch(integer_part):
                if not separator:
                    raise BadFile(
                        f"{cell_description} is ambiguous, as {thousands_separator!r} "
                        "may mark thousands or decimals: "
                        "save the table with decimal points and no separators of thousands"
                    )
                integer_part = integer_part.replace(thousands_separator, "")
            digits = integer_part + ("." if separator else "") + fraction
        number = to_number(digits)
        if number is None:
            raise BadFile(f"{cell_description} is not a number")
        return number


def read_table(content: bytes) -> Table:
    """Parse delimited text, detecting its encoding, delimiter and preamble. Refuse any bad row."""
    table = parse_table(decode_text(content))
    if table.bad_rows:
        raise table.bad_rows[0]
    return table


def parse_table(text: str, delimiter: str | None = None) -> Table:
    """Parse delimited or aligned text. Rows of the wrong width go to ``Table.bad_rows``."""
    lines = split_lines(text)
    layout = find_layout(lines, delimiter)
    is_terminated = text.endswith(("\n", "\r"))
    table_lines = lines[: find_footer(lines, layout.start)]
    table = _parse_numeric_table(table_lines, layout) or _parse_mixed_table(
        table_lines, layout, is_terminated or len(table_lines) < len(lines)
    )
    if not is_terminated:
        _refuse_truncated_number(lines)
    return replace(table, remarks=_collect_remarks(lines, layout, table))


def transpose_rows(
    headings: Sequence[str],
    numbered_rows: Iterable[tuple[int, list[str]]],
    bad_rows: list[BadRow] | None = None,
) -> tuple[list[Sequence[str]], list[int]]:
    """Return columns and line numbers. Rows must be as wide as ``headings`` or the first row.

    The error of any other row that has a number is appended to ``bad_rows``, if that is given.
    """
    width, cells, lines = len(headings), list[str](), list[int]()
    min_width = max((index + 1 for index, heading in enumerate(headings) if heading), default=0)
    for line, row in numbered_rows:
        width, min_width = width or len(row), min_width or len(row)
        if len(row) < min_width or any(row[width:]):
            error = BadRow(f"the row should have {width} values, but has {len(row)}", line)
            if bad_rows is None or len(bad_rows) >= _MAX_BAD_ROWS or not contains_number(row):
                raise (bad_rows or [error])[0]
            bad_rows.append(error)
        elif row != list(headings):  # concatenated files repeat their headings
            row = (row + [""] * (width - len(row)))[:width]
            cells += map(sys.intern, row)  # saves memory on repeated names and bands
            lines.append(line)
        if len(cells) > limits.MAX_CELLS:
            raise BadFile(f"the table has more than the limit of {limits.MAX_CELLS:,} values")
    if not lines:
        raise bad_rows[0] if bad_rows else BadFile("the table has headings but no rows")
    return [cells[index::width] for index in range(width)], lines


def _collect_remarks(lines: Sequence[str], layout: TableLayout, table: Table) -> list[Remark]:
    """Return the lines that are neither rows nor headings."""
    indices: Iterable[int] = range(layout.start)
    if len(table) != len(lines) - layout.start:
        indices = np.setdiff1d(np.arange(len(lines)), np.subtract(table.lines, 1)).tolist()
    texts = {lines[index]: index for index in indices if index != layout.heading_index}
    return [Remark(text, index + 1) for text, index in texts.items() if text]


def _parse_numeric_table(lines: list[str], layout: TableLayout) -> Table | None:
    """Parse a purely numeric table with ``np.loadtxt``, for speed. Return None for any other."""
    body = lines[layout.start :]
    has_name_column = any(normalize_key(heading) in COLUMNS["name"] for heading in layout.headings)
    if has_name_column or not any(map(is_data_line, body)):
        return None
    try:
        delimiter = None if layout.delimiter == WHITESPACE else layout.delimiter
        matrix = np.loadtxt(body, delimiter=delimiter, ndmin=2)
    except ValueError:
        return None
    line_numbers: Sequence[int] = range(layout.start + 1, len(lines) + 1)
    if len(matrix) != len(body):
        line_numbers = [
            line_number for line_number in line_numbers if is_data_line(lines[line_number - 1])
        ]
    names = layout.headings or ("",) * matrix.shape[1]
    if matrix.shape != (len(line_numbers), len(names)):
        return None
    return Table(names, list(matrix.T), line_numbers, layout.units, lines[: line_numbers[0] - 1])


def _parse_mixed_table(lines: list[str], layout: TableLayout, is_terminated: bool) -> Table:
    rows = iter_rows(lines, layout.start, layout.delimiter)
    if layout.delimiter == WHITESPACE:
        rows = ((line, _separate_errors(row, len(layout.headings))) for line, row in rows)
    bad_rows: list[BadRow] = []
    try:
        columns, line_numbers = transpose_rows(layout.headings, rows, bad_rows)
    except BadRow as error:
        columns, line_numbers, bad_rows = [], [], [error]
    if bad_rows and bad_rows[-1].line == len(lines) and not is_terminated:
        ((_, last_row),) = iter_rows(lines, len(lines) - 1, layout.delimiter)
        if len(last_row) < len(layout.headings or columns):
            raise BadFile(
                f"{bad_rows[-1]}: is the file cut short? If not, end it with a line break"
            )
    if bad_rows and (aligned_rows := _split_by_alignment(lines, layout)):
        columns, line_numbers = transpose_rows(layout.headings, aligned_rows)
        bad_rows = []
    if not columns:
        raise bad_rows[0]
    names = layout.headings or ("",) * len(columns)
    # Spreadsheets pad a table with empty columns.
    kept_indices = [index for index, name in enumerate(names) if name or any(columns[index])]
    return Table(
        tuple(names[index] for index in kept_indices),
        [columns[index] for index in kept_indices],
        line_numbers,
        tuple(layout.units[index] for index in kept_indices if layout.units),
        lines[: line_numbers[0] - 1],
        bad_rows=bad_rows,
    )


def _separate_errors(row: list[str], width: int) -> list[str]:
    """Split cells such as ``17.0 (0.1)`` if that gives ``width`` cells: errors have a heading."""
    if len(row) >= width:
        return row
    cells = [part for cell in row for part in re.split(r" *(?:±|\+/?-) *| (?=\()", cell)]
    return cells if len(cells) == width else row


def _split_by_alignment(lines: list[str], layout: TableLayout) -> list[tuple[int, list[str]]]:
    """Return the numbered rows of a fixed-width table, or none if it is not one."""
    if layout.delimiter != WHITESPACE or layout.heading_index is None:
        return []
    indices = [index for index in range(layout.start, len(lines)) if is_data_line(lines[index])]
    rows = split_aligned_rows(
        lines[layout.heading_index], layout.headings, [lines[index] for index in indices]
    )
    return [(index + 1, row) for index, row in zip(indices, rows or (), strict=False)]


def _refuse_truncated_number(lines: Sequence[str]) -> None:
    """Refuse a file truncated inside its last number, where 1.5e-15 would parse as 1.5e-1."""
    *previous_lines, last_line = (
        re.sub(r"\d", "0", line.lower().replace("+", "-")) for line in lines[-21:]
    )
    # The exponent or decimal pattern that ends each of the 20 preceding rows, if they share one.
    endings = {(match := _ENDING.search(line)) and match[0] for line in previous_lines}
    ending = endings.pop() if len(previous_lines) == 20 and len(endings) == 1 else None
    if (
        ending
        and is_data_line(last_line)
        and not re.search(rf"{re.escape(ending)}0*$|nan$|[,;\t]$", last_line)
    ):
        raise BadFile(
            "the file stops inside its last number, so it seems cut short. "
            "If it is whole, end it with a line break",
            len(lines),
        )
