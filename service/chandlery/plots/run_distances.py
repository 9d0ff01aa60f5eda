"""The figures of one model's distances. They are built from plain tables, with no database."""

from dataclasses import dataclass

import numpy as np

from chandlery.plots.elements import WAVELENGTH_AXIS, build_magnitude_axis, build_supernova_points
from chandlery.plots.figure import (
    Axis,
    Curve,
    ErrorBand,
    Figure,
    HorizontalLine,
    Layer,
    Panel,
    Scale,
)
from chandlery.plots.run_scores import SELECTION_CAVEAT, describe_validation
from chandlery.plots.style import BLUE, GREY, INK, ORANGE, Dash, Marker, Style
from chandlery.results.table import ResultTable
from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.ranking.cosmology import (
    compute_distance_modulus,
    compute_redshift_variance,
)
from chandlery_pipelines.ranking.settings import Settings

_ERROR_BAR_CAPTION = "Bars are the errors from mB and the redshift alone."


@dataclass(frozen=True, slots=True)
class ModelResiduals:
    model: str
    table: ResultTable
    """With the columns name, mu, residual and residual_err."""
    z: list[float]
    """For each row, the redshift that its residual refers to."""


def build_hubble_figure(residuals: ModelResiduals, settings: Settings) -> Figure:
    table, grid = residuals.table, _build_redshift_grid(residuals)
    layers: list[Layer] = [
        build_supernova_points(
            table["name"],
            residuals.z,
            table["mu"],
            Style(BLUE),
            name=residuals.model,
            y_err=table["residual_err"],
        ),
        Curve(
            grid,
            compute_distance_modulus(grid, settings.omega_m, settings.h0),
            Style(INK, size=0.8),
            name="flat ΛCDM",
        ),
    ]
    caption = (
        f"{describe_validation(settings)} distances, and the cosmology with Ωm = "
        f"{settings.omega_m:g} and H0 = {settings.h0:g} km/s/Mpc. {_ERROR_BAR_CAPTION}"
    )
    panel = Panel(Axis("Distance modulus", "mag"), layers)
    return Figure("Hubble diagram", caption, _build_redshift_axis(grid, settings), [panel])


def build_residual_figure(
    residuals: ModelResiduals, standard: ModelResiduals, settings: Settings
) -> Figure:
    table, grid = residuals.table, _build_redshift_grid(residuals)
    layers: list[Layer] = [
        build_supernova_points(
            table["name"],
            residuals.z,
            table["residual"],
            Style(BLUE),
            name=residuals.model,
            y_err=table["residual_err"],
        )
    ]
    if standard.model != residuals.model:
        style = Style(ORANGE, Marker.DIAMOND, is_open=True)
        layers.append(
            build_supernova_points(
                standard.table["name"],
                standard.z,
                standard.table["residual"],
                style,
                name=standard.model,
            )
        )
    scatter = np.sqrt(compute_redshift_variance(grid, settings.v_pec))
    layers += [Curve(grid, sign * scatter, Style(GREY, dash=Dash.DOTTED)) for sign in (-1, 1)]
    caption = (
        f"Dotted lines are the scatter that {settings.v_pec:g} km/s of peculiar velocity gives. "
        f"{_ERROR_BAR_CAPTION} {SELECTION_CAVEAT}"
    )
    y_axis = build_magnitude_axis(f"{describe_validation(settings)} residual")
    panel = Panel(y_axis, [*layers, HorizontalLine(0)])
    return Figure("Hubble residuals", caption, _build_redshift_axis(grid, settings), [panel])


def _build_redshift_grid(residuals: ModelResiduals) -> Floats:
    return np.geomspace(0.95 * min(residuals.z), 1.05 * max(residuals.z), 50)


def _build_redshift_axis(grid: Floats, settings: Settings) -> Axis:
    """Build a logarithmic axis with the densest round ticks whose labels stay apart."""
    decade_count = np.log10(grid[-1] / grid[0])
    mantissas = (
        range(1, 10) if decade_count < 0.5
        else (1, 2, 3, 5, 7) if decade_count < 1.2
        else (1, 2, 5) if decade_count < 2.2
        else (1,)
    )  # fmt: skip
    candidates = [mantissa * 10.0**power for power in range(-4, 1) for mantissa in mantissas]
    ticks = {z: f"{z:g}" for z in candidates if grid[0] <= z <= grid[-1]}
    is_corrected = settings.correct_velocities
    label = "Redshift corrected for peculiar velocity" if is_corrected else "CMB-frame redshift"
    if len(ticks) < 2:
        return Axis(label)
    return Axis(label, scale=Scale.LOG, ticks=ticks)


def build_predictor_figure(
    model: str, candidate: ResultTable, standard: ResultTable, x_axis: Axis
) -> Figure:
    """Plot the ``standard`` model's residuals against the column predictor of ``candidate``."""
    residual_by_name = dict(zip(standard["name"], standard["residual"], strict=True))
    names = candidate["name"]
    points = build_supernova_points(
        names,
        candidate["predictor"],
        [residual_by_name.get(name) for name in names],
        Style(BLUE),
        y_err=candidate["residual_err"],
    )
    caption = (
        f"A trend here is information that {model} uses and the standard model lacks. "
        f"{_ERROR_BAR_CAPTION}"
    )
    panel = Panel(build_magnitude_axis("Standard model's residual"), [points, HorizontalLine(0)])
    return Figure("What the predictor adds", caption, x_axis, [panel])


def build_weight_figure(weights: ResultTable) -> Figure:
    """Plot ``weights``, which are one family's rows of ``survey.spectrum_weight``."""
    wavelength, weight, error = (
        np.array(weights[key], float) for key in ("wavelength", "weight", "weight_err")
    )
    layers: list[Layer] = [
        ErrorBand(wavelength, weight, error, BLUE),
        HorizontalLine(0),
        Curve(wavelength, weight, Style(BLUE), name=weights["family"][0]),
    ]
    caption = (
        "Where the weight is positive, a supernova with more flux than its phase, x1 and c predict "
        "is more luminous. The band is ±1σ, and neighboring bins are correlated."
    )
    panel = Panel(Axis("Weight", "mag per unit of ln flux"), layers)
    return Figure("Weights of the spectrum", caption, WAVELENGTH_AXIS, [panel])
