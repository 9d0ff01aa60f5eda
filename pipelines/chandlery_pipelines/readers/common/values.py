"""Parsing of scalar values: numbers, times, angles, names, supernova types and band names."""

import math
import re
from datetime import UTC, datetime, timedelta

from chandlery_pipelines.errors import BadFile, ChandleryError
from chandlery_pipelines.lightcurves.band_names import BAND_SETS, find_band_set, make_band_key
from chandlery_pipelines.names import format_name
from chandlery_pipelines.readers.aliases import COLUMNS, split_heading

JD_MINUS_MJD = 2_400_000.5
MJD_RANGE = (15_020.0, 88_069.0)
"""The years 1900 to 2100."""
# Spreadsheet serial dates stay below this until 2036, and the MJD exceeded it in 1995.
_LAST_SERIAL_DATE = 50_000

MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", ".", "...", "…", "?"}
    | {"na", "n/a", "#n/a", "nan", "-nan", "null", "none", "unknown", "\\n"}
)
_NUMBER = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+))(?:[ed]([-+]?\d+)|([-+]\d{3}))?", re.I | re.A)
_SUMMARY_ROW_LABEL = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|mean|average|median):?", re.IGNORECASE
)
_MJD_EPOCH = datetime(1858, 11, 17, tzinfo=UTC)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:(\.\d+)|[T_ ]+(\d\d?)(:.*))?", re.I)
_MONTH_NAME_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%Y %B %d")
_SEXAGESIMAL = re.compile(
    r"([-+]?)(\d{1,3})[:hd°\s]+(\d\d?)[:m'′\s]+(\d\d?(?:\.\d*)?)[s\"″]?", re.IGNORECASE
)


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def to_number(text: str) -> float | None:
    """Parse a number with a decimal point and an optional Fortran exponent; None on failure."""
    match = _NUMBER.fullmatch(text.replace("−", "-"))
    if match is None:
        return float(text) if re.fullmatch(r"[-+]?inf(inity)?", text, re.I | re.A) else None
    return float(f"{match[1]}e{match[2] or match[3] or 0}")


def parse_number(text: str, label: str) -> float:
    """Parse a single number; NaN if it is missing. ``label`` names it in the error message."""
    if is_missing(text):
        return math.nan
    could_be_thousands = re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text)
    number = to_number(text if could_be_thousands else text.replace(",", "."))
    if number is None:
        raise BadFile(f"{label} is {text[:40]!r}, which is not a number")
    return number


def parse_time(text: str) -> float:
    """Convert an MJD, a JD or a calendar date (UTC unless it names a time zone) to an MJD."""
    text = text.strip()
    number = to_number(text.replace(",", "."))
    if number is not None and not re.fullmatch(r"(19|20)\d{6}(\.\d+)?", text):
        mjd = number - JD_MINUS_MJD if number > JD_MINUS_MJD else number
    else:
        try:
            mjd = (_parse_calendar_time(text) - _MJD_EPOCH) / timedelta(days=1)
        except ValueError, OverflowError:
            raise BadFile(
                f"the time {text[:40]!r} is not an MJD, a JD or a date with the year first, "
                "such as 2011-09-10T05:30"
            ) from None
    if not MJD_RANGE[0] <= mjd <= MJD_RANGE[1]:
        raise BadFile(f"the time {text[:40]!r} is not an MJD, JD or date between 1900 and 2100")
    return mjd


def check_numeric_time(heading: str, number: float) -> None:
    """Refuse a ``number`` that may be in the MJD range but, by its ``heading``, is not an MJD."""
    name = split_heading(heading)[0]
    if name in COLUMNS["jd"] and number < JD_MINUS_MJD:
        raise BadFile(
            "the JD column is shortened: write it in full or, "
            "for photometry, pass the subtracted value as --time-offset",
            option="time_offset",
        )
    if "date" in name and number < _LAST_SERIAL_DATE:
        raise BadFile(
            "the dates are numbers that may be a spreadsheet's count of days: "
            "write them as 2011-09-10, or call the column mjd"
        )


def join_date_and_time(date: str, time_of_day: str) -> str:
    """Append ``time_of_day`` to ``date``, if that is a calendar date without a time."""
    is_date_only = re.fullmatch(r"\d{4}[-/.]\d\d?[-/.]\d\d?", date) and re.match(
        r"\d\d?:\d\d", time_of_day
    )
    return f"{date}T{time_of_day}" if is_date_only else date


