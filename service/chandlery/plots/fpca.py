"""The figures of He, Wang & Huang (2018)."""

import numpy as np
from sqlalchemy import Connection

from chandlery.db.query import query_table
from chandlery.fpca.status import explain_missing_basis
from chandlery.fpca_analysis import correlations
from chandlery.plots.elements import (
    build_category_ticks,
    build_magnitude_axis,
    build_supernova_points,
    group_rows,
    load_indicator_unit,
    require_rows,
)
from chandlery.plots.figure import (
    Axis,
    Curve,
    ErrorBand,
    Figure,
    HeatMap,
    HorizontalLine,
    Layer,
    Panel,
    PrintWidth,
)
from chandlery.plots.style import DIVERGING_COLORS, assign_styles
from chandlery.results.table import ResultTable
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.fpca.settings import ClassScheme

_PHASE_AXIS = Axis("Rest-frame phase", "days")


def plot_components(connection: Connection, band: str = "B") -> Figure:
    table = query_table(
        connection,
        "SELECT * FROM survey.fpca_function WHERE is_current AND band = :band ORDER BY phase",
        band=band,
    )
    require_rows(table, explain_missing_basis(connection) or f"The basis has no band {band}.")
    curves = [
        Curve(table["phase"], table[f"component{k}"], style, name=f"φ{k}")
        for k, style in assign_styles(range(1, 5)).items()
    ]
    caption = "What one unit of each score adds to the mean light curve."
    panel = Panel(build_magnitude_axis(f"Change in {band}"), [*curves, HorizontalLine(0)])
    return Figure(f"Components in {band}", caption, _PHASE_AXIS, [panel], height=0.85)


def plot_delta(connection: Connection, run: int | None = None) -> Figure:
    """Plot δ(q) of the FPCA run ``run`` (default: the last requested) at its widest color cut."""
    table = query_table(
        connection,
        """
        SELECT * FROM survey.fpca_delta
        WHERE (run_id, color_cut) = (
            SELECT run_id, color_cut FROM survey.fpca_model JOIN survey.fpca_run USING (run_id)
            WHERE run_id = coalesce(CAST(:id AS numeric), run_id)
            ORDER BY requested_at DESC, run_id DESC, color_cut DESC LIMIT 1)
        ORDER BY model, phase
        """,
        id=run,
    )
    subject = "" if run is None else f" in FPCA run {run}"
    require_rows(table, f"No distance model has been fitted{subject}: run `chandlery fpca models`.")
    styles = assign_styles(table["model"])
    layers: list[Layer] = [HorizontalLine(0)]
    for model, group in group_rows(table, "model").items():
        phase, delta, error = (np.array(group[key]) for key in ("phase", "delta", "delta_err"))
        layers.append(ErrorBand(phase, delta, error, styles[model].color, group=model))
        layers.append(Curve(phase, delta, styles[model], name=model))
    caption = "Run {run_id}, for B − V below {color_cut:g}, with 1σ bands.".format(
        **table.to_records()[0]
    )
    panel = Panel(Axis("δ(q)", "1/day"), layers)
    return Figure("The weight of each phase in a distance", caption, _PHASE_AXIS, [panel])


def plot_correlations(connection: Connection) -> Figure:
    cells = correlations.tabulate_correlations(connection).to_records()
    cells.sort(key=lambda cell: (cell["score"], "BVRI".index(cell["band"])))
    grid = {(cell["indicator"], "{band}{score}".format(**cell)): cell for cell in cells}
    indicators = list(dict.fromkeys(indicator for indicator, _ in grid))
    scores = list(dict.fromkeys(score for _, score in grid))
    rows = [[grid[indicator, score] for score in scores] for indicator in indicators]
    heat_map = HeatMap(
        list(range(len(scores))),
        list(range(len(indicators))),
        np.array([[cell["rho"] for cell in row] for row in rows], float),
        Axis("Spearman's ρ", limits=(-1, 1)),
        colors=DIVERGING_COLORS,
        shows_values=True,
        tooltips=[
            [f"n = {cell['n']}, p = {cell['p_value'] or np.nan:.2g}" for cell in row]
            for row in rows
        ],
    )
    return Figure(
        "Light curves against spectra",
        "Scores against indicators measured within 5 days of maximum.",
        Axis("Band and score", ticks=build_category_ticks(scores)),
        [Panel(Axis(ticks=build_category_ticks(indicators), is_reversed=True), [heat_map])],
        print_width=PrintWidth.PAGE,
    )


def plot_mean_curves(
    connection: Connection, indicator: str = "pew_si5972", band: str = "B"
) -> Figure:
    by_band = group_rows(correlations.tabulate_mean_curves(connection, indicator), "band")
    table = require_rows(
        by_band.get(band, ResultTable([], [])), f"Too few supernovae have band {band}."
    )
    styles = assign_styles(table["level"])
    curves = [
        Curve(group["phase"], group["mag"], styles[level], name=f"{float(f'{level:.3g}'):g}")
        for level, group in group_rows(table, "level").items()
    ]
    return Figure(
        f"{band} by {indicator}",
        f"The mean light curve at the values of {indicator} in the legend.",
        _PHASE_AXIS,
        [Panel(build_magnitude_axis(f"{band} relative to its peak"), curves)],
        legend_title=Axis(indicator, load_indicator_unit(connection, indicator)).title,
    )


def plot_classes(connection: Connection, scheme: str = "branch") -> Figure:
    # Imported here because scikit-learn takes a second to import.
    from chandlery.fpca_analysis.classification import classify_supernovae

    if scheme not in set(ClassScheme):
        raise ChandleryError(f"There is no scheme {scheme!r}. There are: {', '.join(ClassScheme)}.")
    classification = classify_supernovae(connection, [ClassScheme(scheme)], methods=["plain"])
    groups = group_rows(classification.predictions, "known")
    groups.pop(None, None)
    styles = assign_styles(sorted(groups))
    has_two_axes = classification.predictions["ld2"][0] is not None
    layers = []
    for row_index, (label, style) in enumerate(styles.items()):
        group = groups[label]
        # Two classes have one discriminant: each gets a row, spread so that points stay apart.
        y = group["ld2"] if has_two_axes else row_index + np.linspace(-0.3, 0.3, len(group.rows))
        name = label if has_two_axes else ""
        layers.append(build_supernova_points(group["name"], group["ld1"], y, style, name=name))
    y_axis = (
        Axis("Second linear discriminant")
        if has_two_axes
        else Axis("Spectroscopic class", ticks=build_category_ticks(styles))
    )
    caption = (
        "Cross-validated accuracy {accuracy:.0%} on {n} supernovae; always guessing the largest "
        "class gives {majority_rate:.0%}."
    ).format(**classification.accuracy.to_records()[0])
    return Figure(
        f"{scheme.capitalize()} classes from light curves",
        caption,
        Axis("First linear discriminant"),
        [Panel(y_axis, layers)],
    )
