"""The wavelength axes of IRAF's multispec format (help page ``specwcs``, section 5)."""

import re
from collections.abc import Iterator
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np
from astropy.io import fits
from numpy.polynomial import chebyshev, legendre

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import BadFile

_CARD_LENGTH = 68
_LINEAR, _LOG_LINEAR, _NONLINEAR = range(3)
_CHEBYSHEV, _LEGENDRE, _CUBIC_SPLINE, _LINEAR_SPLINE, _PIXEL_ARRAY, _SAMPLED_ARRAY = range(1, 7)


class ApertureAxis(NamedTuple):
    wave: Floats
    z: float
    """The Doppler factor: ``wave`` has been divided by 1 + z."""


def compute_multispec_axes(header: fits.Header, shape: tuple[int, ...]) -> list[ApertureAxis]:
    """Compute the axis of each row of an image with ``shape`` (rows, pixels)."""
    keywords = takewhile(header.__contains__, (f"WAT2_{number:03}" for number in count(1)))
    # FITS strips trailing spaces, which separate two numbers if they end a card.
    text = "".join(header[keyword].ljust(_CARD_LENGTH) for keyword in keywords)
    attributes = {int(line): value for line, value in re.findall(r'spec(\d+) *= *"(.*?)"', text)}
    lines, pixels = (_to_physical(header, 2, shape[0]), _to_physical(header, 1, shape[1]))
    if axis_map := re.fullmatch(r"1 0 0 (\d+)[ 0-9]*", header.get("WAXMAP01", "")):
        lines += int(axis_map[1])  # one row was copied out of the image
    if missing_lines := set(np.rint(lines).tolist()) - attributes.keys():
        raise BadFile(f"the WAT2 cards have no attribute spec{min(missing_lines):.0f}")
    return [_compute_axis(attributes[round(line)], pixels) for line in lines]


def _to_physical(header: fits.Header, axis: int, length: int) -> Floats:
    """Return the coordinates that the pixels had before the image was trimmed or binned."""
    offset, scale = header.get(f"LTV{axis}", 0), header.get(f"LTM{axis}_{axis}") or 1
    return (np.arange(1.0, length + 1) - offset) / scale


def _compute_axis(attribute: str, pixels: Floats) -> ApertureAxis:
    fields = np.array(attribute.upper().replace("D", "E").split(), float)
    _, _, dispersion_type, start, step, _, z = fields[:7]
    if dispersion_type == _NONLINEAR:
        wave = np.sum(list(_iter_weighted_functions(fields[9:], pixels)), axis=0)
    elif dispersion_type in (_LINEAR, _LOG_LINEAR):
        wave = start + step * (pixels - 1)
        wave = 10**wave if dispersion_type == _LOG_LINEAR else wave
    else:
        raise BadFile(f"the multispec axis has no wavelength solution: dtype={dispersion_type:g}")
    return ApertureAxis(wave / (1 + z), float(z))


def _iter_weighted_functions(fields: Floats, pixels: Floats) -> Iterator[Floats]:
    while fields.size:
        weight, offset, function_type, size = *fields[:2], int(fields[2]), int(fields[3])
        parameter_counts = {
            _CHEBYSHEV: size + 2,
            _LEGENDRE: size + 2,
            _CUBIC_SPLINE: size + 5,
            _LINEAR_SPLINE: size + 3,
            _PIXEL_ARRAY: size,
            _SAMPLED_ARRAY: 2 * size + 1,
        }
        end = 4 + parameter_counts.get(function_type, fields.size)
        if size < 1 or end > fields.size:
            raise BadFile(f"the multispec function of type {function_type} is unknown or truncated")
        yield weight * (offset + _evaluate_function(function_type, size, fields[4:end], pixels))
        fields = fields[end:]


def _evaluate_function(function_type: int, size: int, parameters: Floats, pixels: Floats) -> Floats:
    if function_type == _PIXEL_ARRAY:
        return np.interp(pixels, np.arange(1, size + 1), parameters)
    if function_type == _SAMPLED_ARRAY:
        return np.interp(pixels, parameters[1::2], parameters[2::2])
    first_pixel, last_pixel, coefficients = parameters[0], parameters[1], parameters[2:]
    fraction = (pixels - first_pixel) / (last_pixel - first_pixel)
    if function_type == _CHEBYSHEV:
        return chebyshev.chebval(2 * fraction - 1, coefficients)
    if function_type == _LEGENDRE:
        return legendre.legval(2 * fraction - 1, coefficients)
    piece = np.clip(fraction * size, 0, size - 1).astype(int)
    b = fraction * size - piece
    a = 1 - b
    cubic_basis = (a**3, 1 + 3 * a * (1 + a * b), 1 + 3 * b * (1 + a * b), b**3)
    basis = cubic_basis if function_type == _CUBIC_SPLINE else (a, b)
    return np.sum([coefficients[piece + index] * term for index, term in enumerate(basis)], axis=0)
