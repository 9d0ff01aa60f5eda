"""`python -m chandlery.servers.unprivileged MODULE ARGUMENT...` runs a module without root.

The interpreter starts as root and then changes its user, who may be unable to execute it.
"""

import runpy
import sys

from chandlery.servers import privileges
from chandlery.servers.errors import ServerError
from chandlery.servers.home import Home
from chandlery.servers.inbox_ownership import start_ownership_transfer
from chandlery.settings import Settings


def main() -> None:
    del sys.argv[0]
    settings = Settings()
    if user := Home(settings.home).server_user:
        try:
            privileges.check_can_drop_privileges(settings)
        except ServerError as error:
            sys.exit(str(error))
        if settings.inbox and "worker" in sys.argv:
            start_ownership_transfer(settings.inbox, user.pw_uid)
        keep_read_access = privileges.find_private_directory(settings) is not None
        privileges.drop_privileges(settings, keep_read_access)
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
