"""Fewer points for a web page, which a browser could not draw for a very large sample."""

from dataclasses import replace
from typing import Any

import numpy as np

from chandlery.plots.figure import Figure, Layer, Points


def thin_figure(figure: Figure, max_points: int) -> Figure:
    """Keep at most ``max_points`` of each layer, evenly spaced in order of x, and say so."""
    point_count = max((len(p.x) for p in figure.layers if isinstance(p, Points)), default=0)
    if point_count <= max_points:
        return figure
    panels = [
        replace(panel, layers=[_thin_layer(layer, max_points) for layer in panel.layers])
        for panel in figure.panels
    ]
    note = f"Only {max_points:,} of {point_count:,} points are shown; a download has them all."
    return replace(figure, panels=panels, caption=f"{figure.caption} {note}")


def _thin_layer(layer: Layer, max_points: int) -> Layer:
    if not isinstance(layer, Points) or len(layer.x) <= max_points:
        return layer
    order = np.argsort(np.asarray(layer.x, float), kind="stable")
    indices = order[np.linspace(0, len(order) - 1, max_points).round().astype(int)].tolist()

    def select_values(values: Any) -> Any:
        return None if values is None else [values[index] for index in indices]

    columns = {
        name: select_values(getattr(layer, name))
        for name in ("x", "y", "x_err", "y_err", "tooltips")
    }
    links = layer.links and replace(layer.links, ids=select_values(layer.links.ids))
    return replace(layer, links=links, **columns)
