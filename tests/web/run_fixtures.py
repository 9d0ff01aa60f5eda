"""Inputs and helpers for the tests of the pages that start and show runs."""

import contextlib

from sqlalchemy import text

NARROW_CUTS = {"wave_min": "6600", "wave_max": "7060"}
"""A range with few flux ratios, so that a ranking takes under a second."""
QUICK_SETTINGS = {"folds": "5", "repeats": "1", "permutations": "1"}


@contextlib.contextmanager
def pause_workers(backend):
    """Hold the lock under which workers claim tasks, so that new tasks stay queued."""
    with backend.begin() as conn:
        conn.execute(text("SELECT pg_advisory_xact_lock(hashtext('chandlery claim'))"))
        yield
