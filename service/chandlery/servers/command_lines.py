"""The command lines of Chandlery's long-running processes.

A home's start scripts store these, module paths included, until the next start rewrites them.
"""

import os
import sys
from collections.abc import Callable

from chandlery.settings import Settings

DEFAULT_WEB_PORT = 8642
WORKER_APPLICATION_NAME = "chandlery worker"
"""The `application_name` of workers' PostgreSQL sessions."""

_PYTHON = [sys.executable, "-P", "-m"]
if os.geteuid() == 0:
    _PYTHON.append("chandlery.servers.unprivileged")
_CELERY = [*_PYTHON, "celery", "--quiet", "--app=chandlery_workers.app"]


def build_worker_command(settings: Settings) -> list[str]:
    # Workers share only the database, so they need no peer discovery.
    no_peers = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    return [*_CELERY, "worker", f"--concurrency={settings.workers}", "--loglevel=INFO", *no_peers]


def build_scheduler_command(settings: Settings) -> list[str]:
    return [*_CELERY, "beat", "--loglevel=WARNING"]


def build_web_command(settings: Settings) -> list[str]:
    return [
        *_PYTHON,
        "uvicorn",
        "--factory",
        "chandlery.web.app:create_app",
        f"--host={settings.web_host}",
        f"--port={settings.web_port or DEFAULT_WEB_PORT}",
        "--timeout-graceful-shutdown=5",
        "--no-access-log",  # it would record the token of a sign-in link
    ]


COMMAND_BUILDERS: dict[str, Callable[[Settings], list[str]]] = {
    "worker": build_worker_command,
    "scheduler": build_scheduler_command,
    "web": build_web_command,
}
"""By the name of each program that runs Chandlery's code, in start order."""
