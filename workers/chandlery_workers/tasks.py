"""The Celery task, and the poller of each worker process.

The task's name and argument are in messages that other versions send, so they must not change.
"""

import functools

from celery import signals

from chandlery.servers import broker_queue
from chandlery_workers.app import app, settings
from chandlery_workers.poller import Poller


@app.task(name="chandlery.drain")
def drain_queue(fan_out: bool = True) -> None:
    """Poll the database now, and keep every child busy while more tasks remain."""
    if fan_out:
        _fill_queue(settings.workers - 1)
    if _get_poller().poll_database():
        _fill_queue(settings.workers)


@signals.worker_process_init.connect
def start_poller(**_: object) -> None:
    _get_poller().start()


@signals.worker_process_shutdown.connect
def stop_poller(**_: object) -> None:
    _get_poller().stop()


@functools.cache
def _get_poller() -> Poller:
    return Poller(settings)


def _fill_queue(depth: int) -> None:
    """Fill the broker's queue up to `depth`, so that sweeps do not accumulate messages."""
    queued_count = broker_queue.get_queue_depth(app.conf.broker_url)
    if queued_count is not None and queued_count < depth:
        broker_queue.send_wake_message(app.conf.broker_url, depth - queued_count, fan_out=False)
