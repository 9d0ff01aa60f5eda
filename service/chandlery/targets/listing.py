"""A plan as a table, and as a telescope's starlist."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from chandlery.results.table import ResultTable
from chandlery.results.text import deduplicate_names
from chandlery.targets.plan import Plan, PlanEntry, SiteNight, build_plan
from chandlery.targets.sites import describe_position

_MJD_EPOCH = datetime(1858, 11, 17, tzinfo=UTC)
_TARGET_COLUMNS = (
    "sample", "name", "ra", "dec", "z_helio", "phase", "phase_err", "provisional", "expected_v",
    "opens_in", "days_left", "reason", "t0", "t0_err", "quality", "z_phase", "nights_left",
    "last_mjd", "last_mag", "last_band", "sun_separation",
)  # fmt: skip
_SITE_COLUMNS = (
    "window_start", "window_end", "best_time", "best_airmass", "moon_separation", "moon_altitude",
    "moon_illumination",
)  # fmt: skip
_UNITS = {
    **dict.fromkeys(("ra", "dec", "sun_separation", "moon_separation", "moon_altitude"), "deg"),
    **dict.fromkeys(("expected_v", "last_mag"), "mag"),
    **dict.fromkeys(("phase", "phase_err", "opens_in", "days_left"), "d"),
    **dict.fromkeys(("t0", "t0_err", "last_mjd"), "d"),
}
_STARLIST_NAME_LENGTH = 15


def list_targets(conn: Connection) -> ResultTable:
    """List the present targets of every saved sample, without a site."""
    return tabulate_plan(build_plan(conn))


def tabulate_plan(plan: Plan) -> ResultTable:
    site_columns = _SITE_COLUMNS if plan.night else ()
    columns = (*_TARGET_COLUMNS, "observable", *site_columns, "priority", "explanation")
    rows = [
        (
            *(getattr(entry.target, column) for column in _TARGET_COLUMNS),
            entry.is_observable,
            *(_build_site_cells(entry, plan.night) if plan.night else ()),
            entry.priority.level,
            entry.priority.explanation,
        )
        for entry in plan.entries
    ]
    notes = describe_night(plan.night) if plan.night else []
    if rows:
        notes.append(f"Ages and magnitudes are for {convert_mjd(plan.mjd):%Y-%m-%d %H:%M} UTC.")
    else:
        notes.append("No supernova in or near an age window needs a spectrum.")
    if plan.omitted_names:
        notes.append(
            f"Live supernovae that fail a cut or have a good spectrum: {len(plan.omitted_names)}. "
            "`chandlery targets --all` lists them."
        )
    units = {column: unit for column, unit in _UNITS.items() if column in columns}
    return ResultTable(columns, rows, units, notes, _summarize_plan(plan, notes) if rows else None)


def describe_night(night: SiteNight) -> list[str]:
    """State the night's date, twilights and Moon."""
    from chandlery_pipelines.observing import SUNSET_ALTITUDE

    site, sky = night.site, night.sky
    local_noon = convert_mjd(sky.mjd[0] + site.longitude / 360)
    notes = [
        f"Night of {local_noon:%Y-%m-%d} at {site.name} ({describe_position(site)}). "
        f"Times are UTC. The Moon is {sky.moon_illumination:.0%} illuminated."
    ]
    for altitude in sorted({SUNSET_ALTITUDE, -12, -18, -site.twilight}, reverse=True):
        interval = sky.find_dark_interval(altitude)
        if interval is None:
            times = "never"
        elif interval.end - interval.start > 0.999:
            times = "all 24 hours"
        else:
            start, end = convert_mjd(interval.start), convert_mjd(interval.end)
            times = f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}"
        limit = "the horizon" if altitude == SUNSET_ALTITUDE else f"{altitude:g}°"
        notes.append(f"Sun below {limit}: {times}.")
    if night.dark is None:
        notes.append(f"There is no dark time at the site's twilight limit of {site.twilight:g}°.")
    return notes


