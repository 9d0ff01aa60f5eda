"""Corrections of files, and of the spectra in them."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from sqlalchemy import Connection, Row, text

from chandlery.curation.actions import CurationAction
from chandlery.curation.audit_log import CurationNote, record_correction
from chandlery.ingest.originals import load_original
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.options import Flag, check_flags

_PROCESSING_FLAGS = {Flag.DEREDDENED.value, Flag.WARPED.value}


def retract_file(conn: Connection, note: CurationNote, file: str) -> int:
    """Remove a file's data from the survey. The original stays stored."""
    row = _find_file(conn, file)
    details = {"sha256": row.sha256}
    return record_correction(
        conn, note, CurationAction.RETRACT, row.file_name, details, file_id=row.file_id
    )


def load_original_file(conn: Connection, file: str) -> bytes:
    """Load the bytes of a file as it was ingested."""
    return load_original(conn, _find_file(conn, file).file_id)


def reject_spectrum(conn: Connection, note: CurationNote, spectrum: str | int) -> int:
    return curate_spectrum(conn, note, spectrum, CurationAction.REJECT_SPECTRUM, {})


def flag_spectrum(
    conn: Connection, note: CurationNote, spectrum: str | int, flags: Collection[str]
) -> int:
    """Replace a spectrum's flags. Only empty ``flags`` remove ``dereddened`` and ``warped``.

    Otherwise flagging host light would have Galactic dust removed from a spectrum twice.
    """
    check_flags(flags)
    new_flags = set(map(str, flags))
    if new_flags:
        query = text("SELECT unnest(flags) FROM store.current_spectrum WHERE spectrum_id = :id")
        current_flags = conn.scalars(query, {"id": _find_spectrum(conn, spectrum).id})
        new_flags |= _PROCESSING_FLAGS.intersection(current_flags)
    return curate_spectrum(conn, note, spectrum, CurationAction.FLAG, {"flags": sorted(new_flags)})


def curate_spectrum(
    conn: Connection,
    note: CurationNote,
    spectrum: str | int,
    action: CurationAction,
    details: Mapping[str, Any],
) -> int:
    """Log a correction of the spectrum with this id or file name, for ``spectrum_curation``."""
    row = _find_spectrum(conn, spectrum)
    return record_correction(
        conn, note, action, row.file_name, details, file_id=row.file_id, part=row.part
    )


def _find_spectrum(conn: Connection, spectrum: str | int) -> Row[Any]:
    """Find a spectrum by its id or file name.

    An id stays valid after a rejection or a new reading of the file. A file name means the
    current spectrum of that name, or else the rejected one.
    """
    matches = conn.execute(
        text("""
            SELECT spectrum_id AS id, file_id, file_name, part
            FROM store.spectrum JOIN store.reading USING (reading_id)
            WHERE CAST(spectrum_id AS text) = :identifier
               OR file_name = :identifier AND reading.is_current AND (
                   spectrum.is_current OR spectrum_id IN (
                       SELECT spectrum_id FROM store.spectrum_curation WHERE action = 'reject'))
            ORDER BY spectrum.is_current DESC FETCH FIRST ROW WITH TIES
        """),
        {"identifier": PurePath(str(spectrum)).name},
    ).all()
    return _require_single_match(matches, "spectrum", str(spectrum))


def _find_file(conn: Connection, file: str) -> Row[Any]:
    matches = conn.execute(
        text("""
            SELECT file_id AS id, * FROM survey.file
            WHERE :identifier IN (CAST(file_id AS text), file_name, sha256)
        """),
        {"identifier": PurePath(file).name},
    ).all()
    return _require_single_match(matches, "file", file)


def _require_single_match(
    matches: Sequence[Row[Any]], record_type: str, identifier: str
) -> Row[Any]:
    if not matches:
        raise ChandleryError(f"The survey has no {record_type} with the name or id {identifier}.")
    if len(matches) > 1:
        ids = ", ".join(str(id_) for id_ in sorted(match.id for match in matches))
        raise ChandleryError(
            f"{identifier} is ambiguous. "
            f"Give one {record_type}_id, of these from the oldest: {ids}."
        )
    return matches[0]
