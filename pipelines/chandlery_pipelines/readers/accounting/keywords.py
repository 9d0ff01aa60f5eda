"""The header keywords that no reader uses."""

from collections.abc import Mapping

from chandlery_pipelines.readers.accounting.columns import describe_unused
from chandlery_pipelines.readers.accounting.remarks import Remark
from chandlery_pipelines.readers.keywords import KEYWORDS, STRUCTURAL_KEYWORD

_KNOWN_ALIASES = frozenset(alias for aliases in KEYWORDS.values() for alias in aliases)


def describe_unused_keywords(cards: Mapping[str, str]) -> tuple[str, ...]:
    return describe_unused("keywords", [key.upper() for key in _find_unused_keywords(cards)])


def collect_card_remarks(cards: Mapping[str, str]) -> list[Remark]:
    """Return the comments, the history and the unused keywords of a FITS or ECSV header."""
    comments = (cards.get(key, "") for key in ("comment", "comments", "history"))
    return [
        *(Remark(line) for text in comments for line in text.splitlines()),
        *(Remark(f"{key} = {cards[key]}") for key in _find_unused_keywords(cards)),
    ]


def _find_unused_keywords(cards: Mapping[str, str]) -> list[str]:
    return [
        key for key in cards if key not in _KNOWN_ALIASES and not STRUCTURAL_KEYWORD.fullmatch(key)
    ]
