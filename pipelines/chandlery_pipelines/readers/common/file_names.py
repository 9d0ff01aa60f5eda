"""The supernova, time, instrument and reduction number that a file's name states."""

import re
from dataclasses import dataclass
from functools import lru_cache


def _compile_token(pattern: str) -> re.Pattern[str]:
    """Compile ``pattern`` so that it matches only between separators."""
    return re.compile(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", re.IGNORECASE)


_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{0,4}$", re.IGNORECASE)
_YEAR = r"(?:19|20)\d\d"
_NAME = _compile_token(
    rf"(?:sn|at)[ _-]?{_YEAR}[a-z]{{1,4}}"
    rf"|sn{_YEAR}[rs]\d"  # Berkeley's designation of a supernova without an IAU name
    r"|snf\d{8}-\d{3}"
    r"|(?:ztf|atlas|asassn-?|i?ptf|lsq|gaia|ps|ps1-|goto|dlt)\d\d[a-z]{1,7}"
)
# Without its prefix, a designation resembles a word after a year: 2024data, 2020jan.
_UNPREFIXED_NAME = re.compile(
    rf"(?:tns_)?({_YEAR}(?!(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|all|obs|run)[ _-]"
    r"(?!\d{4}-\d\d-\d\d))[ab]?[a-z]{1,3})(?![a-z0-9])",
    re.IGNORECASE,
)
_TIME = _compile_token(
    rf"(?P<year>{_YEAR})(?P<separator>[-_]?)(?P<month>0[1-9]|1[0-2])(?P=separator)(?P<day>[0-3]\d)"
    r"(?:(?P<fraction>\.\d+)|[T_ ](?P<hour>[01]\d|2[0-3])(?P<colon>[-:_]?)(?P<minute>[0-5]\d)"
    r"(?P=colon)(?P<second>[0-5]\d(?:\.\d+)?)Z?)?"
    r"|m?jd[-_ ]?(?P<day_number>(?:24)?\d{5}(?:\.\d+)?)"
)
_OTHER_TARGET = _compile_token(
    r"(?:host|galaxy)(?![-_ ]?(?:sub|corr))|sky(?![-_ ]?sub)"
    r"|arcs?|std|standard|model|template|synthetic"
)
_INSTRUMENTS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r".*\d{8}(?:\.\d+)?-([\w-]+)\.flm",  # CfA; in Berkeley's names it is the setup
        r"sn\d\d[a-z]+_\d{6}_[bgr]\d\d_(\w+)\.dat",  # Carnegie Supernova Project
        r".*_\d{4}-\d\d-\d\d(?:\.\d+)?(?:_[-\d.]{8,})?_[^_]+_([^_]+)_.*",  # TNS and WISeREP
        r"ztf\w{9}_\d{8}_([^_.]+)\.\w+",  # ZTF's marshals
        r"[^_]+_\d{8}T\d{6}_([^_.]+)\.\w+",  # SkyPortal
    )
)
_REVISION_STEPS = {
    **dict.fromkeys(("corrected", "revised", "rereduced", "reprocessed", "updated", "fixed"), 1),
    **dict.fromkeys(("uncorrected", "original", "orig", "old"), -1),
}
_REVISION = re.compile(
    rf"(?:^|[-_. ])(?:v(?:er|ersion)?(\d{{1,3}}(?:\.\d{{1,3}})?)|({'|'.join(_REVISION_STEPS)}))"
    r"(?![a-z0-9])",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class FileNameFields:
    """The unparsed text of each field. It is empty if the name lacks it or is ambiguous."""

    name: str
    time: str
    instrument: str


@dataclass(frozen=True, slots=True)
class Reduction:
    stem: str
    """Equal for the names of all reductions of one exposure."""
    revision: tuple[tuple[int, ...], int]
    """The version number and the count of corrections. Greater for a later reduction."""


@lru_cache(maxsize=1)
def parse_file_name(file_name: str) -> FileNameFields:
    """Parse a name such as ``sn2011fe-20110910.25-fast.flm``.

    A date is used only beside a supernova's name: alone, it may be that of a download.
    """
    unrevised = _REVISION.sub("", file_name)
    instrument = next((m[1] for pattern in _INSTRUMENTS if (m := pattern.fullmatch(unrevised))), "")
    names, time = _NAME.findall(file_name), _find_time(_NAME.sub("", file_name))
    if (match := _UNPREFIXED_NAME.match(file_name)) and (time or file_name.startswith("tns_")):
        names.insert(0, match[1])
    # An IAU name may stand beside a survey's name, but two of one series are ambiguous.
    iau_names = [name for name in names if re.match(r"(sn|at)?[ _-]?\d", name, re.IGNORECASE)]
    name, *other_names = iau_names or names or [""]
    if other_names or not name:
        name = time = ""
    if _OTHER_TARGET.search(file_name):  # it must not load as the supernova without an option
        time = ""
    if file_name.lower().endswith(".flm"):  # these names are in lower case
        name = name[2:].lower() if re.fullmatch(r"sn\d{4}[rs]\d", name, re.I) else name.upper()
        instrument = instrument.upper()
    return FileNameFields(name, time, instrument)


def parse_reduction(file_name: str) -> Reduction:
    """Parse markers such as ``_v2`` and ``-corrected``. A name without a version is version 1."""
    stem = _EXTENSION.sub("", file_name.lower())
    markers = _REVISION.findall(stem)
    versions = [tuple(map(int, version.split("."))) for version, _ in markers if version]
    correction_count = sum(_REVISION_STEPS[word] for _, word in markers if word)
    return Reduction(_REVISION.sub("", stem), (max(versions, default=(1,)), correction_count))


def _find_time(text: str) -> str:
    """Return the only time in ``text`` as an ISO date or a day number, or an empty string."""
    matches = list(_TIME.finditer(text))
    if len(matches) != 1:
        return ""
    (match,) = matches
    if match["day_number"]:
        is_shortened_jd = match[0].lower().startswith("jd") and float(match["day_number"]) < 2e6
        return "" if is_shortened_jd else match["day_number"]
    clock = match.expand(r"T\g<hour>:\g<minute>:\g<second>") if match["hour"] else ""
    return match.expand(r"\g<year>-\g<month>-\g<day>\g<fraction>") + clock
