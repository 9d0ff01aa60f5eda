"""A supernova's spectra, and the features measured on them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from chandlery.config import load_config
from chandlery.db.query import query_table
from chandlery.plots.elements import WAVELENGTH_AXIS
from chandlery.plots.figure import Annotation, Axis, Curve, Figure, Layer, Panel, Points, PrintWidth
from chandlery.plots.style import BLUE, INK, RED, Dash, Marker, Style
from chandlery.results.table import ResultTable
from chandlery.spectra.observations import Observation, load_observations
from chandlery.supernovae.lookup import find_supernova, load_supernovae
from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lines.features import FEATURES
from chandlery_pipelines.spectra.prepare import RestSpectrum

_MAX_STACKED_SPECTRA = 10
_STACK_OFFSET = 0.75
"""In units of each spectrum's peak."""
_CONTINUUM_STYLE, _CURATED_STYLE = Style(BLUE, size=0.9), Style(RED, dash=Dash.DASHED, size=0.9)


def list_spectra(connection: Connection, supernova_id: int) -> ResultTable:
    """List the supernova's spectra by MJD, omitting arms that are joined to another."""
    return query_table(
        connection,
        """
        SELECT spectrum_id, file_name, instrument, mjd, phase, snr, delta_bv, flags
        FROM survey.spectrum WHERE supernova_id = :id AND joined_to IS NULL
        ORDER BY mjd, spectrum_id
        """,
        id=supernova_id,
    )


def find_nearest_to_maximum(spectra: ResultTable) -> int | None:
    by_phase = sorted(spectra.to_records(), key=lambda spectrum: abs(spectrum["phase"] or 0))
    return by_phase[0]["spectrum_id"] if by_phase else None


def _load_spectra(connection: Connection, name: str) -> tuple[ResultTable, dict[int, Observation]]:
    supernova_id, name = find_supernova(connection, name)
    observations = load_observations(
        connection, load_supernovae(connection, [supernova_id]), load_config(connection)
    )
    if not observations:
        raise CannotDerive(f"{name} has no spectra.")
    return list_spectra(connection, supernova_id), {item.spectrum_id: item for item in observations}


def plot_sequence(connection: Connection, name: str) -> Figure:
    spectra, observations = _load_spectra(connection, name)
    records = [record for record in spectra.to_records() if record["spectrum_id"] in observations]
    indices = (
        np.linspace(0, len(records) - 1, min(len(records), _MAX_STACKED_SPECTRA))
        .round()
        .astype(int)
    )
    curves: list[Curve] = []
    annotations = []
    for record in (records[index] for index in indices):
        with suppress(CannotDerive):
            wave, flux = _downsample_spectrum(
                observations[record["spectrum_id"]].load_spectrum(connection, require_dust=False),
                500,
            )
            shifted_flux = flux / np.nanpercentile(flux, 97) - _STACK_OFFSET * len(curves)
            label = (
                f"MJD {record['mjd']:.0f}"
                if record["phase"] is None
                else f"{record['phase']:+.1f} d".replace("-", "−")
            )
            curves.append(Curve(wave, shifted_flux, Style((BLUE, INK)[len(curves) % 2], size=0.7)))
            annotations.append(Annotation(label, wave[-1], np.nanmedian(shifted_flux[-30:])))
    if not curves:
        raise CannotDerive("The spectra cannot be put in the rest frame yet: see the problems.")
    first, last = min(curve.x[0] for curve in curves), max(curve.x[-1] for curve in curves)
    label_width = 0.026 * (last - first) * max(len(label.text) for label in annotations)
    y_limits = 0.55 - _STACK_OFFSET * len(curves), max(1.25, np.nanmax(curves[0].y).clip(max=2))
    y_axis = Axis("Normalized flux + offset", limits=y_limits, ticks={})
    return Figure(
        "Spectral sequence",
        f"{len(curves)} of {len(records)} spectra, per unit wavelength and scaled to their peaks.",
        replace(WAVELENGTH_AXIS, limits=(first - 100, last + label_width)),
        [Panel(y_axis, [*curves, *annotations])],
        height=max(1, 0.14 * len(curves)),
    )


def plot_features(connection: Connection, name: str, spectrum: int | None = None) -> Figure:
    spectra, observations = _load_spectra(connection, name)
    observation = observations.get(spectrum or find_nearest_to_maximum(spectra) or 0)
    if observation is None:
        raise CannotDerive(f"{name} has no spectrum {spectrum}.")
    wave, flux = _downsample_spectrum(
        observation.load_spectrum(connection, require_dust=False), 1500
    )
    scale = np.nanpercentile(flux, 99)
    layers: list[Layer] = [Curve(wave, flux / scale, Style(INK, size=0.6))]
    features = query_table(
        connection,
        "SELECT * FROM survey.feature WHERE spectrum_id = :id",
        id=observation.spectrum_id,
    ).to_records()
    for feature in features:
        ends = [feature["blue_wave"], feature["red_wave"]]
        heights = [feature["blue_flux"] / scale, feature["red_flux"] / scale]
        style = _CURATED_STYLE if feature["curated"] else _CONTINUUM_STYLE
        layers.append(Points(ends, heights, style, is_connected=True))
        if (definition := FEATURES[feature["feature"]]).has_pew:
            layers.append(
                Annotation(definition.label, sum(ends) / 2, max(heights), is_vertical=True)
            )
    minima = [feature for feature in features if feature["min_wave"] is not None]
    layers.append(
        Points(
            [feature["min_wave"] for feature in minima],
            [feature["min_flux"] / scale for feature in minima],
            Style(RED, Marker.TRIANGLE_UP, size=1.3),
            tooltips=[FEATURES[feature["feature"]].label for feature in minima],
        )
    )
    return Figure(
        f"Features of {observation.file_name}",
        "Lines are pseudo-continua, dashed where a curator set the ends. Triangles are minima.",
        WAVELENGTH_AXIS,
        [Panel(Axis("Normalized flux per unit wavelength", limits=(-0.03, 1.6)), layers)],
        print_width=PrintWidth.PAGE,
    )


def _downsample_spectrum(spectrum: RestSpectrum, max_bins: int) -> tuple[Floats, Floats]:
    """Average the flux in up to ``max_bins`` equal bins. An empty bin is NaN, drawn as a gap."""
    edges = np.linspace(
        spectrum.wave[0], spectrum.wave[-1], min(max_bins, len(spectrum.wave) // 2) + 1
    )
    counts, _ = np.histogram(spectrum.wave, edges)
    sums, _ = np.histogram(spectrum.wave, edges, weights=spectrum.flux)
    return ((edges[1:] + edges[:-1]) / 2).round(1), sums / np.where(counts, counts, np.nan)
