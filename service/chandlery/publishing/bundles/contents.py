"""The primary contents of a bundle, from which all its other files but the figures follow."""

import csv
import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from chandlery.publishing.bundles.archive import Files, check_array_archive, encode_json
from chandlery.publishing.record import RunRecord
from chandlery.ranking.runs.leaderboard import COLUMNS
from chandlery.results.formats import OutputFormat, render_table
from chandlery.results.table import ResultTable
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.storage.npz import unpack_arrays

RECORD_NAME = "run.json"
CANDIDATES_NAME = "tables/candidates.csv"
FINGERPRINTS_NAME = "inputs/fingerprints.txt"
RESIDUALS_NAME = "tables/residuals.csv"

CANDIDATE_COLUMNS = ("run_id", *(name for name in COLUMNS if name != "reason"), "status")
RESIDUAL_COLUMNS = (
    *("run_id", "family", "model", "name", "z_cmb", "mu", "mu_z"),
    *("residual", "residual_err", "residual_spread", "nested_residual"),
)

_TEXT_COLUMNS = ("family", "model", "name", "term", "role", "subject", "reference")
_RECORD_ADAPTER = TypeAdapter(RunRecord)


@dataclass(frozen=True, slots=True)
class Contents:
    record: RunRecord
    inputs: Mapping[int | None, bytes]
    """The frozen sample of each part of the record, by run id."""
    candidates: ResultTable
    residuals: ResultTable


def get_input_name(run_id: int | None) -> str:
    return f"inputs/run-{run_id}.npz"


def serialize_contents(contents: Contents) -> Files:
    return {
        RECORD_NAME: encode_json(dump_record(contents.record)),
        **{get_input_name(run_id): inputs for run_id, inputs in contents.inputs.items()},
        FINGERPRINTS_NAME: "".join(
            f"{compute_input_fingerprint(inputs)}\n" for inputs in contents.inputs.values()
        ).encode(),
        CANDIDATES_NAME: render_table(contents.candidates, OutputFormat.CSV),
        RESIDUALS_NAME: render_table(contents.residuals, OutputFormat.CSV),
    }


def deserialize_contents(files: Files) -> Contents:
    """Parse the primary files. Raise ChandleryError if one is missing or unreadable."""
    try:
        record = _RECORD_ADAPTER.validate_json(_require_file(files, RECORD_NAME))
    except ValidationError as error:
        location = ".".join(map(str, error.errors()[0]["loc"]))
        raise ChandleryError(
            f"{RECORD_NAME} is damaged: {location} {error.errors()[0]['msg']}."
        ) from None
    inputs = {
        part.run_id: _require_file(files, get_input_name(part.run_id)) for part in record.parts
    }
    tables = []
    for name, columns in ((CANDIDATES_NAME, CANDIDATE_COLUMNS), (RESIDUALS_NAME, RESIDUAL_COLUMNS)):
        tables.append(parse_csv(_require_file(files, name), name))
        if tuple(tables[-1].columns) != columns:
            raise ChandleryError(f"{name} is damaged: its columns must be {', '.join(columns)}.")
    return Contents(record, inputs, *tables)


def dump_record(record: RunRecord) -> dict[str, Any]:
    return _RECORD_ADAPTER.dump_python(record, mode="json")


def parse_csv(content: bytes, file_name: str) -> ResultTable:
    try:
        columns, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig")))
        return ResultTable(columns, [_parse_row(columns, row) for row in rows])
    except (ValueError, csv.Error) as error:
        raise ChandleryError(f"{file_name} is damaged: {error}") from None


def compute_input_fingerprint(inputs: bytes) -> str:
    """Hash the values of the arrays, so that a change shows even if no score depends on it."""
    try:
        check_array_archive(inputs)
        arrays = unpack_arrays(inputs)
        digest = hashlib.sha256()
        for name in sorted(arrays):
            digest.update(f"{name}{arrays[name].shape}".encode() + arrays[name].tobytes())
    except (
        zipfile.BadZipFile,
        zlib.error,
        AttributeError,
        EOFError,
        MemoryError,
        ValueError,
    ) as error:
        raise ChandleryError(f"The inputs are not an archive of plain arrays: {error}") from None
    return digest.hexdigest()


def _require_file(files: Files, name: str) -> bytes:
    if name not in files:
        raise ChandleryError(f"The bundle is incomplete: it has no {name}.")
    return files[name]


def _parse_row(columns: Sequence[str], row: Sequence[str]) -> tuple[Any, ...]:
    if len(row) != len(columns):
        raise ValueError(f"a row has {len(row)} cells, not {len(columns)}")
    return tuple(map(_parse_cell, columns, row, strict=True))


def _parse_cell(column: str, cell: str) -> str | int | float | None:
    if not cell or column in _TEXT_COLUMNS:
        return cell or None
    return int(cell) if cell.isdecimal() and len(cell) < 19 else float(cell)
