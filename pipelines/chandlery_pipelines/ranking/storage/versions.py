"""The version of a stored document or archive.

Version 1 of every format has no ``format_version`` key, and each later version must write one.
Runs are matched by the digest of their sample and by their stored settings, so the version 1
encoding of a value must never change.
"""

from collections.abc import Mapping
from typing import Any

from chandlery_pipelines.errors import ChandleryError


def check_format_version(stored: Mapping[str, Any], format_name: str, max_version: int) -> None:
    """Raise ChandleryError if ``stored`` has a format version above ``max_version``."""
    version = int(stored.get("format_version", 1))
    if version > max_version:
        raise ChandleryError(
            f"the stored {format_name} has format version {version}, but this release reads "
            f"versions up to {max_version}: upgrade Chandlery"
        )
