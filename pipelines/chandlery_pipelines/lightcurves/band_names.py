"""Common bands: their names, their instruments' letters and their default magnitude systems."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, replace

from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.bands import compute_ab_offset
from chandlery_pipelines.names import make_instrument_key
from chandlery_pipelines.records import Band, StandardStar

# Band families in sncosmo's registry. None marks those that are published in either system.
_USUAL_SYSTEMS = {
    **dict.fromkeys(("bessell", "standard", "2mass", "gaia"), "vega"),
    **dict.fromkeys(("sdss", "ztf", "atlas", "ps1", "des", "lsst", "goto", "hsc"), "ab"),
    **dict.fromkeys(("skymapper", "megacam6", "euclid", "galex"), "ab"),
    **dict.fromkeys(("keplercam", "4shooter2", "uvot")),
    "csp": "csp",
}
_FAMILY_BAND_PATTERN = re.compile(f"({'|'.join(_USUAL_SYSTEMS)})[a-z][a-z0-9]{{0,4}}")
BAND_ALIASES = {
    **{letter: f"bessell{letter.lower()}" for letter in "UBVRI"},
    **{letter + prime: f"sdss{letter}" for letter in "ugriz" for prime in ("", "'", "p")},
    **{letter: f"2mass{letter.lower()}" for letter in ("J", "H", "Ks")},
    **{f"z{letter}": f"ztf{letter}" for letter in "gri"},
    "Rc": "bessellr",
    "Ic": "besselli",
}
# sncosmo's aliases, and its names that differ only in punctuation from those of other curves.
_SNCOSMO_KEYS = {
    **{f"swope2::{letter}": f"csp{letter}" for letter in "ubgri"},
    **{f"swope2::{letter}": f"csp{letter}s" for letter in "yjh"},
    "swope2::v": "cspv3014",
    "swope2::v1": "cspv3009",
    "swope2::v2": "cspv9844",
    **{f"acswf::{name}": name for name in ("f606w", "f775w", "f850lp")},
    **{f"nicmos2::{name}": f"nic{name}" for name in ("f110w", "f160w")},
    **{f"ztf::{letter}": f"ztf::{letter}" for letter in "gri"},
}
_PLAIN_LETTERS = frozenset(BAND_ALIASES) - {"zg", "zr", "zi", "Rc", "Ic"}
_FAMILY_ALIASES = {"sloan": "sdss", "johnson": "bessell", "cousins": "bessell", "p1": "ps1"}
_BAND_BEFORE_FAMILY = re.compile(r"([a-z])(?:range|yan|')?[-_ ](\w+)", re.IGNORECASE)
_BAND_HEADING = re.compile(
    r"(?:(?i:mag[_ ]?|m_))?(?P<band>[UBVRIJHKYGZbvugrizywoc]['p]?|Ks|[RI]c|(?i:uv[wm][12])"
    rf"|(?i:(?:{'|'.join(_USUAL_SYSTEMS)})[-_: ]{{0,2}}[a-z]))(?i:[_ ]?mag)?"
    r"(?:\s*[(\[][^()\[\]]*[)\]])?"
)

STANDARD_BAND_SET = "standard"
NO_INSTRUMENT = "unspecified"
UNIDENTIFIED_INSTRUMENT = "unidentified"
"""The instrument of a file that names none, but whose letters seem to be a survey's own."""


@dataclass(frozen=True, slots=True)
class BandSet:
    instrument: str
    """Matches the start of an instrument's name in lower case, without punctuation."""
    bands: Mapping[str, str]
    """The band of each letter."""
    supernova_prefix: str = ""
    """Matches the start of the names that the survey gives to supernovae."""


def _prefix_letters(prefix: str, letters: str) -> dict[str, str]:
    return {letter: prefix + letter.lower() for letter in letters}


