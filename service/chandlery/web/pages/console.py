"""The SQL console. Each user's queries run under that user's read-only login and limits.

A form only records its query, and redirects to an address that runs it, so Back and reload work.
"""

import io
from collections.abc import Iterator
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from chandlery.access.console import QueryStream, stream_user_query
from chandlery.access.errors import QueryError, TooManyQueriesError
from chandlery.access.query_history import MAX_USER_STATEMENTS, find_statement, record_statement
from chandlery.backend import Backend
from chandlery.db.schema_reference import list_schema_objects
from chandlery.plots.reports.templating import build_url
from chandlery.results.text import write_csv_rows
from chandlery.web.downloads import build_attachment_headers, is_download_request
from chandlery.web.parameters import BackendDependency, DisconnectEvent, TextField
from chandlery.web.responses import render_page

router = APIRouter(prefix="/sql")

MAX_DISPLAYED_ROWS = 500
MAX_TABLE_BYTES = 20_000_000
"""Of a result that is displayed, or downloaded in a format other than CSV."""
_CHUNK_LENGTH = 2**13
_EXAMPLE_QUERY = "SELECT name, z_cmb, mb, x1, c\nFROM survey.sample(z_min => 0.02)\nORDER BY z_cmb"

type QueryId = Annotated[str, Query(alias="id")]


@router.post("")
@router.post("/csv")
def submit_query(request: Request, backend: BackendDependency, query: TextField = "") -> Response:
    with backend.begin() as conn:
        query_id = record_statement(conn, request.state.user.name, query)
    return RedirectResponse(build_url(request.url.path, id=query_id), 303)


@router.get("")
def show_console(
    request: Request,
    backend: BackendDependency,
    disconnect: DisconnectEvent,
    query_id: QueryId = "",
) -> Response:
    if not query_id:
        return _render_console(request, backend, _EXAMPLE_QUERY)
    if request.query_params.get("format") == "csv":
        return RedirectResponse(build_url("/sql/csv", id=query_id), 303)
    query = _load_statement(backend, query_id)
    try:
        with stream_user_query(backend, request.state.user, query, disconnect) as result:
            table, has_more = (
                (result.fetch_table(MAX_TABLE_BYTES), False)
                if is_download_request(request)
                else result.fetch_head(MAX_DISPLAYED_ROWS, MAX_TABLE_BYTES)
            )
    except QueryError as error:
        status = 429 if isinstance(error, TooManyQueriesError) else 400
        return _render_console(request, backend, query, status, message=str(error))
    return _render_console(request, backend, query, table=table, has_more=has_more)


def _open_query(
    request: Request, backend: BackendDependency, disconnect: DisconnectEvent, query_id: QueryId
) -> Iterator[QueryStream]:
    """A dependency, so that the query is closed however the response ends."""
    query = _load_statement(backend, query_id)
    with stream_user_query(backend, request.state.user, query, disconnect) as result:
        yield result


@router.get("/csv")
def download_csv(
    request: Request,
    result: Annotated[QueryStream, Depends(_open_query)],
    disconnect: DisconnectEvent,
) -> Response:
    """Stream the result. An error after the first chunk aborts the transfer."""
    chunks = _iterate_csv_chunks(result)
    first_chunk = next(chunks)

    def iterate_body() -> Iterator[str]:
        yield first_chunk
        try:
            yield from chunks
        except QueryError as error:
            if not disconnect.is_set():
                # A proxy can hide the abort. The unclosed quote makes a CSV reader fail too.
                yield '"INCOMPLETE: the query failed here. ' + str(error).replace('"', "'")
                raise

    body = request.app.state.stream_throttle.throttle_chunks(iterate_body())
    headers = build_attachment_headers("query.csv")
    return StreamingResponse(body, media_type="text/csv", headers=headers)


def _iterate_csv_chunks(result: QueryStream) -> Iterator[str]:
    buffer = io.StringIO()
    for row in chain([result.columns], result.rows):
        write_csv_rows([row], buffer)
        if buffer.tell() > _CHUNK_LENGTH:
            yield buffer.getvalue()
            buffer = io.StringIO()
    yield buffer.getvalue()


def _load_statement(backend: Backend, query_id: str) -> str:
    if (statement := backend.read(find_statement, query_id)) is None:
        raise HTTPException(
            404, f"There is no such query. Each user's last {MAX_USER_STATEMENTS} are kept."
        )
    return statement


def _render_console(
    request: Request, backend: Backend, query: str, status: int = 200, **context: object
) -> Response:
    reference = backend.read(list_schema_objects)
    return render_page(request, "sql", status, query=query, reference=reference, **context)
