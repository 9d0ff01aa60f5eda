"""The inbox's file system operations: listing pending files, and moving processed ones."""

import contextlib
import fcntl
import filecmp
import itertools
import logging
import os
import signal
import stat
import sys
from collections.abc import Iterator, Mapping
from enum import StrEnum
from pathlib import Path

import psutil

log = logging.getLogger(__name__)

# Suffixes that rsync, browsers, FTP clients and editors give to incomplete files.
_TEMPORARY_SUFFIXES = (".part", ".partial", ".filepart", ".crdownload", ".tmp", ".swp", "~")


class Disposition(StrEnum):
    """The result of processing a file. Each value names a subdirectory of the inbox."""

    ACCEPTED = "accepted"
    REFUSED = "refused"
    SKIPPED = "skipped"


class Report(StrEnum):
    """The suffix of a text file that is written beside a processed file."""

    REASON = "reason.txt"
    QUICK_LOOK = "quick-look.txt"

    def get_path(self, file: Path) -> Path:
        return file.with_name(f"{file.name}.{self}")


def list_pending_files(inbox: Path) -> Iterator[Path]:
    """Yield unprocessed files, relative to `inbox`. Symlinks to directories are not followed."""
    walk = os.walk(inbox, onerror=lambda error: log.warning("Inbox: cannot list: %s", error))
    for directory, subdirectories, file_names in walk:
        relative_directory = Path(directory).relative_to(inbox)
        excluded = () if relative_directory.parts else tuple(Disposition)
        subdirectories[:] = [
            name for name in subdirectories if not _is_temporary(name) and name not in excluded
        ]
        yield from (relative_directory / name for name in file_names if not _is_temporary(name))


def get_signature(file: Path) -> str | None:
    """Return the size and modification time as `store.inbox` has them, or None if missing."""
    try:
        if stat.S_ISREG(file.lstat().st_mode):
            # Opening a file makes an NFS client revalidate its attribute cache.
            with contextlib.suppress(PermissionError):
                file.open("rb").close()
        status = file.lstat()
    except OSError:
        return None
    return f"{status.st_size} {status.st_mtime_ns}"


def find_files_open_for_writing() -> set[Path]:
    """Return the files that any visible local process has open for writing, even if idle."""
    return {
        Path(file.path)
        for process in psutil.process_iter(["open_files"])
        for file in process.info["open_files"] or ()
        if getattr(file, "mode", "w") != "r"  # only Linux reports the mode
    }


def has_local_writer(file: Path) -> bool:
    """Whether Linux refuses a read lease on `file`, since a process of any user is writing it.

    Only the owner can ask. NFS and SMB clients also refuse whenever they hold no delegation.
    """
    if sys.platform != "linux" or not file.is_file() or _is_on_network_mount(file):
        return False
    try:
        with file.open("rb") as stream:
            # A writer that opens the file now would end this process with SIGIO.
            fcntl.fcntl(stream, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def move_processed_file(
    inbox: Path, path: Path, disposition: Disposition, reports: Mapping[Report, str]
) -> Path:
    """Move `path` under `disposition`, with its `reports` beside it; return its new relative path.

    The file name is kept, since it can affect parsing. If a different file has that name
    already, the destination is a numbered subdirectory.
    """
    file = inbox / path
    candidates = (
        Path(disposition, str(number) if number > 1 else "", path) for number in itertools.count(1)
    )
    destination = next(
        candidate for candidate in candidates if _is_available(inbox, candidate, file)
    )
    (inbox / destination).parent.mkdir(parents=True, exist_ok=True)
    for report, content in reports.items():
        if content:
            report_path = report.get_path(inbox / destination)
            report_path.unlink(missing_ok=True)  # a refused symlink could have that name
            report_path.write_text(content + "\n", "utf-8", errors="replace")
    file.replace(inbox / destination)
    return destination


def _is_on_network_mount(file: Path) -> bool:
    mounts = [m for m in psutil.disk_partitions(all=True) if file.is_relative_to(m.mountpoint)]
    file_system = max(mounts, key=lambda mount: len(mount.mountpoint)).fstype if mounts else ""
    return file_system.startswith(("nfs", "cifs", "smb"))


def _is_temporary(name: str) -> bool:
    return name.startswith(".") or name.lower().endswith(_TEMPORARY_SUFFIXES)


def _is_available(inbox: Path, destination: Path, file: Path) -> bool:
    """Whether `destination` is free or a copy of `file`, and no parent is a symlink or a file."""
    for directory in (inbox / parent for parent in destination.parents[:-1]):
        if directory.is_symlink() or directory.is_file():
            if directory.parent == inbox:
                raise NotADirectoryError(f"{directory} is not a directory")
            return False
    target = inbox / destination
    if not os.path.lexists(target):
        return True
    has_symlink = target.is_symlink() or file.is_symlink()
    return not has_symlink and filecmp.cmp(file, target, shallow=False)
