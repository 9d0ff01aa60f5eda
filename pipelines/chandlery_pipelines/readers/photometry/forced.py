"""The forced-photometry services of ZTF (Masci et al. 2023) and ATLAS (Shingles et al. 2021)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Strings
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ForcedStep
from chandlery_pipelines.readers.accounting.columns import account_for_columns
from chandlery_pipelines.readers.common.header import read_identity
from chandlery_pipelines.readers.common.values import normalize_band_name
from chandlery_pipelines.readers.photometry.baseline import subtract_baselines
from chandlery_pipelines.readers.photometry.columns import MISSING_NAME_MESSAGE
from chandlery_pipelines.readers.photometry.points import (
    PhotometryRows,
    describe_omitted_rows,
    group_light_curves,
    rescale_fluxes,
    to_mjd,
)
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.readers.tabular.table import Table
from chandlery_pipelines.records import Reading

_MICROJANSKY_ZERO_POINT = 23.9
_ATLAS_TEMPLATE_CHANGES = (58_417, 58_882)  # MJD
_ATLAS_H_ALPHA = "atlash"


@dataclass(frozen=True, slots=True)
class _Service:
    name: str
    keys: tuple[str, ...]
    """The columns of time, band, flux and error, then the others that are used."""
    quality_ranges: Mapping[str, tuple[float, float]]
    """The inclusive range of each column that the service recommends."""


_ZTF_REFERENCE_KEYS = ("field", "ccdid", "qid")
_ZTF = _Service(
    "ZTF",
    ("jd", "band", "forcediffimflux", "forcediffimfluxunc", "zpdiff", *_ZTF_REFERENCE_KEYS),
    {"infobitssci": (0, 2**25 - 1), "scisigpix": (-np.inf, 25), "sciinpseeing": (-np.inf, 4)},
)
# The magnitude column is unusable: ATLAS writes a negative magnitude for a negative flux.
_ATLAS = _Service(
    "ATLAS",
    ("mjd", "F", "uJy", "duJy", "ra", "dec"),
    {
        "err": (0, 0),
        "duJy": (-np.inf, 10_000),
        **dict.fromkeys(("x", "y"), (100, 10_460)),
        **dict.fromkeys(("maj", "min"), (1.6, 5)),
        "apfit": (-1, -0.1),
        **dict.fromkeys(("mag5sig", "Sky"), (17, np.inf)),
    },
)


def read_ztf(table: Table, source: SourceFile) -> Reading:
    header = "\n".join(table.preamble)
    position = {
        key: match[1]
        for key, label in (("ra", r"R\.A\."), ("dec", r"Dec\."))
        if (match := re.search(rf"Requested input {label} = ([-+\d.]+)", header, re.IGNORECASE))
    }
    points = _read_points(_ZTF, table, table.get_numbers("zpdiff"), source)
    references = points.band
    for key in filter(table.__contains__, _ZTF_REFERENCE_KEYS):
        references = references + np.strings.mod(f" {key} %g", table.get_numbers(key))
    return _build_reading(_ZTF, table, points, references, position, source)


def read_atlas(table: Table, source: SourceFile) -> Reading:
    position = {key: table.get_strings(key)[0] for key in ("ra", "dec") if key in table}
    points = _read_points(_ATLAS, table, _MICROJANSKY_ZERO_POINT, source)
    templates = np.searchsorted(_ATLAS_TEMPLATE_CHANGES, points.mjd, side="right") + 1
    references = points.band + np.strings.mod(" template %d", templates)
    return _build_reading(_ATLAS, table, points, references, position, source)


def _read_points(
    service: _Service, table: Table, zero_point: Floats | float, source: SourceFile
) -> PhotometryRows:
    time_key, band_key, flux_key, error_key = service.keys[:4]
    bands = table.parse_column(
        band_key, lambda cell: normalize_band_name(service.name * (len(cell) == 1) + cell[:100])
    )
    return PhotometryRows(
        "",
        service.name,
        to_mjd(table.get_numbers(time_key), source.options, table.lines),
        np.array(bands),
        *rescale_fluxes(table.get_numbers(flux_key), table.get_numbers(error_key), zero_point),
        "ab",
    )


def _build_reading(
    service: _Service,
    table: Table,
    points: PhotometryRows,
    references: Strings,
    position: dict[str, str],
    source: SourceFile,
) -> Reading:
    options, skipped_steps = source.options, source.options.skip or ()
    identity = read_identity(position, source.name, options)
    if identity.name is None:
        raise BadFile(MISSING_NAME_MESSAGE, option="object")
    usage = account_for_columns(table, [*service.keys, *service.quality_ranges])
    rejections = {"as ATLAS's H is a narrow Hα filter": points.band == _ATLAS_H_ALPHA}
    if ForcedStep.CUTS not in skipped_steps:
        rejections |= _apply_quality_cuts(service, table)
    is_kept, notes = np.ones(len(table), bool), list[str]()
    for reason, is_rejected in rejections.items():
        notes += describe_omitted_rows(int((is_kept & is_rejected).sum()), reason)
        is_kept &= ~is_rejected
    mjd, flux, flux_err = points.mjd[is_kept], points.flux[is_kept], points.flux_err[is_kept]
    if ForcedStep.BASELINE not in skipped_steps:
        correction = subtract_baselines(mjd, flux, flux_err, references[is_kept])
        flux, flux_err = correction.flux, correction.flux_err
        notes += correction.notes
    points = PhotometryRows(
        identity.name, service.name, mjd, points.band[is_kept], flux, flux_err, "ab"
    )
    # A file with no usable measurement is still a valid response from the service.
    curves, omission_notes = group_light_curves(points, replace(options, mag_system=None))
    return Reading(
        f"{service.name} forced photometry",
        "; ".join(filter(None, ("difference fluxes on the AB system", identity.description))),
        identity.claims,
        photometry=curves,
        notes=(*notes, *omission_notes, *usage.notes),
        columns=usage.mapping,
    )


def _apply_quality_cuts(service: _Service, table: Table) -> dict[str, Bools]:
    """Return the mask of the rows that fail each cut, keyed by its description."""
    return {
        f"by {service.name}'s cut on {key}": (values < low) | (values > high)
        for key, (low, high) in service.quality_ranges.items()
        if key in table
        for values in [table.get_numbers(key)]
    }
