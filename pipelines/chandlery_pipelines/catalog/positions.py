"""Parsing of a sky position as people type it."""

import re

from chandlery_pipelines.errors import ChandleryError

_LABELS = re.compile(r"\b(?:r\.?a|decl?|j2000|icrs)(?![a-z\d])\.?|[αδ=()\[\]]")
_PACKED = re.compile(r"j?\s*(\d\d)(\d\d)(\d\d(?:\.\d+)?)\s*([-+]\d\d)(\d\d)(\d\d(?:\.\d+)?)")
_FIELD = re.compile(r"([-+]?)\s*(\d+(?:\.\d*)?)\s*(deg|[hdms°º'′’\"″”]{0,2})[\s:,;]*")


def parse_position(text: str) -> tuple[float, float] | None:
    """Return the right ascension and declination in degrees, or None if ``text`` is no position.

    A right ascension of one number is in degrees, and a sexagesimal one in hours, unless its unit
    says otherwise: ``210.774 +54.274``, ``14:03:05.7 +54:16:25``, ``14h03m05.7s 54°16′25″`` and
    ``J140305.7+541625`` are one position.
    """
    text = re.sub("[−–—]", "-", _LABELS.sub(" ", text.lower())).strip(" :")
    if "." not in text and re.search(r"\d[\s;+-]|[hm:]", text):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    if packed := _PACKED.fullmatch(text):
        text = ":".join(packed.groups())
    fields = _FIELD.findall(text)
    if len(fields) < 2 or _FIELD.sub("", text):
        return None
    signed_indices = [index for index, (sign, _, _) in enumerate(fields) if sign and index]
    dec_index = signed_indices[0] if signed_indices else len(fields) // 2
    if len(signed_indices) > 1 or (not signed_indices and len(fields) % 2):
        return None

    ra_unit = fields[0][2]
    is_hours = ra_unit == "h" or (dec_index > 1 and ra_unit not in ("d", "deg", "°", "º"))
    ra, dec = _sum_fields(fields[:dec_index]), _sum_fields(fields[dec_index:])
    ra *= 15 if is_hours else 1
    if not (0 <= ra <= 360 and -90 <= dec <= 90):
        raise ChandleryError(
            f"RA must be 0 to 360° (24 h) and Dec -90 to +90°; got {ra:g}° and {dec:+g}°."
        )
    return ra, dec


def _sum_fields(fields: list[tuple[str, str, str]]) -> float:
    """Sum units, minutes and seconds. The first field's sign applies to all, as in -00:30."""
    numbers = [float(number) for _, number, _ in fields]
    if len(numbers) > 3 or any(number >= 60 for number in numbers[1:]):
        raise ChandleryError("A coordinate has up to 3 fields, with minutes and seconds below 60.")
    magnitude = sum(number / 60**index for index, number in enumerate(numbers))
    return -magnitude if fields[0][0] == "-" else magnitude
