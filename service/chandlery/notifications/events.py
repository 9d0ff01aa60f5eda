"""The events that an endpoint can subscribe to."""

from enum import StrEnum


class Event(StrEnum):
    """The values are stored."""

    WINDOW = "window"
    REFUSAL = "refusal"
    VERDICT = "verdict"
    STALL = "stall"
    DIGEST = "digest"


DEFAULT_DIGEST_HOUR = 12
"""UTC."""
