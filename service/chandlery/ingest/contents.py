"""Storing the contents of readings, and replacing them after a file is parsed again."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from sqlalchemy import Connection, text

from chandlery.db.bulk import Record, fetch_rows, insert_records
from chandlery.db.models import Model
from chandlery.ingest.photometry import delete_photometry, has_same_photometry, store_photometry
from chandlery.ingest.salt_models import store_models
from chandlery.ingest.tables import BandRow, IgnoredPointRow, PublishedRow, SpectrumRow, StandardRow
from chandlery.references.storage import store_header_references
from chandlery.supernovae.claims import add_claims
from chandlery_pipelines.names import make_name_key
from chandlery_pipelines.records import Claim, Reading

type Readings = Mapping[int, Reading]
"""Keyed by ``reading_id``."""


def store_contents(conn: Connection, readings: Readings) -> None:
    _store_claims(conn, readings)
    for model, build_records in _RECORD_BUILDERS.items():
        records = [
            {"reading_id": reading_id, **record}
            for reading_id, reading in readings.items()
            for record in build_records(reading)
        ]
        insert_records(conn, model, records)
    store_photometry(conn, readings)
    _store_salt_models(conn, readings)
    _store_references(conn, readings)


def replace_contents(conn: Connection, readings: Readings) -> tuple[set[int], set[int]]:
    """Make the stored contents equal ``readings``.

    Returns the ids of the readings whose values changed, and of those whose claims were rewritten.
    """
    changed_ids, rewritten_ids = _replace_claims(conn, readings)
    for model in _RECORD_BUILDERS:
        changed_ids |= _replace_rows(conn, model, readings)

    changed = {id_: r for id_, r in readings.items() if not has_same_photometry(conn, id_, r)}
    delete_photometry(conn, list(changed))
    store_photometry(conn, changed)

    # Runs refer to a stored SALT model by its digest, so a model is never replaced.
    stored_ids = set(conn.scalars(text("SELECT reading_id FROM store.salt_model")))
    _store_salt_models(conn, {id_: r for id_, r in readings.items() if id_ not in stored_ids})
    _store_references(conn, readings)
    return changed_ids | changed.keys(), rewritten_ids


def _store_claims(conn: Connection, readings: Readings) -> None:
    claims = [(id_, claim) for id_, reading in readings.items() for claim in reading.claims]
    add_claims(conn, "reading_id", claims)


def _store_salt_models(conn: Connection, readings: Readings) -> None:
    store_models(conn, [(id_, reading.model) for id_, reading in readings.items() if reading.model])


def _store_references(conn: Connection, readings: Readings) -> None:
    store_header_references(conn, {id_: reading.references for id_, reading in readings.items()})


def _replace_claims(conn: Connection, readings: Readings) -> tuple[set[int], set[int]]:
    stored = _load_records(conn, "claim", "claim_id", readings)
    changed = {
        reading_id: reading
        for reading_id, reading in readings.items()
        if not _have_same_values(map(_build_claim_record, reading.claims), stored[reading_id])
    }
    claim_ids = [record["claim_id"] for reading_id in changed for record in stored[reading_id]]
    for table in ("mention", "claim") if claim_ids else ():
        statement = text(f"DELETE FROM store.{table} WHERE claim_id = ANY(:claim_ids)")
        conn.execute(statement, {"claim_ids": claim_ids})
    _store_claims(conn, changed)
    # Revision 0001 did not store z_decimals, and filling it in changes no value.
    revised_ids = {
        reading_id
        for reading_id, reading in changed.items()
        if not _have_same_values(
            (_build_claim_record(replace(claim, z_decimals=None)) for claim in reading.claims),
            ({**record, "z_decimals": None} for record in stored[reading_id]),
        )
    }
    return revised_ids, set(changed)


def _replace_rows(conn: Connection, model: type[Model], readings: Readings) -> set[int]:
    """Replace the rows of each changed reading, reusing their primary keys in order."""
    table = model.__tablename__
    (key,) = (column.name for column in model.__table__.primary_key)
    stored = _load_records(conn, table, key, readings)
    changed_ids = set()
    for reading_id, reading in readings.items():
        records = _RECORD_BUILDERS[model](reading)
        if _have_same_values(records, stored[reading_id]):
            continue
        changed_ids.add(reading_id)
        statement = text(f"DELETE FROM store.{table} WHERE reading_id = :reading_id")
        conn.execute(statement, {"reading_id": reading_id})
        kept = [{**old, **new} for old, new in zip(stored[reading_id], records, strict=False)]
        insert_records(conn, model, kept)
        insert_records(conn, model, [{"reading_id": reading_id, **r} for r in records[len(kept) :]])
    return changed_ids


def _load_records(
    conn: Connection, table: str, key: str, readings: Readings
) -> Mapping[int, list[Record]]:
    query = f"SELECT * FROM store.{table} WHERE reading_id = ANY(:reading_ids) ORDER BY {key}"
    records = defaultdict(list)
    for row in fetch_rows(conn, query, reading_ids=list(readings)):
        records[row.reading_id].append(row._asdict())
    return records


def _have_same_values(records: Iterable[Record], stored_records: Iterable[Record]) -> bool:
    return all(
        record is not None
        and stored is not None
        and all(_is_same_value(value, stored[column]) for column, value in record.items())
        for record, stored in zip_longest(records, stored_records)
    )


def _is_same_value(value: Any, stored: Any) -> bool:
    if isinstance(value, np.ndarray) or isinstance(stored, np.ndarray):
        return value is not None and stored is not None and np.array_equal(value, stored, True)
    return (list(value) if isinstance(value, tuple) else value) == stored


def _build_claim_record(claim: Claim) -> Record:
    return {field.name: getattr(claim, field.name) for field in fields(claim)}


def _build_spectrum_records(reading: Reading) -> list[Record]:
    records: list[Record] = []
    for part, spectrum in enumerate(reading.spectra):
        assert spectrum.name is not None
        # Arms that were padded onto one grid must not look like two reductions of one spectrum.
        has_flux = np.abs(spectrum.flux) > 0
        records.append(
            {
                "part": part,
                "name_key": make_name_key(spectrum.name),
                "instrument": spectrum.instrument,
                "mjd": spectrum.mjd,
                "frame": spectrum.frame.value,
                "flags": sorted(flag.value for flag in spectrum.flags),
                "wave_min": spectrum.wave[has_flux.argmax()],
                "wave_max": spectrum.wave[-1 - has_flux[::-1].argmax()],
                "wave": spectrum.wave,
                "flux": spectrum.flux,
                "flux_err": spectrum.flux_err,
            }
        )
    return records


def _build_band_records(reading: Reading) -> list[Record]:
    return [
        {
            "name": band.name,
            "code": band.code,
            "wave": band.wave,
            "throughput": band.throughput,
            "usual_system": band.usual_system,
            "ab_offsets": dict(band.ab_offsets),
        }
        for band in reading.bands
    ]


def _build_standard_records(reading: Reading) -> list[Record]:
    return [
        {"system": star.system, "wave": star.wave, "flux": star.flux} for star in reading.standards
    ]


def _build_published_records(reading: Reading) -> list[Record]:
    return [
        {
            "name_key": make_name_key(value.name),
            "quantity": value.quantity,
            "measured": value.measured,
            "measured_err": value.measured_err,
            "label": value.label,
            "phase": value.phase,
            "origin": value.origin,
        }
        for value in reading.published
    ]


def _build_ignored_point_records(reading: Reading) -> list[Record]:
    return [
        {
            "name_key": make_name_key(point.name),
            "instrument": point.instrument,
            "dataset": point.dataset,
            "band": point.band,
            "mjd": point.mjd,
            "flux": point.flux,
        }
        for point in reading.ignored_points
    ]


_RECORD_BUILDERS: dict[type[Model], Callable[[Reading], list[Record]]] = {
    SpectrumRow: _build_spectrum_records,
    BandRow: _build_band_records,
    StandardRow: _build_standard_records,
    PublishedRow: _build_published_records,
    IgnoredPointRow: _build_ignored_point_records,
}
