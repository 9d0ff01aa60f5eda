"""Figures in Plotly's JSON schema, as plain dicts: its classes are too slow for each request."""

import html
import math
import textwrap
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.io.json import to_json_plotly

from chandlery.plots.figure import (
    Annotation,
    Axis,
    Curve,
    ErrorBand,
    Figure,
    HeatMap,
    HorizontalLine,
    Layer,
    LinkKind,
    Points,
    Scale,
    ShadedInterval,
)
from chandlery.plots.style import GREY, INK, SHADING_OPACITY, Dash, Marker, Style

type _Properties = dict[str, Any]

_HEIGHT_PIXELS = 380
_PANEL_GAP = 0.04
_ANNOTATION_LINE_LENGTH = 50
"""In characters; about the width of a phone."""
_SCALES = {Scale.LINEAR: "linear", Scale.LOG: "log", Scale.TIME: "date"}
_DASHES = {
    Dash.SOLID: "solid",
    Dash.DASHED: "dash",
    Dash.DOTTED: "dot",
    Dash.DASH_DOT: "dashdot",
    Dash.LONG_DASHED: "longdash",
}
_MARKERS = {
    Marker.CIRCLE: "circle",
    Marker.SQUARE: "square",
    Marker.TRIANGLE_UP: "triangle-up",
    Marker.DIAMOND: "diamond",
    Marker.TRIANGLE_DOWN: "triangle-down",
    Marker.CROSS: "cross",
    Marker.STAR: "star",
    Marker.X: "x",
}


def render_plotly_json(figure: Figure) -> str:
    """Serialize safely for a script element: Plotly escapes angle brackets."""
    return to_json_plotly(_convert_figure(figure))


def build_plotly_figure(figure: Figure) -> go.Figure:
    """Convert to Plotly's class, with the title drawn inside the figure."""
    title = {"text": _escape_text(figure.title), "y": 0.98}
    return go.Figure(_convert_figure(figure)).update_layout(title=title, margin_t=80)


def _convert_figure(figure: Figure) -> _Properties:
    has_grid = not any(isinstance(layer, HeatMap) for layer in figure.layers)
    legend_title = {"text": _escape_text(figure.legend_title), "side": "top"}
    layout: _Properties = {
        "template": {"layout": {}},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 56, "r": 12, "t": 12, "b": 46},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"}
        | {"title": legend_title},
        "showlegend": True,
        "separators": ".",
        "hovermode": "closest",
        "height": round(_HEIGHT_PIXELS * figure.height),
    }
    elements: dict[str, list[_Properties]] = {"data": [], "shapes": [], "annotations": []}
    panel_height = (1 + _PANEL_GAP) / len(figure.panels)
    for index, panel in enumerate(figure.panels):
        suffix = str(index + 1) if index else ""
        top = 1 - index * panel_height
        domain = [max(top - panel_height + _PANEL_GAP, 0), top]
        layout[f"yaxis{suffix}"] = _convert_axis(panel.y_axis, has_grid) | {"domain": domain}
        has_links = any(isinstance(layer, Points) and layer.links for layer in panel.layers)
        for layer in panel.layers:
            key, properties = _convert_layer(layer, f"y{suffix}")
            if has_links and isinstance(layer, Curve):
                properties["hoverinfo"] = "skip"  # or it would take clicks from nearby points
            elements[key].append(properties)
    layout["xaxis"] = _convert_axis(figure.x_axis, has_grid) | {"anchor": f"y{suffix}"}
    return {"data": elements.pop("data"), "layout": layout | elements}


def _convert_axis(axis: Axis, has_grid: bool) -> _Properties:
    properties: _Properties = {
        "title": {"text": _escape_text(axis.title)},
        "type": _SCALES[axis.scale],
        "automargin": True,
        "ticks": "outside",
        "exponentformat": "none",
        "showgrid": has_grid,
        "gridcolor": "#eceef1",
        "showline": True,
        "linecolor": GREY,
        "zeroline": False,
    }
    if axis.limits:
        limits = [math.log10(x) if axis.scale is Scale.LOG else x for x in axis.limits]
        properties["range"] = limits[::-1] if axis.is_reversed else limits
    elif axis.is_reversed:
        properties["autorange"] = "reversed"
    if axis.scale is Scale.TIME:
        properties["tickformat"] = "%H:%M"
    if axis.ticks is not None:
        labels = list(map(_escape_text, axis.ticks.values()))
        properties |= {"tickmode": "array", "tickvals": list(axis.ticks), "ticktext": labels}
    return properties


