"""The figures of a run's scores. They are built from plain tables, with no database."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from chandlery.plots.elements import build_category_ticks, build_supernova_points, group_rows
from chandlery.plots.figure import (
    Axis,
    Curve,
    Figure,
    HeatMap,
    HorizontalLine,
    Layer,
    LinkKind,
    Links,
    Panel,
    Points,
)
from chandlery.plots.style import BLUE, INK, ORANGE, Dash, Marker, Style, assign_styles
from chandlery.ranking.request import ModelSelection, RunType
from chandlery.results.table import ResultTable
from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.ranking.models import parse_model
from chandlery_pipelines.ranking.settings import Settings

SELECTION_CAVEAT = (
    "If a model was chosen for its score on these supernovae, new ones will scatter more."
)

_MAX_ERROR_BAR_COUNT = 12


def describe_validation(settings: Settings) -> str:
    """Return the adjective for scores and residuals that do not allow for selection."""
    return "In-sample" if settings.in_sample else "Cross-validated"


def has_nested_score(family: Mapping[str, Any], selection: ModelSelection) -> bool:
    """Return whether the run itself chose the family's winner, and cross-validated that choice.

    A named model has a stored nested score too, but it only repeats the model's own score.
    """
    model = parse_model(family["family"])
    is_searched = selection.run_type is RunType.RANK and (
        model.is_family or model.has_spectrum_term
    )
    return is_searched and family["nested_wrms"] is not None


def build_selection_figure(families: ResultTable, selection: ModelSelection) -> Figure:
    """Plot the WRMS of each of ``families``, which are rows of ``survey.run_family``."""
    groups = group_rows(families, "is_standard")
    (standard,), scanned = groups[True].to_records(), groups.get(False, groups[True])
    rows = np.arange(len(scanned.rows), dtype=float)
    is_nested = np.array([has_nested_score(family, selection) for family in scanned.to_records()])
    own_scores = Points(
        scanned["wrms"],
        rows + 0.12 * is_nested,
        Style(ORANGE, Marker.DIAMOND, is_open=True, size=1.2),
        name="the model's own score",
        x_err=scanned["wrms_err"],
        tooltips=[winner or "" for winner in scanned["winner"]],
    )
    layers: list[Layer] = [own_scores]
    title, caption = "Scatter of each model", SELECTION_CAVEAT
    if is_nested.any():
        nested_scores = Points(
            np.where(is_nested, np.array(scanned["nested_wrms"], float), np.nan),
            rows - 0.12,
            Style(BLUE, size=1.2),
            name="after selection (nested)",
            x_err=scanned["nested_wrms_err"],
        )
        layers.insert(0, nested_scores)
        title = "The cost of choosing"
        caption = "A family beats the standard model only if its nested figure is left of the line."
    limits = -0.5, len(rows) - 0.5
    style = Style(INK, dash=Dash.DASHED)
    layers.append(Curve([standard["wrms"]] * 2, limits, style, name=standard["family"]))
    y_axis = Axis(limits=limits, is_reversed=True, ticks=build_category_ticks(scanned["family"]))
    x_axis = Axis(f"{describe_validation(selection.settings)} WRMS", "mag")
    height = max(0.8, 0.3 + 0.1 * len(rows))
    return Figure(title, caption, x_axis, [Panel(y_axis, layers)], height=height)


def build_wrms_map(ratios: ResultTable) -> Figure:
    """Plot the WRMS of one family's ``ratios``, as ``load_ratio_map`` returns them."""
    wrms = np.array(ratios["wrms"], float).round(4)
    low, high = np.nanpercentile(wrms, [0, 60])
    color_axis = Axis("WRMS", "mag", limits=(low, high), is_reversed=True)
    caption = "Brighter is better; the worst 40% share one color, and white has no score."
    return _build_ratio_map("WRMS", caption, ratios, wrms, color_axis)


def build_pearson_map(ratios: ResultTable) -> Figure:
    """Plot Pearson's r of one family's ``ratios``, as ``load_ratio_map`` returns them."""
    abs_pearson = np.abs(np.array(ratios["pearson"], float)).round(4)
    low, high = np.nanpercentile(abs_pearson, [5, 100])
    caption = "Pearson's r between each model's correction and the uncorrected Hubble residuals."
    color_axis = Axis("Pearson's |r|", limits=(low, high))
    return _build_ratio_map("Correlation", caption, ratios, abs_pearson, color_axis)


