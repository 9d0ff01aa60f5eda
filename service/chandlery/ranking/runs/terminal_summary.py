"""The compact form of a leaderboard, for a terminal."""

import math
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from chandlery.results.table import ResultTable

_OPTIONAL_COLUMNS = ("sigma_int", "rho", "gamma", "wins", "family", "sigma_pred", "n")
"""Dropped in this order until the table fits the terminal."""

_MAX_NOTE_WIDTH = 100


def build_terminal_summary(leaderboard: ResultTable) -> ResultTable:
    """Join errors to their values, show family metrics once, and fit the terminal's width."""
    rows, previous_family = [], None
    for record in leaderboard.to_records():
        family = record.get("age"), record["family"]
        rows.append(_format_row(record, is_first_of_family=family != previous_family))
        previous_family = family
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    columns = {name: cells for name, cells in columns.items() if set(cells) != {None}}
    terminal_width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    for name in _OPTIONAL_COLUMNS:
        if terminal_width and _measure_width(columns) > terminal_width:
            columns.pop(name, None)
    note_width = min(terminal_width or _MAX_NOTE_WIDTH, _MAX_NOTE_WIDTH)
    notes = [textwrap.fill(note, note_width) for note in leaderboard.notes]
    return ResultTable.from_columns(columns, notes=notes)


def _format_row(record: Mapping[str, Any], is_first_of_family: bool) -> dict[str, Any]:
    def format_metric(name: str, decimals: int = 3, sign: str = "") -> str | None:
        value, error = record[name], record.get(f"{name}_err")
        if value is None:
            return None
        return f"{value:{sign}.{decimals}f}" + ("" if error is None else f"±{error:.{decimals}f}")

    # γ has the inverse unit of its predictor, so its error sets the number of digits.
    gamma_decimals = max(0, 1 - math.floor(math.log10(record["gamma_err"] or 0.1)))
    return {
        "age": f"{record['age']:+g}" if "age" in record else None,
        "family": None if record["family"] == record["model"] else record["family"],
        **{name: record[name] for name in ("rank", "model", "n")},
        "gamma": format_metric("gamma", gamma_decimals),
        **{name: format_metric(name) for name in ("sigma_int", "wrms", "sigma_pred")},
        "rho": format_metric("rho", 2),
        "delta": format_metric("delta", sign="+"),
        "nested_wrms": format_metric("nested_wrms") if is_first_of_family else None,
        "wins": record["wins"],
        "p_value": f"{record['p_value']:.2g}" if is_first_of_family and record["p_value"] else None,
        "reason": record["reason"],
    }


def _measure_width(columns: Mapping[str, Sequence[Any]]) -> int:
    widths = (max(len(str(cell or "")) for cell in (name, *columns[name])) for name in columns)
    return sum(widths) + 2 * (len(columns) - 1)
