"""SNANA's light curves (Kessler et al. 2009), as text files or as a pair of FITS tables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Strings
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.names import make_name_key
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.aliases import COLUMNS, normalize_key
from chandlery_pipelines.readers.common.claims import CLAIM_KEYS, add_aliases, make_claim
from chandlery_pipelines.readers.common.header import Cards, get_first_value, read_references
from chandlery_pipelines.readers.common.text import split_lines
from chandlery_pipelines.readers.common.values import parse_name, parse_number
from chandlery_pipelines.readers.keywords import KEYWORDS
from chandlery_pipelines.readers.photometry import snana_header
from chandlery_pipelines.readers.photometry.points import (
    PhotometryRows,
    convert_magnitudes,
    describe_omitted_rows,
    group_light_curves,
    require_light_curves,
    rescale_fluxes,
    to_mjd,
)
from chandlery_pipelines.readers.tabular.table import Table, transpose_rows
from chandlery_pipelines.records import ZERO_POINT, Claim, Photometry, Reading

_DESCRIPTION = "FLUXCAL on zero point {:g}, in the bands of an SNANA calibration file"
_TEXT_KEYS = ("snid", "iauc", *KEYWORDS["reference"])
_COLONLESS_VARLIST = re.compile(r"^\s*VARLIST\s+(?=\w)", re.IGNORECASE)


def is_light_curve(head: str) -> bool:
    """Whether a file that starts with ``head`` is an SNANA light curve."""
    head = head.upper()
    return "VARLIST:" in head or ("SNID:" in head and bool(re.search(r"^NOBS:", head, re.M)))


def qualify_snid(snid: str, survey: str) -> str:
    """Prefix a numeric ``snid`` with ``survey``: numbers are unique only within a survey."""
    return f"{survey}-{snid}" if snid.isdecimal() and survey else snid


def read_text(text: str, options: ReadOptions) -> Reading:
    cards, table, ebv_label = _parse_lines(split_lines(text))
    snana_header.refuse_dereddened(cards, options)
    is_flagged = _find_flagged_rows(table, options)
    table = table.select_rows(~is_flagged) if is_flagged.any() else table
    mask_notes = describe_omitted_rows(int(is_flagged.sum()), "by the PHOTFLAG mask")
    mjd = to_mjd(table.get_numbers("mjd"), options, table.lines)
    zero_point = snana_header.read_zero_point(cards) if "FLUXCAL" in table else ZERO_POINT
    fluxes = rescale_fluxes(*_read_fluxes(table), zero_point)
    claim, curves, notes = _build_light_curve(
        cards, ebv_label, mjd, _read_band_codes(table), *fluxes, options
    )
    require_light_curves(curves)
    return Reading(
        "SNANA light curve",
        _DESCRIPTION.format(zero_point),
        (claim,),
        photometry=curves,
        notes=(*mask_notes, *notes, *snana_header.describe_unused_fields(cards, table, options)),
        references=read_references(cards),
    )


def read_tables(head: Table, phot: Table, cards: Cards, options: ReadOptions) -> Reading:
    """Read a FITS pair: each row of ``head`` is a supernova, with a row range in ``phot``."""
    if (options.object or options.z) and len(head) > 1:
        raise BadFile(
            "--object and --z are for one supernova, but the file contains several",
            option="object" if options.object else "z",
        )
    snana_header.refuse_dereddened(cards, options)
    is_kept = ~_find_flagged_rows(phot, options)
    times, band, (flux, flux_err) = (
        phot.get_numbers("mjd"),
        _read_band_codes(phot),
        _read_fluxes(phot),
    )
    columns = {
        normalize_key(name): head.get_strings(index) for index, name in enumerate(head.names)
    }
    ranges = zip(head.get_numbers("PTROBS_MIN"), head.get_numbers("PTROBS_MAX"), strict=True)
    claims, photometry, notes = [], list[Photometry](), list[str]()
    notes += describe_omitted_rows(int((~is_kept).sum()), "by the PHOTFLAG mask")
    zero_point = ZERO_POINT
    for row_index, (first_row, last_row) in enumerate(ranges):
        row_cards = {key: get_first_value(cards, key) for key in snana_header.GLOBAL_KEYS} | {
            key: cells[row_index] for key, cells in columns.items()
        }
        if not 1 <= first_row <= last_row + 1 <= len(phot) + 1:
            raise BadFile(
                f"row {row_index + 1} of HEAD points outside PHOT: the files do not match"
            )
        rows = np.arange(int(first_row) - 1, int(last_row))
        rows = rows[is_kept[rows]]
        try:
            if "FLUXCAL" in phot:
                zero_point = snana_header.read_zero_point(row_cards)
            claim, curves, curve_notes = _build_light_curve(
                row_cards,
                "",
                to_mjd(times[rows], options),
                band[rows],
                *rescale_fluxes(flux[rows], flux_err[rows], zero_point),
                options,
            )
        except BadFile as error:
            raise BadFile(f"row {row_index + 1} of HEAD: {error}", option=error.option) from None
        claims.append(claim)
        photometry += curves
        notes += [f"{claim.name}: {note}" for note in curve_notes]
    require_light_curves(photometry)
    return Reading(
        "SNANA FITS light curves",
        _DESCRIPTION.format(zero_point),
        tuple(claims),
        photometry=tuple(photometry),
        notes=(*notes, *snana_header.describe_unused_fields(columns, phot, options)),
        references=read_references(cards),
    )


def _find_flagged_rows(table: Table, options: ReadOptions) -> Bools:
    if not options.photflag_mask or "PHOTFLAG" not in table:
        return np.zeros(len(table), bool)
    if not 0 < options.photflag_mask < 2**32:
        raise BadFile("--photflag-mask must be a mask of 32 bits", option="photflag_mask")
    return np.nan_to_num(table.get_numbers("PHOTFLAG")).astype(int) & options.photflag_mask != 0


def _parse_lines(lines: Sequence[str]) -> tuple[Cards, Table, str]:
    """Return the header, the observations, and the MWEBV line's text, which names its scale."""
    cards: dict[str, str] = {}
    names: tuple[str, ...] = ()
    observations, ebv_label, has_end_marker = [], "", False
    for line_number, line in enumerate(lines, 1):
        keyword, colon, value_text = line.partition(":")
        if not names and (varlist_match := _COLONLESS_VARLIST.match(line)):
            keyword, colon, value_text = "VARLIST", ":", line[varlist_match.end() :]
        key = normalize_key(keyword) if colon and not keyword.lstrip().startswith("#") else ""
        words = value_text.partition("#")[0].split()
        if key == "obs":
            observations.append((line_number, words))
        elif key == "varlist" and not names:
            names = tuple(words)
        elif key in ("end", "endphotometry"):
            has_end_marker = True
        elif key in ("snid", "varlist") and observations:
            raise BadFile("a second light curve starts here: give each its own file", line_number)
        elif key and words:
            cards.setdefault(key, " ".join(words) if key in _TEXT_KEYS else words[0])
            if error_match := re.search(r"\+/?-\s*(\S+)", " ".join(words)):
                cards.setdefault(f"{key}err", error_match[1])
            ebv_label = value_text if key == "mwebv" else ebv_label
    if not names:
        raise BadFile("the light curve has no VARLIST line to name its columns")
    if not has_end_marker and len(observations) < parse_number(
        get_first_value(cards, "nobs"), "NOBS"
    ):
        raise BadFile(
            f"the file stops after {len(observations)} of its {cards['nobs']} observations",
            len(lines),
        )
    return cards, Table(names, *transpose_rows(names, iter(observations))), ebv_label


