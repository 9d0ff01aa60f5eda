"""Starting the web server on a free port."""

import socket
from functools import partial
from typing import TYPE_CHECKING, Literal

from chandlery.servers import command_lines
from chandlery.servers.errors import ServerError
from chandlery.settings import Settings

if TYPE_CHECKING:
    from chandlery.servers.supervisor import Supervisor


def start_web_server(supervisor: Supervisor, settings: Settings) -> str:
    """Start the web server, and return its URL once it accepts connections."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.web_host, settings.web_host)
    port_path = supervisor.home.scripts / "web.port"
    current_port = int(port_path.read_text()) if supervisor.get_pid("web") else None
    # With no port set, a second survey on the machine uses the next free one.
    default_ports = range(command_lines.DEFAULT_WEB_PORT, command_lines.DEFAULT_WEB_PORT + 20)
    candidate_ports = (
        [settings.web_port]
        if settings.web_port
        else [current_port]
        if current_port
        else default_ports
    )
    for port in candidate_ports:
        if port == current_port or is_port_free(host, port):
            port_path.write_text(str(port))
            web_settings = settings.model_copy(update={"web_port": port})
            supervisor.start_program(
                "web", command_lines.build_web_command(web_settings), web_settings.to_environment()
            )
            supervisor.wait_until_ready("web", partial(_probe_port, host, port))
            # Another survey that starts at the same moment may have bound the port first.
            if _is_bound_by_process(supervisor.get_pid("web"), port):
                return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    raise ServerError(f"Cannot listen on {host} port {candidate_ports[0]}: set CHANDLERY_WEB_PORT.")


def is_port_free(host: str, port: int) -> bool:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError:
        return False
    return True


def _probe_port(host: str, port: int) -> Literal[True] | None:
    try:
        socket.create_connection((host, port), timeout=1).close()
    except OSError:
        return None
    return True


def _is_bound_by_process(pid: int, port: int) -> bool:
    import psutil

    try:
        return pid > 0 and any(
            connection.laddr.port == port for connection in psutil.Process(pid).net_connections()
        )
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:  # in a container, root cannot inspect another user's process
        return True
