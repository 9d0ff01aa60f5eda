"""The columns of a photometry table that mark limits, bad points and negative differences."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.accounting.columns import ColumnRule, UsedColumns
from chandlery_pipelines.readers.aliases import normalize_key
from chandlery_pipelines.readers.common.values import to_number
from chandlery_pipelines.readers.tabular.table import Table


class _Status(Enum):
    DETECTION = auto()
    LIMIT = auto()
    BAD = auto()
    NEGATIVE = auto()


_TRUE, _FALSE = "1 t true y yes", "0 f false n no"
_LIMIT_WORDS = "> < ul lim limit upper upperlim upperlimit nondet nondetection"
_DETECTION_WORDS = "= det detection detected valid positive good ok"
# For each role, the cells that mean each status. An empty cell is a detection.
_VOCABULARIES = {
    "is_limit": {
        _Status.LIMIT: f"{_TRUE} {_LIMIT_WORDS}",
        _Status.DETECTION: f"{_FALSE} {_DETECTION_WORDS}",
    },
    "is_detection": {
        _Status.LIMIT: f"{_FALSE} {_LIMIT_WORDS}",
        _Status.DETECTION: f"{_TRUE} {_DETECTION_WORDS}",
    },
    "is_good": {_Status.BAD: _FALSE, _Status.DETECTION: _TRUE},
    "status": {
        _Status.LIMIT: _LIMIT_WORDS,
        _Status.DETECTION: f"{_DETECTION_WORDS} g",
        _Status.BAD: "b bad badquality rejected",
        _Status.NEGATIVE: "negative",
    },
    # ZTF's alerts give the magnitude of a negative difference too.
    "is_positive": {_Status.NEGATIVE: f"{_FALSE} -1", _Status.DETECTION: _TRUE},
}
_STATUSES = {
    role: {"": _Status.DETECTION}
    | {word: status for status, words in vocabulary.items() for word in words.split()}
    for role, vocabulary in _VOCABULARIES.items()
}

# The ZTF SN Ia DR2 (Rigault et al. 2025) has its baselines subtracted. Its higher bits only inform.
_ZTF_DR2_HEADINGS = ("flag", "flux_offset", "err_scale")
_ZTF_DR2_BAD_BITS = 0b11111

_FALSE_CELL = r"0(?:[.,]0*)?|f|false|no?|-"
_TRUE_CELL = r"1(?:[.,]0*)?|t|true|y|yes"
_NOT_TRUE_CELL = rf"(?!(?:{_TRUE_CELL})$).*"
COLUMN_RULES = (
    ColumnRule(
        "a flag of upper limits",
        "--column is_limit={0} or --column is_detection={0}",
        r"(?<!sat)lim|upper|non.?det|detect(?!or)|^is.?det|^l_|^det$|censor",
        # A number with decimals, or above 1, is a limiting magnitude or flux.
        rf"{_FALSE_CELL}|(?!(?:{_TRUE_CELL})$)[-+.,\de]+",
    ),
    ColumnRule(
        "a flag of upper limits",
        "--column is_limit={0}",
        r"",
        r"(?!(?:[<>]|ul)$|.*(?:upper.?lim|non.?det|\blimit\b)).*",
    ),
    ColumnRule(
        "a quality flag",
        "--column quality={0} to leave out the rows where it is not 0 (or has a bit of "
        "--photflag-mask), "
        "--column is_good={0} for those where it is",
        r"flag|qual|^bad|^poor|mask|reject|exclu|outlier|satur|^f_mag|^q_|^status$",
        rf"{_FALSE_CELL}|good|ok",
    ),
    ColumnRule(
        "a quality flag",
        "--column is_good={0}",
        r"^(?:is.?)?(?:good|valid|use|used|usable|ok|keep)$",
        _TRUE_CELL,
    ),
    ColumnRule(
        "a flag of corrected magnitudes",
        "--corrections dust or none",
        r"dered|(?:ext\w*|redd\w*|dust|mw|\bk).?corr|rest.?frame",
        _NOT_TRUE_CELL,
        "corrections",
    ),
    ColumnRule(
        "a flag of remaining host light",
        "--host-light negligible",
        r"(?:host|templ\w*).?sub|^subtracted",
        rf"(?!(?:{_FALSE_CELL})$).*",
        "host_light",
    ),
    ColumnRule(
        "a flag of remaining host light",
        "--host-light negligible",
        r"incl\w*.?host|host.?contam",
        _NOT_TRUE_CELL,
        "host_light",
    ),
    ColumnRule(
        "an offset that is still to be applied",
        "a table of corrected values",
        r"(?:flux|mag|zp).?offset|^baseline",
        _FALSE_CELL,
    ),
)


@dataclass(frozen=True, slots=True, eq=False)
class RowFlags:
    is_limit: Bools
    is_bad: Bools
    is_negative: Bools
    limiting_mag: Floats | None


def read_flags(table: Table, options: ReadOptions, used_columns: UsedColumns) -> RowFlags:
    """Read each flag column whose cells are all understood. The others remain unused."""
    masks = {status: np.zeros(len(table), bool) for status in _Status}
    limiting_index = table.find_index("limiting_mag")
    for role, statuses in _STATUSES.items():
        for index in table.find_indices(role):
            words = table.parse_column(index, _normalize_flag)
            if not (unknown_words := set(words) - statuses.keys()):
                used_columns[index] = role
                for status, mask in masks.items():
                    mask |= [statuses[word] is status for word in words]
            elif role == "is_limit" and _are_magnitudes(unknown_words):
                limiting_index = index if limiting_index is None else limiting_index
            elif role in table.roles:
                raise BadFile(
                    f"column {table.names[index]} has the value {min(unknown_words)[:40]!r}, but "
                    f"{role} must be one of {', '.join(filter(None, statuses))}",
                    option="column",
                )
    masks[_Status.BAD] |= _read_quality(table, options, used_columns)
    if limiting_index is not None:
        used_columns[limiting_index] = "limiting_mag"
    return RowFlags(
        masks[_Status.LIMIT],
        masks[_Status.BAD],
        masks[_Status.NEGATIVE],
        None if limiting_index is None else table.get_numbers(limiting_index),
    )


def _read_quality(table: Table, options: ReadOptions, used_columns: UsedColumns) -> Bools:
    """Return the mask of the rows that a numeric quality flag rejects."""
    index, mask = table.find_index("quality"), options.photflag_mask
    if index is None and all(heading in table for heading in _ZTF_DR2_HEADINGS):
        index, mask = table.require_index("flag"), _ZTF_DR2_BAD_BITS if mask is None else mask
        used_columns[table.require_index("flux_offset")] = "already applied"
    if index is None:
        return np.zeros(len(table), bool)
    used_columns[index] = "quality"
    if mask is not None:
        flags = np.nan_to_num(table.get_numbers(index)).astype(np.int64)
        return flags & (mask % 2**63) != 0
    words = table.parse_column(index, _normalize_flag)
    return ~np.isin(words, ["", *f"{_FALSE} good ok".split()])


def _normalize_flag(cell: str) -> str:
    number = to_number(cell.replace(",", "."))
    return f"{number:g}" if number is not None else normalize_key(cell) or cell


def _are_magnitudes(words: set[str]) -> bool:
    return all(abs(to_number(word) or 0) > 5 for word in words)
