"""FPCA options and limits. The command line imports this module, so it avoids NumPy and Numba."""

from enum import StrEnum
from typing import NoReturn

from chandlery_pipelines.errors import ChandleryError

BANDS = ("B", "V", "R", "I")
MIN_CURVES = 30
"""The minimum number of well-sampled light curves for training a band."""
COLOR_CUTS = (0.05, 0.1, 0.2, 0.3, 0.4)
"""Default upper limits on B - V at maximum for the distance models, mag."""


class _Choice(StrEnum):
    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise ChandleryError(f"{value!r} is not one of: {', '.join(cls)}.")


class BasisKind(_Choice):
    SPECIFIC = "specific"
    """Each band has its own functions (He, Wang & Huang 2018, eq. 3)."""
    VAGUE = "vague"
    """All bands share one set (their eq. 4)."""


class ClassScheme(_Choice):
    """A spectral classification scheme."""

    BRANCH = "branch"
    WANG = "wang"
    BENETTI = "benetti"
