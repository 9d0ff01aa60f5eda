"""Light curves in the format of SNooPy (Burns et al. 2011), as the CSP releases them."""

import re

import numpy as np

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.lightcurves.band_names import make_band_key
from chandlery_pipelines.readers.common.claims import make_claim
from chandlery_pipelines.readers.common.text import split_lines
from chandlery_pipelines.readers.photometry.points import (
    PhotometryRows,
    convert_magnitudes,
    group_light_curves,
    require_light_curves,
    to_mjd,
)
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.readers.tabular.layout import WHITESPACE, iter_rows
from chandlery_pipelines.readers.tabular.table import Table, add_line_to_errors, transpose_rows
from chandlery_pipelines.records import Reading

_SIGNATURE = re.compile(
    r"[\r\n][ \t]*filter[ \t]+\S[^\r\n]{0,100}[\r\n](?:\s*#.*)*\s*[-+]?[\d.]+[ \t]+\d"
)

# SNooPy's unqualified band names are the CSP filters, each in its natural system.
_CSP_BANDS = {letter: f"csp{letter.lower()}" for letter in "ugriBK"} | {
    "V": "cspv9844",
    "V0": "cspv3014",
    "V1": "cspv3009",
    "Y": "cspys",
    "Jrc2": "cspjs",
    # The filter in use before 15 January 2009. sncosmo lacks its curve.
    "J": "cspjrc1",
    "Jrc1": "cspjrc1",
    "H": "csphs",
    "Ydw": "cspyd",
    "Jdw": "cspjd",
    "Hdw": "csphd",
}
_STANDARD_BANDS = {f"{letter}s": make_band_key(letter) for letter in "UBVRI"} | {
    f"{letter}_s": make_band_key(letter) for letter in "ugriz"
}


def is_light_curve(head: str) -> bool:
    head = head.lower()
    return "filter" in head and _SIGNATURE.search(head) is not None


def read_snoopy(text: str, source: SourceFile) -> Reading:
    options = source.options
    (line, title), *body = iter_rows(split_lines(text), 0, WHITESPACE)
    if len(title) != 4:
        raise BadFile("a SNooPy file starts with a name, a redshift, RA and Dec", line)
    with add_line_to_errors(line):
        values = dict(zip(("z", "ra", "dec"), title[1:], strict=True))
        claim = make_claim(options.object or title[0], values, options)

    points, band = [], ""
    for line, cells in body:
        if len(cells) > 1 and cells[0].lower() == "filter":  # further words name the source
            band = cells[1][:100]
        elif not band or len(cells) != 3:
            raise BadFile("expected 'filter NAME', or a time, a magnitude and its error", line)
        else:
            points.append((line, [*cells, band]))
    names = ("time", "mag", "mag_err", "band")
    table = Table(names, *transpose_rows(names, iter(points)))

    labels = table.get_strings("band")
    bands = np.array(
        [_CSP_BANDS.get(label) or _STANDARD_BANDS.get(label, label) for label in labels]
    )
    is_natural_system = np.isin(labels, list(_CSP_BANDS))
    curves, notes = group_light_curves(
        PhotometryRows(
            claim.name,
            "CSP" if is_natural_system.any() else "",
            to_mjd(table.get_numbers("time"), options, table.lines),
            bands,
            *convert_magnitudes(
                table.get_numbers("mag"), table.get_numbers("mag_err"), table.lines
            ),
            np.where(is_natural_system, "csp", ""),
            # The same points are also published in SNANA format, and must not count twice in a fit.
            dataset="SNooPy",
        ),
        options,
    )
    require_light_curves(curves)
    description = f"magnitudes in {', '.join(dict.fromkeys(bands))}"
    return Reading("SNooPy light curve", description, (claim,), photometry=curves, notes=notes)
