"""A supernova's light curves with their fits."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from chandlery.config import load_config
from chandlery.db.query import query_table
from chandlery.lightcurves.curves import StoredCurve, load_curves, load_point_ids
from chandlery.lightcurves.salt_fits import StoredFit, load_fits, mark_outliers
from chandlery.lightcurves.salt_models import load_salt_model
from chandlery.plots.elements import build_magnitude_axis, group_rows, require_rows
from chandlery.plots.figure import Axis, Curve, Figure, Layer, LinkKind, Links, Panel, Points
from chandlery.plots.style import BLUE, GREY, INK, Dash, Style, assign_styles
from chandlery.supernovae.lookup import find_supernova
from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.fitting.colors import CMAGIC_COLOR, CMAGIC_PHASES
from chandlery_pipelines.lightcurves.bands import compute_effective_wavelength
from chandlery_pipelines.lightcurves.salt.local_fit import FIT_PHASE_RANGE
from chandlery_pipelines.lightcurves.salt.predict import predict_observed_flux
from chandlery_pipelines.records import ZERO_POINT

_BAND_OFFSET_MAG = 0.7
"""The vertical offset between bands, which keeps their curves from overlapping."""
_HEIGHT = 1.25
_MJD_AXIS = Axis("MJD", "days")
_OUTLIER_STYLE = Style(INK, is_open=True, size=2)
_CURVE_CONDITION = "supernova_id = :id AND btrim(instrument || ' ' || dataset) = :curve"


def list_curve_titles(connection: Connection, supernova_id: int) -> list[str]:
    """List the supernova's light curves, starting with that of the preferred fit."""
    table = query_table(
        connection,
        """
        SELECT btrim(instrument || ' ' || dataset) AS title
        FROM (SELECT DISTINCT instrument, dataset FROM survey.photometry WHERE supernova_id = :id) c
        LEFT JOIN (SELECT * FROM survey.salt_fit WHERE supernova_id = :id) f
        USING (instrument, dataset)
        ORDER BY preferred DESC NULLS LAST, mb_err, title
        """,
        id=supernova_id,
    )
    return table["title"]


def _resolve_curve(connection: Connection, name: str, curve: str | None) -> tuple[int, str]:
    supernova_id, name = find_supernova(connection, name)
    titles = list_curve_titles(connection, supernova_id)
    if not titles:
        raise CannotDerive(f"{name} has no photometry.")
    if curve not in (None, *titles):
        raise CannotDerive(f"{name} has no light curve {curve}. It has {', '.join(titles)}.")
    return supernova_id, curve or titles[0]


def plot_salt_fit(connection: Connection, name: str, curve: str | None = None) -> Figure:
    supernova_id, title = _resolve_curve(connection, name, curve)
    stored_curve = next(
        c for c in load_curves(connection, [supernova_id]).curves if c.title == title
    )
    if not stored_curve.curve.detected.any():
        raise CannotDerive(f"{title} has no calibrated detections.")
    fits = load_fits(connection, [supernova_id]).get(supernova_id, [])
    fit = next(
        (
            f
            for f in fits
            if (f.instrument, f.dataset) == (stored_curve.instrument, stored_curve.dataset)
        ),
        None,
    )
    caption = "Points with S/N of 3 or more, shifted by the amounts in the legend. "
    caption += "Lines are the SALT fit, dotted in bands that it does not use." if fit else ""
    layers = _build_observed_layers(connection, supernova_id, stored_curve, fit)
    return Figure(
        f"Light curve from {title}",
        caption,
        replace(_MJD_AXIS, limits=_compute_mjd_range(fit, -22, 75) if fit else None),
        [Panel(build_magnitude_axis("AB magnitude + offset"), layers)],
        height=_HEIGHT,
    )


def _build_observed_layers(
    connection: Connection, supernova_id: int, stored_curve: StoredCurve, fit: StoredFit | None
) -> list[Layer]:
    curve = stored_curve.curve.select_points(stored_curve.curve.detected)
    point_ids = load_point_ids(connection, stored_curve)[stored_curve.curve.detected]
    blue_to_red = np.argsort([compute_effective_wavelength(band) for band in curve.bands]).tolist()
    fitted_bands = query_table(
        connection,
        f"SELECT unnest(bands) AS band FROM survey.salt_fit WHERE {_CURVE_CONDITION}",
        id=supernova_id,
        curve=stored_curve.title,
    )["band"]
    peaks = [
        _to_magnitude(curve.flux[curve.band == index]).min() for index in range(len(curve.bands))
    ]
    dust = load_config(connection).dust
    shifted_mags = _to_magnitude(curve.flux)
    mag_errs = 2.5 / np.log(10) * curve.flux_err / curve.flux

    def build_points(mask: Bools, style: Style, label: str, y_err: Floats | None = None) -> Points:
        tooltips = [
            f"{curve.bands[index].name}, MJD {mjd:.2f}"
            for index, mjd in zip(curve.band[mask], curve.mjd[mask], strict=True)
        ]
        links = Links(LinkKind.POINT, point_ids[mask].tolist())
        x, y = curve.mjd[mask], shifted_mags[mask]
        return Points(x, y, style, name=label, y_err=y_err, tooltips=tooltips, links=links)

    layers: list[Layer] = []
    for position, (index, style) in enumerate(assign_styles(blue_to_red).items()):
        band, mask = curve.bands[index], curve.band == index
        offset = round(peaks[blue_to_red[0]] - peaks[index] - _BAND_OFFSET_MAG * position, 1)
        label = _format_band_label(band.name, offset)
        shifted_mags[mask] += offset
        layers.append(build_points(mask, style, label, mag_errs[mask]))
        if fit:
            mjd = np.linspace(*_compute_mjd_range(fit, *FIT_PHASE_RANGE), 90)
            flux = predict_observed_flux(
                load_salt_model(connection, fit.model_digest), fit.params, band, mjd, dust
            )
            dash = Dash.SOLID if band.name in fitted_bands else Dash.DOTTED
            line_style = Style(style.color, dash=dash, size=0.8)
            layers.append(Curve(mjd, _to_magnitude(flux) + offset, line_style, group=label))
    if fit and fit.n_outliers:
        mask = mark_outliers(connection, supernova_id, fit, curve)
        layers.append(build_points(mask, _OUTLIER_STYLE, "rejected"))
    return layers


