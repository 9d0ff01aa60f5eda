"""The Celery app. Messages have no payload: they only make a worker poll the database's queue."""

import atexit
import contextlib
import gc
import importlib
import logging
import os

from celery import Celery, signals
from kombu.transport.redis import Channel

from chandlery import libraries
from chandlery.access import watchdog
from chandlery.backend import Backend
from chandlery.db.engine import create_database_engine
from chandlery.servers import broker_queue, lifecycle
from chandlery.servers.command_lines import WORKER_APPLICATION_NAME
from chandlery.settings import Settings
from chandlery.work.heartbeat import start_heartbeat
from chandlery_workers.notifier import Notifier
from chandlery_workers.schedule import SWEEP_INTERVAL_SECONDS

settings = Settings()
_process_resources = contextlib.ExitStack()

# Otherwise kombu saves unacknowledged messages in a temporary file whenever Redis is lost.
Channel.do_restore = False

app = Celery("chandlery", include=["chandlery_workers.tasks"])
app.conf.update(
    broker_url=lifecycle.ensure_workers(settings),
    broker_transport_options=broker_queue.TRANSPORT_OPTIONS,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_channel_error_retry=True,
    task_ignore_result=True,
    # Together these keep a message in Redis until a child is idle.
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    # A claimed batch needs only the database, so it may finish while Redis is down.
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_enable_remote_control=False,
    worker_max_memory_per_child=900_000,  # kB
    worker_proc_alive_timeout=60,
    # Kept in memory: nothing depends on when a sweep last ran.
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        "sweep": {
            "task": "chandlery.drain",
            "schedule": SWEEP_INTERVAL_SECONDS,
            "options": {"expires": 60},
        },
    },
)


@signals.worker_init.connect
def preload_modules(**_: object) -> None:
    """Import the pipelines before forking, so that no child process has to."""
    libraries.limit_blas_threads()
    gc.disable()  # imports create almost no garbage
    if not settings.downloads:
        libraries.disable_downloads()
    os.environ["PGAPPNAME"] = WORKER_APPLICATION_NAME
    importlib.import_module("chandlery.registry.tasks")
    gc.freeze()  # or the collector would touch, and so copy, every shared page
    gc.enable()


@signals.beat_init.connect
def start_watchdog(**_: object) -> None:
    """Run the watchdog and a heartbeat in the scheduler, the only process that is never busy."""
    engine = create_database_engine(lifecycle.ensure_database(settings))
    start_heartbeat(engine, "scheduler", activity=None)
    limits = settings.query_seconds, settings.idle_transaction_seconds, settings.query_megabytes
    _process_resources.enter_context(watchdog.run_watchdog(engine, *limits))
    atexit.register(_process_resources.close)


@signals.beat_init.connect
def start_notifier(**_: object) -> None:
    Notifier(Backend(settings), is_standby=False).start()


@signals.after_setup_logger.connect
def reduce_logging(**_: object) -> None:
    """Suppress the two lines that Celery logs for each message, which are mostly idle sweeps."""
    for name in ("celery.worker.strategy", "celery.app.trace"):
        logging.getLogger(name).setLevel(logging.WARNING)
