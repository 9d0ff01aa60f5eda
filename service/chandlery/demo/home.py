"""The demo's survey, which is isolated from the user's."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence

from chandlery.servers.home import Home
from chandlery.settings import ENVIRONMENT_PREFIX, Settings
from chandlery_pipelines.errors import ChandleryError

_MARKER_FILE_NAME = "demo-began"
_UNIX_EPOCH_MJD = 40_587


def prepare_demo_settings() -> Settings:
    """Create the directory ``demo`` in the home, and return settings for an embedded survey
    there."""
    user_settings = Settings()
    settings = user_settings.copy_isolated(user_settings.home / "demo")
    marker = settings.home / _MARKER_FILE_NAME
    if not marker.exists():
        if settings.home.exists() and any(settings.home.iterdir()):
            raise ChandleryError(
                f"{settings.home} holds something other than the demo. "
                "Set CHANDLERY_HOME to another directory."
            )
        for directory in (user_settings.home, settings.home):
            Home(directory).create()
        marker.write_text(str(_UNIX_EPOCH_MJD + int(time.time() // 86_400)))
    return settings.model_copy(update={"downloads": False})


def read_start_mjd(settings: Settings) -> int:
    """Read the MJD of the demo's first run. All dates derive from it, so reruns are identical."""
    return int((settings.home / _MARKER_FILE_NAME).read_text())


def run_demo_command(arguments: Sequence[str]) -> int:
    """Run another ``chandlery`` command on the demo's survey, and return its exit status."""
    inherited_environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(ENVIRONMENT_PREFIX)
    }
    command = [
        sys.executable,
        "-P",
        "-c",
        "from chandlery.cli.main import main; main()",
        *arguments,
    ]
    return subprocess.call(
        command, env=inherited_environment | prepare_demo_settings().to_environment()
    )
