"""Selection of the current photometric points: those not refused, superseded or rejected."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, text

from chandlery_pipelines.lightcurves.band_names import BAND_ALIASES, make_band_key

POINT_ID_BASE = 10**8
"""A ``point_id`` is ``light_curve_id * POINT_ID_BASE + line``."""
SQL_CONSTANTS = {"point_id_base": POINT_ID_BASE}

_BAND_KEYS = json.dumps({label: make_band_key(label) for label in BAND_ALIASES})
"""Readers store these labels unnormalized, but ``B`` must still supersede ``bessellb``."""


@dataclass(frozen=True, slots=True)
class DuplicateCounts:
    """The numbers of a file's points that an earlier file also has."""

    identical: int = 0
    corrected: int = 0


def update_current_points(
    conn: Connection, supernova_ids: Sequence[int]
) -> dict[int, DuplicateCounts]:
    """Recompute ``is_current`` for all points of the supernovae. Returns counts by reading id."""
    _refuse_bare_bands(conn, supernova_ids)
    duplicate_counts = _supersede_points(conn, supernova_ids)
    _update_point_summaries(conn, supernova_ids)
    return duplicate_counts


def find_supernovae_with_bare_bands(conn: Connection) -> Sequence[int]:
    """Find the supernovae with points that need a user's band to declare a magnitude system."""
    query = "SELECT DISTINCT supernova_id FROM store.current_light_curve WHERE bare_bands <> '{}'"
    return conn.scalars(text(query)).all()


def _refuse_bare_bands(conn: Connection, supernova_ids: Sequence[int]) -> None:
    """Refuse the points that state no magnitude system, in bands that declare none."""
    curves = conn.execute(
        text("""
            SELECT light_curve_id, bare_bands FROM store.current_light_curve
            WHERE supernova_id = ANY(:ids) AND bare_bands <> '{}'
        """),
        {"ids": supernova_ids},
    ).all()
    if not curves:
        return
    statement = text(
        "SELECT band, usual_system FROM survey.band WHERE code IS NULL ORDER BY band_id"
    )
    usual_systems = {make_band_key(name): system for name, system in conn.execute(statement)}
    conn.execute(
        text("UPDATE store.light_curve SET refused_bands = :refused WHERE light_curve_id = :id"),
        [
            {
                "id": light_curve_id,
                "refused": [
                    band for band in bare_bands if not usual_systems.get(make_band_key(band))
                ],
            }
            for light_curve_id, bare_bands in curves
        ],
    )


def _supersede_points(conn: Connection, supernova_ids: Sequence[int]) -> dict[int, DuplicateCounts]:
    """For each instrument, band and time, keep only the points of the latest file that has any.

    A rejected point still supersedes, so that an earlier file's value does not replace it.
    """
    counts = conn.execute(
        text("""
            WITH rejected AS MATERIALIZED (
                SELECT light_curve_id, line FROM store.rejected_point WHERE supernova_id = ANY(:ids)
            ), classified AS MATERIALIZED (
                SELECT light_curve_id, line, reading_id, is_current,
                       accepted AND file_id = max(file_id) OVER epoch
                           AND (light_curve_id, line) NOT IN (TABLE rejected) AS is_latest,
                       accepted AND file_id > min(file_id) OVER epoch AS is_repeat,
                       file_id > min(file_id) OVER measurement AS is_same
                FROM store.current_light_curve,
                     LATERAL (
                         SELECT line, round(mjd * 1e5) AS time_key, flux, flux_err, is_current,
                                coalesce(CAST(:keys AS jsonb) ->> band, band) AS band,
                                mag_system IS NOT NULL OR band <> ALL(refused_bands) AS accepted
                         FROM store.point
                         WHERE light_curve_id = current_light_curve.light_curve_id OFFSET 0
                     ) AS point
                WHERE supernova_id = ANY(:ids)
                WINDOW epoch AS (
                           PARTITION BY time_key, supernova_id, instrument, dataset, band,
                                        accepted),
                       measurement AS (
                           PARTITION BY time_key, supernova_id, instrument, dataset, band, accepted,
                                        flux, flux_err)
            ), updated AS (
                UPDATE store.point SET is_current = is_latest
                FROM classified
                WHERE (point.light_curve_id, point.line)
                      = (classified.light_curve_id, classified.line)
                  AND classified.is_current <> is_latest
            )
            SELECT reading_id, count(*) FILTER (WHERE is_same), count(*) FILTER (WHERE NOT is_same)
            FROM classified WHERE is_repeat GROUP BY reading_id
        """),
        {"ids": supernova_ids, "keys": _BAND_KEYS},
    )
    return {
        reading_id: DuplicateCounts(identical, corrected)
        for reading_id, identical, corrected in counts
    }


def _update_point_summaries(conn: Connection, supernova_ids: Sequence[int]) -> None:
    """Denormalize ``last_detection`` and ``point_count``, so that listings do not scan points."""
    conn.execute(
        text("""
            UPDATE store.supernova SET last_detection = summary.mjd, point_count = summary.total
            FROM unnest(CAST(:ids AS bigint[])) AS id, LATERAL (
                SELECT max(mjd) FILTER (WHERE flux >= 3 * flux_err), count(*)
                FROM store.current_point WHERE supernova_id = id
            ) AS summary (mjd, total)
            WHERE supernova_id = id
              AND (last_detection, point_count) IS DISTINCT FROM (summary.mjd, summary.total)
        """),
        {"ids": supernova_ids},
    )
