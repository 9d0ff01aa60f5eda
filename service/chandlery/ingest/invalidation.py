"""Updating what depends on files, after they become current or cease to be."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, text

from chandlery.ingest.salt_models import contains_salt_model
from chandlery.supernovae.claims import load_name_keys_in_files
from chandlery.supernovae.file_versions import link_file_versions
from chandlery.supernovae.identities import IdentityResolution, resolve_identities
from chandlery.supernovae.invalidation import enqueue_all_supernovae, enqueue_supernovae
from chandlery.supernovae.points import find_supernovae_with_bare_bands, update_current_points


def propagate_file_changes(
    conn: Connection, file_ids: Sequence[int], previous_keys: Collection[str] = ()
) -> IdentityResolution:
    """Resolve the names in these files and ``previous_keys``, and enqueue what depends on them."""
    link_file_versions(conn, file_ids)
    keys = load_name_keys_in_files(conn, file_ids).union(previous_keys)
    resolution = resolve_identities(conn, keys)
    if supernova_ids := _find_calibrated_supernovae(conn, file_ids):
        update_current_points(conn, find_supernovae_with_bare_bands(conn))
        enqueue_supernovae(conn, supernova_ids)
    if contains_salt_model(conn, file_ids):
        enqueue_all_supernovae(conn)
    return resolution


def _find_calibrated_supernovae(conn: Connection, file_ids: Sequence[int]) -> Sequence[int]:
    """Find the supernovae whose photometry may use a band or standard star from these files."""
    query = text("""
        WITH changed AS (
            SELECT sha256, file_name
            FROM store.file JOIN store.reading USING (file_id)
            WHERE file_id = ANY(:file_ids) AND reading_id IN (
                SELECT reading_id FROM store.band UNION SELECT reading_id FROM store.standard)
        )
        SELECT DISTINCT supernova_id
        FROM changed, store.light_curve
        JOIN store.alias USING (name_key)
        JOIN store.reading USING (reading_id)
        WHERE NOT needs_calibration OR options ->> 'calibration' IN (sha256, changed.file_name)
    """)
    return conn.scalars(query, {"file_ids": file_ids}).all()
