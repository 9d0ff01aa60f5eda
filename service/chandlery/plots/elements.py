"""The axes, points and table operations that several figures use."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, text

from chandlery.plots.figure import Axis, LinkKind, Links, Points, Values
from chandlery.plots.style import Style
from chandlery.results.table import ResultTable
from chandlery_pipelines.errors import CannotDerive

WAVELENGTH_AXIS = Axis("Rest wavelength", "Å")

_UNIT_SYMBOLS = {"Angstrom": "Å", "km / s": "km/s"}


def build_magnitude_axis(label: str) -> Axis:
    return Axis(label, "mag", is_reversed=True)


def build_category_ticks(labels: Iterable[str]) -> dict[float, str]:
    """Position ``labels`` at 0, 1, 2 and so on."""
    return dict(enumerate(labels))


def build_supernova_points(
    names: Sequence[str], x: Values, y: Values, style: Style, **options: Any
) -> Points:
    """Build points that show the supernovae's ``names`` and link to their pages."""
    return Points(x, y, style, tooltips=names, links=Links(LinkKind.SUPERNOVA, names), **options)


def load_indicator_unit(connection: Connection, indicator: str) -> str:
    """Return the unit's symbol, or an empty string if ``indicator`` has none or is unknown."""
    statement = text("SELECT unit FROM survey.indicator_definition WHERE indicator = :name")
    unit = connection.scalar(statement, {"name": indicator}) or ""
    return _UNIT_SYMBOLS.get(unit, unit)


def group_rows(table: ResultTable, column: str) -> dict[Any, ResultTable]:
    """Group the rows of ``table`` by their value in ``column``, in order of first appearance."""
    groups: dict[Any, list[Sequence[Any]]] = {}
    for key, row in zip(table[column], table.rows, strict=True):
        groups.setdefault(key, []).append(row)
    return {key: ResultTable(table.columns, rows) for key, rows in groups.items()}


def require_rows(table: ResultTable, reason: str) -> ResultTable:
    if not table.rows:
        raise CannotDerive(reason)
    return table
