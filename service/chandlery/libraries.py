"""Process-wide settings of the numerical libraries, for Chandlery's own processes."""

import os
from typing import NoReturn


def limit_blas_threads() -> None:
    """Limit BLAS to one thread. Call this before NumPy is first imported.

    Workers and the threads of a run already fill the cores. A threaded BLAS also sums in another
    order, so the last bits of a fit would depend on which process computed it.
    """
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"


def disable_downloads() -> None:
    """Keep Astropy and sncosmo offline in this process."""
    import urllib.request

    from astropy.utils import data, iers

    class RefusingHandler(urllib.request.BaseHandler):
        def default_open(self, request: urllib.request.Request) -> NoReturn:
            raise OSError(f"downloads are turned off, so {request.full_url} was not requested")

    data.conf.allow_internet = False
    iers.conf.auto_download = False
    # sncosmo ignores Astropy's setting, and calls `urlopen` directly.
    urllib.request.install_opener(urllib.request.build_opener(RefusingHandler))
