"""The keys of an SNANA header that change the meaning of a light curve's values."""

import re
from collections.abc import Iterable

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.accounting.columns import describe_unused
from chandlery_pipelines.readers.aliases import COLUMNS, normalize_key
from chandlery_pipelines.readers.common.claims import CLAIM_KEYS
from chandlery_pipelines.readers.common.header import Cards, get_first_value
from chandlery_pipelines.readers.common.values import parse_number, to_number
from chandlery_pipelines.readers.keywords import KEYWORDS
from chandlery_pipelines.readers.tabular.table import Table
from chandlery_pipelines.records import ZERO_POINT

GLOBAL_KEYS = ("survey", "zpfluxcal", "snanaversion")
"""The keywords of a HEAD file's primary header that apply to each of its supernovae."""

_VPEC_SIGN_CHANGE = (11, 2)  # the version of SNANA
# Each survey defines its own codes. Those of a Type Ia say nothing of the subtype, and are omitted.
_SN_TYPES = {
    "SDSS": {111: "Ib", 112: "Ic", 113: "II", 114: "Ibc", 115: "Ibc", 117: "II"},
    "DES": {4: "Ia-pec", 21: "II", 22: "II", 23: "IIb", 29: "II", 129: "II"}
    | {32: "Ib", 33: "Ic", 39: "Ibc", 139: "Ibc", 80: "AGN", 180: "AGN"}
    | dict.fromkeys((41, 42, 66, 141), "SLSN"),
}
_CLAIM_ALIASES = "|".join(alias for key in CLAIM_KEYS for alias in COLUMNS[key])
_USED_OR_HARMLESS_KEY = re.compile(
    rf"{_CLAIM_ALIASES}|{'|'.join(GLOBAL_KEYS)}|subsurvey|snid|(name)?iauc|nobs|nvar|ptrobs.*"
    r"|mwebvapplyflag|filters|.*peakmjd|.*host.*|photometryversion|documentation.*|pixsize|n[xy]pix"
    rf"|{'|'.join(KEYWORDS['reference'])}"
)
_USED_OR_HARMLESS_COLUMN = re.compile(
    r"mjd|flt|band|filter|(fluxcal|mag)(err)?|field|(ccd|det|img)num|[xy]pix|gain|zeropt.*|psf.*"
    r"|sky.*|rdnoise|telescope"
)


def read_zero_point(cards: Cards) -> float:
    if not (text := get_first_value(cards, "zpfluxcal")):
        return ZERO_POINT
    if not 0 < (zero_point := parse_number(text, "ZP_FLUXCAL")) < 50:
        raise BadFile(f"ZP_FLUXCAL is {zero_point:g}, but must lie between 0 and 50")
    return zero_point


def read_sn_type(cards: Cards, survey: str) -> str:
    """Return the type that ``survey`` means by SNTYPE, or an empty string."""
    text = get_first_value(cards, "sntype")
    if (code := to_number(text)) is None:
        return text
    return _SN_TYPES.get(survey.upper(), {}).get(int(code), "") if code.is_integer() else ""


def has_old_vpec_sign(cards: Cards) -> bool:
    match = re.match(r"v(\d\d?)_(\d\d)", get_first_value(cards, "snanaversion"), re.IGNORECASE)
    return match is not None and (int(match[1]), int(match[2])) < _VPEC_SIGN_CHANGE


def refuse_dereddened(cards: Cards, options: ReadOptions) -> None:
    if cards.get("mwebvapplyflag") == "1" and options.corrections is None:
        raise BadFile(
            "MWEBV_APPLYFLAG indicates that the fluxes are corrected for dust: "
            "pass --corrections dust",
            option="corrections",
        )


def describe_unused_fields(
    keys: Iterable[str], observations: Table, options: ReadOptions
) -> tuple[str, ...]:
    """List the header ``keys`` and the columns that are neither used nor known to be harmless."""
    unused_keys = [key.upper() for key in keys if not _USED_OR_HARMLESS_KEY.fullmatch(key)]
    unused_columns = [
        name + " (see --photflag-mask)" * (key == "photflag")
        for name in observations.names
        if not _USED_OR_HARMLESS_COLUMN.fullmatch(key := normalize_key(name))
        and not (key == "photflag" and options.photflag_mask)
    ]
    return describe_unused("keywords", unused_keys) + describe_unused("columns", unused_columns)
