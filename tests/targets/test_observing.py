"""Twilight, airmass and the Moon, compared with PyEphem."""

import math

import ephem
import numpy as np
import pytest

from chandlery_pipelines.observing import SUNSET_ALTITUDE, compute_night, find_night

EPHEM_EPOCH_MJD = 15019.5
MINUTE = 1 / 1440
SITES = {
    "Mauna Kea": (19.826, -155.472),
    "La Silla": (-29.257, -70.738),
    "Siding Spring": (-31.273, 149.064),
    "Edinburgh": (55.923, -3.188),
    "Svalbard": (78.22, 15.65),
    "Dome C": (-75.1, 123.35),
}
# The solstices of 2027, and a date after every IERS table: 2045-03-20.
DATES = (61577, 61760, 68059)

pytestmark = pytest.mark.filterwarnings("error")


def build_observer(site, mjd):
    observer = ephem.Observer()
    observer.lat, observer.lon = map(math.radians, SITES[site])
    observer.pressure, observer.date = 0, mjd - EPHEM_EPOCH_MJD
    return observer


def compute_altitude(site, mjd, body):
    body.compute(build_observer(site, mjd))
    return math.degrees(body.alt)


@pytest.mark.parametrize("date", DATES)
@pytest.mark.parametrize("site", SITES)
def test_twilights_agree_with_pyephem(site, date):
    night = compute_night(*SITES[site], date)
    for altitude in (SUNSET_ALTITUDE, -12, -18):
        interval = night.find_dark_interval(altitude)
        observer = build_observer(site, night.mjd[720])
        observer.horizon = math.radians(altitude)
        try:
            expected = [
                find_event(ephem.Sun(), use_center=True) + EPHEM_EPOCH_MJD
                for find_event in (observer.previous_setting, observer.next_rising)
            ]
        except ephem.AlwaysUpError:
            assert interval is None
            continue
        except ephem.NeverUpError:
            expected = night.mjd[[0, -1]]
        assert [interval.start, interval.end] == pytest.approx(expected, abs=0.2 * MINUTE)


@pytest.mark.parametrize(
    ("site", "date"),
    [("Mauna Kea", 68059), ("La Silla", 61577), ("Svalbard", 61760), ("Dome C", 61577)],
)
def test_windows_airmass_and_moon_agree_with_pyephem(site, date):
    night = compute_night(*SITES[site], date)
    dark = night.find_dark_interval(-18)
    rng = np.random.default_rng(date)
    times = np.linspace(dark.start, dark.end, 120)
    moon, star = ephem.Moon(), ephem.FixedBody()
    visible_count = 0
    for ra, dec in zip(rng.uniform(0, 360, 12), rng.uniform(-89, 89, 12), strict=True):
        star._ra, star._dec = math.radians(ra), math.radians(dec)
        max_altitude = max(compute_altitude(site, mjd, star) for mjd in times)
        visibility = night.compute_visibility(night.compute_direction(ra, dec), dark, 2.0)
        assert (visibility is not None) == (max_altitude > 30)
        if visibility is None:
            continue
        visible_count += 1
        expected_airmass = 1 / math.sin(math.radians(max_altitude))
        assert visibility.best_airmass == pytest.approx(expected_airmass, abs=0.002)
        for mjd in {visibility.window.start, visibility.window.end} - {dark.start, dark.end}:
            assert compute_altitude(site, mjd, star) == pytest.approx(30, abs=0.02)
        moon_altitude = compute_altitude(site, visibility.best_mjd, moon)
        assert visibility.moon_altitude == pytest.approx(moon_altitude, abs=0.05)
        star.compute(build_observer(site, visibility.best_mjd))
        expected_separation = math.degrees(ephem.separation(moon, star))
        assert visibility.moon_separation == pytest.approx(expected_separation, abs=0.05)
    assert visible_count > 0
    moon.compute(build_observer(site, night.mjd[720]))
    assert night.moon_illumination == pytest.approx(moon.moon_phase, abs=0.01)


def test_a_time_selects_the_night_in_progress_or_after_sunrise_the_next():
    # At La Silla on MJD 61578 the Sun rises at 11:34 UTC.
    before_sunrise, after_sunrise = (
        find_night(*SITES["La Silla"], 61578 + hour / 24) for hour in (11, 12)
    )
    assert int(before_sunrise.mjd[0]) == 61577
    assert int(after_sunrise.mjd[0]) == 61578
