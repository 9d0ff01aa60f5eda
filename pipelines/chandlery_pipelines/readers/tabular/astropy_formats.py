"""Conversion of the tables that Astropy parses to the readers' ``Table``."""

import io
import json
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Table as AstropyTable

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.readers import limits
from chandlery_pipelines.readers.accounting.remarks import Remark
from chandlery_pipelines.readers.aliases import normalize_key
from chandlery_pipelines.readers.common.header import Cards
from chandlery_pipelines.readers.common.text import split_lines
from chandlery_pipelines.readers.tabular.layout import is_data_line
from chandlery_pipelines.readers.tabular.table import Table

_COLUMN_LINE = re.compile(r"\s*\d+\s*-?\s*\d*\s+[AIFE]\d|# - \{?name:|\|")
_LATEX_RULE = re.compile(r"\\(?:hline|tableline|(?:top|mid|bottom)rule)")
_LATEX_SUBSTITUTIONS = (
    (r"\\tablenotemark\{[^}]*\}|\$\^\{?(?:\\rm )?[a-z*]\}?\$|\\(?:nodata|[cl]?dots|ph[ns])", ""),
    (r"\\pm", "±"),
    (r"\^?\{?\\prime\}?", "'"),
    (r"~|\\[,; ]", " "),
    (r"\\(?:colhead|text\w+|math\w+|rm|it|bf)\b|[${}\\]", ""),
)


@contextmanager
def translate_astropy_errors(format_name: str) -> Iterator[None]:
    """Convert any exception to ``BadFile``: Astropy and specutils raise many types on bad input."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except BadFile:
        raise
    except Exception as error:
        raise BadFile(f"the {format_name} file is damaged or cut short: {error}"[:300]) from error


def open_fits(content: bytes) -> fits.HDUList:
    """Open a FITS file. Call it, and use its result, inside ``translate_astropy_errors``."""
    hdus = fits.open(io.BytesIO(content), lazy_load_hdus=False, disable_image_compression=True)
    last_hdu_info = hdus[-1].fileinfo()
    if last_hdu_info["datLoc"] + hdus[-1].size > len(content) or (
        content[last_hdu_info["datLoc"] + last_hdu_info["datSpan"] :].startswith(b"XTENSION")
    ):
        raise BadFile("the FITS file is cut short")
    return hdus


def read_fits_cards(*headers: fits.Header) -> Cards:
    """Merge the keywords of ``headers``. Earlier headers take precedence."""
    cards: dict[str, str] = {}
    for header in headers:
        for card in header.cards:
            card.verify("silentfix+ignore")
            if not isinstance(card.value, fits.card.Undefined):
                cards.setdefault(normalize_key(card.keyword), str(card.value).strip())
    for keyword in ("comment", "history"):
        cards[keyword] = "\n".join(line for header in headers for line in header.get(keyword, ()))
    return cards


def read_fits_table(hdu: fits.BinTableHDU) -> Table:
    """Convert a table HDU. A single row of array cells, as in ESO's spectra, is transposed."""
    # Select by index: Astropy ignores the case of names, and SNANA's band names differ by case.
    arrays = {index: hdu.data.field(index) for index in range(len(hdu.columns))}
    max_cell_size = max(np.size(array[0]) for array in arrays.values())
    if len(hdu.data) == 1 and max_cell_size > 10:
        arrays = {
            index: np.ravel(array[0])
            for index, array in arrays.items()
            if np.size(array[0]) == max_cell_size
        }
    kept_indices = [
        index for index, array in arrays.items() if array.ndim == 1 and array.dtype != object
    ]
    return Table(
        tuple(hdu.columns[index].name for index in kept_indices),
        [_to_table_column(arrays[index]) for index in kept_indices],
        range(1, len(arrays[kept_indices[0]]) + 1),
        tuple(hdu.columns[index].unit or "" for index in kept_indices),
        descriptions=tuple(
            str(hdu.header.get(f"TCOMM{index + 1}", hdu.header.comments[f"TTYPE{index + 1}"]))
            for index in kept_indices
        ),
    )