def _read_band_codes(table: Table) -> Strings:
    """Return each row's band code, which is the last character of the band name."""
    return np.array([name[-1:] for name in table.get_strings("band")])


def _read_fluxes(table: Table) -> tuple[Floats, Floats]:
    if "FLUXCAL" in table:
        return table.get_numbers("FLUXCAL"), table.get_numbers("FLUXCALERR")
    return convert_magnitudes(table.get_numbers("mag"), table.get_numbers("mag_err"), table.lines)


def _build_light_curve(
    cards: Mapping[str, str],
    ebv_label: str,
    mjd: Floats,
    band: Strings,
    flux: Floats,
    flux_err: Floats,
    options: ReadOptions,
) -> tuple[Claim, tuple[Photometry, ...], tuple[str, ...]]:
    survey = get_first_value(cards, "subsurvey", "survey")
    instrument = re.sub(r"^.*\((.+)\)$", r"\1", survey)  # SURVEY(SUBSURVEY)
    snid = qualify_snid(get_first_value(cards, "snid"), instrument)
    name = get_first_value(cards, "iauc", "nameiauc") or snid
    if not (name or options.object):
        raise BadFile("the light curve has no SNID: pass --object", option="object")
    values = {key: get_first_value(cards, *COLUMNS[key]) for key in CLAIM_KEYS}
    values["sn_type"] = snana_header.read_sn_type(cards, instrument)
    claim = make_claim(options.object or name, values, options, ebv_label)
    if claim.v_pec and snana_header.has_old_vpec_sign(cards):
        claim = replace(claim, v_pec=-claim.v_pec)
    dataset = parse_name(snid) if snid and make_name_key(snid) != make_name_key(name) else ""
    if get_first_value(cards, "subsurvey") not in ("", get_first_value(cards, "survey")):
        # A compilation repeats its sub-surveys' points, which must not count twice in a fit.
        dataset = f"{get_first_value(cards, 'survey')} {dataset}".strip()
    if not options.object:
        claim = add_aliases(claim, snid)
    points = PhotometryRows(claim.name, instrument, mjd, band, flux, flux_err, dataset=dataset)
    # Only the calibration file defines the magnitude system of FLUXCAL.
    curves, notes = group_light_curves(points, replace(options, mag_system=None), coded_bands=True)
    return claim, curves, notes
