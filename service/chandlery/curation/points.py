"""Rejection of single photometric points."""

from sqlalchemy import Connection, text

from chandlery.curation.actions import CurationAction
from chandlery.curation.audit_log import CurationNote, record_correction
from chandlery.db.locks import lock_inputs
from chandlery.supernovae.lookup import find_supernova
from chandlery.supernovae.points import POINT_ID_BASE
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lightcurves.band_names import make_band_key
from chandlery_pipelines.readers.common.values import normalize_band_name, parse_time

TIME_TOLERANCE = 0.01
"""Days. It admits an MJD that is rounded to two decimals."""


def reject_point(conn: Connection, note: CurationNote, point_id: int) -> int:
    """Omit the point with this id in ``survey.photometry``, and return the curation id."""
    lock_inputs(conn)
    light_curve_id, line = divmod(int(point_id), POINT_ID_BASE)
    keys = {"light_curve_id": light_curve_id, "line": line}
    query = text("""
        SELECT min(curation_id) FROM store.rejected_point
        WHERE light_curve_id = :light_curve_id AND line = :line
    """)
    if curation_id := conn.scalar(query, keys):
        return curation_id
    query = text("""
        SELECT file_id, alias, name_key, instrument, dataset, band, mjd, flux, line
        FROM store.point
        JOIN store.light_curve USING (light_curve_id)
        JOIN store.reading USING (reading_id)
        JOIN store.alias USING (name_key)
        WHERE light_curve_id = :light_curve_id AND line = :line
    """)
    row = conn.execute(query, keys).first()
    if row is None:
        raise ChandleryError(f"The survey has no point with the point_id {point_id}.")
    details = row._asdict()
    file_id, name = details.pop("file_id"), details.pop("alias")
    return record_correction(
        conn, note, CurationAction.REJECT_POINT, name, details, file_id=file_id
    )


def reject_described_point(
    conn: Connection,
    note: CurationNote,
    point: str | int,
    mjd: str | float | None = None,
    band: str | None = None,
) -> int:
    """Reject ``point``: a point_id, or a supernova's name if ``mjd`` and ``band`` are given."""
    if mjd is not None and band is not None:
        return reject_point(conn, note, _find_point(conn, str(point), parse_time(str(mjd)), band))
    if mjd is None and band is None and str(point).isdecimal():
        return reject_point(conn, note, int(point))
    raise ChandleryError("Give a point_id, or a supernova's name with both mjd and band.")


def _find_point(conn: Connection, name: str, mjd: float, band: str) -> int:
    supernova_id, name = find_supernova(conn, name)
    # Rejected points are included, so that a repeated request does not move on to a neighbor.
    query = text("""
        SELECT point_id, instrument, point.mjd, point.band, public.band AS calibrated_band,
               point.flux
        FROM (
            SELECT point_id, instrument, band, mjd FROM survey.photometry WHERE supernova_id = :id
            UNION
            SELECT point_id, instrument, band, mjd FROM survey.rejected_point
            WHERE supernova_id = :id
        ) AS public
        JOIN store.point ON (light_curve_id, line) = (point_id / :base, point_id % :base)
        WHERE abs(public.mjd - :mjd) <= :tolerance ORDER BY point_id DESC
    """)
    rows = conn.execute(
        query, {"id": supernova_id, "mjd": mjd, "tolerance": TIME_TOLERANCE, "base": POINT_ID_BASE}
    )
    matches = {
        (row.instrument, row.mjd, row.flux): row
        for row in rows
        if {make_band_key(band), make_band_key(normalize_band_name(band, row.instrument))}
        & {make_band_key(row.band), make_band_key(row.calibrated_band)}
    }.values()
    candidates = [row for row in matches if abs(row.mjd - mjd) < 1e-6] or list(matches)
    if not candidates:
        raise ChandleryError(
            f"{name} has no point in band {band} within {TIME_TOLERANCE} d of MJD {mjd}."
        )
    if len(candidates) > 1:
        choices = ", ".join(f"{row.point_id} ({row.instrument}, {row.mjd})" for row in candidates)
        raise ChandleryError(f"Several points match. Give one point_id: {choices}.")
    return candidates[0].point_id
