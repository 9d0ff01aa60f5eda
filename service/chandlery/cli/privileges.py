"""Running the commands that parse users' files without root's privileges."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from chandlery.cli.options import Command, extend_signature
from chandlery.cli.output import check_output_path
from chandlery_pipelines.errors import ChandleryError

is_console_script = False
"""Set by `main`. A program that calls a command in its own process must keep its user."""

# Writes the rest of its input to the file "$0", but only if there is a first line.
_WRITER_SCRIPT = 'if read -r _; then cat > "$0"; fi'


def run_unprivileged(
    path_parameter: str,
    needs_servers: Callable[[Mapping[str, Any]], bool] = lambda _: False,
    output_parameters: Sequence[str] = ("output",),
) -> Callable[[Command], Command]:
    """If root runs the command on the files in ``path_parameter``, change to the server user.

    That user may then read what root can, but writes only the files in ``output_parameters``.
    """

    def decorate_command(command: Command) -> Command:
        def run_command(**arguments: Any) -> Any:
            paths = arguments[path_parameter]
            has_paths = paths and isinstance(paths, Path | list)
            if not (is_console_script and os.geteuid() == 0 and has_paths):
                return command(**arguments)
            outputs = {name: arguments[name] for name in output_parameters if arguments.get(name)}
            with contextlib.ExitStack() as stack:
                writers = {
                    name: stack.enter_context(_start_writer(outputs[name])) for name in outputs
                }
                _drop_privileges(
                    paths if isinstance(paths, list) else [paths], needs_servers(arguments)
                )
                inputs = {name: value for name, value in arguments.items() if name not in outputs}
                for name, output in outputs.items():
                    check_output_path(output, inputs)  # the command sees only the temporary path
                    if output.parent.is_dir():
                        arguments[name] = stack.enter_context(
                            _forward_output(output, writers[name])
                        )
                return command(**arguments)

        return extend_signature(command, run_command)

    return decorate_command


def _drop_privileges(paths: list[Path], needs_servers: bool) -> None:
    from chandlery.servers import lifecycle, privileges
    from chandlery.settings import Settings

    settings = Settings()
    privileges.check_can_drop_privileges(settings, paths)
    if needs_servers and settings.embedded:
        broker_url = lifecycle.ensure_workers(settings)
        urls = {"broker_url": broker_url, "database_url": lifecycle.ensure_database(settings)}
        settings = settings.model_copy(update=urls)
    privileges.drop_privileges(settings, keep_read_access=True)


def _start_writer(output: Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen(["/bin/sh", "-c", _WRITER_SCRIPT, output], stdin=subprocess.PIPE)


@contextlib.contextmanager
def _forward_output(output: Path, writer: subprocess.Popen[bytes]) -> Iterator[Path]:
    """Yield a temporary path, and pass to ``writer`` whatever the block writes there."""
    with tempfile.TemporaryDirectory() as directory:
        temporary_path = Path(directory, output.name)
        try:
            yield temporary_path
        finally:
            if temporary_path.exists():
                writer.communicate(b"\n" + temporary_path.read_bytes())
                if writer.returncode != 0:
                    raise ChandleryError(f"Could not write {output}.")
