"""The functions that ADQL queries can call, and their SQL."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial

from chandlery.access.errors import QueryError
from chandlery.tap.adql import geometry

AGGREGATES = ("avg", "count", "max", "min", "sum")
GEOMETRY_FUNCTIONS: dict[str, Callable[..., object]] = {
    **{
        xtype: partial(geometry.build_shape, xtype)
        for xtype in ("point", "circle", "box", "polygon")
    },
    "contains": geometry.build_contains,
    "intersects": geometry.build_intersects,
    "distance": geometry.build_distance,
    "area": geometry.build_area,
    "centroid": geometry.get_centroid,
    "coord1": partial(geometry.get_coordinate, 0),
    "coord2": partial(geometry.get_coordinate, 1),
    "coordsys": lambda shape: "CAST('ICRS' AS text)",
}

_RATIO_SIGNATURE = "(spectrum_id BIGINT, x DOUBLE, y DOUBLE [, color_corrected INTEGER]) -> DOUBLE"
USER_DEFINED_FUNCTIONS = {
    f"chandlery_flux_ratio{_RATIO_SIGNATURE}": (
        "The flux ratio R(x/y) of a spectrum, for rest wavelengths in Angstrom; R^c(x/y) if "
        "color_corrected is 1. NULL unless both fluxes are positive."
    ),
    f"chandlery_flux_ratio_err{_RATIO_SIGNATURE}": "The standard error of chandlery_flux_ratio.",
}
"""Descriptions by signature, for the capabilities document."""

_UNCHANGED_FUNCTIONS = (
    *("abs", "ceiling", "degrees", "exp", "floor", "log10", "pi", "power", "radians", "sign"),
    *("sqrt", "acos", "asin", "atan", "atan2", "cos", "cot", "sin", "tan", "lower", "upper"),
)


def _build_rounding(function: str, number: object, decimals: object = 0) -> str:
    # A direct cast to numeric keeps only 15 digits: it would truncate 0.9999999999999999 to 1.
    return f"{function}(CAST(CAST({number} AS text) AS numeric), CAST({decimals} AS integer))"


def _build_random(*seed: object) -> str:
    if seed:
        raise QueryError("RAND takes no seed here, because its numbers cannot be repeated.")
    return "random()"


def _build_flux_ratio(
    column: str, spectrum_id: object, x: object, y: object, color_corrected: object = 0
) -> str:
    # The arguments have a subquery of their own, where the function's columns cannot shadow them.
    return f"""(
        SELECT {column}
        FROM (SELECT {spectrum_id}, {x}, {y}, CAST({color_corrected} AS boolean))
                 AS arguments (id, x, y, color_corrected)
        JOIN survey.flux_ratio(x, y, color_corrected) ON spectrum_id = id)"""


_BUILDERS: dict[str, Callable[..., object]] = {
    **GEOMETRY_FUNCTIONS,
    "log": lambda number: f"ln({number})",
    "mod": lambda dividend, divisor: f"mod({dividend}, {divisor})",  # see tap/views.sql
    "rand": _build_random,
    "round": partial(_build_rounding, "round"),
    "truncate": partial(_build_rounding, "trunc"),
    "chandlery_flux_ratio": partial(_build_flux_ratio, "ratio"),
    "chandlery_flux_ratio_err": partial(_build_flux_ratio, "ratio_err"),
}


def translate_call(name: str, quantifier: str, arguments: Sequence[object]) -> object:
    """Translate a call of the lower-case ``name``. ``quantifier`` is DISTINCT, ALL or empty."""
    if quantifier and name not in AGGREGATES:
        raise QueryError(f"{quantifier} needs an aggregate function; got {name.upper()}.")
    if name in AGGREGATES or name in _UNCHANGED_FUNCTIONS:
        return f"{name}({quantifier} {', '.join(map(str, arguments))})"
    if name not in _BUILDERS:
        raise QueryError(
            f"The function {name.upper()} is not available. Those beyond standard ADQL are "
            "chandlery_flux_ratio and chandlery_flux_ratio_err."
        )
    try:
        inspect.signature(_BUILDERS[name]).bind(*arguments)
    except TypeError:
        raise QueryError(f"{name.upper()} does not take {len(arguments)} arguments.") from None
    return _BUILDERS[name](*arguments)
