"""Normalization of the names of supernovae and instruments."""

import re
import unicodedata

from chandlery_pipelines.errors import ChandleryError

MAX_NAME_LENGTH = 100
_SEPARATORS = re.compile(r"[\s_-]")
_DASHES = re.compile("[\u2010-\u2015\u2212]")  # Unicode dashes, as in text copied from a paper
_IAU_NAME = re.compile(r"(?:sn|at)?[\s_-]*((?:1[89]|2[01])\d\d)[\s_-]*([a-z]{1,4})", re.IGNORECASE)
_SURVEY_NAME = re.compile(r"[A-Za-z][A-Za-z1-]{2,}\d\d[a-z]{1,7}")


def format_name(spelling: str) -> str:
    """Format ``SN 2006AX`` as ``2006ax`` and ``sn1998v`` as ``1998V``; keep non-IAU names."""
    name = " ".join(_normalize_unicode(spelling).split())
    if not name.strip(" _-") or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise ChandleryError(
            f"{spelling[:MAX_NAME_LENGTH]!r} is not a name "
            f"of 1 to {MAX_NAME_LENGTH} printable characters"
        )
    if match := _IAU_NAME.fullmatch(name):
        year, letters = match.groups()
        return year + (letters.upper() if len(letters) == 1 else letters.lower())
    return name


def make_name_key(spelling: str) -> str:
    """Return the key that is equal for all spellings of a supernova's name."""
    return _SEPARATORS.sub("", format_name(spelling)).lower()


def make_instrument_key(spelling: str) -> str:
    """Return the key that is equal for all spellings of an instrument's name."""
    return _SEPARATORS.sub("", spelling).lower()


def make_search_key(fragment: str) -> str:
    """Normalize a partial name, such as ``SN 2006``, for a substring search of name keys."""
    key = _SEPARATORS.sub("", _normalize_unicode(fragment)).lower()
    return re.sub(r"^(?:sn|at)(?=(?:1[89]|2[01])\d)", "", key)


def is_iau_name(spelling: str) -> bool:
    return _IAU_NAME.fullmatch(spelling.strip()) is not None


def is_survey_name(spelling: str) -> bool:
    """Test for the form of ``PTF11kly`` or ``ASASSN-14lp``; a label like ``object1`` fails."""
    return _SURVEY_NAME.fullmatch(spelling) is not None


def _normalize_unicode(spelling: str) -> str:
    return _DASHES.sub("-", unicodedata.normalize("NFKC", spelling))
