"""Plain text as LaTeX source. The result is ASCII, and needs no package or font encoding."""

import re
import unicodedata

from chandlery.results.text import replace_control_characters
from chandlery.results.transliteration import transliterate_text

_GREEK_NAMES = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
        """
        alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau
        upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega
        """.split(),  # noqa: SIM905
        strict=True,
    )
)
_MATH_SYMBOLS = {letter: f"\\{name}" for letter, name in _GREEK_NAMES.items()} | {
    "±": r"\pm",
    "×": r"\times",
    "≤": r"\leq",
    "≥": r"\geq",
    "≈": r"\approx",
    "→": r"\rightarrow",
    "°": r"^\circ",
    "²": "^2",
    "\N{MINUS SIGN}": "-",
    "<": "<",
    ">": ">",
    "|": "|",
}
_REPLACEMENTS = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"\\ensuremath{{{math}}}" for character, math in _MATH_SYMBOLS.items()}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {'"': r"\texttt{\char34}", "`": r"\`{}", "\N{EN DASH}": "--", "\N{EM DASH}": "---"}
    | {"[": "{[}", "*": "{*}"}  # At the start of a row, they would be arguments of the last `\\`.
    | {"Å": r"\AA{}", "ø": r"\o{}", "Ø": r"\O{}", "ß": r"\ss{}", "ł": r"\l{}", "Ł": r"\L{}"}
)
_ACCENT_COMMANDS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True)
)
_SUBSCRIPTED_SYMBOL = re.compile(r"([σΩ])_([a-z]+)")
_TOKEN = re.compile(rf"{_SUBSCRIPTED_SYMBOL.pattern}|-(?=-)|[^-A-Za-z0-9 .,:;+()]")


def escape_latex(text: str) -> str:
    """Escape ``text``. A character that LaTeX's default fonts lack is transliterated."""
    return _TOKEN.sub(_escape_token, unicodedata.normalize("NFC", replace_control_characters(text)))


def _escape_token(match: re.Match[str]) -> str:
    token = match[0]
    if match[1]:
        return f"\\ensuremath{{{_MATH_SYMBOLS[match[1]]}_\\mathrm{{{match[2]}}}}}"
    if token in _REPLACEMENTS:
        return _REPLACEMENTS[token]
    if token.isascii():
        return "-{}" if token == "-" else token  # Two hyphens would be set as a dash.
    decomposed = unicodedata.normalize("NFD", token)
    base, accents = decomposed[0], decomposed[1:]
    if base.isascii() and base.isalpha() and (command := _ACCENT_COMMANDS.get(accents)):
        return f"\\{command}{{{base}}}"
    return escape_latex(transliterate_text(token))
