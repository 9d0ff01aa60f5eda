"""The process that gives what root puts in the inbox to the workers' user. It reads no file.

Without it, workers could neither read root's private files nor move any out of its directories.
"""

import contextlib
import os
import select
import stat
import subprocess
import sys
from pathlib import Path

_INTERVAL_SECONDS = 2
_PROCESSED_DIRECTORIES = ("accepted", "refused", "skipped")


def start_ownership_transfer(inbox: Path, uid: int) -> None:
    """Start the process, which runs until this one and its forks have exited."""
    read_descriptor, _never_closed = os.pipe()
    command = [sys.executable, "-P", "-m", __name__, str(inbox), str(uid)]
    subprocess.run(command, stdin=read_descriptor, check=True)
    os.close(read_descriptor)


def transfer_ownership(inbox: Path, uid: int, excluded_names: tuple[str, ...] = ()) -> None:
    """Give `uid` root's files and directories in `inbox`, except under `excluded_names`."""
    for directory, subdirectories, file_names, descriptor in os.fwalk(inbox):
        excluded = excluded_names if directory == str(inbox) else ()
        subdirectories[:] = [name for name in _omit_hidden(subdirectories) if name not in excluded]
        for name in (".", *_omit_hidden(file_names)):
            with contextlib.suppress(OSError):  # it was moved, or the file system refuses
                if _is_transferable(os.lstat(name, dir_fd=descriptor)):
                    _transfer_entry(descriptor, name, uid)


def _omit_hidden(names: list[str]) -> list[str]:
    return [name for name in names if not name.startswith(".")]


def _transfer_entry(directory_descriptor: int, name: str, uid: int) -> None:
    """Check again on a descriptor, since `uid` can replace the entry with a link at any time."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    descriptor = os.open(name, flags, dir_fd=directory_descriptor)
    try:
        if _is_transferable(os.fstat(descriptor)):
            os.fchown(descriptor, uid, -1)
    finally:
        os.close(descriptor)


def _is_transferable(status: os.stat_result) -> bool:
    """A file with several hard links also exists outside the inbox."""
    is_only_link = stat.S_ISREG(status.st_mode) and status.st_nlink == 1
    return status.st_uid == 0 and (is_only_link or stat.S_ISDIR(status.st_mode))


def main() -> None:
    inbox, uid = Path(sys.argv[1]), int(sys.argv[2])
    with contextlib.suppress(OSError):  # workers report an inbox that is not mounted
        transfer_ownership(inbox, uid)
    if os.fork() == 0:
        while not select.select([sys.stdin], [], [], _INTERVAL_SECONDS)[0]:
            with contextlib.suppress(OSError):
                transfer_ownership(inbox, uid, _PROCESSED_DIRECTORIES)


if __name__ == "__main__":
    main()
