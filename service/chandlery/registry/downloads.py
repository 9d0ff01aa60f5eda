"""The download task: how each type of resource is fetched and stored."""

from collections.abc import Sequence
from dataclasses import asdict

from sqlalchemy import Connection, func, select, text, update

from chandlery.db.bulk import insert_records
from chandlery.db.locks import lock_inputs
from chandlery.ingest.salt_models import store_models
from chandlery.ingest.tables import StandardRow
from chandlery.lightcurves.downloads import store_downloaded_band
from chandlery.lightcurves.tables import DownloadRow
from chandlery.settings import Settings
from chandlery.supernovae.identities import resolve_identities
from chandlery.supernovae.invalidation import enqueue_all_supernovae
from chandlery.supernovae.reddening import store_dust_map
from chandlery.work.downloads import DOWNLOADS_DISABLED, DownloadRequest, ResourceType
from chandlery_pipelines.catalog.dust_map import fetch_dust_map
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lightcurves import sncosmo_registry


def run_downloads(conn: Connection, download_ids: Sequence[int]) -> None:
    """Attempt the pending downloads, record any errors, and enqueue what depends on them."""
    pending = DownloadRow.download_id.in_(download_ids) & DownloadRow.tried_at.is_(None)
    rows = conn.execute(select(DownloadRow).where(pending)).all()
    # The dust map is last, because storing it locks the inputs until the commit.
    for row in sorted(rows, key=lambda row: row.kind == ResourceType.DUST_MAP):
        error = None
        try:
            _download_resource(conn, DownloadRequest(ResourceType(row.kind), row.name))
        except ChandleryError as exception:
            error = str(exception)
        statement = update(DownloadRow).where(DownloadRow.download_id == row.download_id)
        conn.execute(statement.values(tried_at=func.now(), error=error))
    if any(row.kind != ResourceType.DUST_MAP for row in rows):
        lock_inputs(conn)
        enqueue_all_supernovae(conn)


def _download_resource(conn: Connection, request: DownloadRequest) -> None:
    if not Settings().downloads:  # the requesting process may have other settings
        raise ChandleryError(DOWNLOADS_DISABLED)
    match request.kind:
        case ResourceType.MODEL:
            store_models(conn, [(None, sncosmo_registry.fetch_model())])
        case ResourceType.BAND:
            store_downloaded_band(conn, sncosmo_registry.fetch_band(request.name))
        case ResourceType.STANDARD:
            star = sncosmo_registry.fetch_standard_star(request.name)
            insert_records(conn, StandardRow, [asdict(star)])
        case ResourceType.DUST_MAP:
            hemispheres = fetch_dust_map()
            lock_inputs(conn)
            store_dust_map(conn, hemispheres)
            query = text("""
                SELECT name_key FROM store.alias JOIN store.supernova USING (supernova_id)
                WHERE mw_ebv IS NULL AND ra IS NOT NULL
            """)
            resolve_identities(conn, conn.scalars(query).all())
