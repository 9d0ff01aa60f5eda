"""The address to return to after signing in."""

import re
from urllib.parse import urlsplit

from fastapi import Request

# Browsers read a backslash as a slash and drop tabs, so only one leading slash keeps the host.
_LOCAL_URL = re.compile(r"/(?![/\\])[^\x00-\x1f\x7f]*")


def sanitize_return_url(url: str) -> str:
    """Return ``url`` if it is a path on this site, and otherwise the overview's."""
    return url if _LOCAL_URL.fullmatch(url) and not url.startswith("/login") else "/"


def get_return_url(request: Request) -> str:
    """Return the page that the unauthenticated ``request`` asked for, or was submitted from."""
    if request.url.path == "/login":
        return sanitize_return_url(request.query_params.get("next", ""))
    is_get = request.method == "GET"
    url = urlsplit(str(request.url) if is_get else request.headers.get("Referer", ""))
    return sanitize_return_url(f"{url.path}?{url.query}" if url.query else url.path)
