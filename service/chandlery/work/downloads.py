"""Requests for models, bands, standard stars and the dust map, where no user has supplied them.

A computation never blocks on the network: it records a request, which a task downloads once.
"""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, text

from chandlery.settings import Settings
from chandlery.work.queue import enqueue_tasks
from chandlery.work.task_types import DOWNLOAD

DOWNLOADS_DISABLED = "downloads are turned off"


class ResourceType(StrEnum):
    """The values are stored in ``download.kind``."""

    MODEL = "model"
    BAND = "band"
    STANDARD = "standard"
    DUST_MAP = "dust map"


class DownloadRequest(NamedTuple):
    kind: ResourceType
    name: str


def request_downloads(
    conn: Connection, requests: Collection[DownloadRequest]
) -> dict[DownloadRequest, str]:
    """Enqueue the ``requests`` not tried in the last day. Returns why each is unavailable."""
    if not requests or not Settings().downloads:
        return dict.fromkeys(requests, DOWNLOADS_DISABLED)
    kinds, names = zip(*sorted(requests), strict=True)
    download_ids = conn.scalars(
        text("""
            WITH requested AS (
                SELECT * FROM unnest(CAST(:kinds AS text[]), CAST(:names AS text[]))
                EXCEPT SELECT kind, name FROM store.download
                WHERE tried_at IS NULL OR error IS NULL OR tried_at > now() - interval '1 day'
            )
            INSERT INTO store.download (kind, name) SELECT * FROM requested ORDER BY 1, 2
            ON CONFLICT (kind, name) DO UPDATE SET tried_at = NULL RETURNING download_id
        """),
        {"kinds": list(map(str, kinds)), "names": list(names)},
    ).all()
    if download_ids:
        enqueue_tasks(conn, DOWNLOAD, download_ids)
    rows = conn.execute(
        text("SELECT * FROM store.download WHERE name = ANY(:names)"), {"names": list(names)}
    )
    errors = {(row.kind, row.name): row.error for row in rows}
    return {request: errors.get(request) or "its download is pending" for request in requests}
