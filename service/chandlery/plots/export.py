"""Figures as files. Each renderer is imported on first use, because its library loads slowly."""

from enum import StrEnum
from pathlib import Path

from chandlery.plots.figure import Figure, PrintWidth
from chandlery_pipelines.errors import ChandleryError


class FigureFormat(StrEnum):
    """The values are file extensions."""

    PDF = "pdf"
    SVG = "svg"
    PNG = "png"
    HTML = "html"
    JSON = "json"


def render_figure(
    figure: Figure, figure_format: FigureFormat, width: PrintWidth | None = None
) -> bytes:
    """Render ``figure``. ``width`` applies to PDF, SVG and PNG, and defaults to the figure's."""
    match figure_format:
        case FigureFormat.HTML:
            from chandlery.plots.reports.documents import render_figure_page

            return render_figure_page(figure).encode()
        case FigureFormat.JSON:
            return figure.to_json().encode()
        case _:
            from chandlery.plots.renderers.printing import render_print

            return render_print(figure, str(figure_format), width or figure.print_width)


def check_figure_path(path: Path) -> FigureFormat:
    """Return the format that the suffix of ``path`` names, if its directory exists."""
    extension = path.suffix.lower().removeprefix(".")
    if extension not in FigureFormat:
        suffixes = ", ".join(f".{figure_format}" for figure_format in FigureFormat)
        raise ChandleryError(
            f"A figure's file name must end in one of {suffixes}; got {path.name}."
        )
    if not path.parent.is_dir():
        raise ChandleryError(f"The directory {path.parent} does not exist.")
    return FigureFormat(extension)


def write_figure(figure: Figure, path: Path, width: PrintWidth | None = None) -> None:
    """Write ``figure`` in the format that the suffix of ``path`` names."""
    path.write_bytes(render_figure(figure, check_figure_path(path), width))
