"""Error handling in the loops of long-running processes."""

import contextlib
import logging
from collections.abc import Iterator

from chandlery.db.errors import describe_database_error, is_unavailable_error
from chandlery_pipelines.errors import ChandleryError

log = logging.getLogger(__name__)


@contextlib.contextmanager
def log_errors() -> Iterator[None]:
    """Log and suppress any error, since the next poll retries. Only bugs get a traceback."""
    try:
        yield
    except ChandleryError as error:
        log.warning("%s", error)
    except Exception as error:
        if is_unavailable_error(error):
            log.warning("%s", describe_database_error(error))
        else:
            log.exception("A poll failed")
