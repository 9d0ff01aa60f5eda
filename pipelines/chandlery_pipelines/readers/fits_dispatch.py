"""Detect a FITS file's content from its HDUs and dispatch to the matching reader."""

from dataclasses import replace

import numpy as np
from astropy.io import fits

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.accounting.columns import assign_columns
from chandlery_pipelines.readers.aliases import normalize_key
from chandlery_pipelines.readers.common.header import (
    Cards,
    get_first_value,
)
from chandlery_pipelines.readers.photometry import calibration, snana
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.readers.spectra.columns import (
    is_spectrum,
)
from chandlery_pipelines.readers.spectra.fits import (
    has_wavelength_axis,
    read_image_spectrum,
    read_table_spectrum,
)
from chandlery_pipelines.readers.table_dispatch import read_any_table
from chandlery_pipelines.readers.tabular.astropy_formats import (
    open_fits,
    read_fits_cards,
    read_fits_table,
    translate_astropy_errors,
)
from chandlery_pipelines.readers.tabular.table import Table
from chandlery_pipelines.records import Reading

_KCOR_EXTENSIONS = ("ZPOFF", "FILTERTRANS", "PRIMARYSED")


def read_fits(source: SourceFile) -> Reading:
    with translate_astropy_errors("FITS"):
        hdus = open_fits(source.content)
        if all(name in hdus for name in _KCOR_EXTENSIONS):
            return calibration.read_kcor(
                *(read_fits_table(hdus[name]) for name in _KCOR_EXTENSIONS)
            )
        images = [
            hdu for hdu in hdus if hdu.is_image and hdu.size and has_wavelength_axis(hdu.header)
        ]
        table_hdus = [hdu for hdu in hdus if not hdu.is_image and hdu.size]
        if images:
            return read_image_spectrum(images[0], hdus, source)
        if not table_hdus:
            raise BadFile("the FITS file has no table, and no image with a wavelength axis")
        return _read_tables(
            table_hdus, read_fits_cards(hdus[0].header, table_hdus[0].header), source
        )


def read_snana_pair(head: bytes, phot: bytes, options: ReadOptions) -> Reading:
    with translate_astropy_errors("FITS"):
        head_hdus, phot_hdus = open_fits(head), open_fits(phot)
        cards = read_fits_cards(head_hdus[0].header)
        return snana.read_tables(
            _read_table_as_text(head_hdus[1]), read_fits_table(phot_hdus[1]), cards, options
        )


def _read_table_as_text(hdu: fits.BinTableHDU) -> Table:
    """Format float32 values with the fewest digits, so that 0.0472 equals a text file's 0.0472."""
    table = read_fits_table(hdu)
    columns = [
        np.strings.strip(np.asarray(hdu.data[name]).astype(str)).tolist() for name in table.names
    ]
    return replace(table, columns=columns)


def _read_tables(hdus: list[fits.BinTableHDU], cards: Cards, source: SourceFile) -> Reading:
    table = assign_columns(read_fits_table(hdus[0]), source.options)
    if system := calibration.STANDARD_STARS.get(normalize_key(get_first_value(cards, "targetid"))):
        return calibration.read_standard(system, table)
    if "PTROBS_MIN" in table or ("FLUXCAL" in table and "name" not in table and "survey" in cards):
        raise BadFile("this is half of an SNANA pair: give the HEAD and PHOT files together")
    if not is_spectrum(table):
        return read_any_table(table, cards, source)
    return read_table_spectrum(table, hdus, cards, source)
