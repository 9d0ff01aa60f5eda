"""A survey data service for Type Ia supernovae. Its Python API is `Survey`."""

from typing import TYPE_CHECKING

from chandlery_pipelines.errors import ChandleryError

if TYPE_CHECKING:
    from chandlery.api.survey import Survey

__all__ = ["ChandleryError", "Survey"]


def __getattr__(name: str) -> object:
    # The API imports all of the science, which would slow the start of every command.
    if name != "Survey":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from chandlery.api.survey import Survey

    return Survey
