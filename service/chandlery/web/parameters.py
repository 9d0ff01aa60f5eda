"""Parameter types that several request handlers share."""

import threading
from typing import Annotated

from fastapi import Depends, Form, Query, Request

from chandlery.access.roles import Role
from chandlery.backend import Backend
from chandlery.db.paging import ALL_PAGES
from chandlery.web.concurrency import reserve_write_slot, watch_disconnect
from chandlery.web.downloads import is_download_request
from chandlery.web.middleware import require_role

WRITE_SLOT = Depends(reserve_write_slot, scope="function")
"""A dependency of each route that waits for the lock on the survey's inputs."""


async def _require_uploader(request: Request) -> None:
    require_role(request, Role.UPLOADER)


UPLOADER_ROLE = Depends(_require_uploader)
"""A dependency of each route that saves a sample, or starts or cancels a run."""


async def _get_backend(request: Request) -> Backend:
    return request.app.state.backend


async def _get_page_number(
    request: Request, page_number: Annotated[int, Query(alias="p", ge=1, le=1_000_000)] = 1
) -> int:
    return ALL_PAGES if is_download_request(request) else page_number


type BackendDependency = Annotated[Backend, Depends(_get_backend)]
type DisconnectEvent = Annotated[threading.Event, Depends(watch_disconnect)]
type PageNumber = Annotated[int, Depends(_get_page_number)]
type TextField = Annotated[str, Form()]
