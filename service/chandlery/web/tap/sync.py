"""Synchronous queries."""

import tempfile
from collections.abc import Iterator
from functools import partial
from typing import IO, Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse

from chandlery.tap.queries import parse_request, write_result
from chandlery.web.parameters import BackendDependency, DisconnectEvent
from chandlery.web.tap.protocol import TAP_PATH, Parameters, select_query_parameters

router = APIRouter(prefix=TAP_PATH)

_BUFFER_BYTES = 2**22


def _open_buffer() -> Iterator[IO[bytes]]:
    """A dependency, so that the file is deleted however the response ends."""
    with tempfile.SpooledTemporaryFile(_BUFFER_BYTES) as buffer:
        yield buffer


@router.api_route("/sync", methods=["GET", "POST"])
def run_query(
    request: Request,
    backend: BackendDependency,
    parameters: Parameters,  # before `disconnect`, which would discard the body
    disconnect: DisconnectEvent,
    buffer: Annotated[IO[bytes], Depends(_open_buffer)],
) -> Response:
    """Send the result once it is complete, so that a failure cannot look like fewer rows."""
    query = parse_request(select_query_parameters(parameters))
    throttle_chunks = request.app.state.stream_throttle.throttle_chunks
    write_result(backend, request.state.user, query, buffer, disconnect, throttle_chunks)
    headers = {"Content-Length": str(buffer.tell())}
    buffer.seek(0)
    chunks = iter(partial(buffer.read, _BUFFER_BYTES), b"")
    return StreamingResponse(chunks, headers=headers, media_type=query.response_format.media_type)
