"""The figure of ``chandlery power``."""

from chandlery.plots.elements import group_rows
from chandlery.plots.figure import Axis, Figure, Panel, Points, Scale
from chandlery.plots.style import assign_styles
from chandlery.results.table import ResultTable


def plot_detection_rates(table: ResultTable) -> Figure:
    """Plot the result of ``compute_power``, with one line for each gain."""
    styles = assign_styles(table["gain"])
    layers = [
        Points(
            group["n"],
            group["detection_rate"],
            styles[gain],
            name=f"{100 * gain:.3g}%",
            y_err=group["detection_rate_err"],
            is_connected=True,
        )
        for gain, group in group_rows(table, "gain").items()
    ]
    size_ticks = {size: str(size) for size in sorted(table["n"])}
    x_axis = Axis("Number of supernovae", scale=Scale.LOG, ticks=size_ticks)
    panel = Panel(Axis("Fraction of trials with a verdict of gain", limits=(-0.03, 1.03)), layers)
    return Figure(
        "Power of the verdict", table.notes[-1], x_axis, [panel], legend_title="Injected gain"
    )
