"""The output formats of a result table."""

import io
from enum import StrEnum
from pathlib import PurePath

from chandlery.results import text
from chandlery.results.latex import write_latex
from chandlery.results.table import ResultTable
from chandlery.results.transliteration import transliterate_text
from chandlery_pipelines.errors import ChandleryError


class OutputFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    ECSV = "ecsv"
    FITS = "fits"
    VOTABLE = "votable"
    LATEX = "latex"
    MRT = "mrt"

    @property
    def suffix(self) -> str:
        """The usual suffix of a file, without the dot."""
        return {"table": "txt", "votable": "vot", "latex": "tex"}.get(self.value, self.value)


_FORMAT_BY_SUFFIX = {
    f".{suffix}": output_format
    for output_format in OutputFormat
    for suffix in (output_format.value, output_format.suffix)
} | {".fit": OutputFormat.FITS, ".xml": OutputFormat.VOTABLE}
_TEXT_WRITERS = {
    OutputFormat.TABLE: text.write_aligned,
    OutputFormat.CSV: text.write_csv,
    OutputFormat.JSON: text.write_json,
    OutputFormat.LATEX: write_latex,
}


def infer_format(path: PurePath) -> OutputFormat | None:
    return _FORMAT_BY_SUFFIX.get(path.suffix.lower())


def render_table(result: ResultTable, output_format: OutputFormat) -> bytes:
    stream = io.StringIO()
    if output_format is OutputFormat.TABLE and result.summary:
        notes = "\n".join(["", *result.summary.notes]).split("\n")
        return (
            render_table(result.summary, output_format)
            + "".join(f"{text.replace_control_characters(line)}\n" for line in notes).encode()
        )
    if output_format in _TEXT_WRITERS:
        _TEXT_WRITERS[output_format](result, stream)
        return stream.getvalue().encode()

    from chandlery.results.astropy_conversion import to_astropy_table
    from chandlery.results.mrt import write_mrt

    if output_format is OutputFormat.MRT:
        write_mrt(result, stream)
        return stream.getvalue().encode()
    table = to_astropy_table(result, flat=True)
    if output_format is OutputFormat.ECSV:
        table.write(stream, format="ascii.ecsv")
        return stream.getvalue().encode()
    binary_stream = io.BytesIO()
    if output_format is OutputFormat.FITS:
        comments = map(text.replace_control_characters, result.notes)
        table.meta["comments"] = list(map(transliterate_text, comments))
        for name in [column.name for column in table.itercols() if column.dtype.kind == "U"]:
            table[name] = [transliterate_text(cell or "").encode() for cell in table[name].tolist()]
    try:
        table.write(binary_stream, format=output_format.value)
    except (TypeError, ValueError) as error:
        raise ChandleryError(f"This table cannot be written as {output_format}: {error}") from error
    return binary_stream.getvalue()
