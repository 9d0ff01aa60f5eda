"""Limits on concurrent requests, so that one user cannot take all threads or connections."""

import asyncio
import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator

import anyio
from fastapi import HTTPException, Request

MAX_USER_READS = 6
"""Above `MAX_USER_QUERIES`, so that a user whose queries all run can still load pages."""
MAX_USER_WRITES = 2
MAX_TOTAL_WRITES = 4
"""Writers are serialized by a database lock, and hold a thread and a connection as they wait."""
MAX_USER_WAITS = 16
"""Requests that wait for a TAP job. They are idle, so they take no slot from pages."""
MAX_USER_QUEUE_LENGTH = 64

_PAUSE_PER_WORKING_SECOND = 7
_MAX_PAUSE_SECONDS = 2.0


class RequestQueue:
    """Runs ``max_running`` requests of each user at once. Queued requests hold no thread."""

    def __init__(self, max_running: int) -> None:
        self._semaphores: defaultdict[str, anyio.Semaphore] = defaultdict(
            lambda: anyio.Semaphore(max_running)
        )

    @contextlib.asynccontextmanager
    async def reserve_slot(self, user_name: str) -> AsyncIterator[bool]:
        """Wait for a slot, and yield whether the request was queued."""
        semaphore = self._semaphores[user_name]
        if semaphore.statistics().tasks_waiting >= MAX_USER_QUEUE_LENGTH:
            raise HTTPException(
                429,
                f"You have {MAX_USER_QUEUE_LENGTH} requests waiting, which is the limit.",
                {"Retry-After": "5"},
            )
        was_queued = semaphore.value == 0
        async with semaphore:
            yield was_queued


class StreamThrottle:
    """Limits streamed results to an eighth of the interpreter's time while pages are being served.

    Formatting rows holds the GIL, for which a page would wait again after each of its queries.
    """

    def __init__(self) -> None:
        self._pages: set[object] = set()
        self._streams: set[object] = set()

    def track_page(self) -> contextlib.AbstractContextManager[None]:
        return _track_activity(self._pages)

    def throttle_chunks[T](self, chunks: Iterator[T]) -> Iterator[T]:
        with _track_activity(self._streams):
            start = time.monotonic()
            for chunk in chunks:
                if self._pages:
                    pause = (
                        (time.monotonic() - start) * _PAUSE_PER_WORKING_SECOND * len(self._streams)
                    )
                    time.sleep(min(pause, _MAX_PAUSE_SECONDS))
                yield chunk
                start = time.monotonic()


@contextlib.contextmanager
def _track_activity(activities: set[object]) -> Iterator[None]:
    activities.add(activity := object())
    try:
        yield
    finally:
        activities.remove(activity)


async def reserve_write_slot(request: Request) -> AsyncIterator[None]:
    """A dependency, and so resolved after the body is read: a slow sender holds no shared slot."""
    async with request.app.state.write_slots:
        yield


async def watch_disconnect(request: Request) -> AsyncIterator[threading.Event]:
    """A dependency whose event is set when the client disconnects. It discards an unread body."""
    disconnect_event = threading.Event()

    async def wait_for_disconnect() -> None:
        try:
            while (await request.receive())["type"] != "http.disconnect":
                pass
        finally:
            disconnect_event.set()

    task = asyncio.create_task(wait_for_disconnect())
    try:
        yield disconnect_event
    finally:
        task.cancel()
