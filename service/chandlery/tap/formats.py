"""The output formats of queries. Each yields its document in chunks."""

import binascii
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from operator import call
from typing import Any

from chandlery.results.text import write_csv_rows
from chandlery.tap.datatypes import Datatype, format_timestamp
from chandlery.tap.documents import render_document
from chandlery.tap.fields import Field

VOTABLE_MEDIA_TYPE = "application/x-votable+xml"

_CHUNK_BYTES = 2**16

type Rows = Iterator[Sequence[Any]]


@dataclass(frozen=True, slots=True)
class ResponseFormat:
    media_type: str
    encode: Callable[[Sequence[Field], Rows, Callable[[], bool]], Iterator[bytes]]
    """Its last argument tells, once the rows are consumed, whether MAXREC cut them short."""


def _encode_votable(
    fields: Sequence[Field], rows: Rows, has_overflow: Callable[[], bool]
) -> Iterator[bytes]:
    """BINARY2 keeps what XML text loses: control characters, outer spaces, and '' against NULL."""
    yield render_document("votable_start", fields=fields)
    datatypes = [field.datatype for field in fields]
    encoders = [datatype.encode for datatype in datatypes]
    clear_flags = bytes((len(fields) + 7) // 8)
    buffer = bytearray()
    for row in rows:
        if None in row:
            buffer += _encode_row_with_nulls(datatypes, row, len(clear_flags))
        else:
            buffer += clear_flags + b"".join(map(call, encoders, row, strict=True))
        if len(buffer) > _CHUNK_BYTES:
            length = len(buffer) - len(buffer) % 3  # Only the last chunk may need padding.
            yield binascii.b2a_base64(buffer[:length])
            del buffer[:length]
    yield binascii.b2a_base64(buffer)
    yield render_document("votable_end", has_overflow=has_overflow())


def _encode_row_with_nulls(
    datatypes: Sequence[Datatype], row: Sequence[Any], flag_byte_count: int
) -> bytes:
    flags, cells = 0, []
    for datatype, cell in zip(datatypes, row, strict=True):
        flags = flags << 1 | (cell is None)
        cells.append(datatype.null_bytes if cell is None else datatype.encode(cell))
    return (flags << (-len(row) % 8)).to_bytes(flag_byte_count) + b"".join(cells)


def _encode_csv(fields: Sequence[Field], rows: Rows, _: object) -> Iterator[bytes]:
    buffer = io.StringIO()
    for row in chain([[field.name for field in fields]], rows):
        cells = [format_timestamp(cell) if type(cell) is datetime else cell for cell in row]
        write_csv_rows([cells], buffer)
        if buffer.tell() > _CHUNK_BYTES:
            yield buffer.getvalue().encode()
            buffer = io.StringIO()
    yield buffer.getvalue().encode()


_VOTABLE = ResponseFormat(VOTABLE_MEDIA_TYPE, _encode_votable)
_CSV = ResponseFormat("text/csv;header=present", _encode_csv)

RESPONSE_FORMATS = {
    "votable": _VOTABLE,
    "votable/b2": _VOTABLE,
    VOTABLE_MEDIA_TYPE: _VOTABLE,
    f"{VOTABLE_MEDIA_TYPE};serialization=binary2": _VOTABLE,
    "text/xml": ResponseFormat("text/xml", _encode_votable),
    "csv": _CSV,
    "text/csv": _CSV,
    _CSV.media_type: _CSV,
}
"""By the value of RESPONSEFORMAT, in lower case and without spaces."""
