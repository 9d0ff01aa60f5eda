"""Target name, time and instrument, from a FITS or text header or from an archive's file name."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from chandlery_pipelines.catalog.identity import get_name_series
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.names import is_iau_name, is_survey_name, make_name_key
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.accounting.remarks import Remark, Topic, refuse_ambiguous_remarks
from chandlery_pipelines.readers.aliases import normalize_key
from chandlery_pipelines.readers.common.claims import add_aliases, make_claim, validate_claim_value
from chandlery_pipelines.readers.common.file_names import parse_file_name
from chandlery_pipelines.readers.common.values import (
    is_missing,
    join_date_and_time,
    parse_name,
    parse_number,
    parse_time,
)
from chandlery_pipelines.readers.keywords import KEYWORDS
from chandlery_pipelines.records import Claim
from chandlery_pipelines.references import find_references

type Cards = Mapping[str, str]
"""A header's values, keyed by normalized keyword."""

_CARD = re.compile(r"""[\s#%!@"]*([^\W\d][\w ./()-]{0,40}?)\s*[:=][\s,;]*(.*)""")


@dataclass(frozen=True, slots=True)
class HeaderIdentity:
    """Target and instrument, in order of precedence from the options, header and file name."""

    name: str | None
    instrument: str | None
    claims: tuple[Claim, ...]
    description: str = ""
    """Says that the name is from the file name. Otherwise empty."""


@dataclass(frozen=True, slots=True)
class ObservationTime:
    mjd: float | None
    description: str
    """The source of ``mjd``, or the reason that it is None."""


def parse_text_cards(preamble: Iterable[str]) -> Cards:
    """Parse the ``KEY: value`` and ``KEY = 'value' / comment`` lines above a table."""
    cards: dict[str, str] = {}
    for line in preamble:
        if match := _CARD.match(line):
            quoted = re.match(r"""(['"])(.*?)\1""", match[2])
            value = quoted[2] if quoted else re.split(r"\s/\s|\s#", match[2])[0]
            cards.setdefault(normalize_key(match[1]), value.strip(' \t,;"'))
    return cards


def get_first_value(cards: Cards, *keys: str) -> str:
    """Return the first non-missing value among the normalized ``keys``, or an empty string."""
    for key in keys:
        if key in cards and not is_missing(cards[key]):
            return cards[key]
    return ""


def get_keyword(cards: Cards, key: str) -> str:
    """Return the value of a keyword by its key in ``KEYWORDS``, or an empty string."""
    return get_first_value(cards, *KEYWORDS[key]) if cards else ""


def read_identity(cards: Cards, file_name: str, options: ReadOptions) -> HeaderIdentity:
    file_name_fields = parse_file_name(file_name)
    target = get_keyword(cards, "target")
    # In a telescope's header, NAME may be a plate's name and SN a signal-to-noise ratio.
    if not _is_telescope_header(cards):
        target = target or get_keyword(cards, "plain_target")
    target = re.sub(r"\s*\[\w\]$", "", target)  # the SED Machine appends its nod position
    target_in_file_name = file_name_fields.name
    # TNS file names use the IAU name, which may have been assigned after the observation.
    name = options.object or (
        target_in_file_name
        if is_iau_name(target_in_file_name) and not is_iau_name(target)
        else target or target_in_file_name
    )
    instrument = (
        options.instrument
        or get_keyword(cards, "instrument")
        or file_name_fields.instrument
        or get_keyword(cards, "telescope")
    )
    if not name:
        return HeaderIdentity(None, instrument or None, ())
    if not options.object:
        _refuse_conflicting_names(target, target_in_file_name)
    ebv_label = next((key for key in KEYWORDS["mw_ebv"] if get_first_value(cards, key)), "")
    claim = make_claim(name, _collect_claim_values(cards), options, ebv_label)
    # A header's target may be a generic label, such as "object1", shared by many supernovae.
    if not options.object and is_survey_name(target):
        claim = add_aliases(claim, target)
    description = "name from the file name" if not options.object and name != target else ""
    return HeaderIdentity(parse_name(name), instrument or None, (claim,), description)


