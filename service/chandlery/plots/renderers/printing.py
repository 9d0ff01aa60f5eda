"""Figures for a journal's page, drawn with Matplotlib: the page's size, axes and legend."""

import io
import textwrap
import threading
from collections.abc import Sequence
from typing import Any

import matplotlib.figure
import matplotlib.style
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.lines import Line2D

from chandlery.plots.figure import Axis, Figure, PrintWidth, Scale
from chandlery.plots.renderers.print_layers import CHARACTERS_PER_INCH, LegendEntry, draw_layer

_MM_PER_INCH = 25.4
_WIDTHS_MM = {PrintWidth.COLUMN: 85, PrintWidth.PAGE: 180}
_HEIGHTS_MM = {PrintWidth.COLUMN: 68, PrintWidth.PAGE: 90}
"""Of a typical figure, without its legend."""
_TICK_LABEL_LENGTH = 20
_MAX_LEGEND_ENTRIES = 60
_MAX_LEGEND_COLUMNS = 6

_STYLE: dict[Any, Any] = {
    # Matplotlib ships both fonts, so that no result depends on those of the machine.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 8,
    "axes.labelsize": 9,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # TrueType, because journals refuse Type 3
    "svg.fonttype": "path",
    "svg.hashsalt": "chandlery",  # the default makes random ids
    "savefig.dpi": 300,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0.5,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.25,
    "xtick.top": True,
    "ytick.right": True,
    **{
        f"{axis}tick.{name}": value
        for axis in "xy"
        for name, value in {"direction": "in", "major.width": 0.6, "minor.width": 0.4}.items()
    },
}
_OMITTED_METADATA = {
    "pdf": ("CreationDate", "Creator", "Producer"),
    "svg": ("Date", "Creator"),
    "png": ("Software",),
}
_STYLE_LOCK = threading.Lock()
"""Matplotlib's settings are global, and the web server renders in several threads."""


def render_print(figure: Figure, file_format: str, width: PrintWidth) -> bytes:
    """Render as pdf, svg or png. The same ``figure`` always gives the same bytes."""
    metadata = {"Title": figure.title} | dict.fromkeys(_OMITTED_METADATA[file_format])
    buffer = io.BytesIO()
    with _STYLE_LOCK, matplotlib.style.context(["default", _STYLE]):
        _draw_page(figure, width).savefig(buffer, format=file_format, metadata=metadata)
    return buffer.getvalue()


def _draw_page(figure: Figure, width: PrintWidth) -> matplotlib.figure.Figure:
    width_inches = _WIDTHS_MM[width] / _MM_PER_INCH
    # A wide figure keeps its height in one column, where its labels need as much space.
    height_mm = figure.height * max(_HEIGHTS_MM[width], _HEIGHTS_MM[figure.print_width])
    height_inches = height_mm / _MM_PER_INCH
    page = matplotlib.figure.Figure((width_inches, height_inches), dpi=300, layout="constrained")
    FigureCanvasAgg(page)  # measures text
    column = page.subplots(len(figure.panels), sharex=True, squeeze=False)[:, 0]
    entries: list[LegendEntry] = []
    for axes, panel in zip(column, figure.panels, strict=True):
        entries += filter(None, [draw_layer(axes, layer) for layer in panel.layers])
        _format_axis(axes, axes.yaxis, panel.y_axis, height_inches / len(figure.panels))
    _format_axis(column[-1], column[-1].xaxis, figure.x_axis, width_inches)
    if entries:
        page.set_figheight(height_inches + _draw_legend(page, entries, figure.legend_title))
    return page


def _format_axis(axes: Axes, target: XAxis | YAxis, axis: Axis, length_inches: float) -> None:
    name = "x" if target is axes.xaxis else "y"
    target.set_label_text(textwrap.fill(axis.title, round(length_inches * CHARACTERS_PER_INCH)))
    if axis.scale is Scale.LOG:
        axes.set(**{f"{name}scale": "log"})
        target.set_minor_formatter(ticker.NullFormatter())
    elif axis.scale is Scale.TIME:
        target.set_major_locator(dates.AutoDateLocator(minticks=3, maxticks=8))
        target.set_major_formatter(dates.DateFormatter("%H:%M"))
    elif axis.ticks is None:
        target.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=3))
        target.set_minor_locator(ticker.AutoMinorLocator())
    if axis.ticks is not None:
        labels = [textwrap.fill(label, _TICK_LABEL_LENGTH) for label in axis.ticks.values()]
        target.set_ticks(list(axis.ticks), labels)
    if axis.limits:
        axes.set(**{f"{name}lim": axis.limits})
    target.set_inverted(axis.is_reversed)


def _draw_legend(
    page: matplotlib.figure.Figure, entries: Sequence[LegendEntry], title: str
) -> float:
    """Draw the legend above the axes, in as many columns as fit. Return its height in inches."""
    if (omitted_count := len(entries) - _MAX_LEGEND_ENTRIES) > 0:
        omission = LegendEntry(Line2D([], [], linestyle=""), f"and {omitted_count:,} more")
        entries = [*entries[:_MAX_LEGEND_ENTRIES], omission]
    line_length = round((page.get_figwidth() - 1) * CHARACTERS_PER_INCH)
    has_lines = any(entry.handle.get_linestyle() != "None" for entry in entries)
    for column_count in range(min(len(entries), _MAX_LEGEND_COLUMNS), 0, -1):
        page.legends.clear()
        extent = page.legend(
            [entry.handle for entry in entries],
            [textwrap.fill(entry.label, line_length) for entry in entries],
            title=textwrap.fill(title, line_length),
            loc="outside upper right",
            ncols=column_count,
            handlelength=2.6 if has_lines else 1,
        ).get_window_extent()
        if extent.width < 0.96 * page.bbox.width:
            break
    return extent.height / page.dpi
