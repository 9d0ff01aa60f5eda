"""Galactic reddening from the dust map, for supernovae that have no stated value."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select, text

from chandlery.db.bulk import copy_rows, fetch_rows, insert_records
from chandlery.supernovae.tables import DustLookupRow, DustMapPixelsRow, DustMapRow
from chandlery.work.downloads import DownloadRequest, ResourceType, request_downloads
from chandlery_pipelines.catalog.consensus import Supernova
from chandlery_pipelines.catalog.dust_map import Hemisphere, load_installed_dust_map, query_dust_map
from chandlery_pipelines.catalog.sky import Position

_DUST_MAP_REQUEST = DownloadRequest(ResourceType.DUST_MAP, "SFD98")
_PIXEL_TYPE = ">f4"


def fill_missing_reddening(conn: Connection, supernovae: Sequence[Supernova]) -> list[Supernova]:
    """Fill in ``mw_ebv`` from stored lookups, or from the dust map, which it requests."""
    positions_by_index = {
        index: Position(supernova.ra, supernova.dec)
        for index, supernova in enumerate(supernovae)
        if supernova.mw_ebv is None and supernova.ra is not None and supernova.dec is not None
    }
    reddening = (
        _look_up_reddening(conn, set(positions_by_index.values())) if positions_by_index else {}
    )
    return [
        replace(supernova, mw_ebv=reddening.get(positions_by_index[index]))
        if index in positions_by_index
        else supernova
        for index, supernova in enumerate(supernovae)
    ]


def store_dust_map(conn: Connection, hemispheres: Sequence[Hemisphere]) -> None:
    """Store the map, unless the survey has one. The caller must hold `lock_inputs`."""
    if _load_headers(conn):
        return
    for hemisphere in hemispheres:
        insert_records(conn, DustMapRow, [{"pole": hemisphere.pole, "header": hemisphere.header}])
        rows = (
            (hemisphere.pole, index, pixels.astype(_PIXEL_TYPE).tobytes())
            for index, pixels in enumerate(hemisphere.image)
        )
        copy_rows(conn, DustMapPixelsRow, ("pole", "row_index", "pixels"), rows)


def _look_up_reddening(conn: Connection, positions: set[Position]) -> dict[Position, float]:
    row = DustLookupRow
    right_ascensions = [position.ra for position in positions]
    statement = select(row.ra, row.dec, row.mw_ebv).where(row.ra == func.any(right_ascensions))
    reddening = {Position(ra, dec): ebv for ra, dec, ebv in conn.execute(statement)}
    if map_reddening := _query_stored_map(conn, sorted(positions - reddening.keys())):
        copy_rows(
            conn,
            row,
            ("ra", "dec", "mw_ebv"),
            [(*position, ebv) for position, ebv in map_reddening.items()],
        )
    return reddening | map_reddening


def _query_stored_map(conn: Connection, positions: Sequence[Position]) -> dict[Position, float]:
    """Look up ``positions``. With no map the result is empty, and its download is requested."""
    if not positions:
        return {}
    if not _load_headers(conn) and (hemispheres := load_installed_dust_map()):
        store_dust_map(conn, hemispheres)
    if headers := _load_headers(conn):
        return query_dust_map(positions, headers, partial(_load_image_rows, conn))
    request_downloads(conn, [_DUST_MAP_REQUEST])
    return {}


def _load_headers(conn: Connection) -> dict[str, str]:
    return dict(conn.execute(text("SELECT pole, header FROM store.dust_map")).all())


def _load_image_rows(
    conn: Connection, pole: str, indices: Collection[int]
) -> dict[int, NDArray[np.float32]]:
    query = """
        SELECT row_index, pixels FROM store.dust_map_row
        WHERE pole = :pole AND row_index = ANY(:indices)
    """
    rows = fetch_rows(conn, query, pole=pole, indices=list(indices))
    return {index: np.frombuffer(pixels, _PIXEL_TYPE) for index, pixels in rows}
