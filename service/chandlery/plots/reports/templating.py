"""The Jinja environment and its filters. Every value is escaped."""

from datetime import UTC, datetime
from decimal import Decimal
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode

import jinja2

from chandlery.results.table import ResultTable
from chandlery.results.text import format_column

STATIC_DIRECTORY = Path(__file__).with_name("static")
PLOTLY_JS = Path(str(files("plotly") / "package_data" / "plotly.min.js"))

_MAX_CELL_LENGTH = 400


def create_environment(layout: str, *template_directories: Path) -> jinja2.Environment:
    """Create an environment in which the shared templates extend the template ``layout``."""
    search_path = [*template_directories, Path(__file__).with_name("templates"), STATIC_DIRECTORY]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(search_path),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "layout": layout,
        "build_url": build_url,
        "offer_download": lambda name, item: {},  # Only the web site serves downloads.
    }
    environment.filters |= {
        "format_rows": _format_rows,
        "detect_numeric_columns": _detect_numeric_columns,
        "format_number": _format_number,
        "format_count": "{:,}".format,
        "format_time": lambda time: f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        "format_parameter": _format_parameter,
        "thin_figure": lambda figure: figure,  # A standalone file keeps every point.
    }
    return environment


def build_url(path: str, **parameters: object) -> str:
    """Append to ``path`` the ``parameters`` that are neither None nor empty. A list is repeated."""
    values = {key: value for key, value in parameters.items() if value not in (None, "")}
    query = urlencode(values, doseq=True)
    return f"{path}?{query}" if query else path


def _format_rows(table: ResultTable) -> list[tuple[str, ...]]:
    columns = [
        format_column(name, [_format_non_numeric(row[index]) for row in table.rows])
        for index, name in enumerate(table.columns)
    ]
    return [tuple(map(_truncate_cell, row)) for row in zip(*columns, strict=True)]


def _format_non_numeric(cell: object) -> object:
    match cell:
        case [*items] if all(isinstance(item, str | int) for item in items):
            return ", ".join(map(str, items))
        case bool():
            return "yes" if cell else "no"
        case datetime():
            return f"{cell:%Y-%m-%d %H:%M}"
        case _:
            return cell


def _format_parameter(value: object) -> str:
    return _truncate_cell(
        f"{value:.10g}" if isinstance(value, float) else str(_format_non_numeric(value))
    )


def _truncate_cell(cell: str) -> str:
    return cell if len(cell) <= _MAX_CELL_LENGTH else cell[:_MAX_CELL_LENGTH] + "…"


def _detect_numeric_columns(table: ResultTable) -> list[bool]:
    return [
        any(type(row[index]) in (int, float, Decimal) for row in table.rows)
        for index in range(len(table.columns))
    ]


def _format_number(number: float | None, error: float | None = None, spec: str = ".3f") -> str:
    """Format ``number ± error`` with the format specification ``spec``; None gives a dash."""
    if number is None:
        return "–"
    return format(number, spec) + ("" if error is None else f" ± {error:{spec.lstrip('+')}}")
