"""ADQL's geometry, in ICRS degrees. The predicates call the SQL functions of tap/views.sql."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from chandlery.access.errors import QueryError

_COORDINATE_SYSTEM = re.compile(r"'\s*(ICRS( \w+)*|UNKNOWN\w*)?\s*'|NULL", re.IGNORECASE)
_CONSTANT = re.compile(r"\(?[+-]? ?(?P<magnitude>[\d.]+(e[+-]?\d+)?)\)?", re.IGNORECASE)
_COORDINATE_COUNTS = {"point": 2, "circle": 3, "box": 4}


@dataclass(frozen=True, slots=True)
class Shape:
    """A geometry, whose SQL is the array that DALI specifies."""

    xtype: str
    coordinates: Sequence[str]

    def __str__(self) -> str:
        return f"CAST(ARRAY[{', '.join(self.coordinates)}] AS float8[])"


@dataclass(frozen=True, slots=True)
class Containment:
    """CONTAINS or INTERSECTS. A comparison with 1 uses ``condition``, which an index can serve."""

    condition: str

    def __str__(self) -> str:
        return f"CAST({self.condition} AS integer)"


@dataclass(frozen=True, slots=True)
class Distance:
    coordinates: Sequence[str]

    def __str__(self) -> str:
        return f"(survey.separation({', '.join(self.coordinates)}) / 3600)"

    def build_upper_bound(self, radius: object, inclusive: bool = True) -> str:
        """Return a condition that can use an index on either declination."""
        return f"survey.is_in_circle({', '.join(self.coordinates)}, {radius}, {inclusive})"


def build_shape(xtype: str, *arguments: object) -> Shape:
    """Build a shape from numbers or points, which can follow a coordinate system."""
    if arguments and str(arguments[0]).startswith(("'", "NULL")):
        if not _COORDINATE_SYSTEM.fullmatch(str(arguments[0])):
            raise QueryError(f"The coordinate system must be 'ICRS'; got {arguments[0]}.")
        arguments = arguments[1:]
    coordinates = _flatten_points(arguments)
    count = len(coordinates)
    if count != _COORDINATE_COUNTS.get(xtype, max(6, count + count % 2)):
        expected = _COORDINATE_COUNTS.get(xtype, "3 or more pairs of")
        raise QueryError(f"{xtype.upper()} takes {expected} numbers; got {count}.")
    _check_declinations(coordinates[1::2] if xtype == "polygon" else coordinates[1:2])
    return Shape(xtype, coordinates)


def build_distance(*arguments: object) -> Distance:
    coordinates = _flatten_points(arguments)
    if len(coordinates) != 4:
        raise QueryError("DISTANCE takes two POINT(ra, dec) expressions, or 4 numbers.")
    _check_declinations(coordinates[1::2])
    return Distance(coordinates)


def build_contains(inner: object, outer: object) -> Containment:
    match inner, outer:
        case Shape("point", point), Shape("circle", [*center, radius]):
            return Containment(Distance([*point, *center]).build_upper_bound(radius))
        case Shape("circle", [*point, inner_radius]), Shape("circle", [*center, radius]):
            margin = f"{radius} - {inner_radius}"
            return Containment(Distance([*point, *center]).build_upper_bound(margin))
        case Shape("point", point), Shape("box", box):
            return Containment(f"survey.is_in_box({', '.join([*point, *box])})")
        case Shape("point", point), Shape("polygon"):
            return Containment(f"survey.is_in_polygon({', '.join(point)}, {outer})")
    raise QueryError(
        "CONTAINS and INTERSECTS take a POINT(...) and then a CIRCLE(...), BOX(...) or "
        "POLYGON(...), or two circles."
    )


def build_intersects(first: object, second: object) -> Containment:
    match first, second:
        case Shape("circle", [*point, first_radius]), Shape("circle", [*center, radius]):
            reach = f"{radius} + {first_radius}"
            return Containment(Distance([*point, *center]).build_upper_bound(reach))
        case _, Shape("point"):
            return build_contains(second, first)
    return build_contains(first, second)


def build_area(shape: object) -> str:
    """Return the solid angle in square degrees."""
    match shape:
        case Shape("circle", [_, _, radius]):
            steradians = f"4 * pi() * sind({radius} / 2.0) ^ 2"
        case Shape("box", [_, _, width, height]):
            steradians = f"4 * asin(sind({width} / 2.0) * sind({height} / 2.0))"
        case _:
            raise QueryError("AREA takes a CIRCLE(...) or BOX(...).")
    return f"degrees(degrees({steradians}))"


def get_centroid(shape: object) -> Shape:
    if not isinstance(shape, Shape) or shape.xtype == "polygon":
        raise QueryError("CENTROID takes a POINT(...), CIRCLE(...) or BOX(...).")
    return Shape("point", shape.coordinates[:2])


def get_coordinate(index: int, point: object) -> str:
    if not (isinstance(point, Shape) and point.xtype == "point"):
        raise QueryError(f"COORD{index + 1} takes a POINT(ra, dec) expression.")
    return f"CAST({point.coordinates[index]} AS float8)"


def _flatten_points(arguments: Sequence[object]) -> list[str]:
    coordinates: list[str] = []
    for argument in arguments:
        match argument:
            case Shape("point", point):
                coordinates += point
            case _:
                coordinates.append(str(argument))
    return coordinates


def _check_declinations(declinations: Sequence[str]) -> None:
    """Refuse a constant beyond a pole, which usually means that ra and dec are swapped."""
    for declination in declinations:
        if (match := _CONSTANT.fullmatch(declination)) and float(match["magnitude"]) > 90:
            raise QueryError(f"A declination must be from -90 to 90 degrees; got {declination}.")
