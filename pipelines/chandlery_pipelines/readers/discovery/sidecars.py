"""Sidecar tables, which describe other files: manifests and archive indexes."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from enum import EnumType, StrEnum
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import Flag, ReadOptions
from chandlery_pipelines.readers.accounting.remarks import Remark, Topic, refuse_ambiguous_remarks
from chandlery_pipelines.readers.common.claims import CLAIM_KEYS
from chandlery_pipelines.readers.common.text import decode_text
from chandlery_pipelines.readers.common.values import (
    MJD_RANGE,
    check_numeric_time,
    join_date_and_time,
    parse_flag,
    parse_number,
    to_number,
)
from chandlery_pipelines.readers.discovery.snana_sets import SET_FILE_NAME
from chandlery_pipelines.readers.spectra.keywords import parse_medium
from chandlery_pipelines.readers.table_dispatch import is_file_listing
from chandlery_pipelines.readers.tabular.table import Table, read_table

type OptionValues = Mapping[str, Any]
"""Values for some fields of ``ReadOptions``."""

_TABLE_NAME = re.compile(r".*(\.[ct]sv|manifest.*|mjdspec\.dat)", re.IGNORECASE)
# The options whose manifest column is found under other keys of ``aliases.COLUMNS``.
_COLUMN_KEYS = {"object": ("name",), "mjd": ("mjd", "jd", "date"), "z": ("z_helio", "z")}


@dataclass(frozen=True, slots=True)
class ListedFile:
    """One file's entry in a sidecar."""

    path: str
    """Relative to the sidecar."""
    options: OptionValues = field(default_factory=dict)
    error: BadFile | None = None
    """Set if the entry is invalid, in which case the file is refused."""
    duplicate_path: str | None = None
    """A file that contains the same data in another format."""
    skip_reason: str | None = None
    """Set if the file is not data of the supernova."""
    remarks: tuple[Remark, ...] = ()


@dataclass(frozen=True, slots=True)
class Sidecar:
    description: str
    listed_files: tuple[ListedFile, ...] = ()
    is_manifest: bool = False
    """Its options override the command line's, and it matches files by path, not by base name."""
    requires_all_files: bool = True
    """A listed file that does not exist is reported as refused."""
    has_claims: bool = False


def is_sidecar_candidate(name: str) -> bool:
    return bool(_TABLE_NAME.fullmatch(name) or SET_FILE_NAME.fullmatch(name))


def read_sidecar(name: str, content: bytes, command_options: ReadOptions) -> Sidecar | None:
    """Parse a manifest or an archive's index. Return None if the file contains data instead."""
    if not re.search("file|path", decode_text(content[:10_000]), re.IGNORECASE):
        return None
    table = read_table(content)
    if not is_file_listing(table):
        return None
    if "Spec. ID" in table and "Ascii file" in table:
        return Sidecar("WISeREP's metadata", tuple(_read_wiserep_metadata(table)), has_claims=True)
    if name.lower().endswith("mjdspec.dat"):
        dates = zip(table.get_strings("file"), table.get_strings("mjd"), strict=True)
        listed_files = tuple(ListedFile(path, {"mjd": mjd}) for path, mjd in dates)
        return Sidecar("the CfA archive's dates", listed_files, requires_all_files=False)
    return _read_manifest(table, command_options)


def check_remarks(remarks: Iterable[Remark], options: ReadOptions) -> None:
    """Raise ``BadFile`` if an index's ``remarks`` on a spectrum need an option that is not set."""
    topics = (Topic.FRAME, Topic.DUST, Topic.HOST_LIGHT, Topic.HOST_CONTAMINATION)
    refuse_ambiguous_remarks(remarks, topics, options)


def _read_wiserep_metadata(table: Table) -> Iterator[ListedFile]:
    def get_column(name: str) -> list[str]:
        return table.get_strings(name) if name in table else [""] * len(table)

    columns = {name: get_column(name) for name in _WISEREP_COLUMNS}
    for index in range(len(table)):
        row = {name: cells[index] for name, cells in columns.items()}
        spectrum_type, corrections = row["Spec. type"].lower(), row["Extinction-Corrected"].lower()
        flags = {
            Flag.DEREDDENED: corrections not in ("", "no", "n", "host"),
            Flag.HOST: spectrum_type == "host",
            Flag.WARPED: "photometry" in row["Flux Calibrated By"].lower(),
        }
        options = {
            "object": row["IAU name"] or row["Internal name/s"].split(",")[0].strip(),
            "mjd": row["JD"] or row["Obs-date"],
            "instrument": row["Instrument"],
            "medium": parse_medium(row["WL Medium"]),
            "wave_unit": row["WL Units"],
            "flux_unit": _read_wiserep_flux_unit(row),
            "flags": [flag for flag, is_set in flags.items() if is_set],
        }
        text_path, fits_path = row["Ascii file"], row["Fits file"]
        if text_path or fits_path:
            nonempty_options = {key: value for key, value in options.items() if value}
            yield ListedFile(
                text_path or fits_path,
                nonempty_options,
                duplicate_path=fits_path if text_path and fits_path else None,
                skip_reason=None
                if spectrum_type in ("", "object", "host")
                else f"WISeREP's metadata give its type as {row['Spec. type'][:40]}",
                remarks=(
                    Remark(row["Remarks"], source="WISeREP's remark"),
                    Remark(
                        "corrected for host extinction" * ("host" in corrections),
                        source="WISeREP's metadata",
                    ),
                ),
            )


