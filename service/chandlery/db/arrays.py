"""NumPy arrays in PostgreSQL's binary format for ``double precision[]``. NaN is NULL there."""

import struct

import numpy as np
from psycopg import postgres
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.pq import Format

from chandlery_pipelines.arrays import Floats

FLOAT8 = postgres.types["float8"]
_HEADER = struct.Struct("!iiiii")
"""Dimensions, whether there are NULLs, element type, length, lower bound."""
_ELEMENT = np.dtype([("length", ">i4"), ("number", ">f8")])
"""A NULL is a length of -1 with no number after it."""


class ArrayDumper(Dumper):
    format = Format.BINARY
    oid = FLOAT8.array_oid

    def dump(self, obj: Floats) -> Buffer:
        is_missing = np.isnan(obj)
        elements = np.empty(len(obj), _ELEMENT)
        elements["length"] = 8
        elements["number"] = obj
        words = elements.view(np.uint32)
        if is_missing.any():
            elements["length"][is_missing] = -1
            keep = np.ones((len(obj), 3), bool)
            keep[is_missing, 1:] = False
            words = words[keep.ravel()]
        return _HEADER.pack(1, 0, FLOAT8.oid, len(obj), 1) + words.data


class ArrayLoader(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> Floats:
        if len(data) < _HEADER.size:
            return np.empty(0)
        _, has_nulls, _, length, _ = _HEADER.unpack_from(data)
        words = np.frombuffer(data, ">i4", offset=_HEADER.size)
        if not has_nulls:
            return words.view(_ELEMENT)["number"].astype(float)

        array = np.full(length, np.nan)
        filled_count = 0
        while filled_count < length:
            null_count = _count_leading_matches(words == -1)
            number_count = _count_leading_matches(words[null_count::3] == 8)
            run, words = (
                words[null_count : null_count + 3 * number_count],
                words[null_count + 3 * number_count :],
            )
            filled_count += null_count + number_count
            array[filled_count - number_count : filled_count] = run.view(_ELEMENT)["number"]
        return array


def _count_leading_matches(matches: np.ndarray) -> int:
    return len(matches) if matches.all() else int(matches.argmin())
