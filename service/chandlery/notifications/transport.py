"""Sending through Apprise. URLs contain secrets, so no text of Apprise's leaves this module."""

import logging
import re
from typing import TYPE_CHECKING

from chandlery.notifications.outbox import Message
from chandlery_pipelines.errors import ChandleryError

if TYPE_CHECKING:
    from apprise import AppriseResult, NotifyBase

SEND_TIMEOUT_SECONDS = 30.0
_READ_TIMEOUT_SECONDS = 20.0
"""With Apprise's 4 s, a slow receiver would get a message again at every retry."""


class DeliveryError(ChandleryError):
    """An endpoint did not accept a message. The error has no part of its URL."""


def get_service_name(url: str) -> str:
    """Validate ``url`` without connecting to it, and return the name of its service."""
    return str(_create_service(url).service_name)


def send_message(url: str, message: Message) -> None:
    """Return once the endpoint has accepted ``message``, or raise `DeliveryError`."""
    from apprise import Apprise, NotifyFormat

    with Apprise(_create_service(url)).notify(
        message.body, message.title, body_format=NotifyFormat.TEXT, timeout=SEND_TIMEOUT_SECONDS
    ) as result:
        if not result:
            raise DeliveryError(_describe_failure(result))


def _create_service(url: str) -> NotifyBase:
    from apprise import Apprise, AppriseAsset, OverflowMode

    # The records of both libraries quote hosts, paths and tokens.
    logging.getLogger("apprise").addFilter(_redact_record)
    logging.getLogger("urllib3").setLevel(logging.CRITICAL)
    asset = AppriseAsset(
        app_id="Chandlery", app_desc="Chandlery", image_url_mask="", image_url_logo=""
    )
    try:
        service = Apprise.instantiate(url, asset) if url.isprintable() else None
    except ValueError:
        service = None
    if service is None:
        raise DeliveryError(
            "The URL is not a valid Apprise URL. Examples: mailtos://USER:PASSWORD@example.org, "
            "slack://TOKEN_A/TOKEN_B/TOKEN_C, and jsons://example.org/PATH for an HTTPS webhook."
        )
    service.socket_read_timeout = max(service.socket_read_timeout, _READ_TIMEOUT_SECONDS)
    if service.overflow_mode == OverflowMode.UPSTREAM:  # a chat service would reject a long text
        service.overflow_mode = OverflowMode.SPLIT
    return service


def _redact_record(record: logging.LogRecord) -> bool:
    """Reduce a record to the HTTP status of the failure that it reports, and drop any other."""
    if status := re.search(r"\berror=([45]\d\d)\b", record.getMessage()):
        record.msg, record.args = "HTTP status %s", (status[1],)
        record.exc_info = None
    return status is not None


def _describe_failure(result: AppriseResult) -> str:
    if result.timeout_count:
        return f"The endpoint did not respond within {SEND_TIMEOUT_SECONDS:g} s."
    if status := re.search(r"HTTP status \d{3}", " ".join(log.message for log in result.logs())):
        return f"The endpoint responded with {status[0]}."
    return "The endpoint is unreachable, or it rejected the login or the message."