def _convert_layer(layer: Layer, y_axis: str) -> tuple[str, _Properties]:
    """Return the list of the schema that ``layer`` belongs in, and its element."""
    match layer:
        case Points():
            return "data", _convert_points(layer) | {"yaxis": y_axis}
        case Curve():
            return "data", _convert_curve(layer) | {"yaxis": y_axis}
        case ErrorBand(x, y, y_err, color, group):
            trace = _build_trace(np.r_[x, x[::-1]], np.r_[y + y_err, (y - y_err)[::-1]], "", group)
            fill = {"fill": "toself", "fillcolor": color, "opacity": SHADING_OPACITY}
            return "data", trace | fill | {"mode": "none", "hoverinfo": "skip", "yaxis": y_axis}
        case HeatMap():
            return "data", _convert_heat_map(layer) | {"yaxis": y_axis}
        case HorizontalLine(y, dash, color):
            extent = {"xref": "paper", "x0": 0, "x1": 1, "yref": y_axis, "y0": y, "y1": y}
            line = _convert_line(Style(color, dash=dash, size=0.7))
            return "shapes", {"type": "line", "line": line, **extent}
        case ShadedInterval(start, end):
            extent = {"x0": start, "x1": end, "yref": f"{y_axis} domain", "y0": 0, "y1": 1}
            fill = {"fillcolor": GREY, "opacity": SHADING_OPACITY, "line": {"width": 0}}
            return "shapes", {"type": "rect", **extent, **fill}
        case Annotation():
            return "annotations", _convert_annotation(layer) | {"yref": y_axis}


def _build_trace(x: Any, y: Any, name: str, group: str = "") -> _Properties:
    legend = {"showlegend": bool(name), "legendgroup": _escape_text(group or name)}
    return {"type": "scatter", "x": x, "y": y, "name": _escape_text(name), **legend}


def _convert_line(style: Style) -> _Properties:
    return {"color": style.color, "width": 1.5 * style.size, "dash": _DASHES[style.dash]}


def _convert_curve(curve: Curve) -> _Properties:
    trace = _build_trace(curve.x, curve.y, curve.name, curve.group)
    trace |= {"mode": "lines", "line": _convert_line(curve.style)}
    if curve.supernova:
        trace["meta"] = {"kind": LinkKind.SUPERNOVA.value, "id": curve.supernova}
    return trace


def _convert_points(points: Points) -> _Properties:
    style = points.style
    symbol = _MARKERS[style.marker] + ("-open" if style.is_open else "")
    trace = _build_trace(points.x, points.y, points.name) | {
        "mode": "lines+markers" if points.is_connected else "markers",
        "marker": {"color": style.color, "symbol": symbol, "size": 7 * style.size},
        "line": _convert_line(style),
    }
    bar = {"color": style.color, "thickness": 0.8, "width": 3 if points.has_caps else 0}
    for key, errors in (("error_x", points.x_err), ("error_y", points.y_err)):
        if errors is not None:
            trace[key] = {"array": errors, **bar}
    if points.tooltips is not None:
        trace["hovertext"] = list(map(_escape_text, points.tooltips))
    if points.links:
        # site.js reads these. Ids are strings, because JavaScript rounds large integers.
        trace["meta"] = {"kind": points.links.kind.value}
        trace["customdata"] = list(map(str, points.links.ids))
    return trace


def _convert_heat_map(heat_map: HeatMap) -> _Properties:
    axis = heat_map.color_axis
    colors = heat_map.colors[::-1] if axis.is_reversed else heat_map.colors
    trace = {
        "type": "heatmap",
        "name": "",
        "x": heat_map.x,
        "y": heat_map.y,
        "z": heat_map.z,
        "colorscale": [[index / (len(colors) - 1), color] for index, color in enumerate(colors)],
        "colorbar": {"title": {"text": _escape_text(axis.title), "side": "right"}, "thickness": 12},
        "hoverongaps": False,
    }
    if axis.limits:
        trace["zmin"], trace["zmax"] = axis.limits
    if heat_map.shows_values:
        trace["texttemplate"] = "%{z:.1f}"
    if heat_map.tooltips is not None:
        trace["hovertext"] = [list(map(_escape_text, row)) for row in heat_map.tooltips]
    if heat_map.model_template:
        trace["meta"] = {"kind": LinkKind.MODEL.value, "idTemplate": heat_map.model_template}
    return trace


def _convert_annotation(annotation: Annotation) -> _Properties:
    lines = textwrap.wrap(annotation.text, _ANNOTATION_LINE_LENGTH)
    vertical = {"textangle": -90, "yanchor": "bottom", "yshift": 4}
    return {
        "text": "<br>".join(map(_escape_text, lines)),
        "align": "left",
        "x": annotation.x,
        "y": annotation.y,
        "showarrow": False,
        "font": {"size": 11, "weight": "bold" if annotation.is_bold else "normal"},
        **(vertical if annotation.is_vertical else {"xanchor": "left"}),
    }


def _escape_text(text: str) -> str:
    """Escape HTML tags, and the dollar signs that a notebook's MathJax would typeset."""
    return html.escape(text, quote=False).replace("$", "&#36;")
