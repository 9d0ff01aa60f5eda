"""Opening a PostgreSQL connection on which neither side waits long for a peer that has vanished."""

from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

_CLIENT_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 20,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 60_000,  # ms; keepalives are not sent while data are unacknowledged
}

# These are set after connecting, since PgBouncer refuses them as startup options.
# It is the server's keepalives that release the locks of a vanished client.
_SESSION_DEFAULTS = """
    SELECT set_config(name, new_setting, false)
    FROM (VALUES ('jit', 'off'),  -- compiling any of our queries takes longer than running it
                 ('tcp_keepalives_idle', '20'),
                 ('tcp_keepalives_interval', '5'),
                 ('tcp_keepalives_count', '4'),
                 ('tcp_user_timeout', '60000')) AS defaults (name, new_setting)
    JOIN pg_settings USING (name) WHERE source <> 'client'
"""


def connect_database(url: str, **overrides: Any) -> psycopg.Connection[Any]:
    """Connect to any string that ``psql`` accepts. Its parameters and options precede defaults."""
    parameters: dict[str, Any] = {**_CLIENT_DEFAULTS, **conninfo_to_dict(url), **overrides}
    parameters["client_encoding"] = "utf8"
    connection = psycopg.connect(**parameters)
    try:
        connection.execute(_SESSION_DEFAULTS)
        connection.commit()
    except BaseException:
        connection.close()
        raise
    return connection
