"""The quick look at new objects, for the reports of an ingest, an upload and the inbox."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from psycopg.errors import SerializationFailure
from sqlalchemy import Connection, text

from chandlery.backend import Backend
from chandlery.config import load_config
from chandlery.ingest.result import FileStatus, IngestResult
from chandlery.spectra.classification.library import load_library
from chandlery.spectra.observations import load_observations
from chandlery.supernovae.lookup import load_supernovae
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.matching.classification import classify_spectrum
from chandlery_pipelines.matching.flattening import flatten_spectrum

MAX_SPECTRUM_COUNT = 20
"""Files with more spectra are a bulk load and not a night's, and get no quick look."""


@dataclass(frozen=True, slots=True)
class QuickLook:
    file_id: int
    description: str


def describe_new_objects(backend: Backend, result: IngestResult) -> list[QuickLook]:
    """Classify the new spectra whose supernova has no type or no earlier spectrum."""
    file_ids = [file.file_id for file in result.select_files(FileStatus.NEW) if file.file_id]
    return backend.run_with_retry(lambda conn: _classify_new_spectra(conn, file_ids))


def _classify_new_spectra(conn: Connection, file_ids: Sequence[int]) -> list[QuickLook]:
    query = text("""
        SELECT spectrum_id, supernova_id, name, reading.file_id, sn_type IS NULL OR NOT EXISTS (
            SELECT FROM store.current_spectrum AS earlier
            JOIN store.reading AS earlier_reading USING (reading_id)
            WHERE earlier.supernova_id = spectrum.supernova_id
              AND earlier.spectrum_id < spectrum.spectrum_id
              AND earlier_reading.file_id <> ALL(:file_ids)) AS is_new
        FROM store.current_spectrum AS spectrum JOIN store.supernova USING (supernova_id)
        JOIN store.reading USING (reading_id)
        WHERE reading.file_id = ANY(:file_ids)
        LIMIT :limit
    """)
    parameters = {"file_ids": file_ids, "limit": MAX_SPECTRUM_COUNT + 1}
    rows = conn.execute(query, parameters).all()
    new_rows = {row.spectrum_id: row for row in rows if row.is_new}
    if not new_rows or len(rows) > MAX_SPECTRUM_COUNT:
        return []

    supernovae = load_supernovae(conn, {row.supernova_id for row in rows})
    # With a redshift of 0 the spectra stay in the observer's frame, so the match is independent.
    unshifted = {key: replace(supernova, z_helio=0.0) for key, supernova in supernovae.items()}
    library = load_library(conn)
    quick_looks = []
    for observation in load_observations(conn, unshifted, load_config(conn)):
        if row := next(
            filter(None, (new_rows.get(arm.spectrum_id) for arm in observation.arms)), None
        ):
            # The workers report a spectrum that cannot be prepared, and a withdrawn one is void.
            with suppress(CannotDerive, SerializationFailure):
                spectrum = flatten_spectrum(observation.load_spectrum(conn, require_dust=False))
                match = classify_spectrum(spectrum, library.exclude_supernova(row.name))
                subject = f"{row.name} ({observation.file_name})"
                quick_looks.append(
                    QuickLook(row.file_id, f"Quick look at {subject}: {match.describe()}.")
                )
    return quick_looks
