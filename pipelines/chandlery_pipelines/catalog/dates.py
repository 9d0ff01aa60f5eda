"""When a transient appeared, for deciding whether two names at one position are one supernova."""

import re
from collections.abc import Collection, Mapping
from datetime import date
from typing import NamedTuple

from chandlery_pipelines.names import is_iau_name

MAX_DATE_GAP = 300.0
"""Days. A supernova that is followed into the nebular phase can get a second name that late."""

_MJD_ZERO = date(1858, 11, 17)
# The year in a survey's name key: ptf11kly, asassn14lp, ps110ah (PS1-10ah), snf20080514002.
_SURVEY_YEAR = re.compile(
    r"(?:ps1|[a-z]{2,})(\d\d)(?:[a-z]{1,7}|[cesx]\d[a-z]{1,4})|snf20(\d\d)\d{7}"
)


class DateRange(NamedTuple):
    """MJD."""

    start: float
    end: float


def estimate_date_range(
    keys: Collection[str], first_epochs: Mapping[str, float]
) -> DateRange | None:
    """Date the transient with the name ``keys`` by its first observation, or by a name's year.

    Observations take precedence, because a survey's name can be years older than the transient.
    """
    if epochs := [first_epochs[key] for key in keys if key in first_epochs]:
        return DateRange(min(epochs), min(epochs))
    years = [int(key[:4]) for key in keys if is_iau_name(key)] or [
        2000 + int(match[1] or match[2]) for match in map(_SURVEY_YEAR.fullmatch, keys) if match
    ]
    if not years:
        return None
    year = max(years)
    return DateRange((date(year, 1, 1) - _MJD_ZERO).days, (date(year + 1, 1, 1) - _MJD_ZERO).days)


def are_dates_compatible(first: DateRange | None, second: DateRange | None) -> bool:
    """Whether both ranges are known, and at most `MAX_DATE_GAP` apart."""
    if first is None or second is None:
        return False
    return max(first.start, second.start) - min(first.end, second.end) <= MAX_DATE_GAP
