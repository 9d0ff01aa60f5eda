"""Responses for pages, submitted forms and errors."""

import re
from functools import partial
from pathlib import Path

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.exceptions import HTTPException

from chandlery.access.errors import PermissionDeniedError, TooManyQueriesError
from chandlery.db.errors import describe_database_error, is_invalid_value_error
from chandlery.plots.reports.templating import create_environment
from chandlery.plots.thinning import thin_figure
from chandlery.web.downloads import offer_download, render_with_downloads
from chandlery.web.return_url import get_return_url
from chandlery.web.tap.protocol import is_tap_request, render_votable_error
from chandlery_pipelines.errors import ChandleryError

_MAX_EMBEDDED_POINTS = 2000
"""For each layer of a figure on a page. Its downloads have every point."""

_ENVIRONMENT = create_environment("base.html", Path(__file__).with_name("templates"))
_ENVIRONMENT.filters["thin_figure"] = partial(thin_figure, max_points=_MAX_EMBEDDED_POINTS)
_ENVIRONMENT.filters["find_flags"] = re.compile(r"--[a-z-]+").findall
_ENVIRONMENT.globals |= {"offer_download": offer_download, "get_return_url": get_return_url}


def render_page(request: Request, template: str, status: int = 200, **context: object) -> Response:
    """Render a page, or the one table or figure of it that the parameter ``download`` names."""

    def render_html() -> Response:
        html = _ENVIRONMENT.get_template(f"{template}.html").render(
            context,
            user=getattr(request.state, "user", None),
            path=request.url.path,
            request=request,
        )
        return HTMLResponse(html, status)

    return render_with_downloads(request, render_html)


def redirect_form(request: Request, url: str) -> Response:
    """Redirect a submitted form to ``url``. A script cannot read a redirect, so it gets JSON."""
    if request.headers.get("X-Requested-With") == "fetch":
        return JSONResponse({"location": url})
    return RedirectResponse(url, 303)


def render_error(request: Request, error: Exception) -> Response:
    """Render ``error`` as HTML for a browser, or else as JSON. A bug is re-raised."""
    headers = None
    match error:
        case HTTPException():
            status, message, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():
            first_error = error.errors()[0]
            status, message = 422, f"{first_error['loc'][-1]}: {first_error['msg']}."
        case TooManyQueriesError():
            status, message, headers = 429, str(error), {"Retry-After": "5"}
        case PermissionDeniedError():
            status, message = 403, str(error)
        case ChandleryError():
            status, message = 400, str(error)
        case _ if is_invalid_value_error(error):
            status, message = 400, "The request contains a value that the database cannot store."
        case _ if description := describe_database_error(error):
            # The description can name the server, so anonymous clients do not get it.
            user = getattr(request.state, "user", None)
            status, message = 503, description if user else "The service is not available."
        case _:
            raise error
    if is_tap_request(request):
        return render_votable_error(message, status, headers)
    if "text/html" not in request.headers.get("Accept", ""):
        return JSONResponse({"detail": message}, status, headers)
    response = render_page(request, "login" if status == 401 else "error", status, message=message)
    response.headers.update(headers or {})
    return response
