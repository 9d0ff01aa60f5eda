"""What TAP's resources share: case-insensitive parameters, and XML responses."""

import math
import re
from collections.abc import Mapping
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response
from starlette.datastructures import ImmutableMultiDict

from chandlery.tap.documents import render_document
from chandlery.tap.formats import VOTABLE_MEDIA_TYPE
from chandlery.tap.queries import PARAMETER_NAMES

TAP_PATH = "/tap"
_JOB_PATH = re.compile(f"{TAP_PATH}/async/[^/]+")
_MAX_PARAMETER_LENGTH = 200_000

type ParameterValues = ImmutableMultiDict[str, str]


def is_tap_request(request: Request) -> bool:
    return f"{request.scope['path']}/".startswith(f"{TAP_PATH}/")


def is_job_wait(request: Request) -> bool:
    is_job = request.method == "GET" and _JOB_PATH.fullmatch(request.scope["path"])
    return bool(is_job) and "WAIT" in map(str.upper, request.query_params)


def get_service_url(request: Request) -> str:
    return str(request.base_url).rstrip("/") + TAP_PATH


async def _read_parameters(request: Request) -> ParameterValues:
    """Merge the query string and the form, with names in upper case. Files are ignored."""
    async with request.form() as form:
        items = [*request.query_params.multi_items(), *form.multi_items()]
    return ImmutableMultiDict(
        [(name.upper(), value) for name, value in items if isinstance(value, str)]
    )


type Parameters = Annotated[ParameterValues, Depends(_read_parameters)]


def select_query_parameters(parameters: ParameterValues) -> dict[str, str]:
    """Return the parameters that define a query, each of which can have one value."""
    for name in PARAMETER_NAMES:
        if len(set(parameters.getlist(name))) > 1:
            raise HTTPException(400, f"The parameter {name} has more than one value.")
        if len(parameters.get(name, "")) > _MAX_PARAMETER_LENGTH:
            raise HTTPException(413, f"{name} has over {_MAX_PARAMETER_LENGTH:,} characters.")
    return {name: parameters[name] for name in PARAMETER_NAMES if name in parameters}


def get_execution_seconds(request: Request) -> int:
    return math.ceil(request.app.state.backend.settings.query_seconds)


def render_xml(
    request: Request, name: str, media_type: str = "text/xml", **context: object
) -> Response:
    document = render_document(
        name,
        url=get_service_url(request),
        execution_seconds=get_execution_seconds(request),
        **context,
    )
    return Response(document, media_type=media_type)


def render_votable_error(
    message: str, status: int, headers: Mapping[str, str] | None = None
) -> Response:
    document = render_document("error", message=message)
    return Response(document, status, headers, VOTABLE_MEDIA_TYPE)
