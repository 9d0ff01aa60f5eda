"""Angular separations, and the Sun's motion relative to the cosmic microwave background."""

import math
from typing import NamedTuple

from chandlery_pipelines.constants import SPEED_OF_LIGHT


class Position(NamedTuple):
    """ICRS, degrees."""

    ra: float
    dec: float

    def to_unit_vector(self) -> tuple[float, float, float]:
        ra, dec = math.radians(self.ra), math.radians(self.dec)
        return math.cos(dec) * math.cos(ra), math.cos(dec) * math.sin(ra), math.sin(dec)

    def compute_separation(self, other: Position) -> float:
        """Compute the angle to ``other``, in arcseconds."""
        chord = math.dist(self.to_unit_vector(), other.to_unit_vector())
        return 3600 * math.degrees(2 * math.asin(min(1.0, chord / 2)))


# The dipole of Planck Collaboration (2020).
CMB_DIPOLE_APEX = Position(167.942, -6.944)
SOLAR_BETA = 369.82 / SPEED_OF_LIGHT


def compute_cmb_factor(position: Position) -> float:
    """Compute (1 + z_cmb) / (1 + z_helio) in the direction of ``position``."""
    cos_apex_angle = math.cos(math.radians(position.compute_separation(CMB_DIPOLE_APEX) / 3600))
    return math.sqrt(1 - SOLAR_BETA**2) / (1 - SOLAR_BETA * cos_apex_angle)
