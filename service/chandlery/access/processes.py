"""The operating-system processes of users' sessions, if PostgreSQL runs on this machine.

PostgreSQL can limit neither the memory nor the CPU share of a session.
"""

import contextlib
import os
from pathlib import Path

import psutil

_SESSION_NICENESS = 10


def get_private_megabytes(pid: int, login: str) -> float:
    """Return the session's resident memory, without shared buffers; 0 if it is not local."""
    with contextlib.suppress(psutil.Error):
        memory = _get_session_process(pid, login).memory_info()
        return (memory.rss - getattr(memory, "shared", 0)) / 1e6
    return 0.0


def lower_priority(pid: int, login: str) -> None:
    """Let the service's processes take the CPU before the session, if it is local."""
    with contextlib.suppress(psutil.Error, OSError):
        _get_session_process(pid, login).nice(_SESSION_NICENESS)
        # Where Linux schedules each process session as a group, only the group's niceness counts.
        # Writes are limited to ten a second, so one that is refused is left to the next call.
        autogroup_path = Path(f"/proc/{pid}/autogroup")
        if os.getsid(pid) == pid and autogroup_path.read_text().endswith(" nice 0\n"):
            autogroup_path.write_text(str(_SESSION_NICENESS))


def _get_session_process(pid: int, login: str) -> psutil.Process:
    """Check the process title, since a remote server's ``pid`` can also exist on this machine."""
    process = psutil.Process(pid)
    title = " ".join(process.cmdline())
    if not title.startswith("postgres: ") or f" {login} " not in title:
        raise psutil.NoSuchProcess(pid)
    return process
