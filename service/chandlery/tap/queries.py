"""Running one TAP query, under the login and the limits of its user's SQL."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import IO

from chandlery.access.console import stream_user_query
from chandlery.access.errors import QueryError
from chandlery.access.query_limits import reserve_query_slot
from chandlery.access.roles import User
from chandlery.backend import Backend
from chandlery.db.query import ResultColumn
from chandlery.results.text import deduplicate_names
from chandlery.tap.adql.translation import Translation, translate_query
from chandlery.tap.fields import Field, build_field
from chandlery.tap.formats import RESPONSE_FORMATS, ResponseFormat
from chandlery.tap.tap_schema import build_metadata_query, list_tables

MAX_RESULT_BYTES = 200_000_000
PARAMETER_NAMES = ("LANG", "QUERY", "MAXREC", "RESPONSEFORMAT", "FORMAT", "UPLOAD", "RUNID")
"""TAP requires that other parameters are ignored."""

_LANGUAGES = ("ADQL", "ADQL-2.0", "ADQL-2.1")
_MAX_METADATA_REFERENCES = 12
"""Each adds up to 300 kB to the statement."""

type ChunkThrottle = Callable[[Iterator[bytes]], Iterator[bytes]]


@dataclass(frozen=True, slots=True)
class QueryRequest:
    query: str
    max_rows: int | None
    response_format: ResponseFormat


def parse_request(parameters: Mapping[str, str]) -> QueryRequest:
    """Validate TAP's ``parameters``, whose names are in upper case."""
    if "UPLOAD" in parameters:
        raise QueryError("UPLOAD is not supported. Put a list of values in IN (...) instead.")
    if (language := parameters.get("LANG", "")).upper() not in _LANGUAGES:
        raise QueryError(f"LANG must be ADQL; got {language[:40]!r}.")
    if not (query := parameters.get("QUERY", "")).strip():
        raise QueryError("The parameter QUERY is required.")
    max_rows = parameters.get("MAXREC", "").strip()
    if not re.fullmatch("[0-9]{0,18}", max_rows):
        raise QueryError(f"MAXREC must be an integer from 0 to 10^18; got {max_rows[:40]!r}.")
    format_name = parameters.get("RESPONSEFORMAT") or parameters.get("FORMAT") or "votable"
    if not (response_format := RESPONSE_FORMATS.get(format_name.lower().replace(" ", ""))):
        raise QueryError(f"RESPONSEFORMAT must be votable or csv; got {format_name[:80]!r}.")
    return QueryRequest(query, int(max_rows) if max_rows else None, response_format)


def write_result(
    backend: Backend,
    user: User,
    request: QueryRequest,
    output: IO[bytes],
    cancel_event: threading.Event,
    throttle_chunks: ChunkThrottle,
) -> None:
    """Run the query, and write its whole result to ``output``, or raise `QueryError`."""
    with reserve_query_slot(user.name):  # Parsing can take seconds too.
        translation = _translate_with_metadata(backend, request.query)
    statement, max_rows = translation.statement, request.max_rows
    if max_rows is not None:
        # One more row reveals an overflow. For MAXREC=0 DALI prescribes one, with no query.
        statement = f"SELECT * FROM ({statement}) AS result LIMIT {max_rows and max_rows + 1}"
    with stream_user_query(backend, user, statement, cancel_event, time_zone="UTC") as result:
        chunks = request.response_format.encode(
            _build_fields(result.description, translation.xtypes),
            islice(result.rows, max_rows),
            lambda: max_rows == 0 or next(result.rows, None) is not None,
        )
        for chunk in throttle_chunks(chunks):
            output.write(chunk)
            if output.tell() > MAX_RESULT_BYTES:
                raise QueryError(
                    f"The result is larger than the limit of {MAX_RESULT_BYTES // 10**6} MB. "
                    "Select fewer rows or columns."
                )


def _translate_with_metadata(backend: Backend, query: str) -> Translation:
    get_tables = cache(lambda: backend.read(list_tables))
    references: list[str] = []

    def build_query(table_name: str) -> str:
        references.append(table_name)
        if len(references) > _MAX_METADATA_REFERENCES:
            raise QueryError(f"A query can name {_MAX_METADATA_REFERENCES} tables of TAP_SCHEMA.")
        return build_metadata_query(table_name, get_tables())

    return translate_query(query, build_query)


def _build_fields(columns: Sequence[ResultColumn], xtypes: Mapping[str, str]) -> list[Field]:
    names = [column.name.replace("?column?", "expression") for column in columns]
    fields = []
    for name, column in zip(deduplicate_names(names), columns, strict=True):
        field = build_field(column.source_name or name, column.type_name, column.comment)
        datatype = field.datatype
        if column.type_name == "double precision[]" and (xtype := xtypes.get(column.name)):
            datatype = replace(datatype, xtype=xtype)
        fields.append(replace(field, name=name, datatype=datatype))
    return fields