def read_text_table(text: str, format_name: str) -> tuple[Table, Cards]:
    """Parse ``text`` in one of the formats of ``signatures.find_text_format``."""
    lines = split_lines(text)
    with translate_astropy_errors(format_name):
        table = _TEXT_READERS[format_name](lines)
        if not 0 < len(table) * len(table.columns) <= limits.MAX_CELLS:
            raise BadFile(f"a table needs between 1 and {limits.MAX_CELLS:,} values")
        columns = {name: column for name, column in table.columns.items() if column.ndim == 1}
        line_numbers, remarks = _locate_rows(lines, format_name, len(table))
        return Table(
            tuple(columns),
            [_to_table_column(_to_unmasked_array(column)) for column in columns.values()],
            line_numbers,
            tuple(str(getattr(column, "unit", None) or "") for column in columns.values()),
            remarks=remarks,
            descriptions=tuple(column.info.description or "" for column in columns.values()),
        ), _read_metadata(table.meta)


def _read_latex(lines: list[str]) -> AstropyTable:
    is_deluxetable = any(r"\startdata" in line for line in lines)
    lines = [_LATEX_RULE.sub("", line) for line in lines]
    table = AstropyTable.read(
        lines,
        format="ascii.aastex" if is_deluxetable else "ascii.latex",
        guess=False,
        converters={"*": str},
    )
    return AstropyTable(
        [
            [_strip_latex(str(cell)) for cell in np.ma.filled(column, "")]
            for column in table.itercols()
        ],
        names=[_strip_latex(name) for name in table.colnames],
    )


def _strip_latex(cell: str) -> str:
    for pattern, replacement in _LATEX_SUBSTITUTIONS:
        cell = re.sub(pattern, replacement, cell)
    return " ".join(cell.split())


def _read_json_records(lines: list[str]) -> AstropyTable:
    """Parse an array of objects, as alert brokers return it."""
    records = json.loads("\n".join(lines), parse_float=str, parse_int=str)
    names = dict.fromkeys(name for record in records for name in record)
    if len(names) * len(records) > limits.MAX_CELLS:
        raise BadFile(f"the table has more than the limit of {limits.MAX_CELLS:,} values")
    return AstropyTable(
        {name: [str(record.get(name, ""))[:200] for record in records] for name in names}
    )


_TEXT_READERS: Mapping[str, Callable[[list[str]], AstropyTable]] = {
    "ECSV": partial(AstropyTable.read, format="ascii.ecsv"),
    "MRT": partial(AstropyTable.read, format="ascii.cds", guess=False),
    "IPAC": partial(AstropyTable.read, format="ascii.ipac", guess=False),
    "LaTeX": _read_latex,
    "JSON": _read_json_records,
}


def _locate_rows(
    lines: Sequence[str], format_name: str, row_count: int
) -> tuple[Sequence[int], list[Remark]]:
    """Return the line numbers of the rows if they end the file, else their indices; and remarks."""
    if format_name == "JSON":
        return range(1, row_count + 1), []
    if format_name == "LaTeX":
        remarks = [
            Remark(_strip_latex(line), n) for n, line in enumerate(lines, 1) if "&" not in line
        ]
        return range(1, row_count + 1), remarks
    line_numbers = [n for n, line in enumerate(lines, 1) if is_data_line(line)][-row_count:]
    if len(line_numbers) != row_count:
        return range(1, row_count + 1), []
    # The lines that describe columns count only for the columns that are used.
    preamble = enumerate(lines[: line_numbers[0] - 1], 1)
    return line_numbers, [Remark(line, n) for n, line in preamble if not _COLUMN_LINE.match(line)]


def _read_metadata(meta: Mapping[str, Any]) -> Cards:
    items = {**meta, **meta.get("header", {}), **meta.get("keywords", {})}
    return {
        # IPAC's keywords are mappings with the key "value".
        normalize_key(str(key)): str(
            value.get("value", value) if isinstance(value, dict) else value
        )
        for key, value in items.items()
        if key not in ("header", "keywords") and not str(key).startswith("__")
    }


def _to_unmasked_array(column: Any) -> np.ndarray:
    if hasattr(column, "mjd"):  # an astropy.time.Time
        return np.asarray(column.utc.mjd)
    array = np.ma.asarray(column)
    return array.filled(np.nan) if array.dtype.kind == "f" else np.ma.filled(array.astype(str), "")


def _to_table_column(array: np.ndarray) -> Sequence[str] | Floats:
    array = np.asarray(array)
    if array.dtype.kind == "f":
        return array.astype(np.float64)
    return np.strings.strip(array.astype(str)).tolist()
