"""Claims about a supernova from header or catalog values, with placeholders removed."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from chandlery_pipelines.catalog.redshift import count_decimals
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.lightcurves.dust import SF11_PER_SFD98
from chandlery_pipelines.names import make_name_key
from chandlery_pipelines.options import EbvScale, Equinox, ReadOptions, RedshiftFrame
from chandlery_pipelines.readers.common.values import (
    is_missing,
    normalize_sn_type,
    parse_angle,
    parse_name,
    parse_number,
)
from chandlery_pipelines.records import Claim

PLACEHOLDERS = frozenset({-9.0, -9.9, -9.99, -99.0, -99.9, -99.99, -999.0, -999.9, -9999.0})

# A value outside these bounds is a mistake, such as a velocity in a redshift column.
CLAIM_BOUNDS = {
    "z": (-0.01, 5.0),
    "z_helio": (-0.01, 5.0),
    "z_cmb": (-0.01, 5.0),
    "z_err": (0.0, 5.0),
    "mw_ebv": (0.0, 9.0),
    "mw_ebv_err": (0.0, 9.0),
    "v_pec": (-1e4, 1e4),
    "v_pec_err": (0.0, 1e4),
    "host_log_mass": (0.0, 14.0),
}
CLAIM_KEYS = (*CLAIM_BOUNDS, "ra", "dec", "sn_type", "aliases")
"""The keys of ``aliases.COLUMNS`` that a claim is built from."""


def make_claim(
    name: str,
    values: Mapping[str, str],
    options: ReadOptions,
    ebv_label: str = "",
    *,
    is_catalog: bool = False,
) -> Claim:
    """Build a claim from ``values``, which maps ``CLAIM_KEYS`` to unparsed text.

    A redshift of unstated frame is in ``options.z_frame``, or else heliocentric. ``ebv_label`` is
    the heading or comment of the E(B-V) value, which may name its scale. A peculiar velocity of 0
    is a value if ``is_catalog``, and otherwise a format's placeholder.
    """
    numbers: dict[str, float | None] = dict.fromkeys(CLAIM_BOUNDS)
    numbers |= {
        key: validate_claim_value(key, parse_number(values[key], key))
        for key in numbers
        if values.get(key)
    }
    if is_catalog and _is_stated_velocity(values.get("v_pec", ""), numbers["v_pec_err"]):
        numbers["v_pec"] = float(values["v_pec"])
    if options.z_frame == RedshiftFrame.CMB and numbers["z"] and not numbers["z_cmb"]:
        values = {**values, "z_cmb": values["z"]}
        numbers["z_cmb"], numbers["z"] = numbers["z"], None
    z_helio = validate_claim_value("z", options.z) or numbers["z_helio"] or numbers["z"]
    ebv, ebv_err = numbers["mw_ebv"], numbers["mw_ebv_err"]
    scale = _get_ebv_factor(ebv_label, options)
    ra, dec = _parse_position(values.get("ra", ""), values.get("dec", ""))
    if options.equinox == Equinox.B1950 and ra is not None and dec is not None:
        ra, dec = _convert_b1950_to_icrs(ra, dec)
    return Claim(
        name=parse_name(name),
        aliases=_parse_aliases(name, re.split("[,;|]", values.get("aliases", ""))),
        ra=ra,
        dec=dec,
        z_helio=z_helio,
        # The file's z_cmb and z_err do not apply to a redshift from ``options.z``.
        z_cmb=None if options.z else numbers["z_cmb"],
        z_err=numbers["z_err"] if (z_helio or numbers["z_cmb"]) and not options.z else None,
        mw_ebv=ebv and ebv * scale,
        mw_ebv_err=ebv and ebv_err and ebv_err * scale,
        sn_type=normalize_sn_type(values.get("sn_type", "")),
        v_pec=numbers["v_pec"],
        v_pec_err=None if numbers["v_pec"] is None else numbers["v_pec_err"],
        host_log_mass=numbers["host_log_mass"],
        z_decimals=None if options.z or numbers["z_err"] else _count_z_decimals(values, numbers),
    )


def add_aliases(claim: Claim, *aliases: str) -> Claim:
    return replace(claim, aliases=_parse_aliases(claim.name, (*claim.aliases, *aliases)))


def validate_claim_value(key: str, number: float | None) -> float | None:
    """Return None for a placeholder (including 0); refuse a value outside ``CLAIM_BOUNDS[key]``."""
    if number is None or math.isnan(number) or number == 0 or round(number, 4) in PLACEHOLDERS:
        return None
    low, high = CLAIM_BOUNDS[key]
    if low <= number <= high:
        return number
    if number == -1 or re.fullmatch(r"9+(\.9+)?", f"{number:g}"):
        return None
    raise BadFile(f"{key} is {number:g}, but must lie between {low:g} and {high:g}")


def _count_z_decimals(values: Mapping[str, str], numbers: Mapping[str, float | None]) -> int | None:
    texts = (values[key] for key in ("z_helio", "z", "z_cmb") if numbers[key])
    return count_decimals(next(texts, ""))


def _is_stated_velocity(text: str, error: float | None) -> bool:
    """Whether ``text`` is 0, or a placeholder such as -9 that has a valid ``error``."""
    velocity = parse_number(text, "v_pec")
    return velocity == 0 or (error is not None and -100 < velocity < 0)


def _convert_b1950_to_icrs(ra: float, dec: float) -> tuple[float, float]:
    from astropy.coordinates import SkyCoord  # slow to import, and rarely needed

    position = SkyCoord(ra, dec, unit="deg", frame="fk4").icrs
    return float(position.ra.deg), float(position.dec.deg)


def _parse_aliases(name: str, candidates: Iterable[str]) -> tuple[str, ...]:
    aliases = (
        parse_name(candidate) for candidate in candidates if not is_missing(candidate.strip())
    )
    return tuple(
        dict.fromkeys(alias for alias in aliases if make_name_key(alias) != make_name_key(name))
    )


def _get_ebv_factor(label: str, options: ReadOptions) -> float:
    if re.search(r"0\.86|sf_?(20)?11|schlafly", label, re.IGNORECASE):
        return 1.0
    is_sfd98 = re.search(r"sfd|sf98|schlegel", label, re.IGNORECASE)
    return SF11_PER_SFD98 if is_sfd98 or options.ebv_scale == EbvScale.SFD98 else 1.0


def _parse_position(ra_text: str, dec_text: str) -> tuple[float, float] | tuple[None, None]:
    ra, dec = parse_angle(ra_text, hours=True), parse_angle(dec_text, hours=False)
    if math.isnan(ra) or math.isnan(dec) or ra == dec == 0 or ra in PLACEHOLDERS:
        return None, None
    if not (-180 <= ra <= 360 and -90 <= dec <= 90):
        raise BadFile(f"RA {ra_text[:40]} and Dec {dec_text[:40]} are not a position on the sky")
    return ra % 360, dec
