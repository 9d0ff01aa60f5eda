"""The files that define an SNANA set: VERSION.LIST names its members, VERSION.IGNORE bad points."""

import re
from collections.abc import Collection
from typing import Any

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.readers.bundles import SNANA_PAIR_FILE
from chandlery_pipelines.readers.common.text import decode_text, split_lines

SET_FILE_NAME = re.compile(r"(?P<version>.*)\.(?P<role>list|ignore)", re.IGNORECASE)


def read_member_names(content: bytes) -> list[str]:
    return [word for words in _split_words(content) for word in words]


def is_set_list(
    name: str, directory_name: str, sibling_names: Collection[str], member_names: Collection[str]
) -> bool:
    """Whether the list ``name`` belongs to a set, and not, say, to an IRAF reduction.

    ``member_names`` are those of its entries that exist.
    """
    version = name.rpartition(".")[0].lower()
    companions = {f"{version}.readme", f"{version}.ignore"}
    if version == directory_name.lower() or companions & set(map(str.lower, sibling_names)):
        return True
    return name.endswith(".LIST") and any(
        SNANA_PAIR_FILE.fullmatch(member) or not member.lower().endswith((".fits", ".fit"))
        for member in member_names
    )


def read_ignore_options(content: bytes) -> dict[str, Any]:
    """Return the values of ``ReadOptions`` that an .IGNORE file specifies."""
    points, masks = [], {}
    for keyword, *words in filter(None, _split_words(content)):
        match keyword.upper():
            case "IGNORE:":
                points.append(" ".join(words[:3]))
            case "PHOTFLAG_MSKREJ:":
                masks["mask"] = _parse_integers(keyword, words[:1], 2**32)[0]
            case "PHOTFLAG_BITLIST_REJECT:":
                masks["bits"] = sum({2**bit for bit in _parse_integers(keyword, words, 32)})
    options = {"ignore": points, "photflag_mask": masks.get("mask") or masks.get("bits")}
    return {name: value for name, value in options.items() if value}


def _split_words(content: bytes) -> list[list[str]]:
    lines = split_lines(decode_text(content))
    return [re.sub(r":(?=\S)", ": ", line.partition("#")[0]).split() for line in lines]


def _parse_integers(keyword: str, words: list[str], limit: int) -> list[int]:
    """Parse the integers that ``words`` start with. A comment may follow them."""
    match = re.match(r"\d{1,10}(?:[, ]+\d{1,10})*(?![^, ])", " ".join(words))
    integers = list(map(int, re.findall(r"\d+", match[0]))) if match else []
    if not integers or max(integers) >= limit:
        raise BadFile(f"{keyword} must be followed by integers from 0 to {limit - 1}")
    return integers
