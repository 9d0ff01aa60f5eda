"""A home's supervisord, which restarts programs that exit and rotates the logs."""

import contextlib
import os
import shlex
import subprocess
import sys
import time
import xmlrpc.client
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from signal import SIGINT, SIGTERM
from typing import Any

import psutil
from supervisor.xmlrpc import Faults, SupervisorTransport

from chandlery.servers.errors import ServerError
from chandlery.servers.home import Home, write_private_file
from chandlery.settings import ENVIRONMENT_PREFIX

_SOCKET_NAME = "supervisor.sock"
_SERVERS = ("database", "broker")
_PROGRAMS = (*_SERVERS, "worker", "scheduler", "web")  # stopped in the reverse order
ACTIVE_STATES = ("starting", "running")

_POLL_INTERVAL_SECONDS = 0.03
_STARTUP_GRACE_SECONDS = 6
_SHUTDOWN_TIMEOUT_SECONDS = 120

# Paths are relative to the home, where supervisord is started.
_SUPERVISORD_SECTIONS = """\
[supervisord]
logfile = logs/supervisor.log
logfile_maxbytes = 10MB
pidfile = scripts/supervisord.pid
childlogdir = logs
umask = 077
minfds = 256
[unix_http_server]
file = {socket}
[rpcinterface:supervisor]
supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface
"""

# Commands are in scripts because supervisord's own quoting cannot express every path or password.
_PROGRAM_SECTION = """\
[program:{name}]
command = /bin/sh scripts/{name}.sh
priority = {priority}
autostart = false
autorestart = true
startretries = 1000000
stopsignal = {signal}
stopwaitsecs = {stop_timeout}
killasgroup = true
redirect_stderr = true
stdout_logfile = logs/{name}.log
stdout_logfile_maxbytes = 10MB
stdout_logfile_backups = 5
"""


