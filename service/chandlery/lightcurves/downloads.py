"""Storing the bands that come from sncosmo."""

from dataclasses import asdict

from sqlalchemy import Connection, delete, func, select

from chandlery.db.bulk import insert_records
from chandlery.ingest.tables import BandRow
from chandlery_pipelines.lightcurves.bands import BESSELL, load_bessell_band
from chandlery_pipelines.records import Band


def store_bessell_bands(conn: Connection) -> None:
    """Store the Bessell bands, which need no download, if the survey does not have them."""
    if not conn.scalar(select(func.count()).where(BandRow.reading_id.is_(None))):
        insert_records(conn, BandRow, [asdict(load_bessell_band(letter)) for letter in BESSELL])


def store_downloaded_band(conn: Connection, band: Band) -> None:
    """Store ``band`` in place of any earlier download of that name."""
    conn.execute(delete(BandRow).where(BandRow.reading_id.is_(None), BandRow.name == band.name))
    insert_records(conn, BandRow, [asdict(band)])
