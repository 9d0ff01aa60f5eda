"""Whether a candidate has a score, and if not, why. This module does not import Numba."""

from enum import IntEnum

MIN_SUPERNOVAE = 20
"""The minimum sample size for a spectral indicator that some supernovae lack (B11 §5.1)."""


class CandidateStatus(IntEnum):
    """Whether a candidate has a score. The values are stored, and must not change."""

    SCORED = 0
    TOO_FEW = 1
    INCOMPLETE = 2
    NO_FIT = 3


STATUS_MESSAGES: dict[int, str | None] = {
    CandidateStatus.SCORED: None,
    CandidateStatus.TOO_FEW: f"measured for fewer than {MIN_SUPERNOVAE} supernovae",
    CandidateStatus.INCOMPLETE: "some supernovae have no flux in one of its bins",
    CandidateStatus.NO_FIT: "no fit: a predictor is collinear, or varies no more than its errors",
}
