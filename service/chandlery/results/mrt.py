"""A result table in the machine-readable table (MRT) format of the AAS journals.

Astropy's writer rounds floats, and fails on missing values, booleans and long text.
"""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TextIO

from astropy.units import Unit

from chandlery.results.glossary import describe_column
from chandlery.results.table import ResultTable
from chandlery.results.text import deduplicate_names, format_cell, replace_control_characters
from chandlery.results.transliteration import transliterate_text

_LINE_WIDTH = 80
_MIN_EXPLANATION_WIDTH = 30
_MAX_DECIMALS = 22
_MAX_INTEGER_DIGITS = 16
_UTF8_NOTE = "Some values are not ASCII, but UTF-8. The ranges hold for bytes and for characters."


@dataclass(frozen=True, slots=True)
class _Field:
    """A column as text of one width, with the parts of its Fortran format."""

    type_code: str
    cells: Sequence[str]
    precision: str = ""
    legend: str = ""


def write_mrt(table: ResultTable, stream: TextIO) -> None:
    """Write every column at full precision. A missing value is blank."""
    labels = deduplicate_names([_make_label(name) for name in table.columns])
    lines, definitions, end = [""] * len(table.rows), [], 0
    for index, (name, label) in enumerate(zip(table.columns, labels, strict=True)):
        field = _format_field([row[index] for row in table.rows])
        # A row that starts with dashes would be read as a rule between two sections.
        separator = (
            " " if index or any(cell.startswith(("--", "==")) for cell in field.cells) else ""
        )
        start = end + len(separator)
        lines = [line + separator + cell for line, cell in zip(lines, field.cells, strict=True)]
        # UTF-8 shifts a row's bytes against its characters, so the range covers both positions.
        end = max((len(line.encode()) for line in lines), default=start + 1)
        lines = [line.ljust(end) for line in lines]
        unit = _format_unit(table.units.get(name))
        explanation = describe_column(table, name).removesuffix(".") + field.legend
        if name in table.units and unit == "---":
            explanation += f", in {table.units[name]}"
        definitions.append(
            (
                f"{start + 1:4}-{end:4}" if end > start + 1 else f"{end:9}",
                f"{field.type_code}{end - start}{field.precision}",
                unit,
                label,
                "? " * any(map(str.isspace, field.cells)) + explanation,
            )
        )
    notes = [*table.notes, *([] if all(map(str.isascii, lines)) else [_UTF8_NOTE])]
    header = _iter_header_lines(table.title, definitions, notes)
    stream.writelines(f"{line}\n" for line in (*header, *lines))


def _iter_header_lines(
    title: str, definitions: Sequence[Sequence[str]], notes: Sequence[str]
) -> Iterator[str]:
    rule = "-" * _LINE_WIDTH
    yield from ("Title:", "Authors:", *_wrap_text("Table: ", title), "=" * _LINE_WIDTH)
    yield from ("Byte-by-byte Description of file: table.mrt", rule)
    rows = [("    Bytes", "Format", "Units", "Label", "Explanations"), *definitions]
    widths = [max(len(row[index]) for row in rows) for index in range(4)]
    for index, (*cells, explanation) in enumerate(rows):
        prefix = "".join(f"{cell:{width}} " for cell, width in zip(cells, widths, strict=True))
        yield from _wrap_text(prefix, explanation)
        if index in (0, len(rows) - 1):
            yield rule
    for number, note in enumerate(notes, start=1):
        yield from _wrap_text(f"Note (G{number}): ", note)
    if notes:
        yield rule


def _wrap_text(prefix: str, text: str) -> list[str]:
    """Start no further line with a digit, which readers would take for a byte range."""
    words = " ".join(transliterate_text(replace_control_characters(text)).split())
    width = max(_LINE_WIDTH - len(prefix), _MIN_EXPLANATION_WIDTH)
    first_line, *other_lines = textwrap.wrap(
        re.sub(r" (?=\d)", "\0", words), width, break_long_words=False, break_on_hyphens=False
    ) or [""]
    lines = [prefix + first_line, *(" " * len(prefix) + line for line in other_lines)]
    return [line.replace("\0", " ").rstrip() for line in lines]


def _make_label(name: str) -> str:
    return re.sub(r"[^!-~]+", "_", transliterate_text(name)) or "_"


def _format_unit(unit: str | None) -> str:
    try:
        return "0.1nm" if unit == "Angstrom" else Unit(unit or "").to_string("cds")
    except ValueError:
        return "---"


def _format_field(cells: Sequence[Any]) -> _Field:
    cell_types = {type(cell) for cell in cells if cell is not None}
    if cell_types <= {int} or cell_types == {bool}:
        texts = ["" if cell is None else f"{cell:d}" for cell in cells]
        legend = " (1 = yes, 0 = no)" if bool in cell_types else ""
        return _Field(
            "I" if cell_types else "F", _pad(texts, ">"), "" if cell_types else ".0", legend
        )
    if all(issubclass(cell_type, int | float | Decimal) for cell_type in cell_types):
        return _format_floats(cells)
    texts = [" ".join(replace_control_characters(format_cell(cell)).splitlines()) for cell in cells]
    return _Field("A", _pad(texts, "<"))


def _format_floats(cells: Sequence[Any]) -> _Field:
    """Pad each float's shortest exact decimal with zeros, to the precision of the column."""
    numbers = [None if cell is None or math.isnan(cell) else Decimal(str(cell)) for cell in cells]
    finite_numbers = [number for number in numbers if number and number.is_finite()]
    decimals = max([1, *(-int(number.as_tuple().exponent) for number in finite_numbers)])
    type_code = "F"
    if decimals > _MAX_DECIMALS or any(n.adjusted() >= _MAX_INTEGER_DIGITS for n in finite_numbers):
        type_code = "E"
        decimals = max([1, *(len(number.as_tuple().digits) - 1 for number in finite_numbers)])
    texts = [
        "" if number is None else format(number or 0.0, f".{decimals}{type_code}")
        for number in numbers
    ]
    return _Field(type_code, _pad(texts, ">"), f".{decimals}")


def _pad(texts: Sequence[str], alignment: str) -> list[str]:
    width = max([1, *map(len, texts)])
    return [f"{text:{alignment}{width}}" for text in texts]
