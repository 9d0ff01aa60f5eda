"""Text in ASCII, which is all that a FITS file may hold."""

import re
import unicodedata

_SYMBOLS = {
    "±": "+/-",
    "×": "x",
    "·": "*",
    "≤": "<=",
    "≥": ">=",
    "≈": "~",
    "→": "->",
    "°": "deg",
    "′": "'",
    "″": '"',
    "⟨": "<",
    "⟩": ">",
} | dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}", "-")
_GREEK_LETTER = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")


def transliterate_text(text: str) -> str:
    """Spell out symbols and Greek letters, and drop accents. Other characters are escaped."""
    if text.isascii():
        return text
    text = re.sub(r"Å\b", "Angstrom", unicodedata.normalize("NFC", text))
    decomposed = unicodedata.normalize("NFKD", text.translate(str.maketrans(_SYMBOLS)))
    return "".join(map(_transliterate_character, decomposed))


def _transliterate_character(character: str) -> str:
    if unicodedata.combining(character):
        return ""
    if match := _GREEK_LETTER.fullmatch(unicodedata.name(character, "")):
        name = match[2].lower().replace("lamda", "lambda")  # Unicode's spelling
        return name.capitalize() if match[1] == "CAPITAL" else name
    return character.encode("ascii", "backslashreplace").decode()
