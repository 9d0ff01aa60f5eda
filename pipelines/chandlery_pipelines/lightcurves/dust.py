"""Extinction by dust in the Milky Way."""

from enum import StrEnum

import extinction
import numpy as np

from chandlery_pipelines.arrays import Floats

R_V = 3.1
SF11_PER_SFD98 = 0.86
"""Schlafly & Finkbeiner (2011) E(B-V) for each unit of Schlegel, Finkbeiner & Davis (1998)."""


class Dust(StrEnum):
    """A reddening scale and an extinction law."""

    SF11_F99 = "sf11-f99"
    """Schlafly & Finkbeiner (2011) with Fitzpatrick (1999)."""
    SFD98_CCM89 = "sfd98-ccm89"
    """Schlegel et al. (1998) with Cardelli et al. (1989), as in Blondin et al. (2011)."""


def compute_transmission(wave: Floats, mw_ebv: float, dust: Dust = Dust.SF11_F99) -> Floats:
    """Compute the fraction of light that Galactic dust transmits; divide by it to deredden.

    ``wave`` is in Å in the observer's frame. ``mw_ebv`` is on the scale of Schlafly & Finkbeiner
    (2011) for every value of ``dust``.
    """
    wave = np.array(wave, dtype=np.float64)  # extinction requires a writable float64 array
    if dust == Dust.SFD98_CCM89:
        magnitudes = extinction.ccm89(wave, R_V * mw_ebv / SF11_PER_SFD98, R_V)
    else:
        magnitudes = extinction.fitzpatrick99(wave, R_V * mw_ebv, R_V)
    return 10 ** (-0.4 * magnitudes)
