"""Result tables as aligned text, CSV and JSON."""

import csv
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, TextIO

from chandlery.results.table import ResultTable

# Control characters, and the surrogates that represent undecodable bytes in file names.
_CONTROL_CHARACTERS = dict.fromkeys([*range(32), *range(127, 160), *range(0xDC80, 0xDD00)], " ")
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
# A signed number or sexagesimal angle. It has no operator, reference or function to evaluate.
_SIGNED_NUMBER = re.compile(r" *[+-]\.?\d[\d.: dhms°'\"′″]*([eE][+-]?\d+)?")


def format_cell(cell: object) -> str:
    """Format ``cell`` at full precision."""
    match cell:
        case None:
            return ""
        case datetime():
            return cell.isoformat(timespec="seconds")
        case list() | dict():
            return json.dumps(cell, default=format_cell, ensure_ascii=False)
        case _:
            return str(cell)


def format_column(column: str, cells: Sequence[object]) -> list[str]:
    """Format ``cells`` for display: floats are rounded, and control characters replaced."""
    max_magnitude = max(
        (abs(cell) for cell in cells if isinstance(cell, float) and math.isfinite(cell)), default=0
    )
    is_general = column == "p_value" or not 1e-2 <= (max_magnitude or 1) < 1e7
    decimals = 6 if column in ("ra", "dec") or column.startswith("z_") else 4
    min_fixed = 10.0 ** (1 - decimals)  # a smaller value would keep under two digits
    return [
        format(
            cell, ".4g" if is_general else ".2g" if 0 < abs(cell) < min_fixed else f".{decimals}f"
        )
        if isinstance(cell, float)
        else replace_control_characters(format_cell(cell))
        for cell in cells
    ]


def replace_control_characters(line: str) -> str:
    return line.translate(_CONTROL_CHARACTERS)


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Append ``_2``, ``_3``... to the repeats in ``names``."""
    counts: Counter[str] = Counter()
    unique_names = []
    for name in names:
        counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name}_{counts[name]}")
    return unique_names


def write_aligned(table: ResultTable, stream: TextIO) -> None:
    """Write padded columns. Rich's `Table` is too slow for results of thousands of rows."""
    columns = []
    for index, name in enumerate(table.columns):
        cells = [row[index] for row in table.rows]
        lines = [replace_control_characters(name), *format_column(name, cells)]
        width = max(map(len, lines))
        lines.insert(1, "-" * (len(name) if index == len(table.columns) - 1 else width))
        is_numeric = any(isinstance(cell, int | float | Decimal) for cell in cells)
        columns.append([line.rjust(width) if is_numeric else line.ljust(width) for line in lines])
    stream.writelines("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


def write_csv(table: ResultTable, stream: TextIO) -> None:
    write_csv_rows((table.columns, *table.rows), stream)


def write_csv_rows(rows: Iterable[Sequence[object]], stream: TextIO) -> None:
    csv.writer(stream, lineterminator="\n").writerows(map(_escape_formula, row) for row in rows)


def write_json(table: ResultTable, stream: TextIO) -> None:
    names = deduplicate_names(table.columns)
    records = [dict(zip(names, map(_to_json_value, row), strict=True)) for row in table.rows]
    stream.write(json.dumps(records, default=format_cell) + "\n")


def _escape_formula(cell: object) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_PREFIXES):
        return cell if _SIGNED_NUMBER.fullmatch(cell) else f"'{cell}"
    return format_cell(cell)


def _to_json_value(cell: Any) -> Any:
    if isinstance(cell, float | Decimal):
        return float(cell) if math.isfinite(cell) else None
    return [_to_json_value(item) for item in cell] if isinstance(cell, list) else cell
