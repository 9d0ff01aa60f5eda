"""The VOTable datatype of each PostgreSQL type, and its BINARY2 encoding."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import numpy as np

from chandlery.access.errors import QueryError
from chandlery.results.text import format_cell

_pack_length = struct.Struct(">i").pack
_pack_double = struct.Struct(">d").pack


@dataclass(frozen=True, slots=True)
class Datatype:
    name: str
    encode: Callable[[Any], bytes]
    null_bytes: bytes = _pack_length(0)
    """What fills the cell of a NULL, which the row's flags mark."""
    arraysize: str | None = "*"
    xtype: str | None = None


def get_datatype(type_name: str) -> Datatype:
    """Map a name from ``format_type``. Any other type is text, with arrays and objects as JSON."""
    return _DATATYPES.get(type_name, _TEXT)


def format_timestamp(timestamp: datetime) -> str:
    """Format ``timestamp`` as DALI specifies: in UTC, with no offset."""
    return timestamp.astimezone(UTC).replace(tzinfo=None).isoformat()


def _encode_bytes(content: bytes) -> bytes:
    return _pack_length(len(content)) + content


def _encode_text(cell: object) -> bytes:
    content = (cell if type(cell) is str else format_cell(cell)).encode("utf-16-be")
    return _pack_length(len(content) // 2) + content


def _encode_doubles(cells: list[Any]) -> bytes:
    array = np.array(cells, ">f8")  # A NULL element becomes NaN.
    return _pack_length(array.size) + array.tobytes()


def _encode_decimal(number: Decimal) -> bytes:
    is_large_integer = number.as_tuple().exponent == 0 and abs(number) > 2**53
    if is_large_integer and Decimal(repr(float(number))) != number:
        raise QueryError(
            f"A double cannot hold the integer {number:.30}. CAST it AS BIGINT, VARCHAR or "
            "DOUBLE PRECISION."
        )
    return _pack_double(number)


def _create_integer_type(name: str, struct_format: str) -> Datatype:
    encode = struct.Struct(struct_format).pack
    return Datatype(name, encode, encode(0), arraysize=None)


_NULL_DOUBLE = _pack_double(float("nan"))
_DOUBLE = Datatype("double", _pack_double, _NULL_DOUBLE, arraysize=None)
_DOUBLES = Datatype("double", _encode_doubles)
_TEXT = Datatype("unicodeChar", _encode_text)

_DATATYPES = {
    "boolean": Datatype("boolean", lambda flag: b"T" if flag else b"F", b"?", arraysize=None),
    "smallint": _create_integer_type("short", ">h"),
    "integer": _create_integer_type("int", ">i"),
    "bigint": _create_integer_type("long", ">q"),
    "real": _DOUBLE,  # so that it equals the number that SQL clients print
    "double precision": _DOUBLE,
    "numeric": Datatype("double", _encode_decimal, _NULL_DOUBLE, arraysize=None),
    "real[]": _DOUBLES,
    "double precision[]": _DOUBLES,
    "bytea": Datatype("unsignedByte", _encode_bytes),
    "timestamp with time zone": Datatype(
        "char", lambda cell: _encode_bytes(format_timestamp(cell).encode()), xtype="timestamp"
    ),
}
