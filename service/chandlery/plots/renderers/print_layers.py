"""The layers of a figure, drawn on Matplotlib's axes."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D

from chandlery.plots.figure import (
    Annotation,
    Curve,
    ErrorBand,
    HeatMap,
    HorizontalLine,
    Layer,
    Points,
    ShadedInterval,
    Values,
)
from chandlery.plots.style import GREY, SHADING_OPACITY, Dash, Marker, Style
from chandlery_pipelines.arrays import Floats

CHARACTERS_PER_INCH = 16

_CELL_VALUE_LENGTH = 5
_MAX_VECTOR_POINTS = 2000
"""More points than this are drawn smaller and as an image, which keeps the file small."""
_DASHES = {
    Dash.SOLID: "-",
    Dash.DASHED: "--",
    Dash.DOTTED: ":",
    Dash.DASH_DOT: "-.",
    Dash.LONG_DASHED: (0, (8, 2)),
}
_MARKERS = {
    Marker.CIRCLE: "o",
    Marker.SQUARE: "s",
    Marker.TRIANGLE_UP: "^",
    Marker.DIAMOND: "D",
    Marker.TRIANGLE_DOWN: "v",
    Marker.CROSS: "P",
    Marker.STAR: "*",
    Marker.X: "X",
}
_COLORBAR_ARROWS = {
    (False, False): "neither",
    (True, False): "min",
    (False, True): "max",
    (True, True): "both",
}
"""By whether any value lies below, and above, the range of the colors."""


@dataclass(frozen=True, slots=True)
class LegendEntry:
    handle: Line2D
    label: str


def draw_layer(axes: Axes, layer: Layer) -> LegendEntry | None:
    """Draw ``layer``, and return its legend entry if it has one."""
    match layer:
        case Points():
            handle = _draw_points(axes, layer)
            return LegendEntry(handle, layer.name) if layer.name else None
        case Curve(x, y, style):
            (handle,) = axes.plot(x, _to_floats(y), **_convert_line(style))
            return LegendEntry(handle, layer.name) if layer.name else None
        case ErrorBand(x, y, y_err, color):
            axes.fill_between(x, y - y_err, y + y_err, color=color, alpha=SHADING_OPACITY, lw=0)
        case HeatMap():
            _draw_heat_map(axes, layer)
        case HorizontalLine(y, dash, color):
            axes.axhline(y, zorder=1, **_convert_line(Style(color, dash=dash, size=0.7)))
        case ShadedInterval(start, end):
            axes.axvspan(start, end, color=GREY, alpha=SHADING_OPACITY, linewidth=0)
        case Annotation():
            _draw_annotation(axes, layer)
    return None


def _to_floats(values: Values) -> Floats:
    return np.asarray(values, dtype=float)


def _convert_line(style: Style) -> dict[str, Any]:
    return {"color": style.color, "linestyle": _DASHES[style.dash], "linewidth": style.size}


def _draw_points(axes: Axes, points: Points) -> Line2D:
    """Return a handle for the legend, whose marker has the full size even in a dense plot."""
    style, is_dense = points.style, len(points.x) > _MAX_VECTOR_POINTS
    x, y = _to_floats(points.x), _to_floats(points.y)
    bar: dict[str, Any] = {"color": style.color, "rasterized": is_dense}
    bar["linewidth"] = 0.1 if is_dense else 0.5
    if points.x_err is not None:
        axes.hlines(y, x - _to_floats(points.x_err), x + _to_floats(points.x_err), **bar)
    if points.y_err is not None:
        ends = y - _to_floats(points.y_err), y + _to_floats(points.y_err)
        axes.vlines(x, *ends, **bar)
        if points.has_caps:
            axes.plot(np.r_[x, x], np.r_[ends], "_", markersize=3, markeredgewidth=0.5, **bar)
    properties: dict[str, Any] = _convert_line(style) | {
        "marker": _MARKERS[style.marker],
        "markersize": 3 * style.size,
        "markerfacecolor": "none" if style.is_open else style.color,
        "markeredgewidth": 0.6,
    }
    if not points.is_connected:
        properties["linestyle"] = "none"
    (line,) = axes.plot(x, y, **properties)
    if is_dense:
        line.set(markersize=1, markeredgewidth=0.2, rasterized=True)
    return Line2D([], [], **properties)


def _draw_heat_map(axes: Axes, heat_map: HeatMap) -> None:
    axis = heat_map.color_axis
    colors = heat_map.colors[::-1] if axis.is_reversed else heat_map.colors
    colormap = LinearSegmentedColormap.from_list("", colors)
    mesh = axes.pcolormesh(heat_map.x, heat_map.y, heat_map.z, cmap=colormap, rasterized=True)
    low, high = float(np.nanmin(heat_map.z)), float(np.nanmax(heat_map.z))
    color_min, color_max = axis.limits or (low, high)
    mesh.set_clim(color_min, color_max)
    extend = _COLORBAR_ARROWS[low < color_min, high > color_max]
    axes.figure.colorbar(mesh, ax=axes, label=axis.title, pad=0.02, aspect=25, extend=extend)
    axes.tick_params(which="both", direction="out", top=False, right=False)
    if heat_map.shows_values:
        is_narrow = len(heat_map.x) * _CELL_VALUE_LENGTH > _count_line_characters(axes)
        style: dict[str, Any] = {"rotation": 90 * is_narrow, "ha": "center", "va": "center"}
        axes.tick_params("x", labelrotation=90 * is_narrow)
        for row, column in np.argwhere(np.isfinite(heat_map.z)):
            label = f"{heat_map.z[row, column]:z.1f}".replace("-", "−")
            axes.text(heat_map.x[column], heat_map.y[row], label, size=7, in_layout=False, **style)


def _count_line_characters(axes: Axes) -> int:
    """Estimate how many characters fit across ``axes``, before the layout has sized them."""
    return round((axes.figure.bbox.width / axes.figure.dpi - 0.5) * CHARACTERS_PER_INCH)


def _draw_annotation(axes: Axes, annotation: Annotation) -> None:
    vertical = {"rotation": 90, "ha": "center", "va": "bottom", "xytext": (0, 4)}
    horizontal = {"ha": "left", "va": "center", "xytext": (2, 0)}
    placement: dict[str, Any] = vertical if annotation.is_vertical else horizontal
    axes.annotate(
        textwrap.fill(annotation.text, _count_line_characters(axes)),
        (annotation.x, annotation.y),
        textcoords="offset points",
        weight="bold" if annotation.is_bold else "normal",
        linespacing=1.1,
        in_layout=False,
        **placement,
    )
