"""Starting and stopping the demo's servers."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from chandlery.access.users import create_sign_in_link
from chandlery.backend import Backend
from chandlery.demo.home import prepare_demo_settings
from chandlery.servers import lifecycle


@contextmanager
def open_demo_survey(keep_running: bool) -> Iterator[Backend]:
    """Open the demo's survey. Stop its servers on an error, and on exit unless ``keep_running``."""
    backend = Backend(prepare_demo_settings())
    with ExitStack() as cleanup:
        cleanup.callback(lifecycle.stop_all_services, backend.settings)
        with closing(backend):
            yield backend
        if keep_running:
            cleanup.pop_all()


def start_web_site(backend: Backend) -> str:
    """Start all services, and return a sign-in link to the web site."""
    return create_sign_in_link(backend, lifecycle.start_all_services(backend.settings))
