"""A supernova's photometry as tables: observed, in sncosmo's format, and in the rest frame."""

import numpy as np
from astropy.table import Table
from sqlalchemy import Connection, text

from chandlery.db.query import query_table
from chandlery.lightcurves.bands import compute_band_digest
from chandlery.lightcurves.curves import load_curves
from chandlery.results.table import ResultTable
from chandlery.supernovae.lookup import find_supernova
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lightcurves.curve import concatenate_curves
from chandlery_pipelines.records import ZERO_POINT, Band

_TRIM_LEVEL = 1e-3
"""Of the peak, as for sncosmo's own bands: it drops a band whose tail exceeds the model."""
_BUILTIN_BANDS_QUERY = "SELECT band FROM survey.band GROUP BY 1 HAVING bool_and(source = 'sncosmo')"


def build_sncosmo_table(conn: Connection, name: str, instrument: str | None = None) -> Table:
    supernova_id, name = find_supernova(conn, name)
    stored_curves = load_curves(conn, [supernova_id]).curves
    selected_curves = [
        stored for stored in stored_curves if instrument in (None, stored.instrument)
    ]
    if not selected_curves:
        source = f" from {instrument}" if instrument else ""
        instruments = ", ".join(sorted({stored.instrument for stored in stored_curves}))
        hint = f" It has some from {instruments}." if instruments else ""
        raise ChandleryError(f"{name} has no photometry{source}.{hint}")

    curve = concatenate_curves([stored.curve for stored in selected_curves])
    builtin_names = set(conn.scalars(text(_BUILTIN_BANDS_QUERY)))
    labels = np.array(
        [_register_band(band, band.name in builtin_names) for band in curve.bands], dtype=str
    )
    point_counts = [stored.curve.mjd.size for stored in selected_curves]
    table = Table(
        {
            "time": curve.mjd,
            "band": labels[curve.band],
            "flux": curve.flux,
            "fluxerr": curve.flux_err,
            "zp": np.full(curve.mjd.size, ZERO_POINT),
            "zpsys": np.full(curve.mjd.size, "ab"),
            "instrument": np.repeat(
                [stored.instrument for stored in selected_curves], point_counts
            ),
        },
        units={"time": "d"},
    )
    statement = "SELECT name, z_helio AS z, mw_ebv AS mwebv FROM survey.supernova"
    properties = conn.execute(text(f"{statement} WHERE supernova_id = :id"), {"id": supernova_id})
    table.meta.update(properties.mappings().one())
    table.meta["comments"] = [
        f"{stored.title} band {band} is left out: {reason}."
        for stored in selected_curves
        for band, reason in stored.unused_bands.items()
    ]
    table.sort("time", kind="stable")
    return table


def _register_band(band: Band, is_builtin: bool) -> str:
    """Register ``band`` with sncosmo under a name unique to its curve, and return the name."""
    import sncosmo  # slow to import

    label = band.name if is_builtin else f"{band.name}@{compute_band_digest(band)[:4]}"
    trim_level = None if is_builtin else _TRIM_LEVEL
    curve = sncosmo.Bandpass(band.wave, band.throughput, name=label, trim_level=trim_level)
    sncosmo.register(curve, force=True)
    return label


def list_rest_photometry(conn: Connection, name: str) -> ResultTable:
    supernova_id, _ = find_supernova(conn, name)
    statement = "SELECT * FROM survey.rest_photometry WHERE supernova_id = :id ORDER BY mjd, band"
    return query_table(conn, statement, id=supernova_id)
