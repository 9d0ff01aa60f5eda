"""A column's metadata in the Virtual Observatory's terms, derived from its type and comment."""

from dataclasses import dataclass
from functools import cache

from chandlery.results.table import parse_description, parse_unit
from chandlery.tap.datatypes import Datatype, get_datatype
from chandlery.tap.ucds import infer_ucd

_RESERVED_NAMES = {"action", "indicator", "key", "size"}
"""The column names in use that ADQL reserves."""


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    datatype: Datatype
    description: str | None = None
    unit: str | None = None
    """In the syntax of VOUnits."""
    ucd: str | None = None

    @property
    def adql_name(self) -> str:
        return f'"{self.name}"' if self.name in _RESERVED_NAMES else self.name


def build_field(name: str, type_name: str, comment: str | None) -> Field:
    """Describe the column ``name`` of a view. A computed column has no ``comment``, nor a UCD."""
    if not comment:
        return Field(name, get_datatype(type_name))
    unit = parse_unit(comment)
    description = parse_description(comment)
    vo_unit = _convert_to_vounit(unit) if unit else None
    return Field(name, get_datatype(type_name), description, vo_unit, infer_ucd(name, unit))


@cache
def _convert_to_vounit(unit: str) -> str:
    from astropy.units import Unit

    return Unit(unit, parse_strict="silent").to_string("vounit", deprecations="silent")
