"""Decoding of bytes into lines of text."""

import re
import unicodedata

from charset_normalizer import from_bytes

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.readers import limits

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
# NFKC would append a footnote mark to its number or name: 0.02³ would become 0.023. A superscript
# digit is a mark only after a number or a name, so that 10¹⁶ and cm² remain.
_FOOTNOTE_MARK = re.compile(
    r"[ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿ†‡]"
    r"|(?:(?<=[.,]\d)|(?<=[.,]\d\d)|(?<=\d{3})|(?<=\d\d[A-Za-z])|(?<=\d\d[A-Za-z]{2})"
    r"|(?<=[A-Za-z]{3}))[⁰¹²³⁴-⁹]+(?:,[⁰¹²³⁴-⁹]+)*"
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1b-\x1f]")


def decode_text(content: bytes) -> str:
    """Decode ``content``, and normalize compatibility characters such as no-break spaces (NFKC)."""
    # The first encoding in _ENCODINGS that decodes without error is correct. On mostly numeric text
    # the library's language statistics can prefer cp1252 over valid UTF-8, so they are limited to a
    # sample of one character.
    matches = from_bytes(content, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS)
    text = str(matches.best() or "")
    return text if text.isascii() else unicodedata.normalize("NFKC", _FOOTNOTE_MARK.sub("", text))


def split_lines(text: str) -> list[str]:
    if "\0" in text:
        refuse_binary(text)
    # Count before splitting: a list of a hundred million empty lines would not fit in memory.
    if len(text) > limits.MAX_LINES and max(map(text.count, "\n\r\f\v")) > limits.MAX_LINES:
        raise BadFile(f"the file has more than the limit of {limits.MAX_LINES:,} lines")
    lines = text.rstrip("\x1a").splitlines()  # DOS ends a file with Ctrl-Z
    if (
        len(text) > limits.MAX_LINE_LENGTH
        and max(map(len, lines), default=0) > limits.MAX_LINE_LENGTH
    ):
        raise BadFile(
            f"the line is longer than the limit of {limits.MAX_LINE_LENGTH:,} characters",
            lines.index(max(lines, key=len)) + 1,
        )
    return lines


def refuse_binary(text: str) -> None:
    """Raise ``BadFile`` with the line number of the first control character, if there is one."""
    if match := _CONTROL.search(text):
        raise BadFile(
            "binary data where text should be: the file is damaged, or not in a known format",
            text.count("\n", 0, match.start()) + 1,
        )