BAND_SETS = {
    "ztf": BandSet(
        r"(?:p48|palomar\w*)?ztf(?!.*(?:sedm|p60|p200))", _prefix_letters("ztf", "griRI"), "ztf"
    ),
    "atlas": BandSet(
        r"atlas|acam\d",
        _prefix_letters("atlas", "co") | {"cyan": "atlasc", "orange": "atlaso"},
    ),
    "ps1": BandSet(r"ps1|panstarrs(?!2)|gpc1", _prefix_letters("ps1", "grizyw"), r"ps1?-?\d\d"),
    "lsst": BandSet(r"lsst|rubin", _prefix_letters("lsst", "ugrizy")),
    "des": BandSet(r"des$|decam", _prefix_letters("des", "grizY"), r"des\d\d"),
    "sdss": BandSet(r"sdss|sloan", _prefix_letters("sdss", "ugriz")),
    "2mass": BandSet(r"2mass", {"J": "2massj", "H": "2massh", "Ks": "2massks"}),
    # The CSP had three V filters, and two sets of infrared ones: those letters identify no band.
    "csp": BandSet(r"csp(?:i|1|dr\d)?$", _prefix_letters("csp", "ugriB")),
    "uvot": BandSet(
        r"(?:swift)?uvot|swift$",
        _prefix_letters("uvot", "UBVubv")
        | {name: f"uvot{name.lower()}" for name in ("UVW1", "UVW2", "UVM2")},
    ),
    STANDARD_BAND_SET: BandSet(
        r"standard$|bessell|johnson|landolt",
        {letter: BAND_ALIASES[letter] for letter in _PLAIN_LETTERS} | {"U": "bessellux"},
    ),
}

# The Carnegie Supernova Project's natural system: each band's standard star and its magnitude.
_NATURAL_SYSTEM_STANDARDS = {
    ("csp", "cspu"): ("bd17", 10.519),
    ("csp", "cspg"): ("bd17", 9.644),
    ("csp", "cspr"): ("bd17", 9.352),
    ("csp", "cspi"): ("bd17", 9.250),
    ("csp", "cspb"): ("vega", 0.030),
    **{("csp", f"cspv{serial}"): ("vega", 0.0096) for serial in (3009, 3014, 9844)},
    **{("csp", f"csp{band}"): ("vega", 0.0) for band in ("ys", "yd", "js", "jd", "hs", "hd", "k")},
}
# For a survey without those stars: the optical bands' offsets from AB, computed with sncosmo's
# curves, CALSPEC's Vega and the BD+17°4708 of the Pantheon+ calibration of the CSP.
_DEFAULT_AB_OFFSETS = {
    ("csp", f"csp{band}"): offset
    for band, offset in {
        "u": -0.0803,
        "g": -0.0246,
        "r": -0.0038,
        "i": 0.0111,
        "b": -0.1215,
        "v3009": -0.0087,
        "v3014": -0.0105,
        "v9844": -0.0153,
    }.items()
}


def make_band_key(label: str) -> str:
    """Normalize a common band's label: ``ZTF_g`` to ``ztfg``, and ``B`` to ``bessellb``.

    Any other label is returned unchanged, case included, since a user's R and r are different
    bands.
    """
    if key := _SNCOSMO_KEYS.get(label.lower()):
        return key
    spelling = BAND_ALIASES.get(label, label)
    if match := _BAND_BEFORE_FAMILY.fullmatch(label):  # as in the TNS: r-Sloan, orange-ATLAS
        spelling = _FAMILY_ALIASES.get(match[2].lower(), match[2]) + match[1]
    normalized = re.sub(r"[\s_:./-]", "", spelling).lower()
    if normalized == "bessellu":
        return "bessellux"
    return normalized if _FAMILY_BAND_PATTERN.fullmatch(normalized) else label


def find_band_set(instrument: str) -> str | None:
    """Return the name of the set of bands that ``instrument`` has, if it is known."""
    key = re.sub(r"[\W_]", "", instrument.lower())
    return next(
        (name for name, bands in BAND_SETS.items() if re.match(bands.instrument, key)), None
    )


