"""Finding the server executables on this machine, or installing conda-forge's."""

import contextlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from chandlery.servers.errors import ServerError
from chandlery.servers.home import Home, create_traversable_directory
from chandlery.settings import Settings

MIN_POSTGRES_VERSION = 15
CONDA_POSTGRES_VERSION = 18

# Debian, Red Hat and Homebrew keep the server executables off the PATH.
_POSTGRES_BIN_PATTERNS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql@*/bin",
)


def find_postgres_server(settings: Settings, major: int | None) -> Path:
    """Return the bin directory of version `major`, or if None of the newest installed one."""
    directories = _find_system_postgres(settings, "postgres")
    major = major or max(
        (version for version in directories if version >= MIN_POSTGRES_VERSION),
        default=CONDA_POSTGRES_VERSION,
    )
    return directories.get(major) or _ensure_conda_package(settings, "postgresql", major)


def find_postgres_clients(settings: Settings, major: int) -> Path:
    """Return the directory of pg_dump and pg_restore, of version `major` or a later one."""
    directories = _find_system_postgres(settings, "pg_dump")
    major = min(
        (version for version in directories if version >= major),
        default=max(major, CONDA_POSTGRES_VERSION),
    )
    return directories.get(major) or _ensure_conda_package(settings, "postgresql", major)


def find_redis_server(settings: Settings) -> Path:
    """Return the path of the Redis or Valkey server."""
    if settings.machine_servers:
        for name in ("redis-server", "valkey-server"):
            path = shutil.which(name)
            if path and not Home(settings.home).find_inaccessible_directory(Path(path)):
                return Path(path)
    return _ensure_conda_package(settings, "redis-server", 8) / "redis-server"


def _find_system_postgres(settings: Settings, executable: str) -> dict[int, Path]:
    """Map each major version to a directory whose `executable` the server user can run."""
    if not settings.machine_servers:
        return {}
    candidates = [Path(path).resolve().parent] if (path := shutil.which(executable)) else []
    candidates += [
        directory for pattern in _POSTGRES_BIN_PATTERNS for directory in Path("/").glob(pattern)
    ]
    directories = {}
    for directory in candidates:
        with contextlib.suppress(OSError):
            output = (
                Home(settings.home).run_as_server_user(directory / executable, "--version").stdout
            )
            if match := re.search(r"\d+", output):
                directories[int(match[0])] = directory
    return directories


def _ensure_conda_package(settings: Settings, package: str, major: int) -> Path:
    """Install `package` once for all homes, and return its bin directory."""
    prefix = settings.cache / f"{package}-{major}"
    # A conda prefix cannot be renamed, so a marker file identifies a complete installation.
    marker_path = prefix / ".complete"
    create_traversable_directory(settings.cache)
    Home(settings.home).check_accessible(settings.cache, "CHANDLERY_CACHE")
    with FileLock(settings.cache / "install.lock"):
        if not marker_path.exists():
            print(f"Installing {package} {major} from conda-forge in {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            _run_installer(f"{package} {major}.*", prefix)
            marker_path.touch()
    return prefix / "bin"


def _run_installer(spec: str, prefix: Path) -> None:
    # In a subprocess, for the umask and because a notebook already has an event loop.
    command = [sys.executable, "-P", "-m", "chandlery.servers.conda", spec, str(prefix)]
    process = subprocess.run(command, capture_output=True, text=True, umask=0o022)
    if process.returncode != 0:
        raise ServerError(
            f"Could not install {spec} from conda-forge: {process.stderr.strip()}\n"
            "Install it with this machine's package manager, or give existing servers in "
            "CHANDLERY_DATABASE_URL and CHANDLERY_BROKER_URL."
        )