def _build_ratio_map(
    quantity: str, caption: str, ratios: ResultTable, values: Floats, color_axis: Axis
) -> Figure:
    bins, (x, y) = np.unique([ratios["x_wave"], ratios["y_wave"]], return_inverse=True)
    z = np.full((len(bins), len(bins)), np.nan)
    z[y, x] = values
    template = ratios["model"][0].rsplit("_", 2)[0] + "_{x}_{y}"
    heat_map = HeatMap(bins, bins, z, color_axis, model_template=template)
    return Figure(
        f"{quantity} of each ratio in {ratios['family'][0]}",
        caption,
        Axis("Wavelength of numerator", "Å"),
        [Panel(Axis("Wavelength of denominator", "Å"), [heat_map])],
    )


def build_history_figure(scores: ResultTable, selection: ModelSelection) -> Figure:
    """Plot ``scores``: rows of ``survey.run_family``, with the ``n`` of each run."""
    styles = assign_styles(scores["family"])
    layers = []
    for family, group in group_rows(scores, "family").items():
        runs = sorted(group.to_records(), key=lambda run: (run["n"], run["run_id"]))
        is_nested = any(has_nested_score(run, selection) for run in runs)
        column = "nested_wrms" if is_nested else "wrms"
        layers.append(
            Points(
                [run["n"] for run in runs],
                [run[column] for run in runs],
                styles[family],
                name=f"{family} (nested)" if is_nested else family,
                y_err=[run[f"{column}_err"] for run in runs],
                is_connected=True,
                tooltips=[f"run {run['run_id']}" for run in runs],
                links=Links(LinkKind.RUN, [run["run_id"] for run in runs]),
            )
        )
    caption = "This run and earlier ones with the same cuts and settings."
    if not any(has_nested_score(run, selection) for run in scores.to_records()):
        caption += f" {SELECTION_CAVEAT}"
    x_axis = Axis("Number of supernovae", limits=(0, 1.1 * max(scores["n"])))
    y_axis = Axis(f"{describe_validation(selection.settings)} WRMS", "mag")
    return Figure("As the sample grew", caption, x_axis, [Panel(y_axis, layers)])


def build_forward_figure(scores: ResultTable) -> Figure:
    """Plot the running WRMS and Δ in ``scores``, as ``list_running_scores`` returns them."""
    styles = assign_styles(scores["family"])
    wrms_layers: list[Layer] = []
    delta_layers: list[Layer] = []
    for family, group in group_rows(scores, "family").items():
        names, style = group["name"], replace(styles[family], size=0.8)
        x = np.array(group["arrival"])
        wrms_layers.append(
            build_supernova_points(
                names,
                x,
                group["wrms"],
                style,
                name=family,
                y_err=_thin_errors(group["wrms_err"]),
                is_connected=True,
            )
        )
        delta = np.array(group["delta"], float)
        if (mask := np.isfinite(delta)).any():
            errors = _thin_errors(np.array(group["delta_err"], float)[mask].tolist())
            scored_names = np.array(names)[mask].tolist()
            delta_layers.append(
                build_supernova_points(
                    scored_names, x[mask], delta[mask], style, y_err=errors, is_connected=True
                )
            )
    panels = [Panel(Axis("Running WRMS", "mag"), wrms_layers)]
    caption = "The frozen winners, on supernovae that arrived after they were chosen; bars are 1σ."
    if delta_layers:
        panels.append(Panel(Axis("Running Δ", "mag"), [*delta_layers, HorizontalLine(0)]))
        caption += " Δ is the intrinsic prediction error less the standard model's."
    x_axis = Axis("Supernovae since the run", limits=(0, 1.03 * max(5, *scores["arrival"]) + 1))
    caption = " ".join([caption, *scores.notes])
    return Figure("Forward record", caption, x_axis, panels, height=0.6 + 0.4 * len(panels))


def _thin_errors(errors: list[float]) -> Floats:
    """Keep evenly spaced ``errors``, always with the last: running errors change slowly."""
    step = -(-len(errors) // _MAX_ERROR_BAR_COUNT)
    return np.where(np.arange(len(errors))[::-1] % step == 0, errors, np.nan)
