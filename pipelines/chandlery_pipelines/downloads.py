"""Downloading a file: whole or not at all."""

import time
from dataclasses import dataclass
from http.client import HTTPException
from urllib.request import Request, build_opener

from chandlery_pipelines.errors import ChandleryError

_SOCKET_TIMEOUT_SECONDS = 15
_TOTAL_TIMEOUT_SECONDS = 900
_MAX_BYTES = 256 * 2**20


class DownloadError(ChandleryError):
    """A file could not be downloaded completely."""


@dataclass(frozen=True, slots=True)
class Download:
    content: bytes
    is_length_verified: bool
    """False if only the closing of the connection marked the end of ``content``."""


def download_file(url: str) -> Download:
    """Download ``url`` into memory, or raise `DownloadError`."""
    deadline = time.monotonic() + _TOTAL_TIMEOUT_SECONDS
    request = Request(url, headers={"User-Agent": "chandlery"})
    content = bytearray()
    try:
        with build_opener().open(request, timeout=_SOCKET_TIMEOUT_SECONDS) as response:
            while chunk := response.read1(2**20):
                content += chunk
                if len(content) > _MAX_BYTES or time.monotonic() > deadline:
                    raise DownloadError(
                        f"{url} exceeded {_MAX_BYTES >> 20} MiB or {_TOTAL_TIMEOUT_SECONDS} s"
                    )
            # `read1` raises at the premature end of a chunked body, but not of any other.
            expected_length = response.headers["Content-Length"]
            if expected_length and int(expected_length) != len(content):
                raise DownloadError(f"{url} ended after {len(content)} of {expected_length} bytes")
            is_chunked = response.headers["Transfer-Encoding"] == "chunked"
    except (OSError, HTTPException) as error:
        raise DownloadError(f"{url}: {error}") from error
    return Download(bytes(content), bool(expected_length) or is_chunked)
