"""Conversion of result tables to Astropy tables."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from astropy.table import Column, MaskedColumn, Table

from chandlery.results.table import ResultTable
from chandlery.results.text import deduplicate_names, format_cell, replace_control_characters


def to_astropy_table(result: ResultTable, *, flat: bool = False) -> Table:
    """Convert ``result``, masking missing values. With ``flat``, arrays become JSON text."""
    cells_by_column = zip(*result.rows, strict=True) if result.rows else [()] * len(result.columns)
    columns = [_build_column(cells, flat) for cells in cells_by_column]
    names = deduplicate_names(result.columns)
    table = Table(columns, names=names, units=dict(result.units) or None)
    if result.notes:
        table.meta["comments"] = list(result.notes)
    return table


def _build_column(cells: Sequence[Any], flat: bool) -> Column:
    cell_types = {type(cell) for cell in cells if cell is not None}
    if cell_types == {bool}:
        data = np.array([bool(cell) for cell in cells])
    elif cell_types == {int}:
        data = np.array([cell or 0 for cell in cells])
    elif all(issubclass(cell_type, int | float | Decimal) for cell_type in cell_types):
        data = np.array(cells, float)
    elif cell_types == {list} and not flat:
        data = np.fromiter((_build_array(cell or []) for cell in cells), object, len(cells))
    else:
        data = np.array(
            [
                replace_control_characters(format_cell(cell)) if flat else format_cell(cell)
                for cell in cells
            ]
        )
    mask = [cell is None for cell in cells]
    return MaskedColumn(data, mask=mask) if any(mask) else Column(data)


def _build_array(cells: list[Any]) -> np.ndarray:
    is_float = any(isinstance(cell, float) for cell in cells)
    return np.array(cells, float if is_float else None)