def render_starlist(plan: Plan) -> str:
    """Write the observable supernovae, by priority, in the starlist format of Keck and Lick."""
    from astropy.coordinates import Angle

    entries = plan.select_observable_entries()
    lines = []
    for name, entry in zip(_abbreviate_names(entries), entries, strict=True):
        target = entry.target
        # Rounded first, so that 23:59:59.999 wraps to 0 h.
        ra = Angle(round((target.ra or 0) * 240, 2) % 86400 / 3600, "hourangle")
        fields = [
            name.ljust(_STARLIST_NAME_LENGTH),
            ra.to_string(sep=" ", precision=2, pad=True),
            Angle(target.dec, "deg").to_string(sep=" ", precision=1, pad=True, alwayssign=True),
            "2000.0",
            *([f"vmag={target.magnitude:.1f}"] if target.magnitude else []),
            f"# priority {entry.priority.level}",
        ]
        if entry.visibility:
            fields.append(f"{_format_window(entry)} UTC")
        lines.append(" ".join(fields) + "\n")
    return "".join(lines)


def convert_mjd(mjd: float) -> datetime:
    """Convert ``mjd`` to the nearest minute."""
    return _MJD_EPOCH + timedelta(minutes=round(mjd * 1440))


def _abbreviate_names(entries: Sequence[PlanEntry]) -> list[str]:
    names = [re.sub(r"[^A-Za-z0-9.+-]", "_", entry.target.name) for entry in entries]
    # The truncation leaves three characters for the suffix of a duplicate.
    return deduplicate_names(
        [
            name if len(name) <= _STARLIST_NAME_LENGTH else name[: _STARLIST_NAME_LENGTH - 3]
            for name in names
        ]
    )


def _build_site_cells(entry: PlanEntry, night: SiteNight) -> tuple[Any, ...]:
    if (visibility := entry.visibility) is None:
        return (None,) * (len(_SITE_COLUMNS) - 1) + (night.sky.moon_illumination,)
    times = (visibility.window.start, visibility.window.end, visibility.best_mjd)
    return (
        *(f"{convert_mjd(mjd):%Y-%m-%dT%H:%M}" for mjd in times),
        visibility.best_airmass,
        visibility.moon_separation,
        visibility.moon_altitude,
        night.sky.moon_illumination,
    )


def _summarize_plan(plan: Plan, notes: Sequence[str]) -> ResultTable:
    records = [_summarize_entry(entry) for entry in plan.entries]
    columns = [column for column in records[0] if any(record[column] for record in records)]
    return ResultTable(columns, [[record[c] for c in columns] for record in records], notes=notes)


def _summarize_entry(entry: PlanEntry) -> dict[str, Any]:
    target, visibility = entry.target, entry.visibility
    magnitude_source = "V" if target.magnitude == target.expected_v else f"last {target.last_band}"
    return {
        "sample": target.sample,
        "name": target.name,
        "priority": entry.priority.level,
        "ra": target.ra,
        "dec": target.dec,
        "maximum": target.t0 and f"{convert_mjd(target.t0):%Y-%m-%d %Hh} ± {target.t0_err:.1f} d",
        "phase": target.t0 and f"{target.phase:+.1f} d",
        "fit": target.quality,
        "magnitude": target.magnitude and f"{target.magnitude:.1f} {magnitude_source}",
        "window": _format_window(entry),
        "airmass": visibility and f"{visibility.best_airmass:.2f}",
        "moon": visibility
        and f"{visibility.moon_separation:.0f}°{', down' if visibility.moon_altitude < 0 else ''}",
        "explanation": entry.priority.explanation,
    }


def _format_window(entry: PlanEntry) -> str | None:
    if entry.visibility is None:
        return None
    window = entry.visibility.window
    return f"{convert_mjd(window.start):%H:%M}-{convert_mjd(window.end):%H:%M}"