def _parse_calendar_time(text: str) -> datetime:
    text = re.sub(r"\s*UTC?$", "", text, flags=re.IGNORECASE)
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)(?=\.\d+$|$)", r"\1-\2-\3", text)
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, fraction, hour, minutes_and_zone = match.groups()
        time_of_day = f"T{hour:0>2}{minutes_and_zone.upper().replace(' ', '')}" if hour else ""
        time = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}{time_of_day}")
        time += timedelta(days=float(fraction or 0))
    else:
        time = _parse_month_name_date(text) or datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _parse_month_name_date(text: str) -> datetime | None:
    words = " ".join(re.split(r"[-\s,]+", re.sub(r"(?<=[a-z])\.|(?<=Sep)t\b", "", text)))
    if match := re.fullmatch(r"(\d{4} [A-Za-z]+ \d\d?)(\.\d+)", words):  # 2011 Sep 10.25
        date = _parse_month_name_date(match[1])
        return date and date + timedelta(days=float(match[2]))
    for date_format in _MONTH_NAME_FORMATS:
        for time_format in ("", " %H:%M", " %H:%M:%S"):
            try:
                return datetime.strptime(words, date_format + time_format)
            except ValueError:
                continue
    return None


def parse_angle(text: str, hours: bool) -> float:
    """Parse decimal degrees, or sexagesimal hours (if ``hours``) or degrees, into degrees."""
    match = _SEXAGESIMAL.fullmatch(text.replace("−", "-").replace(",", "."))
    if match is None:
        return parse_number(text.removesuffix("°"), "the position")
    sign, whole, minutes, seconds = match.groups()
    if int(minutes) >= 60 or float(seconds) > 60:
        raise BadFile(f"the position {text!r} has more than 60 minutes or seconds")
    angle = int(whole) + int(minutes) / 60 + float(seconds) / 3600
    in_hours = hours and not re.search("[d°]", text, re.IGNORECASE)
    return (-1 if sign == "-" else 1) * angle * (15 if in_hours else 1)


def parse_flag(text: str) -> bool:
    if text.lower() in {"1", "1.0", "t", "true", "y", "yes"}:
        return True
    if text.lower() in {"0", "0.0", "f", "false", "n", "no"} or is_missing(text):
        return False
    raise BadFile(f"{text[:40]!r} is neither true nor false")


def parse_name(text: str) -> str:
    if not text:
        raise BadFile("the supernova's name is missing")
    if _SUMMARY_ROW_LABEL.fullmatch(text):
        raise BadFile(f"{text!r} is a summary row, not a supernova: remove that row")
    try:
        return format_name(text)
    except ChandleryError as error:
        raise BadFile(str(error)) from None


_UNCLASSIFIED = ("unclassified", "untyped", "candidate", "transient", "at", "tbd", "unk")
_SUBTYPE_ALIASES = {
    "Ia": ("", "phot", "photometric"),
    # Wang's velocity classes and Branch's core-normal and broad-line classes are subdivisions of
    # Ia-norm.
    "Ia-norm": ("norm", "normal", "n", "nv", "hv", "cn", "bl"),
    "Ia-91T": ("91t", "91t99aa", "99aa91t"),
    "Ia-02cx": ("x", "x02cx"),
    "Ia-03fg": ("sc", "06gz", "09dc"),
    "Ia-csm": ("02ic",),
    "Ia-pec": ("p", "peculiar"),
}
_SUBTYPES = {alias: name for name, aliases in _SUBTYPE_ALIASES.items() for alias in aliases}


def normalize_sn_type(text: str) -> str | None:
    """Normalize ``SN Ia-91bg-like`` to ``Ia-91bg``, ``SN II`` to ``II``, and a number to None."""
    text = re.sub(r"^(?:sn|type|supernova|[\s_-])+", "", text.strip(), flags=re.IGNORECASE)
    if is_missing(text) or to_number(text) is not None or text.lower() in _UNCLASSIFIED:
        return None
    subtype = re.sub(r"like|sn|19(?=9\d)|20(?=[012]\d)|[\W_]", "", text.lower())
    if subtype.startswith(("ia", "1a")):
        subtype = subtype[2:]
    elif not re.fullmatch(r"91t|91bg|99aa|02cx|02es|03fg|normal", subtype):
        return text
    return _SUBTYPES.get(subtype, f"Ia-{subtype}")


def normalize_band_name(label: str, instrument: str = "", band_set: str | None = None) -> str:
    """Return a band's canonical name, in ``band_set`` or else in the set of ``instrument``.

    ZTF's ``g`` is ``ztfg``. A letter that is in no known set is unchanged.
    """
    set_name = (band_set or "").lower() or find_band_set(instrument)
    if set_name and set_name not in BAND_SETS:
        raise BadFile(
            f"--band-set is {set_name[:40]!r}, but must be one of {', '.join(BAND_SETS)}",
            option="band_set",
        )
    if set_name and label in BAND_SETS[set_name].bands:
        return BAND_SETS[set_name].bands[label]
    return make_band_key(label) if len(label) > 2 else label
