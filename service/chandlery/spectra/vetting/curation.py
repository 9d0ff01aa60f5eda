"""Overruling the vetting of a spectrum. Being in the curation log, it survives recomputation."""

from collections.abc import Collection

from sqlalchemy import Connection

from chandlery.curation.actions import CurationAction
from chandlery.curation.audit_log import CurationNote
from chandlery.curation.files import curate_spectrum
from chandlery.db.bulk import fetch_rows


def accept_spectrum(conn: Connection, note: CurationNote, spectrum: str | int) -> int:
    """Record that ``spectrum`` is usable whatever its vetting finds, and return the curation id."""
    return curate_spectrum(conn, note, spectrum, CurationAction.ACCEPT_SPECTRUM, {})


def load_accepted_ids(conn: Connection, supernova_ids: Collection[int]) -> set[int]:
    """Load the ids of accepted spectra. Accepting any arm accepts the joined spectrum."""
    rows = fetch_rows(
        conn,
        """
        SELECT coalesce(joined_to, spectrum_id) AS spectrum_id
        FROM store.spectrum_curation JOIN survey.spectrum USING (spectrum_id)
        WHERE supernova_id = ANY(:ids) AND action = :action
        """,
        ids=list(supernova_ids),
        action=CurationAction.ACCEPT_SPECTRUM.value,
    )
    return {row.spectrum_id for row in rows}
