"""Resolution of the band labels of photometry to throughput curves and magnitude systems.

An SNANA letter resolves through its calibration file. A name resolves to the user's latest curve of
that name, or else to sncosmo's. A named instrument's plain letter resolves to that instrument's
curve, and never to a standard one. Only public views are read, so any login can resolve bands.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from sqlalchemy import Connection, text

from chandlery.db.bulk import fetch_rows
from chandlery.work.derivation import compute_fingerprint
from chandlery_pipelines.lightcurves.band_names import (
    NO_INSTRUMENT,
    add_ab_offsets,
    get_usual_system,
    is_instrument_letter,
    make_band_key,
    make_curve_key,
    name_instrument_band,
)
from chandlery_pipelines.records import Band, StandardStar


class BandReference(NamedTuple):
    """The band and magnitude system that a group of points states."""

    band: str
    band_id: int | None
    """Set if a calibration file defines the band."""
    mag_system: str | None
    instrument: str = NO_INSTRUMENT


@dataclass(frozen=True, slots=True)
class ResolvedBands:
    bands: dict[BandReference, Band]
    """References to one curve share one object, so that their points share a color dispersion."""
    missing_stars: set[str]


def compute_band_digest(band: Band) -> str:
    return compute_fingerprint((band.name, band.wave, band.throughput))


def resolve_bands(conn: Connection, references: Collection[BandReference]) -> ResolvedBands:
    ids = _find_band_ids(conn, references)
    curves = _load_bands(conn, set(ids.values()))
    systems = defaultdict(set)
    for reference, band_id in ids.items():
        systems[curves[band_id]].add(reference.mag_system or curves[band_id].usual_system or "ab")

    missing_stars: set[str] = set()
    find_standard = cache(partial(_load_standard_star, conn, missing_stars))
    bands = {
        curve: add_ab_offsets(curve, used_systems, find_standard)
        for curve, used_systems in systems.items()
    }
    return ResolvedBands(
        {reference: bands[curves[band_id]] for reference, band_id in ids.items()}, missing_stars
    )


def _find_band_ids(
    conn: Connection, references: Collection[BandReference]
) -> dict[BandReference, int]:
    user_band_ids: dict[str, int] = {}
    sncosmo_band_ids: dict[str, int] = {}
    instrument_band_ids: dict[str, int] = {}
    statement = "SELECT band, band_id, source FROM survey.band WHERE code IS NULL ORDER BY band_id"
    for name, band_id, source in conn.execute(text(statement)):
        if source == "sncosmo":
            sncosmo_band_ids[make_band_key(name)] = band_id
        else:
            user_band_ids[make_band_key(name)] = band_id
            instrument_band_ids[make_curve_key(name)] = band_id

    def find_band_id(reference: BandReference) -> int | None:
        own_name = name_instrument_band(reference.band, reference.instrument)
        if band_id := reference.band_id or instrument_band_ids.get(make_curve_key(own_name)):
            return band_id
        if is_instrument_letter(reference.band, reference.instrument):
            return instrument_band_ids.get(reference.band) or sncosmo_band_ids.get(own_name)
        key = make_band_key(reference.band)
        return user_band_ids.get(key) or sncosmo_band_ids.get(key.lower())

    ids = {reference: find_band_id(reference) for reference in references}
    return {reference: band_id for reference, band_id in ids.items() if band_id}


def _load_bands(conn: Connection, ids: Iterable[int]) -> dict[int, Band]:
    """Load bands by id. Identical curves, which calibration files often share, are one object."""
    curves, bands_by_digest = {}, dict[str, Band]()
    for row in fetch_rows(
        conn, "SELECT * FROM survey.band WHERE band_id = ANY(:ids)", ids=list(ids)
    ):
        system = row.usual_system or get_usual_system(row.band)
        band = Band(row.band, row.wave, row.throughput, system, row.ab_offsets)
        digest = compute_fingerprint(
            (compute_band_digest(band), system, sorted(row.ab_offsets.items()))
        )
        curves[row.band_id] = bands_by_digest.setdefault(digest, band)
    return curves


def _load_standard_star(
    conn: Connection, missing_stars: set[str], system: str
) -> StandardStar | None:
    statement = "SELECT wave, flux FROM survey.standard_star WHERE mag_system = :system"
    for wave, flux in fetch_rows(conn, statement, system=system):
        return StandardStar(system, wave, flux)
    missing_stars.add(system)
    return None
