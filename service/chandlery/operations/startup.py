"""Starting the whole service."""

from contextlib import closing

from chandlery.access.users import create_sign_in_link
from chandlery.backend import Backend
from chandlery.servers import lifecycle
from chandlery.settings import Settings


def start_service(settings: Settings) -> str:
    """Start the servers, workers, scheduler and web site, and return a sign-in link."""
    # Creating the engine checks the schema: an outdated one fails here, not in the workers' log.
    Backend(settings).engine.dispose()
    web_url = lifecycle.start_all_services(settings)
    # A new engine, since the database may have been restarted on another port.
    with closing(Backend(settings)) as backend:
        backend.wake_workers()
        return create_sign_in_link(backend, web_url)
