"""The design of a simulated programme, and the true parameters of its supernovae."""

from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.catalog.sky import Position, compute_cmb_factor
from chandlery_pipelines.constants import SPEED_OF_LIGHT
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lightcurves.salt.predict import SaltParameters
from chandlery_pipelines.ranking.cosmology import compute_distance_modulus
from chandlery_pipelines.simulation.model import MB_AT_UNIT_X0

ABSOLUTE_MAGNITUDE, ALPHA, BETA, SIGMA_INT, V_PEC = -19.3, 0.14, 3.0, 0.14, 300.0

FEATURE_WAVE, FEATURE_WIDTH = 6850.0, 35.0
"""Centre and σ of the planted absorption, rest-frame Å. Real supernovae have no line there."""

_REDSHIFT_RANGE = (0.02, 0.08)


@dataclass(frozen=True, slots=True)
class Design:
    """The parameters of a simulated programme.

    The same design always gives the same files, and a larger programme extends a smaller one.

    Parameters
    ----------
    supernovae : int
        The number of supernovae, at redshifts of 0.02 to 0.08.
    spectra : int
        Spectra per supernova: the first within 1.5 rest-frame days of maximum, the others from
        -9 to +25 days.
    points : int
        Photometric points per supernova, divided among Bessell BVRI from -14 to +50 days.
    planted : bool
        Add an absorption feature at 6850 Å whose depth correlates with luminosity. Without it,
        spectra carry no information on luminosity beyond x1 and c.
    seed : int
        The seed of the random numbers.
    last_peak : float
        The latest possible MJD of B maximum.
    days : float
        The length of the interval before ``last_peak`` in which the supernovae peak, days.
    until : float, optional
        The MJD after which there are no observations.
    """

    supernovae: int = 60
    spectra: int = 3
    points: int = 80
    planted: bool = True
    seed: int = 0
    last_peak: float = 60_000.0
    days: float = 700.0
    until: float | None = None

    def __post_init__(self) -> None:
        if self.supernovae < 1 or min(self.spectra, self.points, self.seed) < 0:
            raise ChandleryError(
                "supernovae must be at least 1, and spectra, points and seed at least 0; "
                f"got {self.supernovae}, {self.spectra}, {self.points} and {self.seed}"
            )


@dataclass(frozen=True, slots=True)
class Truth:
    """The true parameters of one simulated supernova. ``ra`` and ``dec`` are in degrees."""

    name: str
    ra: float
    dec: float
    z_cmb: float
    params: SaltParameters
    """t0, x0, x1, c, z_helio and mw_ebv, for the toy model."""
    mb: float
    """Peak magnitude in rest-frame Bessell B."""
    luminosity_offset: float
    """Magnitudes fainter than x1 and c predict. The planted feature's depth increases with this."""
    si_velocity: float
    """Si II 6355 at maximum, relative to the template, km/s. Negative is faster."""
    si_strength: float
    """Optical depth added to Si II 6355."""
    rise: float
    """Magnitudes brighter than the model at -10 days."""
    shoulder: float
    """Magnitudes brighter than the model at the second maximum in I."""


def draw_truth(design: Design, number: int, rng: np.random.Generator) -> Truth:
    ra, dec = round(rng.uniform(0, 360), 5), round(np.degrees(np.arcsin(rng.uniform(-1, 1))), 5)
    z_helio = round(rng.uniform(*_REDSHIFT_RANGE), 6)
    z_cmb = (1 + z_helio) * compute_cmb_factor(Position(ra, dec)) - 1
    z_hubble = z_cmb - rng.normal(0, V_PEC) / SPEED_OF_LIGHT

    x1 = float(np.clip(rng.normal(-0.2, 1.0), -2.6, 1.8))
    c = min(rng.normal(-0.04, 0.04) + rng.exponential(0.07), 0.4)
    luminosity_offset = rng.normal(0, SIGMA_INT)
    mb = float(compute_distance_modulus(np.array([z_hubble]))[0])
    mb += ABSOLUTE_MAGNITUDE - ALPHA * x1 + BETA * c + luminosity_offset
    params = SaltParameters(
        t0=design.last_peak - rng.uniform(0, design.days),
        x0=10 ** (-0.4 * (mb - MB_AT_UNIT_X0)),
        x1=x1,
        c=c,
        z_helio=z_helio,
        mw_ebv=round(0.01 + rng.exponential(0.03), 4),
    )
    # About a third form the high-velocity tail, with broader and deeper lines (Wang et al. 2009).
    velocity_excess = rng.uniform(1200, 3200) if rng.random() < 0.3 else 0.0
    return Truth(
        name=f"sim{number:04d}",
        ra=ra,
        dec=float(dec),
        z_cmb=z_cmb,
        params=params,
        mb=mb,
        luminosity_offset=luminosity_offset,
        si_velocity=rng.normal(200, 450) - velocity_excess,
        si_strength=rng.normal(-0.05, 0.1) - 0.1 * x1 + velocity_excess / 8000,
        rise=rng.normal(0, 0.04),
        shoulder=rng.normal(0, 0.05),
    )
