"""Clients of Celery's queue. None waits long for the broker, since no task depends on it."""

import contextlib
import functools

import redis

SOCKET_TIMEOUT_SECONDS = 3

TRANSPORT_OPTIONS = {
    # kombu emulates acknowledgements with Redis commands. If one fails, the message counts against
    # the prefetch limit for ever, and the worker stops consuming. A lost message needs no resend.
    "ack_emulation": False,
    "socket_timeout": SOCKET_TIMEOUT_SECONDS,
    "socket_connect_timeout": SOCKET_TIMEOUT_SECONDS,
    "socket_keepalive": True,
}


def get_queue_depth(broker_url: str | None) -> int | None:
    """Return the number of queued messages, or None if the broker is unreachable."""
    try:
        return int(_get_client(broker_url).llen("celery")) if broker_url else None
    except redis.RedisError:
        return None


def send_wake_message(broker_url: str, count: int = 1, fan_out: bool = True) -> None:
    """Try once to make `count` workers poll the database. With `fan_out`, they wake the others."""
    from celery import Celery  # slow to import, and most commands do not need it
    from kombu.exceptions import OperationalError

    options = TRANSPORT_OPTIONS | {"max_retries": 0}
    with (
        contextlib.suppress(OperationalError, redis.RedisError),
        Celery(broker=broker_url, set_as_current=False) as app,
        app.connection_for_write(transport_options=options) as connection,
    ):
        for _ in range(count):
            app.send_task("chandlery.drain", [fan_out], connection=connection, retry=False)


@functools.cache
def _get_client(broker_url: str) -> redis.Redis:
    url = broker_url.replace("redis+socket://", "unix://").replace("virtual_host=", "db=")
    return redis.Redis.from_url(
        url, socket_timeout=SOCKET_TIMEOUT_SECONDS, socket_connect_timeout=SOCKET_TIMEOUT_SECONDS
    )
