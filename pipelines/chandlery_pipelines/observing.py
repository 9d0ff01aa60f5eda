"""Twilight, airmass and the Moon for one night at one site.

Positions are Astropy's, in the mean equator and equinox of the date. UT1 is taken as UTC and
nutation is omitted, which costs under 0.01° and needs no IERS table, so any date works offline.
Times are MJDs in UTC, angles are degrees, and altitudes are geometric, without refraction.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from astropy.coordinates import PrecessedGeocentric, SkyCoord, get_body
from astropy.time import Time

from chandlery_pipelines.arrays import Floats

SUNSET_ALTITUDE = -0.833
"""Of the Sun's center when its refracted upper limb is on a sea-level horizon."""

_EARTH_RADIUS_KM = 6371.0
_TT_MINUS_UTC_DAYS = 69.2 / 86400
_MINUTES = np.linspace(0, 1, 24 * 60 + 1)
_EPHEMERIS_NODES = np.linspace(0, 1, 9)


@dataclass(frozen=True, slots=True)
class Interval:
    start: float
    end: float


@dataclass(frozen=True, slots=True)
class Visibility:
    """When a target is within the airmass limit during the dark time."""

    window: Interval
    best_mjd: float
    best_airmass: float
    moon_separation: float
    """At ``best_mjd``, as seen from the site."""
    moon_altitude: float


@dataclass(frozen=True, slots=True)
class Night:
    """The sky for each minute from one local mean noon to the next."""

    mjd: Floats
    zenith: Floats
    """Unit vectors of shape (minutes, 3), like ``sun`` and ``moon``, which are topocentric."""
    sun: Floats
    moon: Floats

    @property
    def moon_illumination(self) -> float:
        """The illuminated fraction of the Moon's disk at local midnight."""
        midnight_index = len(self.mjd) // 2
        return float(1 - self.sun[midnight_index] @ self.moon[midnight_index]) / 2

    def compute_altitude(self, direction: Floats) -> Floats:
        """Compute the altitude of one unit vector, or of one for each minute."""
        return np.degrees(np.arcsin(np.clip((self.zenith * direction).sum(axis=1), -1, 1)))

    def compute_direction(self, ra: float, dec: float) -> Floats:
        """Convert ICRS coordinates to a unit vector in the frame of this night."""
        with _open_frame(self.mjd[0]) as frame:
            return SkyCoord(ra, dec, unit="deg").transform_to(frame).cartesian.xyz.value

    def find_dark_interval(self, sun_altitude: float) -> Interval | None:
        """Find when the Sun is below ``sun_altitude``; None if it never is."""
        return _find_positive_interval(self.mjd, sun_altitude - self.compute_altitude(self.sun))

    def compute_visibility(
        self, direction: Floats, dark: Interval, max_airmass: float
    ) -> Visibility | None:
        """Find the part of ``dark`` around the best airmass that is within ``max_airmass``."""
        inner_mjd = self.mjd[(self.mjd > dark.start) & (self.mjd < dark.end)]
        mjd = np.concatenate([[dark.start], inner_mjd, [dark.end]])
        altitude = np.interp(mjd, self.mjd, self.compute_altitude(direction))
        window = _find_positive_interval(mjd, altitude - math.degrees(math.asin(1 / max_airmass)))
        if window is None:
            return None
        best_mjd = float(mjd[altitude.argmax()])
        moon_separation = np.degrees(np.arccos(np.clip(self.moon @ direction, -1, 1)))
        return Visibility(
            window,
            best_mjd,
            float(compute_airmass(altitude).min(initial=np.inf, where=altitude > 0)),
            float(np.interp(best_mjd, self.mjd, moon_separation)),
            float(np.interp(best_mjd, self.mjd, self.compute_altitude(self.moon))),
        )


def compute_airmass(altitude: Floats) -> Floats:
    """Compute sec z, which is NaN below the horizon."""
    return 1 / np.sin(np.radians(np.where(altitude > 0, altitude, np.nan)))


def compute_night(latitude: float, longitude: float, date_mjd: int) -> Night:
    """Compute the night that begins on the local date ``date_mjd``. ``longitude`` is east."""
    noon = date_mjd + 0.5 - longitude / 360
    mjd = noon + _MINUTES
    # Mean sidereal time (Meeus 1998, eq. 12.4), whose quadratic term is 1.4″ in 2100.
    sidereal_time = np.radians(280.46061837 + 360.98564736629 * (mjd - 51544.5) + longitude)
    sin_latitude, cos_latitude = math.sin(math.radians(latitude)), math.cos(math.radians(latitude))
    zenith = np.column_stack(
        [
            cos_latitude * np.cos(sidereal_time),
            cos_latitude * np.sin(sidereal_time),
            np.full_like(mjd, sin_latitude),
        ]
    )
    sun, moon = (_compute_body_direction(body, noon, zenith) for body in ("sun", "moon"))
    return Night(mjd, zenith, sun, moon)


def find_night(latitude: float, longitude: float, mjd: float) -> Night:
    """Compute the night in progress at ``mjd`` or, after sunrise, the next one."""
    date_mjd = math.floor(mjd - 0.5 + longitude / 360)
    night = compute_night(latitude, longitude, date_mjd)
    sun_down = night.find_dark_interval(SUNSET_ALTITUDE)
    sunrise = sun_down.end if sun_down else night.mjd.mean()
    return night if mjd <= sunrise else compute_night(latitude, longitude, date_mjd + 1)


@contextmanager
def _open_frame(mjd: float | Floats) -> Iterator[PrecessedGeocentric]:
    # A time in UTC would consult the table of leap seconds, which expires.
    time = Time(mjd + _TT_MINUS_UTC_DAYS, format="mjd", scale="tt")
    with warnings.catch_warnings():
        # ERFA warns of unknown leap seconds when it computes TDB - TT, which is under 2 ms.
        warnings.filterwarnings("ignore", message=".*dubious year")
        yield PrecessedGeocentric(equinox=time, obstime=time)


def _compute_body_direction(body: str, noon: float, zenith: Floats) -> Floats:
    with _open_frame(noon + _EPHEMERIS_NODES) as frame:
        position = get_body(body, frame.obstime, ephemeris="builtin").transform_to(frame)
    geocentric = np.column_stack(
        [np.interp(_MINUTES, _EPHEMERIS_NODES, x) for x in position.cartesian.xyz.to_value("km")]
    )
    topocentric = geocentric - _EARTH_RADIUS_KM * zenith
    return topocentric / np.linalg.norm(topocentric, axis=1, keepdims=True)


def _find_positive_interval(mjd: Floats, values: Floats) -> Interval | None:
    """Find the zero crossings around the maximum of ``values``, or else the ends of ``mjd``."""
    peak_index = int(values.argmax())
    if values[peak_index] <= 0:
        return None
    return Interval(
        _find_first_zero(mjd[peak_index::-1], values[peak_index::-1]),
        _find_first_zero(mjd[peak_index:], values[peak_index:]),
    )


def _find_first_zero(mjd: Floats, values: Floats) -> float:
    if (values > 0).all():
        return float(mjd[-1])
    index = int((values <= 0).argmax())
    return float(np.interp(0, values[[index, index - 1]], mjd[[index, index - 1]]))
