"""The error of this package."""

from chandlery_pipelines.errors import ChandleryError


class ServerError(ChandleryError):
    """A server cannot be installed, started or reached."""
