"""A supernova's data as tables, for download."""

import numpy as np
from sqlalchemy import Connection

from chandlery.db.query import query_table
from chandlery.lightcurves.export import list_rest_photometry
from chandlery.results.table import ResultTable
from chandlery.supernovae.lookup import find_supernova


def load_supernova_tables(conn: Connection, name: str) -> dict[str, ResultTable]:
    """Load the current observations and measurements, by title."""
    supernova_id, name = find_supernova(conn, name)

    def select_rows(view: str, order: str) -> ResultTable:
        statement = f"SELECT * FROM survey.{view} WHERE supernova_id = :id ORDER BY {order}"
        return query_table(conn, statement, id=supernova_id)

    return {
        "Photometry": select_rows("photometry", "mjd, band, point_id"),
        "Rest-frame photometry": list_rest_photometry(conn, name),
        "SALT fits": select_rows("salt_fit", "preferred DESC, instrument"),
        "List of spectra": select_rows("spectrum", "mjd, spectrum_id"),
        "Indicators": select_rows("indicator", "spectrum_id, indicator"),
    }


def load_spectrum_pixels(conn: Connection, name: str, spectrum_id: int | None) -> ResultTable:
    """Tabulate the pixels of a spectrum and its arms, or of all spectra, as in `Survey.spectra`."""
    from chandlery.spectra.export import export_spectra  # specutils is slow to import

    labels = ("spectrum_id", "mjd", "frame")
    rows = []
    for spectrum in export_spectra(conn, name):
        if spectrum_id in (None, spectrum.meta["spectrum_id"], spectrum.meta["joined_to"]):
            flux = spectrum.flux.value
            errors = spectrum.uncertainty.array if spectrum.uncertainty else flux * np.nan
            pixels = {"wave": spectrum.spectral_axis.value, "flux": flux, "flux_err": errors}
            label_cells = [spectrum.meta[label] for label in labels]
            rows += [(*pixel, *label_cells) for pixel in ResultTable.from_columns(pixels).rows]
    units = {"wave": "Angstrom", "mjd": "d"} | dict.fromkeys(
        ("flux", "flux_err"), "erg / (s cm2 Angstrom)"
    )
    return ResultTable(("wave", "flux", "flux_err", *labels), rows, units)
