"""Giving up root's privileges, in the processes that serve the web site or parse files."""

import ctypes
import os
import pwd
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from chandlery.servers.errors import ServerError
from chandlery.servers.home import Home, create_traversable_directory
from chandlery.settings import Settings

# From <linux/prctl.h> and <linux/capability.h>.
_PR_SET_KEEPCAPS = 8
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522
_READ_CAPABILITY = 1 << 2
"""CAP_DAC_READ_SEARCH, which allows reading any file, but not writing or executing it."""


def drop_privileges(settings: Settings, keep_read_access: bool) -> None:
    """Irreversibly make this process, which must be root's and have one thread, the server user's.

    `settings` remain in effect through the environment. They must include the servers' URLs if
    those are needed, since that user cannot read the home's secrets or start a server.
    """
    user = Home(settings.home).server_user
    assert user is not None
    user_directory = _create_user_directory(settings, user)
    _resolve_import_paths()
    # Numba, Astropy and Matplotlib keep their caches under HOME. Root must not share Numba's,
    # since loading a cached kernel runs code.
    for name in [name for name in os.environ if name.startswith(("XDG_", "NUMBA_CACHE_DIR"))]:
        del os.environ[name]
    os.environ |= settings.model_copy(update={"home": user_directory}).to_environment()
    os.environ |= {"HOME": str(user_directory), "USER": user.pw_name, "LOGNAME": user.pw_name}

    capabilities = _READ_CAPABILITY if keep_read_access and can_keep_read_access() else 0
    if sys.platform == "linux":
        _call_libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call_libc("prctl", _PR_SET_KEEPCAPS, int(bool(capabilities)), 0, 0, 0)
    os.initgroups(user.pw_name, user.pw_gid)
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    if capabilities:
        header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
        effective_and_permitted = (ctypes.c_uint32 * 6)(capabilities, capabilities)
        _call_libc("capset", header, effective_and_permitted)


def can_keep_read_access() -> bool:
    """Whether root has the capability to read any file. In a container it usually has not."""
    if sys.platform != "linux":
        return False
    permitted = re.findall(r"CapPrm:\s*(\w+)", Path("/proc/self/status").read_text())[0]
    return bool(int(permitted, 16) & _READ_CAPABILITY)


def find_private_directory(settings: Settings, input_paths: Sequence[Path] = ()) -> Path | None:
    """Return a directory that hides the installation, cache, inbox or an input from the user."""
    home = Home(settings.home)
    if home.server_user is None:
        return None
    paths = [*map(Path, filter(None, sys.path)), settings.cache, *input_paths]
    paths += [settings.inbox.parent] if settings.inbox else []
    directories = {
        path.resolve() if path.is_dir() else path.resolve().parent
        for path in paths
        if path.exists()
    }
    return next(filter(None, map(home.find_inaccessible_directory, sorted(directories))), None)


def check_can_drop_privileges(settings: Settings, input_paths: Sequence[Path] = ()) -> None:
    """Raise if the server user would be unable to read what it needs."""
    user = Home(settings.home).server_user
    if user is None or can_keep_read_access():
        return
    if directory := find_private_directory(settings, input_paths):
        raise ServerError(
            f"Started by root, Chandlery parses files as the user {user.pw_name}, who cannot "
            f"enter {directory}. Move the installation, its Python and the input files out of "
            f"that directory, allow access with `chmod o+x {directory}`, or run Chandlery as a "
            "user other than root."
        )


def _create_user_directory(settings: Settings, user: pwd.struct_passwd) -> Path:
    create_traversable_directory(settings.cache)
    directory = settings.cache / f"user-{user.pw_name}"
    directory.mkdir(mode=0o700, exist_ok=True)
    os.chown(directory, user.pw_uid, user.pw_gid, follow_symlinks=False)
    return directory


def _resolve_import_paths() -> None:
    """Bypass symbolic links in private directories, such as pyenv's in /root."""
    package_paths = [vars(module).get("__path__") for module in list(sys.modules.values())]
    for paths in (sys.path, *package_paths):
        if isinstance(paths, list):
            paths[:] = map(os.path.realpath, paths)


def _call_libc(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        raise ServerError(f"{function} failed: {os.strerror(ctypes.get_errno())}")