def read_observation_time(cards: Cards, file_name: str, options: ReadOptions) -> ObservationTime:
    """Determine when a spectrum was taken. Only an invalid ``options.mjd`` raises ``BadFile``."""
    if options.mjd:
        return ObservationTime(parse_time(options.mjd), "time as given")
    # In FITS, DATE is when the file was written.
    keys = KEYWORDS["time"] + (() if _is_telescope_header(cards) else KEYWORDS["plain_time"])
    times: dict[str, float] = {}
    reasons = []
    for key, text in _collect_time_strings(cards, keys, file_name).items():
        try:
            times[key] = parse_time(text)
        except BadFile as error:
            reasons.append(f"{key}: {error}")
    # The file name gives the time if the header does not, or gives only the same date.
    file_name_mjd = times.get("the file name", 0)
    if any(mjd not in (file_name_mjd, file_name_mjd // 1) for mjd in times.values()):
        times.pop("the file name", None)
    if not times:
        return ObservationTime(None, "no time" + "".join(f" ({reason})" for reason in reasons[:1]))
    if max(times.values()) - min(times.values()) > 1.5:
        return ObservationTime(None, f"no time ({', '.join(times)} disagree by more than a day)")
    key = min(times, key=lambda key: times[key].is_integer())  # prefer one with a time of day
    return ObservationTime(
        times[key], f"time from {key}" + " (at 0 h UTC)" * times[key].is_integer()
    )


def read_references(cards: Cards) -> tuple[str, ...]:
    """Search only keywords: the usual comment of a FITS header cites the FITS standard."""
    return find_references(" ".join(cards.get(key, "") for key in KEYWORDS["reference"]))


def read_redshift(cards: Cards) -> float | None:
    """Return the header's heliocentric redshift, regardless of ``options.z``."""
    values = _collect_claim_values(cards)
    return validate_claim_value("z", parse_number(values["z_helio"] or values["z"], "the redshift"))


def refuse_ambiguous_cards(cards: Cards, remarks: Iterable[Remark], options: ReadOptions) -> None:
    """Refuse ``remarks`` on the frame, equinox or scale of the header's unlabelled values."""
    values = _collect_claim_values(cards)
    is_open = {
        Topic.Z_FRAME: values["z"] and not (values["z_helio"] or values["z_cmb"] or options.z),
        Topic.EQUINOX: "ra" in values,
        Topic.EBV_SCALE: values.get("mw_ebv") and not any("sf" in key for key in cards),
    }
    refuse_ambiguous_remarks(remarks, (topic for topic in is_open if is_open[topic]), options)


def _refuse_conflicting_names(target: str, target_in_file_name: str) -> None:
    """Refuse two names from the IAU, or from one survey: they cannot be aliases."""
    names = (target, target_in_file_name)
    if not all(is_iau_name(name) or is_survey_name(name) for name in names):
        return
    key, other_key = map(make_name_key, names)
    if key != other_key and get_name_series(key) == get_name_series(other_key):
        raise BadFile(
            f"the header names {target}, but the file name {target_in_file_name}: pass --object",
            option="object",
        )


def _collect_time_strings(cards: Cards, keys: Iterable[str], file_name: str) -> dict[str, str]:
    clock = get_keyword(cards, "clock")
    time_strings = {
        re.sub("(?<=.)OBS$", "-OBS", key.upper()): join_date_and_time(cards[key], clock)
        for key in keys
        if get_first_value(cards, key)
    }
    if time := parse_file_name(file_name).time:
        time_strings["the file name"] = time
    return time_strings


def _is_telescope_header(cards: Cards) -> bool:
    return not cards.keys().isdisjoint({"simple", "bitpix", "naxis", "telescop", "instrume"})


def _collect_claim_values(cards: Cards) -> dict[str, str]:
    values = {key: get_keyword(cards, key) for key in ("z_helio", "z_cmb", "z_err")}
    values["z"] = get_keyword(cards, "redshift")
    # A telescope header's RA and DEC are the pointing, which can be arcminutes off the target.
    position_keys = list(zip(KEYWORDS["target_ra"], KEYWORDS["target_dec"], strict=True))
    if not _is_telescope_header(cards):
        position_keys.append(("ra", "dec"))
        values |= {key: get_keyword(cards, key) for key in ("z", "mw_ebv", "sn_type")}
    for ra, dec in position_keys:
        if get_first_value(cards, ra) and get_first_value(cards, dec):
            return values | {"ra": cards[ra], "dec": cards[dec]}
    return values
