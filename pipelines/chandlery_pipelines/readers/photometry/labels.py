"""The instrument, band and magnitude system of each row of a photometry table."""

import re
from collections.abc import Iterable

import numpy as np

from chandlery_pipelines.arrays import Strings
from chandlery_pipelines.errors import BadFile, BadRow
from chandlery_pipelines.lightcurves.band_names import (
    UNIDENTIFIED_INSTRUMENT,
    get_usual_system,
    is_instrument_letter,
    suggests_survey_bands,
)
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.accounting.columns import UsedColumns, make_missing_column_error
from chandlery_pipelines.readers.accounting.remarks import Remark
from chandlery_pipelines.readers.aliases import split_heading
from chandlery_pipelines.readers.common.header import Cards, get_keyword
from chandlery_pipelines.readers.common.values import normalize_band_name
from chandlery_pipelines.readers.photometry.fluxes import parse_magnitude_unit
from chandlery_pipelines.readers.tabular.table import Table

_ZTF_FILTER_IDS = {"1": "ztfg", "2": "ztfr", "3": "ztfi"}
_ZTF_ALERT_HEADINGS = ("magpsf", "unforced_mag", "ant_mag")
_INSTRUMENT_HEADING = re.compile(r"(?:telescope|instrument)s?(?:\W?name)?$", re.IGNORECASE)
_NATURAL_SYSTEM = re.compile(
    r"natural[- ]system|natural (?:mag|phot)|\b(?:ZTF|UVOT|CSP|DECam)\b", re.IGNORECASE
)
_BAND_LETTERS = re.compile(r"\b[UBVRIJHKugriz]+\b")
_SYSTEM = re.compile(r"(?<!not )(?<!from )\b(ab|vega)(?:\b|mag)", re.IGNORECASE)


def read_instruments(
    table: Table, default: str | None, options: ReadOptions, used_columns: UsedColumns
) -> Strings:
    """Return the first non-empty cell of each row's instrument, survey and telescope columns."""
    if options.instrument:
        return np.full(len(table), options.instrument)
    instruments = np.full(len(table), "")
    other_indices = (
        index
        for index, heading in enumerate(table.names)
        if _INSTRUMENT_HEADING.search(heading) and index not in table.ignored_indices
    )
    for index in (*table.find_indices("instrument"), *other_indices):
        if (is_empty := instruments == "").any():
            used_columns[index] = "instrument"
            instruments = np.where(is_empty, _read_labels(table, index), instruments)
    if not default and any(heading in table for heading in _ZTF_ALERT_HEADINGS):
        default = "ZTF"
    return np.where(instruments == "", default or "", instruments)


def read_bands(table: Table, cards: Cards, instruments: Strings, options: ReadOptions) -> Strings:
    labels = np.full(len(table), options.band or get_keyword(cards, "band"))
    if "band" in table:
        cells = _read_labels(table, "band")
        if options.band and len(set(cells.tolist())) > 1:
            raise BadFile("--band gives one band, but the table contains several", option="band")
        if split_heading(table.find_heading("band") or "")[0] == "fid":
            cells = np.array([_ZTF_FILTER_IDS.get(cell.removesuffix(".0"), cell) for cell in cells])
        labels = labels if options.band else np.where(cells == "", labels, cells)
    if (is_missing := labels == "").all():
        error = make_missing_column_error(table, "bands", "band")
        raise BadFile(f"{error}, or else --band", option="band")
    if is_missing.any():
        raise BadRow("the band is missing", table.lines[is_missing.argmax()])
    pairs = list(zip(labels.tolist(), instruments.tolist(), strict=True))
    band_names = {pair: normalize_band_name(*pair, options.band_set) for pair in set(pairs)}
    return np.array([band_names[pair] for pair in pairs])


def infer_instruments(
    instruments: Strings, bands: Strings, names: Strings, file_name: str, remarks: Iterable[Remark]
) -> Strings:
    """Fill in the instrument of the rows that state none, where the file suggests one."""
    for survey in ("ztf", "atlas"):
        is_inferred = (instruments == "") & np.strings.startswith(bands, survey)
        instruments = np.where(is_inferred, survey.upper(), instruments)
    is_unnamed = instruments == ""
    labels, unnamed_names = set(bands[is_unnamed].tolist()), set(names[is_unnamed].tolist())
    is_mentioned = any(
        is_instrument_letter(label, UNIDENTIFIED_INSTRUMENT) for label in labels
    ) and any(_NATURAL_SYSTEM.search(remark.text) for remark in remarks)
    if is_mentioned or suggests_survey_bands(labels, (file_name, *unnamed_names)):
        return np.where(is_unnamed, UNIDENTIFIED_INSTRUMENT, instruments)
    return instruments


def read_systems(
    table: Table, cards: Cards, unit_systems: Strings, used_columns: UsedColumns
) -> Strings:
    """Return each row's system: from its unit, its system column or the header. It may be empty."""
    systems = np.full(len(table), get_keyword(cards, "mag_system"))
    index = table.find_index("mag_system")
    if index is None:
        index = _find_system_column(table, used_columns)
    if index is not None:
        used_columns[index] = "mag_system"
        cells = _read_labels(table, index)
        systems = np.where(cells == "", systems, cells)
    return np.where(unit_systems == "", systems, unit_systems)


def refuse_conflicting_system(remarks: Iterable[Remark], bands: Strings) -> None:
    """Refuse ``remarks`` that contradict the usual magnitude system of any of ``bands``.

    Free text is too unreliable to set the system. The header counts as one text, since it may name
    a system for each group of bands. Each cell counts alone, and so does a clause that has a
    band's letter.
    """
    systems_by_scope: dict[tuple[str, int | None, str], set[str]] = {}
    for remark in remarks:
        for clause in re.split(r"[;,.] ", remark.text):
            if systems := {word.lower() for word in _SYSTEM.findall(clause)}:
                line = remark.line if remark.source.startswith("column") else None
                for letter in ("", *"".join(_BAND_LETTERS.findall(clause))):
                    systems_by_scope.setdefault((remark.source, line, letter), set()).update(
                        systems
                    )
    for (source, line, letter), systems in systems_by_scope.items():
        for band in np.unique(bands).tolist():
            if letter in ("", band) and get_usual_system(band) in {"ab", "vega"} - systems:
                raise BadFile(
                    f"{source} mentions {min(systems)}, but band {band} is usually in "
                    f"{get_usual_system(band)}: add a column mag_system, or pass --mag-system",
                    line,
                    option="mag_system",
                )


def _find_system_column(table: Table, used_columns: UsedColumns) -> int | None:
    """Find a column of any heading whose cells are all ``AB`` or ``Vega``."""
    for index, column in enumerate(table.columns):
        if index in used_columns or index in table.ignored_indices or not isinstance(column, list):
            continue
        if any(column) and all(parse_magnitude_unit(cell) for cell in set(column) - {""}):
            return index
    return None


def _read_labels(table: Table, key: str | int) -> Strings:
    return np.array(table.parse_column(key, _validate_label))


def _validate_label(label: str) -> str:
    if len(label) > 100:
        raise BadFile(f"{label[:40]!r}... is too long for a band, instrument or system")
    return label
