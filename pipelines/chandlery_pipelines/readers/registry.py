"""Detect a file's format from its content and dispatch to the reader of that format."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.readers import bundles, limits
from chandlery_pipelines.readers.catalogs import osc
from chandlery_pipelines.readers.catalogs.columns import is_cfa_parameters, read_cfa_parameters
from chandlery_pipelines.readers.common.header import parse_text_cards
from chandlery_pipelines.readers.common.text import decode_text, refuse_binary
from chandlery_pipelines.readers.photometry import snana, snoopy
from chandlery_pipelines.readers.photometry.ignored import remove_ignored_points
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.readers.table_dispatch import read_any_table
from chandlery_pipelines.readers.tabular.cds_readme import (
    README_NAME,
    find_description,
    parse_readme,
)
from chandlery_pipelines.readers.tabular.layout import WHITESPACE
from chandlery_pipelines.readers.tabular.signatures import find_text_format
from chandlery_pipelines.readers.tabular.snfit import is_snfit_table, parse_snfit_table
from chandlery_pipelines.readers.tabular.table import parse_table
from chandlery_pipelines.records import Claim, ModelFiles, Reading

_SIGNATURE_LENGTH = 10_000  # leading characters that are searched for a format's signature


def read_file(source: SourceFile) -> Reading:
    """Parse one file into records, whatever its format.

    Raises ``BadFile``, and no other exception, if ``source.content`` cannot be read.
    """
    limits.check_size(len(source.content))
    reading = _read_content(source)
    if not (source.options.ignore and reading.photometry):
        return reading
    original_claims: tuple[Claim, ...] = ()
    if source.options.object:
        with suppress(BadFile):
            options = replace(source.options, object=None)
            original_claims = _read_content(replace(source, options=options)).claims
    return remove_ignored_points(reading, source.options.ignore, original_claims)


def _read_content(source: SourceFile) -> Reading:
    # Out-of-range values may overflow before they reach the checks that refuse them.
    with np.errstate(all="ignore"):
        if source.content.startswith(b"SIMPLE  =") and b"\n" not in source.content[:160]:
            # Imported lazily: loading Astropy takes longer than parsing a night's text files.
            from chandlery_pipelines.readers.fits_dispatch import read_fits

            return read_fits(source)
        if bundles.is_tar(source.content):
            return _read_bundle(source)
        text = decode_text(source.content)
        try:
            return _read_text(text, source)
        except BadFile:
            refuse_binary(text)
            raise


def _read_text(text: str, source: SourceFile) -> Reading:
    head = text[:_SIGNATURE_LENGTH].lstrip()
    if head.startswith("{"):
        return osc.read_osc(text, source.options)
    if format_name := find_text_format(head):
        from chandlery_pipelines.readers.tabular.astropy_formats import read_text_table

        return read_any_table(*read_text_table(text, format_name), source, format_name)
    if is_snfit_table(head):
        return read_any_table(*parse_snfit_table(text), source)
    if snana.is_light_curve(head):
        return snana.read_text(text, source.options)
    if snoopy.is_light_curve(head):
        return snoopy.read_snoopy(text, source)
    if is_cfa_parameters(head):
        return read_cfa_parameters(text, source.options)
    # ZTF separates cells with spaces, and some cells contain commas.
    table = parse_table(text, WHITESPACE if "# Order of columns below" in head else None)
    return read_any_table(table, parse_text_cards(table.preamble), source)


def _read_bundle(source: SourceFile) -> Reading:
    name, files = bundles.unpack_bundle(source.content)
    if any(map(bundles.SALT_TEMPLATE.fullmatch, files)):
        model = ModelFiles(name or source.name, {key.lower(): files[key] for key in files})
        return Reading("SALT model", f"model {model.name}, of {len(files)} files", model=model)
    if source.name in files and (readme := next(filter(README_NAME.fullmatch, files), None)):
        descriptions = parse_readme(decode_text(files[readme]))
        description = find_description(descriptions, source.name) or ""
        return _read_text(description + decode_text(files[source.name]), source)
    pair = {
        match[2].lower(): files[match[0]]
        for match in map(bundles.SNANA_PAIR_FILE.fullmatch, files)
        if match
    }
    if len(pair) != 2:
        raise BadFile("the archive is neither a SALT model nor an SNANA pair of HEAD and PHOT")
    from chandlery_pipelines.readers.fits_dispatch import read_snana_pair

    return read_snana_pair(pair["head"], pair["phot"], source.options)
