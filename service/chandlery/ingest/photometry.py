"""Storing the light curves and points of readings."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from sqlalchemy import Connection, select, text

from chandlery.db.bulk import copy_rows, fetch_rows, insert_returning_ids
from chandlery.ingest.tables import LightCurveRow, PointRow
from chandlery_pipelines.lightcurves.band_names import get_usual_system
from chandlery_pipelines.names import make_instrument_key, make_name_key
from chandlery_pipelines.records import Photometry, Reading

_POINT_COLUMNS = ("band", "mjd", "flux", "flux_err", "mag_system", "is_limit")


def store_photometry(conn: Connection, readings: Mapping[int, Reading]) -> None:
    """Store the photometry of ``readings``, which are keyed by ``reading_id``."""
    curves = [(id_, curve) for id_, reading in readings.items() for curve in reading.photometry]
    if not curves:
        return
    # "KAIT" and "kait" must not make two light curves, so the first spelling stored is reused.
    stored_names = conn.scalars(select(LightCurveRow.instrument).distinct()).all()
    new_names = [curve.instrument for _, curve in reversed(curves)]
    spellings = {make_instrument_key(name): name for name in (*new_names, *stored_names)}
    records = [
        {
            "reading_id": reading_id,
            "name_key": make_name_key(curve.name),
            "instrument": spellings[make_instrument_key(curve.instrument)],
            "dataset": curve.dataset,
            "bare_bands": _find_bare_bands(curve),
        }
        for reading_id, curve in curves
    ]
    curve_ids = insert_returning_ids(conn, LightCurveRow, records)
    points = (
        (curve_id, line, *point)
        for curve_id, (_, curve) in zip(curve_ids, curves, strict=True)
        for line, point in enumerate(_iter_points(curve))
    )
    copy_rows(conn, PointRow, ("light_curve_id", "line", *_POINT_COLUMNS), points)


def has_same_photometry(conn: Connection, reading_id: int, reading: Reading) -> bool:
    """Whether the points stored for ``reading_id`` equal those of ``reading``."""
    query = f"""
        SELECT instrument, name_key, dataset, bare_bands, {", ".join(_POINT_COLUMNS)}
        FROM store.light_curve JOIN store.point USING (light_curve_id)
        WHERE reading_id = :reading_id ORDER BY light_curve_id, line
    """
    stored_points = [
        (make_instrument_key(instrument), *columns)
        for instrument, *columns in fetch_rows(conn, query, reading_id=reading_id)
    ]
    points: list[tuple[object, ...]] = []
    for curve in reading.photometry:
        keys = make_instrument_key(curve.instrument), make_name_key(curve.name), curve.dataset
        bare_bands = _find_bare_bands(curve)
        points += [(*keys, bare_bands, *point) for point in _iter_points(curve)]
    return points == stored_points


def delete_photometry(conn: Connection, reading_ids: Sequence[int]) -> None:
    statement = text("""
        WITH deleted AS (
            DELETE FROM store.light_curve WHERE reading_id = ANY(:ids) RETURNING light_curve_id)
        DELETE FROM store.point WHERE light_curve_id IN (TABLE deleted)
    """)
    conn.execute(statement, {"ids": reading_ids})


def _find_bare_bands(curve: Photometry) -> list[str]:
    """List the bands that have no usual magnitude system, and points that name none.

    An SNANA letter is never bare: its calibration declares its system.
    """
    bands = () if curve.coded_bands else set(curve.band[curve.mag_system == ""].tolist())
    return sorted(band for band in bands if get_usual_system(band) is None)


def _iter_points(curve: Photometry) -> Iterator[tuple[object, ...]]:
    return zip(
        curve.band.tolist(),
        curve.mjd.tolist(),
        curve.flux.tolist(),
        np.ma.masked_invalid(curve.flux_err).tolist(),
        [system or None for system in curve.mag_system.tolist()],
        curve.is_limit.tolist(),
        strict=True,
    )