def suggests_survey_bands(labels: Set[str], names: Iterable[str]) -> bool:
    """Whether plain ``labels`` without an instrument may be a survey's bands, not standard ones.

    They may if the survey gave one of ``names``, if they are the ``g`` and ``R`` of ZTF's alerts,
    or if they accompany the ultraviolet bands of Swift.
    """
    letters = labels & _PLAIN_LETTERS
    if letters and any(re.fullmatch("(?:uvot)?uv[wm][12]", label.lower()) for label in labels):
        return True
    if {"g", "R"} <= letters <= BAND_SETS["ztf"].bands.keys():
        return True
    return bool(letters) and any(
        letters <= survey.bands.keys() and re.match(survey.supernova_prefix, name, re.IGNORECASE)
        for name in names
        for survey in BAND_SETS.values()
        if survey.supernova_prefix
    )


def is_family_band(name: str) -> bool:
    """Whether ``name`` has the form of a band in sncosmo's registry."""
    return _FAMILY_BAND_PATTERN.fullmatch(name) is not None


def is_instrument_letter(label: str, instrument: str) -> bool:
    """Whether ``label`` names a band of ``instrument``, and only resembles a standard band."""
    return label in _PLAIN_LETTERS and instrument != NO_INSTRUMENT


def name_instrument_band(label: str, instrument: str) -> str:
    """Return the name of the curve of ``instrument``'s band ``label``, such as ``KAIT_B``."""
    return make_band_key(f"{instrument}_{label}")


def make_curve_key(name: str) -> str:
    """Return the key that is equal for ``KAIT_B`` and ``kait B``, but not for ``KAIT_b``."""
    match = re.fullmatch(r"(.+?)[-_: ]+([^-_: ]+)", name)
    return f"{make_instrument_key(match[1])}_{match[2]}" if match else name


def describe_unknown_letter(label: str, instrument: str) -> str:
    """Explain why a letter for which `is_instrument_letter` is true has no curve."""
    standard_option = f"--band-set {STANDARD_BAND_SET} if the magnitudes are on the standard system"
    if instrument == UNIDENTIFIED_INSTRUMENT:
        return (
            "the file names no instrument, and its letters may be a survey's own. "
            f"Ingest it again with --instrument, or with {standard_option}"
        )
    curve_name = shlex.quote(f"{instrument}_{label}")
    return (
        f"the throughput curve of {instrument}'s {label} is unknown. Ingest one with "
        f"--band {curve_name} and --mag-system, or the photometry again with {standard_option}"
    )


def parse_band_heading(heading: str) -> str | None:
    """Return the band of a column of magnitudes such as ``B``, ``Bmag`` or ``mag_g (AB)``."""
    match = _BAND_HEADING.fullmatch(heading)
    return match["band"] if match else None


def get_usual_system(label: str) -> str | None:
    """Return the default magnitude system of the band ``label``, if it has one."""
    if label == "K":  # Johnson K, for which sncosmo has no curve
        return "vega"
    match = _FAMILY_BAND_PATTERN.fullmatch(make_band_key(label).replace("::", ""))
    return _USUAL_SYSTEMS[match[1]] if match else None


def add_ab_offsets(
    band: Band, systems: Iterable[str], find_standard: Callable[[str], StandardStar | None]
) -> Band:
    """Add to ``band`` the AB offset of each of ``systems`` whose standard star is available."""
    offsets = {"ab": 0.0, **band.ab_offsets}
    for system in sorted(set(systems) - offsets.keys()):
        key = system, make_band_key(band.name)
        star, magnitude = _NATURAL_SYSTEM_STANDARDS.get(key, (system, 0.0))
        if standard := find_standard(star):
            with suppress(CannotDerive):  # the star's spectrum does not cover the band
                offsets[system] = compute_ab_offset(band, standard, magnitude)
        elif key in _DEFAULT_AB_OFFSETS:
            offsets[system] = _DEFAULT_AB_OFFSETS[key]
    return replace(band, ab_offsets=offsets)
