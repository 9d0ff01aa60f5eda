"""The directories and secrets of a home, and their permissions."""

import errno
import hashlib
import os
import pwd
import re
import secrets
import shutil
import socket
import stat
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chandlery.servers.errors import ServerError

# A socket's path is limited to about 100 bytes, and is unquoted in URLs and configuration files.
_SAFE_SOCKET_PATH = re.compile(r"[\w./-]{1,80}", re.ASCII)
_MIN_FREE_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Home:
    """The root directory of an embedded survey. Existing homes depend on this layout."""

    path: Path

    @property
    def database(self) -> Path:
        return self.path / "database"

    @property
    def scripts(self) -> Path:
        return self.path / "scripts"

    @property
    def sockets(self) -> Path:
        directory = self.path / "sockets"
        if _SAFE_SOCKET_PATH.fullmatch(str(directory)):
            return directory
        # Not TMPDIR: every shell and cron job must compute the same path.
        digest = hashlib.sha256(bytes(self.path)).hexdigest()[:16]
        return Path(f"/tmp/chandlery-{os.geteuid()}-{digest}")

    @property
    def server_user(self) -> pwd.struct_passwd | None:
        """The user that every program runs as if root starts it; otherwise None."""
        if os.geteuid() != 0:
            return None
        if self.database.exists():
            return pwd.getpwuid(self.database.stat().st_uid)
        for name in ("chandlery", "postgres"):
            try:
                return pwd.getpwnam(name)
            except KeyError:
                continue
        return pwd.getpwnam("nobody")

    def get_log_path(self, name: str) -> Path:
        return self.path / "logs" / f"{name}.log"

    def read_password(self, server: str) -> str:
        return (self.path / "secrets" / server).read_text()

    def create(self) -> None:
        """Create the root directory, which must exist before it can be locked."""
        create_traversable_directory(self.path)
        if self.path.stat().st_uid != os.geteuid() and (self.path / "secrets").exists():
            raise ServerError(
                f"The survey in {self.path} belongs to {self.path.owner()}. Run the command as "
                "that user, or set CHANDLERY_HOME to a directory that you own."
            )
        # `mktemp -d` leaves mode 0700. The mode of a non-empty directory may be deliberate.
        if self.server_user and not any(self.path.iterdir()):
            self.path.chmod(self.path.stat().st_mode | 0o011)

    def check_free_space(self) -> None:
        """Raise if there is no space for a WAL segment, which PostgreSQL needs to start."""
        if shutil.disk_usage(self.path).free < _MIN_FREE_BYTES:
            raise ServerError(
                f"The disk is full under {self.path}. What was stored before is intact: "
                "free some space and run this again."
            )

    def create_directories(self) -> None:
        """Create the missing subdirectories and passwords."""
        create_traversable_directory(self.scripts)
        for name in ("logs", "secrets"):
            (self.path / name).mkdir(mode=0o700, exist_ok=True)
        for server in ("database", "broker"):
            if not (password_path := self.path / "secrets" / server).exists():
                write_private_file(password_path, secrets.token_hex(24))
        self.sockets.mkdir(mode=0o700, exist_ok=True)
        self.check_socket_directory()
        self.chown_to_server_user(self.sockets)

    def check_socket_directory(self) -> None:
        """Raise if another user owns the socket directory or has any permission on it."""
        status = self.sockets.lstat()
        allowed_uids = {os.geteuid(), user.pw_uid} if (user := self.server_user) else {os.geteuid()}
        is_private = status.st_uid in allowed_uids and not status.st_mode & 0o077
        if not (stat.S_ISDIR(status.st_mode) and is_private):
            raise ServerError(
                f"{self.sockets} must be a directory that only you can enter (mode 0700)."
            )

    def is_listening(self, socket_name: str) -> bool:
        """Whether one of the home's servers accepts connections on the socket."""
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)  # a suspended server's backlog fills up, which gives EAGAIN
            if probe.connect_ex(str(self.sockets / socket_name)) not in (0, errno.EAGAIN):
                return False
        self.check_socket_directory()
        return True

    def chown_to_server_user(self, path: Path) -> None:
        if user := self.server_user:
            os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)

    def run_as_server_user(
        self, *command: str | Path, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        options = self.get_process_options()
        return subprocess.run(command, input=stdin, capture_output=True, text=True, **options)

    def get_process_options(self) -> dict[str, Any]:
        """Return the arguments with which `subprocess` runs a program as `server_user`."""
        if user := self.server_user:
            return {"cwd": "/", "user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        return {"cwd": "/"}

    def find_inaccessible_directory(self, path: Path) -> Path | None:
        """Return the outermost of `path` and its parents that `server_user` cannot traverse."""
        if self.server_user is None or self.run_as_server_user("test", "-x", path).returncode == 0:
            return None
        return self.find_inaccessible_directory(path.parent) or path

    def check_accessible(self, path: Path, setting_name: str) -> None:
        """Raise if `server_user` cannot reach `path`; the server's own error would be obscure."""
        if (user := self.server_user) and (directory := self.find_inaccessible_directory(path)):
            raise ServerError(
                f"Servers started by root run as the user {user.pw_name}, who cannot enter "
                f"{directory} and so cannot reach {path}. Set {setting_name} to a directory "
                "elsewhere, or run Chandlery as a user other than root."
            )


def create_traversable_directory(directory: Path) -> None:
    """Create `directory` and its parents as private; root's are traversable by its servers."""
    if not directory.is_dir():
        create_traversable_directory(directory.parent)
        directory.mkdir(exist_ok=True)
        directory.chmod(0o711 if os.geteuid() == 0 else 0o700)


def write_private_file(path: Path, text: str) -> None:
    """Replace `path` atomically and durably with a file of mode 0600."""
    temporary_path = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with open(
            temporary_path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)
        ) as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
