"""Free text that may change the meaning of a file's numbers.

A remark is too unreliable to set a value. If it mentions a topic for which the reader would use a
default, the file is refused, and the message names the option that sets the value.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions


class Remark(NamedTuple):
    text: str
    line: int | None = None
    source: str = "the header"


@dataclass(frozen=True, slots=True)
class _Rule:
    option: str
    """The field of ``ReadOptions`` that resolves the ambiguity."""
    usage: str
    pattern: str
    """Matched without regard to case."""
    is_negatable: bool = True
    """False if ``pattern`` itself contains the negation."""


_CORRECTED = r"(?:correct(?:ed|ions?)|corr\b|removed?|applied)"
_GAP = r"(?:[^.;]|\.\d){0,60}?"
_DUST = (
    r"(?:(?:galactic|milky.?way|\bmw|foreground|interstellar|host|dust)[-_ ]+extinction"
    r"|reddening|\bdust\b|\bE\(?B-V\)?)"
)
_HOST = r"\b(?:host|galaxy)(?:[-' ]s?\s*(?:galaxy|light|flux|background))*"
_SUBTRACTED = r"(?:subtract|remov)(?:ed|ion|al)"


class Topic(Enum):
    FRAME = _Rule(
        "frame",
        "--frame rest or observer",
        r"(?:rest[-_ ]?(?:frame|wave|lam|wv?l)|(?:wave|wavelength|lambda|wv?l)[-_ (\[]{0,2}rest"
        r"|de-?redsh\w*|\bderedz|\b(?:redshift|doppler|z)[-_ ]?(?:corr|removed)\w*"
        rf"|{_CORRECTED} (?:for|of|to){_GAP}(?:redshift|recession|\bz\s*=)"
        rf"|redshift{_GAP}\b(?:been|was|is) (?:removed|corrected|taken out)"
        r"|removed? the (?:host )?redshift|\(rest\)|divided by \(?1\s*\+\s*z"
        r"|\bto (?:the )?rest\b(?! of)|\bto z\s*=\s*0(?![.\d])"
        r"|(?:host|galaxy|supernova|\bSN)(?:'s)? frame|frame of the (?:host|galaxy|supernova|SN))"
        r"(?![-\w ]{0,12}(?:day|phase|epoch))",
    )
    MEDIUM = _Rule(
        "medium",
        "--medium air or vacuum",
        r"\bvac(?:uum)?[-_. ]*(?:wave|lam)|(?:wave|lam).{0,30}(?<![a-z])vac(?:uum)?\b"
        r"|\b(?:in|to) vacuum\b|\bin vacuo\b",
    )
    FLUX_UNIT = _Rule(
        "flux_unit",
        "--flux-unit, such as flam, mJy or abmag",
        r"\b(?:[munμ]|micro)?Jy\b|jansk|\bf_?(?:nu|ν)\b|/Hz\b|\bHz\^?-1|\bAB ?mag",
    )
    UNCERTAINTY = _Rule(
        "uncertainty",
        "--uncertainty error, variance or ivar",
        r"(?<!weights )\b(?:variance|ivar)\b(?![- ]weight)",
    )
    DUST = _Rule(
        "corrections",
        "--corrections dust if Galactic extinction was removed, or none",
        rf"de-?redden\w*|\bdered\b|unreddened|\b(?:mw|dust|ebv|gal)_?(?:ext)?_?corr?\w*"
        rf"|{_CORRECTED} (?:for|of|the){_GAP}{_DUST}|{_DUST}{_GAP}{_CORRECTED}"
        rf"|extinction correction{_GAP}(?:CCM|Cardelli|Fitzpatrick|F99|R_?V\b)"
        r"|corrected for (?:the )?extinction|(?<!atmospheric )extinction[-_ ]corrected",
    )
    K_CORRECTION = _Rule(
        "corrections",
        "--corrections none if the magnitudes are as observed (K-corrected ones cannot be fitted)",
        r"\bk[-_ ]?corr\w*|\bk- and s-corr\w*|rest[-_ ]?frame (?:\w+ )?(?:mag|phot|light|flux)\w*"
        r"|absolute mag\w*",
    )
    HOST_LIGHT = _Rule(
        "host_light",
        "--host-light negligible or present",
        rf"{_HOST}(?: has| have| was| is)? (?:not|never)(?: yet| been)* {_SUBTRACTED}"
        rf"|\b(?:no|not|without)[- ](?:{_HOST}|template)[- ]{_SUBTRACTED}|\bunsubtracted"
        rf"|(?:{_HOST}|template)[-_ ]?sub\w*\s*[:=]\s*(?:no?|f|false|0)\b",
        is_negatable=False,
    )
    HOST_CONTAMINATION = _Rule(
        "host_light",
        "--host-light negligible or present",
        rf"(?:includ\w+|contain\w+|contaminat\w+ (?:by|from|with)) (?:the |some )?{_HOST}"
        rf"(?! (?:extinction|redd|redshift|subtr|name|mass))|(?<!for ){_HOST}[- ]contaminat\w+",
    )
    Z_FRAME = _Rule("z_frame", "--z-frame helio or cmb", r"\bCMB\b|microwave background")
    EQUINOX = _Rule(
        "equinox",
        "--equinox b1950 or j2000",
        r"\bB1950|\bFK4\b|(?:equinox|epoch)\W{0,9}1950|\b1950\.0\b|\(1950\)",
    )
    EBV_SCALE = _Rule(
        "ebv_scale",
        "--ebv-scale sfd98 or sf11",
        r"^(?!.*(?:schlafly|sf_?(?:20)?11|0\.86)).*?(?:\bSFD|schlegel)\w*",
    )
    RESPONSE = _Rule(
        "response",
        "--response energy or photon",
        r"\benergy\b|\bper erg\b",
    )
    TIME_OFFSET = _Rule(
        "time_offset",
        "--time-offset with the subtracted value, or 0",
        r"\b[HB]?JD\s*[-−–+]\s*2[, ]?4\d\d[, ]?\d{3}(?![\d]|\.5)|\breduced (?:julian|JD)",
    )
    ERROR_UNIT = _Rule(
        "error_unit",
        "--error-unit, such as mag, mmag or '0.01 mag'",
        r"units? of (?:0?\.0+1|10\^?-\d)|\bmmag|millimag|(?:hundredth|thousandth)s of a mag",
    )


_CLAUSE_BOUNDARY = re.compile(r"[.;,]\s|\b(?:but|and (?:are|is|were|was|has|have))\b", re.I)
_NEGATION = re.compile(r"(?:\b(?:not?|non|never|without|neither|nor)\b|n't\b|\bun-?(?=corr))", re.I)
_TRAILING_NEGATION = re.compile(
    r"(?:[-_ ]corr\w+| applied)?\s*(?:[:=?][\s'\"]*(?:no?|none|f|false|0)(?![\w.])"
    r"|(?:has|have|was|were|is|are)? ?(?:not|never)\b)",
    re.IGNORECASE,
)
_DECIMAL_VALUE = re.compile(r"(?<=[:=]) *+(?!1950)-?\d++\.\d++ *+$")
_MAX_REMARK_LENGTH = 2_000
_MAX_NEGATION_DISTANCE = 30  # characters between a negation and the phrase that it negates


def refuse_ambiguous_remarks(
    remarks: Iterable[Remark], topics: Iterable[Topic], options: ReadOptions
) -> None:
    """Raise ``BadFile`` if a remark mentions one of ``topics`` whose option is not set."""
    open_topics = tuple(topic for topic in topics if getattr(options, topic.value.option) is None)
    for remark in remarks if open_topics else ():
        # Without its decimal value, a keyword's line is the same in all files of an archive.
        text = _DECIMAL_VALUE.sub("", remark.text[:_MAX_REMARK_LENGTH])
        if mention := _find_first_mention(text, open_topics):
            rule, phrase = mention
            raise BadFile(
                f"{remark.source} mentions {phrase[-80:]!r}: pass {rule.usage}",
                remark.line,
                option=rule.option,
            )


def find_mention(text: str, topic: Topic) -> str | None:
    """Return the first phrase of ``text`` that mentions ``topic`` and is not negated."""
    rule = topic.value
    for match in re.finditer(rule.pattern, text[:_MAX_REMARK_LENGTH], re.IGNORECASE):
        if not (rule.is_negatable and _is_negated(match)):
            return match[0]
    return None


@lru_cache(maxsize=1024)
def _find_first_mention(text: str, topics: tuple[Topic, ...]) -> tuple[_Rule, str] | None:
    mentions = ((topic.value, find_mention(text, topic)) for topic in topics)
    return next(((rule, phrase) for rule, phrase in mentions if phrase), None)


def _is_negated(match: re.Match[str]) -> bool:
    context = match.string[max(match.start() - _MAX_NEGATION_DISTANCE, 0) : match.end()]
    clause = _CLAUSE_BOUNDARY.split(context)[-1]
    return bool(_NEGATION.search(clause) or _TRAILING_NEGATION.match(match.string, match.end()))
