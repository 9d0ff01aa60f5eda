"""The option ``ignore``: omitting single points from the photometry of any format."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.errors import BadFile, ChandleryError
from chandlery_pipelines.lightcurves.band_names import make_band_key
from chandlery_pipelines.names import make_name_key
from chandlery_pipelines.readers.common.values import normalize_band_name, parse_time
from chandlery_pipelines.records import Claim, IgnoredPoint, Photometry, Reading

TIME_TOLERANCE = 0.002
"""Days."""


@dataclass(frozen=True, slots=True)
class IgnoreEntry:
    text: str
    name_key: str
    mjd: float
    band: str


def parse_ignore_entry(text: str) -> IgnoreEntry:
    """Parse ``NAME MJD BAND``. The name may contain spaces."""
    words = text.rsplit(maxsplit=2)
    if len(words) != 3:
        raise BadFile(f"{text[:60]!r} is not a point to ignore: write 'NAME MJD BAND'")
    return IgnoreEntry(text, make_name_key(words[0]), parse_time(words[1]), words[2])


def remove_ignored_points(
    reading: Reading, entry_texts: Iterable[str], original_claims: Collection[Claim] = ()
) -> Reading:
    """Move the points that ``entry_texts`` name from ``photometry`` to ``ignored_points``.

    An entry may match nothing, since an SNANA list applies to a whole set of files.
    ``original_claims`` have the names that the option ``object`` replaced.
    """
    entries_by_key = defaultdict(list)
    for text in entry_texts:
        with suppress(ChandleryError):
            entry = parse_ignore_entry(text)
            entries_by_key[entry.name_key].append(entry)
    keys_by_name = {claim.name: _collect_name_keys([claim]) for claim in reading.claims}

    curves, ignored_points = [], list[IgnoredPoint]()
    for curve in reading.photometry:
        keys = keys_by_name.get(curve.name, set()) | _collect_name_keys(
            [Claim(curve.name), *original_claims]
        )
        is_kept = np.ones(curve.mjd.size, bool)
        for entry in (entry for key in sorted(keys) for entry in entries_by_key[key]):
            is_match = _match_points(curve, entry)
            is_kept &= ~is_match
            ignored_points += (
                IgnoredPoint(entry.text, curve.name, curve.instrument, curve.dataset, *point)
                for point in zip(
                    *(column[is_match].tolist() for column in (curve.band, curve.mjd, curve.flux)),
                    strict=True,
                )
            )
        if is_kept.any():
            curves.append(_select_points(curve, is_kept))

    omitted_count = _count_points(reading.photometry) - _count_points(curves)
    notes = (f"rows left out by the list to ignore: {omitted_count}",) if omitted_count else ()
    return replace(
        reading,
        photometry=tuple(curves),
        ignored_points=tuple(ignored_points),
        notes=(*notes, *reading.notes),
    )


def _collect_name_keys(claims: Iterable[Claim]) -> set[str]:
    names = {name for claim in claims for name in (claim.name, *claim.aliases)}
    # A numeric SNID is stored with its survey as a prefix.
    numbers = {number for name in names if (number := name.rpartition("-")[2]).isdecimal()}
    return set(map(make_name_key, names)) | numbers


def _match_points(curve: Photometry, entry: IgnoreEntry) -> Bools:
    offsets: Floats = np.abs(curve.mjd - entry.mjd)
    is_near = offsets < TIME_TOLERANCE
    if curve.coded_bands:  # as in SNANA, all points within the tolerance
        return is_near & (curve.band == entry.band[-1])
    key = make_band_key(normalize_band_name(entry.band, curve.instrument))
    bands = [band for band in set(curve.band[is_near].tolist()) if make_band_key(band) == key]
    is_match = is_near & np.isin(curve.band, [entry.band, *bands])
    return is_match & (offsets == offsets[is_match].min(initial=np.inf))


def _select_points(curve: Photometry, mask: Bools) -> Photometry:
    return replace(
        curve,
        mjd=curve.mjd[mask],
        band=curve.band[mask],
        flux=curve.flux[mask],
        flux_err=curve.flux_err[mask],
        mag_system=curve.mag_system[mask],
        is_limit=curve.is_limit[mask],
    )


def _count_points(curves: Iterable[Photometry]) -> int:
    return sum(curve.mjd.size for curve in curves)
