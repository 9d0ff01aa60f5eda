"""Stored photometry as calibrated light curves. Any login can load them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, text

from chandlery.db.bulk import fetch_rows
from chandlery.lightcurves.bands import BandReference, compute_band_digest, resolve_bands
from chandlery_pipelines.arrays import Ints
from chandlery_pipelines.lightcurves.band_names import (
    describe_unknown_letter,
    is_family_band,
    is_instrument_letter,
    name_instrument_band,
)
from chandlery_pipelines.lightcurves.curve import LightCurve, calibrate_photometry
from chandlery_pipelines.records import DEREDDENED_DATASET, Band, Photometry


@dataclass(frozen=True, slots=True, eq=False)
class StoredCurve:
    """One instrument's photometry of one supernova, from any number of files."""

    supernova_id: int
    instrument: str
    dataset: str
    curve: LightCurve
    unused_bands: Mapping[str, str]
    """The reason for each band whose points are omitted."""
    unknown_bands: frozenset[str]
    """The names for which the survey has no curve."""
    lacks_calibration: bool

    @property
    def title(self) -> str:
        return f"{self.instrument} {self.dataset}".strip()

    @property
    def is_dereddened(self) -> bool:
        return self.dataset == DEREDDENED_DATASET

    @property
    def is_usable(self) -> bool:
        return bool(self.curve.mjd.size) and not self.lacks_calibration


@dataclass(frozen=True, slots=True)
class LoadedCurves:
    curves: list[StoredCurve]
    missing_stars: set[str]
    """The standard stars that some magnitude system needs and the survey lacks."""


def load_curves(conn: Connection, supernova_ids: Collection[int]) -> LoadedCurves:
    rows = fetch_rows(
        conn,
        """
        SELECT * FROM survey.light_curve WHERE supernova_id = ANY(:ids)
        ORDER BY supernova_id, instrument, dataset, band, file_name
        """,
        ids=list(supernova_ids),
    )
    if not rows:
        return LoadedCurves([], set())
    resolved = resolve_bands(conn, {_get_band_reference(row) for row in rows if _can_resolve(row)})
    groups = defaultdict(list)
    for row in rows:
        groups[row.supernova_id, row.instrument, row.dataset].append(row)
    curves = [_assemble_curve(group, resolved.bands) for group in groups.values()]
    return LoadedCurves(curves, resolved.missing_stars)


def load_point_ids(conn: Connection, stored_curve: StoredCurve) -> Ints:
    """Return the ``point_id`` in ``survey.photometry`` of each point of the calibrated curve."""
    rows = conn.execute(
        text("""
            SELECT band, band_id, series.mag_system, instrument, is_limit, is_coded,
                   point_id, point.mjd, point.flux / point.flux_err AS snr
            FROM survey.light_curve AS series JOIN survey.photometry AS point
            USING (supernova_id, instrument, dataset, band, is_limit, file_name)
            WHERE (supernova_id, instrument, dataset) = (:id, :instrument, :dataset)
              AND point.flux = ANY(series.flux) AND point.flux_err > 0
            ORDER BY point_id
        """),
        {
            "id": stored_curve.supernova_id,
            "instrument": stored_curve.instrument,
            "dataset": stored_curve.dataset,
        },
    ).all()
    rows = list(filter(_can_resolve, rows))
    bands = resolve_bands(conn, set(map(_get_band_reference, rows))).bands
    digests = {reference: compute_band_digest(band) for reference, band in bands.items()}
    candidates = defaultdict(list)
    for row in rows:
        candidates[digests.get(_get_band_reference(row)), row.mjd].append(row)
    curve, point_ids = stored_curve.curve, []
    curve_digests = list(map(compute_band_digest, curve.bands))
    # Calibration rescales a flux and its error alike, so S/N tells simultaneous points apart.
    for band, mjd, snr in zip(curve.band, curve.mjd, curve.flux / curve.flux_err, strict=True):
        simultaneous = candidates[curve_digests[band], mjd]
        nearest = np.argmin([abs(row.snr - snr) for row in simultaneous])
        point_ids.append(simultaneous.pop(nearest).point_id)
    return np.array(point_ids, dtype=np.int64)


def get_curve_content(curve: LightCurve) -> object:
    """Return the values that identify ``curve`` in a derivation's inputs."""
    bands = [compute_band_digest(band) for band in curve.bands]
    return bands, curve.band, curve.mjd, curve.flux, curve.flux_err


def _get_band_reference(row: Any) -> BandReference:
    return BandReference(row.band, row.band_id, row.mag_system, row.instrument)


def _can_resolve(row: Any) -> bool:
    """Exclude limits, and SNANA letters without a calibration, which are not Bessell or Sloan."""
    return not row.is_limit and not (row.is_coded and row.band_id is None)


def _assemble_curve(rows: Sequence[Any], resolved: Mapping[BandReference, Band]) -> StoredCurve:
    bands: dict[str, Band | None] = {}
    labels = []
    for row in rows:
        band = resolved.get(_get_band_reference(row)) if _can_resolve(row) else None
        label = row.band
        # Two files' calibrations can give one name to different curves.
        while not row.is_limit and bands.setdefault(label, band) is not band:
            label += "′"
        labels.append(label)

    first_row, point_counts = rows[0], [row.mjd.size for row in rows]
    photometry = Photometry(
        name=first_row.name,
        instrument=first_row.instrument,
        mjd=np.concatenate([row.mjd for row in rows]),
        band=np.repeat(labels, point_counts),
        flux=np.concatenate([row.flux for row in rows]),
        flux_err=np.concatenate([row.flux_err for row in rows]),
        mag_system=np.repeat([row.mag_system or "" for row in rows], point_counts),
        is_limit=np.repeat([row.is_limit for row in rows], point_counts),
    )
    calibrated = calibrate_photometry(
        photometry, {label: band for label, band in bands.items() if band}
    )
    letters = {row.band for row in rows if row.is_coded and row.band_id is None}
    undefined_letters = dict.fromkeys(
        letters & calibrated.unused_bands.keys(), "no calibration has that letter"
    )
    unknown_labels = {
        row.band for row in rows if _can_resolve(row) and _get_band_reference(row) not in resolved
    }
    instrument = first_row.instrument
    instrument_letters = {
        label: describe_unknown_letter(label, instrument)
        for label in unknown_labels & calibrated.unused_bands.keys()
        if is_instrument_letter(label, instrument)
    }
    # sncosmo has the curves of some instruments, such as KeplerCam.
    instrument_bands = (name_instrument_band(label, instrument) for label in instrument_letters)
    unknown_bands = {
        *unknown_labels - instrument_letters.keys(),
        *filter(is_family_band, instrument_bands),
    }
    return StoredCurve(
        supernova_id=first_row.supernova_id,
        instrument=instrument,
        dataset=first_row.dataset,
        curve=calibrated.curve,
        unused_bands={**calibrated.unused_bands, **undefined_letters, **instrument_letters},
        unknown_bands=frozenset(unknown_bands),
        lacks_calibration=any(row.lacks_calibration for row in rows),
    )