def _format_band_label(band: str, offset: float) -> str:
    return f"{band} {'+' if offset > 0 else '−'} {abs(offset):.1f}" if offset else band


def _compute_mjd_range(
    fit: StoredFit, first_phase: float, last_phase: float
) -> tuple[float, float]:
    t0, stretch = fit.params.t0, 1 + fit.params.z_helio
    return t0 + first_phase * stretch, t0 + last_phase * stretch


def _to_magnitude(flux: Floats) -> Floats:
    return ZERO_POINT - 2.5 * np.log10(np.where(flux > 0, flux, np.nan))


def plot_fpca_fit(connection: Connection, name: str, curve: str | None = None) -> Figure:
    supernova_id, title = _resolve_curve(connection, name, curve)
    measured, fitted = (
        query_table(
            connection,
            f"""
            SELECT * FROM survey.{view} WHERE {_CURVE_CONDITION} AND phase BETWEEN -20 AND 65
            ORDER BY strpos('BVRI', band), mjd
            """,
            id=supernova_id,
            curve=title,
        )
        for view in ("rest_photometry", "fpca_curve")
    )
    require_rows(measured, "Rest-frame magnitudes need a SALT fit.")
    curves, styles = group_rows(fitted, "band"), assign_styles("BVRI")
    layers: list[Layer] = []
    for band, group in group_rows(measured, "band").items():
        offset, style = -_BAND_OFFSET_MAG * "BVRI".index(band), styles[band]
        label = _format_band_label(band, offset)
        mags = np.array(group["mag"]) + offset
        layers.append(Points(group["mjd"], mags, style, name=label, y_err=group["mag_err"]))
        if band in curves:
            mags = np.array(curves[band]["mag"]) + offset
            layers.append(
                Curve(curves[band]["mjd"], mags, Style(style.color, size=0.8), group=label)
            )
    caption = (
        "Corrected for redshift and Galactic dust. Lines are the FPCA fits, where there are any."
    )
    panel = Panel(build_magnitude_axis("Rest-frame Vega magnitude + offset"), layers)
    return Figure("Rest-frame BVRI", caption, _MJD_AXIS, [panel], height=_HEIGHT)


def plot_cmagic(connection: Connection, name: str, curve: str | None = None) -> Figure:
    supernova_id, title = _resolve_curve(connection, name, curve)
    nights, fits = (
        query_table(
            connection,
            f"SELECT * FROM survey.{view} WHERE {_CURVE_CONDITION}",
            id=supernova_id,
            curve=title,
        )
        for view in ("cmagic_point", "cmagic")
    )
    require_rows(nights, "The color-magnitude diagram needs FPCA fits in B and V.")
    phase, color, color_err, b, b_err = (
        np.array(nights[column]) for column in ("phase", "b_v", "b_v_err", "b", "b_err")
    )
    in_range = (phase >= CMAGIC_PHASES[0]) & (phase <= CMAGIC_PHASES[1])
    layers: list[Layer] = [
        Points(
            color[mask],
            b[mask],
            style,
            name=label,
            x_err=color_err[mask],
            y_err=b_err[mask],
            tooltips=[f"{p:+.1f} d" for p in phase[mask]],
        )
        for label, mask, style in (
            ("{:+g} to {:+g} d".format(*CMAGIC_PHASES), in_range, Style(BLUE)),
            ("other phases", ~in_range, Style(GREY, is_open=True)),
        )
    ]
    (fit,) = fits.to_records()
    caption = fit["reason"]
    if fit["slope"] is not None:
        color_range = np.array([color[in_range].min() - 0.1, color[in_range].max() + 0.1])
        fitted_b = fit["b_bv"] + fit["slope"] * (color_range - CMAGIC_COLOR)
        layers.append(Curve(color_range, fitted_b, Style(INK), name="fit"))
        caption = "Slope {slope:.2f} ± {slope_err:.2f}; B = {b_bv:.2f} at B-V = 0.6.".format(**fit)
    panel = Panel(build_magnitude_axis("B"), layers)
    return Figure("CMAGIC", caption, Axis("B − V", "mag"), [panel])
