"""The plan of a night: the targets in order of priority, and when a site can observe each."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from chandlery.targets.priority import LEVELS, Priority, assign_priority
from chandlery.targets.selection import find_live_supernovae, get_current_mjd
from chandlery.targets.sites import Site, load_site
from chandlery.targets.target import Target
from chandlery_pipelines.readers.common.values import parse_time

if TYPE_CHECKING:
    from chandlery_pipelines.observing import Interval, Night, Visibility

_MJD_OR_JD = re.compile(r"\d{5,7}([.,]\d*)?")
_NO_POSITION = "It has no position."


@dataclass(frozen=True, slots=True)
class SiteNight:
    site: Site
    sky: Night
    dark: Interval | None
    """When the Sun is below the site's twilight limit."""


@dataclass(frozen=True, slots=True)
class PlanEntry:
    target: Target
    priority: Priority
    is_observable: bool
    visibility: Visibility | None


@dataclass(frozen=True, slots=True)
class Plan:
    mjd: float
    """The time of the phases and magnitudes."""
    night: SiteNight | None
    entries: list[PlanEntry]
    omitted_names: list[str]
    """Live supernovae that no sample needs a spectrum of."""

    def select_observable_entries(self) -> list[PlanEntry]:
        """Select each observable supernova's entry of highest priority."""
        entries: dict[int, PlanEntry] = {}
        for entry in self.entries:
            if entry.is_observable:
                entries.setdefault(entry.target.supernova_id, entry)
        return list(entries.values())


def build_plan(
    conn: Connection,
    cuts: Mapping[str, Any] | None = None,
    saved: str | None = None,
    when: str | float | None = None,
    ahead: float | None = None,
    site: str | None = None,
    everyone: bool = False,
) -> Plan:
    """Plan the targets of ``cuts`` and ``saved`` at ``when``, an MJD, a JD or a date.

    With a ``site``, ages are computed for the start of that night's dark time, or for ``when`` if
    it is later. ``everyone`` adds the live supernovae of which no spectrum is needed.
    """
    mjd = get_current_mjd() if when is None else parse_time(str(when))
    night = None
    if site is not None:
        has_time = when is None or ":" in str(when) or _MJD_OR_JD.fullmatch(str(when).strip())
        night, mjd = _compute_site_night(load_site(conn, site), mjd, not has_time and mjd % 1 == 0)
    targets = find_live_supernovae(conn, mjd, cuts, saved, ahead)
    entries = [_build_entry(target, night) for target in targets if target.needed or everyone]
    omitted_names = {target.name for target in targets} - {entry.target.name for entry in entries}
    return Plan(mjd, night, sorted(entries, key=_get_sort_key), sorted(omitted_names))


def _compute_site_night(site: Site, mjd: float, is_date: bool) -> tuple[SiteNight, float]:
    """Return the night, and the time for ages. A date alone means that local date's evening."""
    from chandlery_pipelines import observing  # astropy.coordinates is slow to import

    if is_date:
        sky = observing.compute_night(site.latitude, site.longitude, int(mjd))
    else:
        sky = observing.find_night(site.latitude, site.longitude, mjd)
    dark = sky.find_dark_interval(-site.twilight)
    start_mjd = dark.start if dark else float(sky.mjd.mean())
    return SiteNight(site, sky, dark), start_mjd if is_date else max(start_mjd, mjd)


def _build_entry(target: Target, night: SiteNight | None) -> PlanEntry:
    visibility = None
    if target.ra is None or target.dec is None:
        obstacle: str | None = _NO_POSITION
    elif night is None:
        obstacle = None if target.observable else _describe_sun_separation(target)
    elif night.dark is None:
        obstacle = "The night has no dark time."
    else:
        direction = night.sky.compute_direction(target.ra, target.dec)
        visibility = night.sky.compute_visibility(direction, night.dark, night.site.max_airmass)
        obstacle = _find_site_obstacle(target, night.site, visibility)
    return PlanEntry(target, assign_priority(target, obstacle), obstacle is None, visibility)


def _find_site_obstacle(target: Target, site: Site, visibility: Visibility | None) -> str | None:
    if visibility is None:
        if not target.observable:
            return _describe_sun_separation(target)
        return f"It does not reach airmass {site.max_airmass:g} in the dark time."
    if site.limiting_mag and target.magnitude and target.magnitude > site.limiting_mag:
        return f"At {target.magnitude:.1f} mag it is beyond the limit of {site.limiting_mag:g}."
    return None


def _describe_sun_separation(target: Target) -> str:
    return f"It is only {target.sun_separation:.0f}° from the Sun."


def _get_sort_key(entry: PlanEntry) -> tuple[int, float, str, str]:
    target = entry.target
    days_left = target.days_left if target.is_dated and target.days_left else float("inf")
    return LEVELS.index(entry.priority.level), days_left, target.name, target.sample or ""
