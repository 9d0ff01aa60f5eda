"""The dry run of an ingest, which needs no database."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from chandlery.ingest.incoming_file import parse_file, receive_file
from chandlery.ingest.result import FileResult
from chandlery.results.table import ResultTable
from chandlery_pipelines.names import format_name
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.files import discover_arguments
from chandlery_pipelines.readers.discovery.option_conflicts import check_option_conflicts
from chandlery_pipelines.readers.source import SkippedFile, SourceFile
from chandlery_pipelines.records import ZERO_POINT, Photometry, Reading

_COLUMNS = ("file", "state", "format", "name", "mjd", "spectra", "points", "detail")
_CLAIM_FIELDS = ("ra", "dec", "z_helio", "z_cmb", "mw_ebv", "sn_type", "v_pec", "host_log_mass")
_SHOWN_ROW_COUNT = 3
_SHOWN_FILE_COUNT = 10


def preview_ingest(paths: Sequence[Path], options: ReadOptions) -> ResultTable:
    """Tabulate how each file under ``paths`` would be read, with its columns and first rows."""
    return preview_sources(partial(discover_arguments, paths), options)


def preview_sources(
    discover_sources: Callable[[ReadOptions], Iterable[SourceFile | SkippedFile]],
    options: ReadOptions,
) -> ResultTable:
    check_option_conflicts(discover_sources(options), options)
    rows, notes_by_file = [], []
    for source in discover_sources(options):
        if isinstance(source, SkippedFile):
            result, reading = FileResult.from_skipped(source), None
        else:
            file = parse_file(receive_file(source))
            result, reading = FileResult.from_parsed(file), file.reading
        state = "readable" if reading else result.state.value
        contents = _summarize_reading(reading) if reading else (None,) * 4
        detail = "; ".join([result.detail, *result.notes])
        mapping = ", ".join(reading.columns) if reading else ""
        first_rows = list(islice(_iter_parsed_rows(reading), _SHOWN_ROW_COUNT)) if reading else []
        rows.append(
            (result.path, state, result.format, *contents, detail, mapping, "; ".join(first_rows))
        )
        if first_rows:
            notes_by_file.append([f"{result.name}: {mapping}", *(f"  {row}" for row in first_rows)])
    notes = [note for file_notes in notes_by_file[:_SHOWN_FILE_COUNT] for note in file_notes]
    if len(notes_by_file) > _SHOWN_FILE_COUNT:
        notes.append("`--format csv` shows the columns and first rows of every file.")
    summary = ResultTable(_COLUMNS, [row[: len(_COLUMNS)] for row in rows], notes=notes)
    return ResultTable((*_COLUMNS, "columns", "first_rows"), rows, summary=summary)


def _iter_parsed_rows(reading: Reading) -> Iterator[str]:
    """Format the pixels, points or claims of ``reading`` in the survey's units."""
    for spectrum in reading.spectra:
        for index, (wave, flux) in enumerate(zip(spectrum.wave, spectrum.flux, strict=True)):
            error = "" if spectrum.flux_err is None else f" ± {spectrum.flux_err[index]:.3g}"
            yield f"{wave:.2f} Å: {flux:.5g}{error}"
    for curve in reading.photometry:
        for index, band in enumerate(curve.band):
            yield (
                f"{curve.name}, {curve.instrument}, MJD {curve.mjd[index]:.4f}, {band}: "
                f"{_format_point(curve, index)} {curve.mag_system[index]}"
            ).rstrip()
    for value in reading.published:
        yield f"{value.name}: {value.quantity} = {value.label or value.measured}"
    for claim in () if reading.photometry else reading.claims:
        values = {key: getattr(claim, key) for key in _CLAIM_FIELDS}
        yield f"{claim.name}: " + ", ".join(
            f"{key} = {value}" for key, value in values.items() if value is not None
        )


def _format_point(curve: Photometry, index: int) -> str:
    flux, flux_err = curve.flux[index], curve.flux_err[index]
    if flux <= 0:
        return f"flux {flux:.5g} ± {flux_err:.3g} on zero point {ZERO_POINT}"
    mag = ZERO_POINT - 2.5 * math.log10(flux)
    if curve.is_limit[index]:
        return f"> {mag:.3f} mag"
    return f"{mag:.3f} ± {2.5 / math.log(10) * flux_err / flux:.3f} mag"


def _summarize_reading(reading: Reading) -> tuple[str, float | None, int, int]:
    names = {format_name(claim.name) for claim in reading.claims}
    return (
        f"{len(names)} supernovae" if len(names) > 1 else "".join(names),
        reading.spectra[0].mjd if len(reading.spectra) == 1 else None,
        len(reading.spectra),
        sum(len(curve.mjd) for curve in reading.photometry),
    )