def _read_wiserep_flux_unit(row: Mapping[str, str]) -> str:
    unit = "" if row["Spec. units"].lower() == "other" else row["Spec. units"]
    coefficient = parse_number(row["Flux Unit Coefficient"], "Flux Unit Coefficient")
    return f"{coefficient:e} {unit}".strip() if coefficient > 0 and coefficient != 1 else unit


_WISEREP_COLUMNS = (
    *("IAU name", "Internal name/s", "JD", "Obs-date", "Instrument", "Ascii file", "Fits file"),
    *("WL Units", "Spec. units", "Spec. type", "Extinction-Corrected", "Flux Calibrated By"),
    *("WL Medium", "Flux Unit Coefficient", "Remarks"),
)


def _read_manifest(table: Table, command_options: ReadOptions) -> Sidecar:
    hints = get_type_hints(ReadOptions)
    keys = {
        option.name: key
        for option in fields(ReadOptions)
        for key in reversed(_COLUMN_KEYS.get(option.name, (option.name,)))
        if key in table
    }
    columns = {option: _read_cells(table, key, hints[option]) for option, key in keys.items()}
    if keys.get("mjd") == "date" and "clock" in table:
        keys["clock"] = "clock"
        columns["mjd"] = list(
            map(join_date_and_time, columns["mjd"], table.get_strings("clock"), strict=True)
        )
    listed_files = []
    for row_index, path in enumerate(table.get_strings("file")):
        try:
            if not path:
                raise BadFile("the row names no file", table.lines[row_index])
            options = {
                option: _make_cell_parser(hints[option], option)(cells[row_index])
                for option, cells in columns.items()
                if cells[row_index]
            }
            if "mjd" in options:
                offset = options.get("time_offset", command_options.time_offset)
                heading = table.find_heading(keys["mjd"]) or ""
                options["mjd"] = _complete_time(options["mjd"], heading, offset)
            listed_files.append(ListedFile(path, options))
        except BadFile as error:
            if not path:
                raise
            row_error = BadFile(str(error), table.lines[row_index], option=error.option)
            listed_files.append(ListedFile(path, error=row_error))
    claim_keys = [key for key in CLAIM_KEYS if key in table and "name" in table]
    used_headings = {table.find_heading(key) for key in ("file", *keys.values(), *claim_keys)}
    unused_headings = ", ".join(name for name in table.names if name not in used_headings)
    return Sidecar(
        "a manifest" + (f" (columns not used: {unused_headings})" if unused_headings else ""),
        tuple(listed_files),
        is_manifest=True,
        has_claims=not set(claim_keys) <= set(keys.values()),
    )


def _read_cells(table: Table, key: str, hint: Any) -> list[str]:
    """Return a column's text. ``none`` is a missing value, unless it is a choice of ``hint``."""
    cells = table.get_strings(key)
    value_type = get_args(hint)[0]
    if not (isinstance(value_type, EnumType) and "none" in value_type):
        return cells
    raw_cells = map(str, table.columns[table.require_index(key)])
    return [
        raw if raw.lower() == "none" else cell for raw, cell in zip(raw_cells, cells, strict=True)
    ]


def _complete_time(text: str, heading: str, time_offset: float | None) -> str:
    """Add ``time_offset`` to a shortened day number. Return any other time unchanged."""
    if (time := to_number(text.replace(",", "."))) is None:
        return text
    try:
        check_numeric_time(heading, time)
    except BadFile:
        if time_offset is None:
            raise
        return str(time + time_offset)
    return str(time + time_offset) if time_offset and time < MJD_RANGE[0] else text


def _make_cell_parser(hint: Any, option: str) -> Callable[[str], Any]:
    """Return a function that parses a cell into the type of ``option``, annotated as ``hint``."""
    value_type = get_args(hint)[0] if isinstance(hint, UnionType) or get_args(hint)[1:] else hint
    if get_origin(value_type) is list:
        (item_type,) = get_args(value_type)
        separator = "[,;|]" if item_type is str else r"[\s,;|]+"
        return lambda cell: [
            _make_cell_parser(item_type, option)(part) for part in re.split(separator, cell) if part
        ]
    if issubclass(value_type, StrEnum):
        return lambda cell: _parse_choice(value_type, cell, option)
    if value_type is bool:
        return parse_flag
    if value_type is int:
        return lambda cell: _parse_integer(cell, option)
    return (lambda cell: parse_number(cell, option)) if value_type is float else str


def _parse_choice(choices: type[StrEnum], cell: str, option: str) -> StrEnum:
    if cell.lower() not in list(choices):
        raise BadFile(f"{option} is {cell[:40]!r}, but must be one of {', '.join(choices)}")
    return choices(cell.lower())


def _parse_integer(cell: str, option: str) -> int:
    number = parse_number(cell, option)
    if not number.is_integer():
        raise BadFile(f"{option} is {cell[:40]!r}, but must be an integer")
    return int(number)
