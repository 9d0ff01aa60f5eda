"""Downloads of the tables and figures that a page shows.

A template passes each one to `offer_download`, which returns links to the page's own address with
the parameters ``download`` and ``format``. A request for such a link runs the same handler and
template, so a file always has the values that the page has.
"""

import re
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from fastapi import HTTPException, Request, Response

from chandlery.plots.export import FigureFormat, render_figure
from chandlery.plots.figure import Figure
from chandlery.results.formats import OutputFormat, render_table
from chandlery.results.table import ResultTable
from chandlery.results.transliteration import transliterate_text

type Downloadable = Figure | ResultTable | Callable[[], ResultTable]
"""A callable loads a table that the page does not show, only if it is requested."""

_LABELS = {"table": "Text", "votable": "VOTable", "latex": "LaTeX"}
_MAX_SLUG_LENGTH = 80


@dataclass(frozen=True, slots=True)
class _Rendering:
    request: Request
    key_counts: Counter[str] = field(default_factory=Counter)


class _DownloadFound(Exception):
    """Stops the template at the requested table or figure, before it is formatted as HTML."""

    def __init__(self, item: Downloadable) -> None:
        self.item = item


_current_rendering: ContextVar[_Rendering] = ContextVar("current_rendering")


def is_download_request(request: Request) -> bool:
    return request.method == "GET" and "download" in request.query_params


def offer_download(name: str, item: Downloadable) -> dict[str, str]:
    """Return the URL of ``item`` by format label. The response to a POST has no address to use."""
    rendering = _current_rendering.get()
    request, key = rendering.request, _make_slug(name)
    if request.method != "GET":
        return {}
    rendering.key_counts[key] += 1
    if (count := rendering.key_counts[key]) > 1:
        key = f"{key}-{count}"
    if request.query_params.get("download") == key:
        raise _DownloadFound(item)
    url = request.url.remove_query_params(["p", "download", "format"])
    return {
        _LABELS.get(file_format, file_format.upper()): (
            f"?{url.include_query_params(download=key, format=file_format).query}"
        )
        for file_format in _list_formats(item)
    }


def render_with_downloads(request: Request, render: Callable[[], Response]) -> Response:
    """Return the page that ``render`` makes, or the file from it that ``request`` names."""
    try:
        with _current_rendering.set(_Rendering(request)):
            response = render()
    except _DownloadFound as found:
        return _render_file(request, found.item)
    if is_download_request(request) and response.status_code == 200:
        raise HTTPException(404, "The page no longer has this table or figure. Reload the page.")
    return response


def build_attachment_headers(file_name: str) -> dict[str, str]:
    """Build a download's headers. ``file_name`` is not escaped, so it must not be user input."""
    return {"Content-Disposition": f'attachment; filename="{file_name}"'}


def _list_formats(item: Downloadable) -> list[str]:
    return list(FigureFormat) if isinstance(item, Figure) else list(OutputFormat)


def _render_file(request: Request, item: Downloadable) -> Response:
    parameters, formats = request.query_params, _list_formats(item)
    if (file_format := parameters.get("format", "")) not in formats:
        raise HTTPException(400, f"format must be one of {', '.join(formats)}.")
    if isinstance(item, Figure):
        content, suffix = render_figure(item, FigureFormat(file_format)), file_format
    else:
        table_format = OutputFormat(file_format)
        content = render_table(item() if callable(item) else item, table_format)
        suffix = table_format.suffix
    stem = _make_slug(f"{request.url.path} {parameters.get('name', '')} {parameters['download']}")
    headers = build_attachment_headers(f"{stem}.{suffix}")
    return Response(content, headers=headers, media_type="application/octet-stream")


def _make_slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", transliterate_text(text).lower()))[:_MAX_SLUG_LENGTH]
