"""One flux ratio, for every spectrum."""

from sqlalchemy import Connection

from chandlery.db.query import query_table
from chandlery.results.table import ResultTable
from chandlery_pipelines.spectra.grid import find_bin


def list_flux_ratios(
    conn: Connection, x: float, y: float, color_corrected: bool = False
) -> ResultTable:
    for wavelength in (x, y):
        find_bin(wavelength)
    table = query_table(
        conn,
        "SELECT * FROM survey.flux_ratio(:x, :y, :corrected) ORDER BY name, phase, spectrum_id",
        x=float(x),
        y=float(y),
        corrected=color_corrected,
    )
    return ResultTable(table.columns, table.rows, {"phase": "d", "delta_bv": "mag"})
