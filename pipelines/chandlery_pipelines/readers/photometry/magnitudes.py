"""The magnitudes of a photometry table and their errors, in a separate column or the same cell."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.accounting.remarks import (
    Topic,
    find_mention,
    refuse_ambiguous_remarks,
)
from chandlery_pipelines.readers.tabular.table import Table

_CELL = re.compile(
    r"(?P<sign>[<>]?)\s*(?P<value>.*?)"
    r"(?:\s*(?:±|\+/?-|\+or-)\s*(?P<error>\S+)|\s*\(\s*(?P<bracketed>[\d.,]+)\s*\))?",
    re.DOTALL,
)
_SCALED_UNIT = re.compile(r"(?:units? of )?(0?\.0*1|1e-\d|10\^?-\d)\s*(?:mag\w*)?")
_PLAIN_UNIT = re.compile(
    r"|(?:ab|vega)?[ _]?(?:mag\w*)?(?:\((?:ab|vega)\))?|1.?(?:sig\w*|σ)|stat\w*"
)
_MAX_TYPICAL_ERROR = 2.0  # mag


@dataclass(frozen=True, slots=True, eq=False)
class Magnitudes:
    values: Floats
    errors: Floats | None
    """In magnitudes. None if the table has no errors."""
    is_limit: Bools
    """The cells that are written as limits, such as ``>20.5``."""


def has_error_in_cell(cell: str) -> bool:
    return any(_split_cell(cell)[2])


def read_magnitudes(table: Table, error_key: str | None, options: ReadOptions) -> Magnitudes:
    """Read the column ``mag``. Errors come from its cells, or else from column ``error_key``."""
    errors = None if error_key is None else _read_error_column(table, error_key, options)
    try:
        return Magnitudes(table.get_numbers("mag"), errors, np.zeros(len(table), bool))
    except BadFile:
        signs, values, error_cells = zip(
            *table.parse_column("mag", lambda cell: _split_cell(cell, options.error_unit)),
            strict=True,
        )
    if any(error_cells):
        _refuse_conflicting_unit(table, error_cells, options)
        cell_errors = table.replace_column("mag", error_cells).get_numbers("mag")
        errors = cell_errors if errors is None else np.where(cell_errors > 0, cell_errors, errors)
    magnitudes = table.replace_column("mag", values).get_numbers("mag")
    return Magnitudes(magnitudes, errors, np.array(signs) != "")


def _split_cell(cell: str, error_unit: str | None = None) -> tuple[str, str, str]:
    """Split a cell into its limit sign, value and error.

    An integer in brackets is in ``error_unit``, or else in that of the last digit: ``17.123(45)``
    has the error 0.045.
    """
    match = _CELL.fullmatch(cell)
    assert match is not None
    error = match["error"] or match["bracketed"] or ""
    if match["bracketed"] and error.isdecimal():
        decimals = len(re.split("[.,]", match["value"] + ".")[1])
        error += f"e-{_count_unit_decimals(error_unit) if error_unit else decimals}"
    return match["sign"], match["value"], error


def _refuse_conflicting_unit(
    table: Table, error_cells: Sequence[str], options: ReadOptions
) -> None:
    """Refuse a remark on the unit of errors in brackets that differs from their last digit."""
    decimals = {int(match[1]) for cell in error_cells if (match := re.search(r"e-(\d+)$", cell))}
    for remark in table.remarks if decimals else ():
        match = _SCALED_UNIT.fullmatch((find_mention(remark.text, Topic.ERROR_UNIT) or "").lower())
        if match and decimals != {_count_unit_decimals(match[1])}:
            refuse_ambiguous_remarks([remark], [Topic.ERROR_UNIT], options)


def _count_unit_decimals(unit: str) -> int:
    return round(-math.log10(_parse_error_unit(unit.lower())))


def _read_error_column(table: Table, key: str, options: ReadOptions) -> Floats:
    column = table.columns[table.require_index(key)]
    if not isinstance(column, np.ndarray):
        table = table.replace_column(key, [cell.strip("()± ") for cell in column])
    errors = table.get_numbers(key)
    unit = (options.error_unit or table.get_unit(key)).lower()
    errors *= _parse_error_unit(unit)
    # Errors of 9 or more are placeholders, unless they are integers throughout.
    stated_errors = errors[errors > 0]
    typical_errors = stated_errors[stated_errors < 9 if (stated_errors % 1).any() else ...]
    if options.error_unit is None and _PLAIN_UNIT.fullmatch(unit):
        if typical_errors.size and _MAX_TYPICAL_ERROR <= np.median(typical_errors) < 99:
            raise BadFile(
                f"the errors are about {np.median(typical_errors):g} mag: "
                f"pass {Topic.ERROR_UNIT.value.usage}",
                option="error_unit",
            )
        if typical_errors.size and not (typical_errors % 1).any():
            refuse_ambiguous_remarks(table.remarks, [Topic.ERROR_UNIT], options)
    return errors


def _parse_error_unit(unit: str) -> float:
    """Return the size of ``unit`` in magnitudes."""
    if unit in ("mmag", "millimag", "cmag"):
        return 0.01 if unit == "cmag" else 0.001
    if match := _SCALED_UNIT.fullmatch(unit):
        return float(re.sub(r"^10\^?-", "1e-", match[1]))
    if _PLAIN_UNIT.fullmatch(unit):
        return 1.0
    raise BadFile(
        f"{unit[:40]!r} is not a unit of magnitude errors: pass {Topic.ERROR_UNIT.value.usage}",
        option="error_unit",
    )