class Supervisor:
    """Starts, stops and reports the programs of one home. Callers hold its lock to change them."""

    def __init__(self, home: Home) -> None:
        self.home = home

    def get_states(self) -> dict[str, str]:
        """Return each program's supervisord state: running, stopped, backoff and so on."""
        states = dict.fromkeys(_PROGRAMS, "stopped")
        if self.home.is_listening(_SOCKET_NAME):
            with contextlib.suppress(OSError, xmlrpc.client.Fault):  # it is shutting down
                programs = self._call_rpc("getAllProcessInfo")
                states |= {info["name"]: info["statename"].lower() for info in programs}
        return states

    def get_pid(self, name: str) -> int:
        """Return the program's process id, or 0 if it is not running."""
        return self._call_rpc("getProcessInfo", name)["pid"]

    def launch(self) -> None:
        """Start supervisord itself, unless it is running."""
        if self.home.is_listening(_SOCKET_NAME):
            return
        self.shut_down()
        path = self.home.scripts / "supervisord.conf"
        write_private_file(path, self._build_configuration())
        # This process's environment may hold another survey's URLs.
        environment = {
            k: v for k, v in os.environ.items() if not k.startswith((ENVIRONMENT_PREFIX, "PG"))
        }
        command = [
            sys.executable,
            "-P",
            "-m",
            "supervisor.supervisord",
            "-c",
            "scripts/" + path.name,
        ]
        result = subprocess.run(
            command, env=environment, cwd=self.home.path, input="", capture_output=True, text=True
        )
        if result.returncode != 0:
            raise ServerError(f"Could not start supervisord: {result.stderr.strip()}")
        self.wait_until_ready(
            "supervisor", lambda: self.home.is_listening(_SOCKET_NAME) or None, timeout=30
        )

    def start_program(
        self, name: str, command: Sequence[str], environment: Mapping[str, str]
    ) -> None:
        """Run a program, restarting it if it is running with another command or environment."""
        exports = [f"export {key}={shlex.quote(value)}\n" for key, value in environment.items()]
        script = f"{''.join(exports)}exec {shlex.join(command)}\n"
        path = self.home.scripts / f"{name}.sh"
        if self.get_states()[name] in ACTIVE_STATES and path.read_text() == script:
            return
        self.stop_program(name)
        write_private_file(path, script)
        if name in _SERVERS:
            self.home.chown_to_server_user(path)
        try:
            self._call_rpc("startProcess", name, False)
        except xmlrpc.client.Fault as fault:
            if fault.faultCode != Faults.ALREADY_STARTED:  # it had died, and was just restarted
                raise

    def stop_program(self, name: str) -> None:
        with contextlib.suppress(xmlrpc.client.Fault):  # it was not running
            self._call_rpc("stopProcess", name)

    def wait_until_ready[T](
        self, name: str, probe: Callable[[], T | None], timeout: float = 300
    ) -> T:
        """Return the first result of `probe` that is not None, or raise with the log's tail."""
        start_time = time.monotonic()
        seen_pids = set()
        while (result := probe()) is None:
            elapsed = time.monotonic() - start_time
            # Early failures can be transient: a killed PostgreSQL's children must exit first.
            if elapsed > _STARTUP_GRACE_SECONDS and name in _PROGRAMS:
                seen_pids.add(self.get_pid(name))
            if elapsed > timeout or 0 in seen_pids or len(seen_pids) > 1:
                log_path = self.home.get_log_path(name)
                tail = "\n".join(log_path.read_text(errors="replace").splitlines()[-8:])
                raise ServerError(f"The {name} did not start. {log_path} ends:\n{tail}")
            time.sleep(_POLL_INTERVAL_SECONDS)
        return result

    def shut_down(self) -> None:
        """Stop supervisord and its programs, including the orphans of a killed supervisord."""
        try:
            session_id = int((self.home.scripts / "supervisord.pid").read_text())
        except FileNotFoundError, ValueError:
            return
        processes = [
            process
            for process in psutil.process_iter()
            if self._is_home_process(process, session_id)
        ]
        leader = [process for process in processes if process.pid == session_id]
        for process in leader or processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                # To PostgreSQL, SIGTERM means to wait until every client has disconnected.
                process.send_signal(SIGINT if process.name() == "postgres" else SIGTERM)
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
        while processes := [
            process for process in processes if self._is_home_process(process, session_id)
        ]:
            if time.monotonic() > deadline:
                raise ServerError(
                    f"Process {processes[0].pid} of {self.home.path} did not stop in "
                    f"{_SHUTDOWN_TIMEOUT_SECONDS} s."
                )
            time.sleep(_POLL_INTERVAL_SECONDS)

    def _is_home_process(self, process: psutil.Process, session_id: int) -> bool:
        """Compare the working directory too, since a reboot can reassign `session_id`."""
        try:
            return os.getsid(process.pid) == session_id and any(
                Path(process.cwd()).is_relative_to(directory)
                for directory in (self.home.path, self.home.sockets.resolve())
            )
        except OSError, psutil.Error:
            return False

    def _build_configuration(self) -> str:
        text = _SUPERVISORD_SECTIONS.format(socket=self.home.sockets / _SOCKET_NAME)
        for priority, name in enumerate(_PROGRAMS):
            signal, stop_timeout = ("INT", 60) if name == "database" else ("TERM", 10)
            text += _PROGRAM_SECTION.format(
                name=name, priority=priority, signal=signal, stop_timeout=stop_timeout
            )
            if name in _SERVERS and (user := self.home.server_user):
                text += f"user = {user.pw_name}\n"
        return text

    def _call_rpc(self, method: str, *arguments: object) -> Any:
        transport = SupervisorTransport(serverurl=f"unix://{self.home.sockets / _SOCKET_NAME}")
        with xmlrpc.client.ServerProxy("http://localhost", transport) as proxy:
            return getattr(proxy.supervisor, method)(*arguments)
