"""The ways in which a user's query or change can fail."""

from chandlery_pipelines.errors import ChandleryError


class PermissionDeniedError(ChandleryError):
    """The action needs a curator, or the user who created its object."""


class QueryError(ChandleryError):
    """The query is invalid, or exceeded a limit on its time, memory or result size."""


class QueryCancelledError(QueryError):
    """The client disconnected, or the user's access was revoked."""

    def __init__(self) -> None:
        super().__init__(
            "The query was cancelled: its client disconnected, its user signed out or lost "
            "access, or the service terminated its session."
        )


class TooManyQueriesError(QueryError):
    """The query was not started. It can succeed once another has finished."""
