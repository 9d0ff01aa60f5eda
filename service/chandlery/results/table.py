"""The table that service functions return. It imports no NumPy, so that commands start fast."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from astropy.table import Table

_UNIT_PATTERN = re.compile(r"\[([^][]+)\]$")


@dataclass(frozen=True, slots=True)
class ResultTable:
    """Rows of plain Python values, with None for missing values."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    units: Mapping[str, str] = field(default_factory=dict)
    """Astropy unit strings, by column name."""
    notes: Sequence[str] = ()
    """Sentences to show after the table."""
    summary: ResultTable | None = None
    """A compact form that `OutputFormat.TABLE` prints instead, followed by its notes."""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """By column name. `chandlery.results.glossary` describes the other columns."""
    title: str = ""
    print_form: ResultTable | None = None
    """The rows and columns that a paper would show, which `OutputFormat.LATEX` prints instead."""

    @classmethod
    def from_columns(
        cls,
        columns: Mapping[str, Any],
        units: Mapping[str, str] | None = None,
        notes: Sequence[str] = (),
    ) -> Self:
        """Build a table from ``columns``, which may be NumPy arrays. NaN becomes None."""
        cells = [[_to_python_value(cell) for cell in column] for column in columns.values()]
        return cls(list(columns), list(zip(*cells, strict=True)), units or {}, notes)

    def __getitem__(self, column: str) -> list[Any]:
        index = self.columns.index(column)
        return [row[index] for row in self.rows]

    def to_records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def select_for_print(self, title: str, columns: Sequence[str]) -> Self:
        """Add ``title``, and a print form with those ``columns`` that have values, and errors."""
        names = [
            name
            for column in columns
            for name in (column, f"{column}_err")
            if name in self.columns and (not self.rows or set(self[name]) != {None})
        ]
        rows = list(zip(*(self[name] for name in names), strict=True))
        print_form = ResultTable(names, rows, self.units, self.notes, title=title)
        return replace(self, title=title, print_form=print_form)

    def to_astropy(self) -> Table:
        from chandlery.results.astropy_conversion import to_astropy_table

        return to_astropy_table(self)


def parse_unit(comment: str | None) -> str | None:
    """Return the unit in square brackets at the end of a column's ``comment``, or None."""
    match = _UNIT_PATTERN.search(comment or "")
    return match[1] if match else None


def parse_description(comment: str) -> str:
    """Return a column's ``comment`` without its unit."""
    return _UNIT_PATTERN.sub("", comment).strip()


def _to_python_value(cell: Any) -> Any:
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    return None if cell != cell else cell
