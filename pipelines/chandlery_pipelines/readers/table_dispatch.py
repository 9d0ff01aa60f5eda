"""Detect a table's content from its headings and dispatch to the matching reader."""

from dataclasses import replace

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.readers.accounting.columns import (
    assign_columns,
    describe_unmatched_assignments,
    list_headings,
)
from chandlery_pipelines.readers.accounting.keywords import describe_unused_keywords
from chandlery_pipelines.readers.accounting.rows import read_without_bad_rows
from chandlery_pipelines.readers.catalogs import columns
from chandlery_pipelines.readers.common.header import Cards, read_references
from chandlery_pipelines.readers.photometry import calibration, forced
from chandlery_pipelines.readers.photometry.columns import is_photometry, read_photometry
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.readers.spectra.columns import is_spectrum, read_spectrum
from chandlery_pipelines.readers.tabular.table import Table
from chandlery_pipelines.records import Reading


def read_any_table(
    table: Table, cards: Cards, source: SourceFile, format_name: str = "text"
) -> Reading:
    reading = read_without_bad_rows(
        assign_columns(table, source.options),
        lambda rows: _read_rows(rows, cards, source, format_name),
        source.options,
    )
    notes = [*reading.notes, *describe_unmatched_assignments(table, source.options)]
    if reading.spectra or reading.format == "photometry table":  # no other reader uses keywords
        notes += describe_unused_keywords(cards)
    return replace(reading, notes=tuple(notes), references=read_references(cards))


def _read_rows(table: Table, cards: Cards, source: SourceFile, format_name: str) -> Reading:
    if "forcediffimflux" in table:
        return forced.read_ztf(table, source)
    if "uJy" in table and "duJy" in table:
        return forced.read_atlas(table, source)
    if "file" not in table and calibration.is_throughput_curve(table, source):
        return calibration.read_throughput_curve(table, source)
    if is_photometry(table):
        return read_photometry(table, cards, source)
    if is_spectrum(table):
        return read_spectrum(table, cards, source, format_name)
    if columns.is_published(table):
        return columns.read_published(table, source.options)
    if columns.is_catalog(table):
        return columns.read_catalog(table, source.options)
    if len(table.names) < 2:
        raise BadFile("a single column is neither a spectrum nor a light curve", table.lines[0])
    raise BadFile(
        f"the columns {list_headings(table)} are not those of a spectrum (wave, flux), of "
        "photometry (mjd, band, mag, mag_err) or of a catalog (name, with z, ra, dec, mw_ebv...): "
        "give them these roles with --column ROLE=HEADING",
        option="column",
    )


def is_file_listing(table: Table) -> bool:
    """Whether ``table`` describes other files, as opposed to data that name their source file."""
    contains_data = is_photometry(table) or is_spectrum(table) or columns.is_published(table)
    return "file" in table and not contains_data
