"""The embedded Redis. It persists nothing, since pending tasks are stored in PostgreSQL."""

from chandlery.servers.home import Home, write_private_file
from chandlery.settings import Settings

_SOCKET_NAME = "redis.sock"

_CONFIGURATION = """\
port 0
unixsocket {socket}
unixsocketperm 700
requirepass {password}
dir {directory}
save ""
appendonly no
"""


def get_url(home: Home) -> str | None:
    """Return the broker's URL for Celery, or None if it is not accepting connections."""
    if not home.is_listening(_SOCKET_NAME):
        return None
    return f"redis+socket://:{home.read_password('broker')}@{home.sockets / _SOCKET_NAME}"


def prepare_server(settings: Settings) -> list[str]:
    """Write the configuration file, and return the server's command line."""
    from chandlery.servers.executables import find_redis_server

    home = Home(settings.home)
    configuration_path = home.scripts / "redis.conf"
    configuration = _CONFIGURATION.format(
        socket=home.sockets / _SOCKET_NAME,
        password=home.read_password("broker"),
        directory=home.sockets,
    )
    write_private_file(configuration_path, configuration)
    home.chown_to_server_user(configuration_path)
    return [str(find_redis_server(settings)), str(configuration_path)]
