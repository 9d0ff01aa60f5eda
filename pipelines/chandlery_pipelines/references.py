"""ADS bibcodes and DOIs, which identify the paper or archive of a data set."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from chandlery_pipelines.errors import ChandleryError

_BIBCODE = r"(?<![\w.])(?:1[89]|2[01])\d\d[A-Za-z][A-Za-z0-9&.]{13}[A-Z.:](?![\w&])"
_DOI = r"(?<![\w.])10\.\d{4,9}/[-A-Za-z0-9._:/()<>+#]{1,200}(?:;[-0-9A-Z#]{1,3}\b)?"
_REFERENCE = re.compile(f"{_DOI}|{_BIBCODE}")


def find_references(text: str) -> tuple[str, ...]:
    """Return the distinct bibcodes and DOIs in ``text``, where they may be parts of URLs."""
    matches = _REFERENCE.findall(unquote(text).replace(r"\&", "&"))
    return tuple(
        dict.fromkeys(_strip_punctuation(item) if is_doi(item) else item for item in matches)
    )


def parse_references(texts: Iterable[str]) -> list[str]:
    """Return the references in ``texts``. Raise ChandleryError if one of them has none."""
    references: list[str] = []
    for text in texts:
        if not (text_references := find_references(text)):
            raise ChandleryError(
                f"The reference {text[:80]!r} is neither a bibcode of 19 characters, such as "
                "2012AJ....143..126B, nor a DOI, such as 10.1051/0004-6361/201015792."
            )
        references += text_references
    return list(dict.fromkeys(references))


def is_doi(reference: str) -> bool:
    return reference.startswith("10.")


def _strip_punctuation(doi: str) -> str:
    """Remove the end of the surrounding sentence. A DOI's own parentheses are balanced."""
    doi = doi.rstrip(".:/>")
    return doi[:-1] if doi.endswith(")") and doi.count(")") > doi.count("(") else doi
