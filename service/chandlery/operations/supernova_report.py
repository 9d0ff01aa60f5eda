"""A supernova's stored details, with the figures of one light curve and one spectrum."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from chandlery.operations.supernova_detail import (
    SupernovaDetail,
    list_curve_points,
    list_spectrum_indicators,
    load_supernova_detail,
)
from chandlery.plots.figure import Figure
from chandlery.plots.figure_types import try_build_figure
from chandlery.plots.light_curves import list_curve_titles
from chandlery.plots.spectra import find_nearest_to_maximum, list_spectra
from chandlery.results.table import ResultTable


@dataclass(frozen=True, slots=True)
class SupernovaReport:
    detail: SupernovaDetail
    curve_titles: list[str]
    selected_curve: str | None
    curve_figures: list[Figure | str]
    curve_points: ResultTable
    spectra: ResultTable
    selected_spectrum_id: int | None
    """It is not in `spectra` if it has been rejected or replaced since it was requested."""
    sequence_figure: Figure | str
    features_figure: Figure | str
    indicator_table: ResultTable
    """That of the selected spectrum."""

    @property
    def indicators(self) -> dict[str, dict[str, Any]]:
        return {record["indicator"]: record for record in self.indicator_table.to_records()}


def load_supernova_report(
    connection: Connection, name: str, curve: str | None, spectrum_id: int | None
) -> SupernovaReport:
    """Load the report, by default on the preferred curve and the spectrum nearest maximum."""
    detail = load_supernova_detail(connection, name)
    supernova_id = detail.supernova["supernova_id"]
    curve_titles = list_curve_titles(connection, supernova_id)
    spectra = list_spectra(connection, supernova_id)
    if curve not in curve_titles:
        curve = next(iter(curve_titles), None)
    # No other spectrum replaces a requested one, since a repeated correction would then affect it.
    if spectrum_id is None:
        spectrum_id = find_nearest_to_maximum(spectra)
    figure_names = ("light-curve", "rest-light-curve", "cmagic") if curve_titles else ()
    return SupernovaReport(
        detail=detail,
        curve_titles=curve_titles,
        selected_curve=curve,
        curve_figures=[
            try_build_figure(connection, figure, name=name, curve=curve) for figure in figure_names
        ],
        curve_points=list_curve_points(connection, supernova_id, curve),
        spectra=spectra,
        selected_spectrum_id=spectrum_id,
        sequence_figure=try_build_figure(connection, "spectra", name=name),
        features_figure=try_build_figure(connection, "features", name=name, spectrum=spectrum_id),
        indicator_table=list_spectrum_indicators(connection, spectrum_id),
    )
