"""Observing sites. They are stored beside the settings, but no derived data depend on them."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator
from sqlalchemy import Connection, text

from chandlery.config import SITE_KEY_PREFIX, load_site_settings
from chandlery.results.table import ResultTable
from chandlery.validation import translate_validation_errors
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.readers.common.values import parse_angle

_NAME_PATTERN = re.compile(r"\w[\w .+-]{0,39}")
_UNITS = {"limiting_mag": "mag"} | dict.fromkeys(("latitude", "longitude", "twilight"), "deg")


class Site(BaseModel):
    """A telescope's position and limits. The field names are stored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    latitude: Annotated[float, Field(ge=-90, le=90)]
    longitude: Annotated[float, Field(ge=-180, le=180)]
    """Degrees east."""
    max_airmass: Annotated[float, Field(gt=1, le=10)] = 2.0
    limiting_mag: Annotated[float, Field(ge=5, le=35)] | None = None
    twilight: Annotated[float, Field(ge=0, le=18)] = 18.0
    """Degrees that the Sun must be below the horizon."""

    @field_validator("latitude", "longitude", mode="before")
    @classmethod
    def parse_coordinate(cls, value: Any, info: ValidationInfo) -> float:
        """Parse decimal or sexagesimal degrees, with a sign or a final N, S, E or W."""
        is_latitude = info.field_name == "latitude"
        angle_text, sign = str(value).strip(), 1
        # The s of 29d15m26s is seconds, not south.
        pattern = r"(.+?)\s*([NSn]|(?<![\d.])s)" if is_latitude else r"(.+?)\s*([EWew])"
        if match := re.fullmatch(pattern, angle_text):
            angle_text, sign = match[1], -1 if match[2] in "SsWw" else 1
            if angle_text[0] in "+-−":
                raise ValueError(f"Give a sign or the letter {match[2]}, not both")
        try:
            angle = sign * parse_angle(angle_text, hours=False)
        except ChandleryError:
            raise ValueError("Give degrees, as in -29.257, -29:15:26 or 70.738W") from None
        return angle - 360 if not is_latitude and 180 < angle <= 360 else angle

    @field_validator("limiting_mag", mode="before")
    @classmethod
    def parse_infinite_limit(cls, value: Any) -> Any:
        return None if value == float("inf") else value


def save_site(conn: Connection, /, name: str, **properties: Any) -> Site:
    """Add the site ``name``, or change those of its ``properties`` that are not None."""
    name = name.strip()
    if not _NAME_PATTERN.fullmatch(name):
        raise ChandleryError(
            f"A site's name must be 1 to 40 letters, digits, spaces or _.+-; got {name[:50]!r}."
        )
    stored_site = _load_sites(conn).get(_build_key(name))
    values = stored_site.model_dump() if stored_site else {}
    values |= {key: value for key, value in properties.items() if value is not None}
    if not values.keys() >= {"latitude", "longitude"}:
        raise ChandleryError(f"The new site {name!r} needs a latitude and a longitude.")
    with translate_validation_errors("The site's {}".format):
        site = Site.model_validate(values | {"name": name})
    conn.execute(
        text("""
            INSERT INTO store.config VALUES (:key, :setting)
            ON CONFLICT (key) DO UPDATE SET setting = :setting
        """),
        {"key": _build_key(name), "setting": site.model_dump_json()},
    )
    return site


def remove_site(conn: Connection, name: str) -> None:
    key = _build_key(load_site(conn, name).name)
    conn.execute(text("DELETE FROM store.config WHERE key = :key"), {"key": key})


def load_site(conn: Connection, name: str) -> Site:
    sites = _load_sites(conn)
    if site := sites.get(_build_key(name)):
        return site
    choices = ", ".join(site.name for site in sites.values()) or "none"
    raise ChandleryError(
        f"There is no site {name!r}. Stored sites: {choices}. "
        "Add one with `chandlery config site set NAME --latitude DEG --longitude DEG`."
    )


def list_sites(conn: Connection) -> ResultTable:
    rows = [list(site.model_dump().values()) for site in _load_sites(conn).values()]
    return ResultTable(
        list(Site.model_fields), rows, _UNITS, [] if rows else ["No site is stored."]
    )


def describe_position(site: Site) -> str:
    """Name the hemispheres, so that a wrong sign is noticed."""
    north_south, east_west = "NS"[site.latitude < 0], "EW"[site.longitude < 0]
    return f"{abs(site.latitude):.3f}° {north_south}, {abs(site.longitude):.3f}° {east_west}"


def _build_key(name: str) -> str:
    return SITE_KEY_PREFIX + name.strip().casefold()


def _load_sites(conn: Connection) -> dict[str, Site]:
    return {key: Site.model_validate_json(value) for key, value in load_site_settings(conn).items()}
