"""Numbers for LaTeX's math mode, rounded to their errors."""

import math
import re

_FIXED_POINT_RANGE = (1e-4, 1e7)
_ERROR_DIGITS = 2


def format_measurement(value: float, error: float) -> str:
    """Round a positive ``error`` to two significant digits, and ``value`` to the same digit."""
    error = float(f"{error:.{_ERROR_DIGITS}g}")
    magnitude = max(abs(value), error)
    is_fixed_point = _FIXED_POINT_RANGE[0] <= magnitude < _FIXED_POINT_RANGE[1]
    exponent = 0 if is_fixed_point else _get_exponent(magnitude)
    decimals = _ERROR_DIGITS - 1 - _get_exponent(error) + exponent
    text = r" \pm ".join(
        f"{round(number / 10.0**exponent, decimals):z.{max(decimals, 0)}f}"
        for number in (value, error)
    )
    return text if is_fixed_point else rf"({text}) \times 10^{{{exponent}}}"


def convert_to_math(number: str) -> str:
    """Convert a ``number`` that Python has formatted, such as ``1.5e-07`` or ``inf``."""
    number = re.sub(r"(?i)e([-+]\d+)$", lambda match: rf" \times 10^{{{int(match[1])}}}", number)
    return re.sub(r"(?i)inf(inity)?", r"\\infty", number)


def _get_exponent(number: float) -> int:
    return math.floor(math.log10(number))
