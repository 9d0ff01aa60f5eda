"""Storing SALT models."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, text

from chandlery.db.bulk import insert_records
from chandlery.ingest.tables import SaltModelRow
from chandlery.work.derivation import compute_fingerprint
from chandlery_pipelines.lightcurves.salt.model import load_model
from chandlery_pipelines.records import ModelFiles


def store_models(conn: Connection, models: Iterable[tuple[int | None, ModelFiles]]) -> None:
    """Store models, each with the reading that it came from."""
    for reading_id, files in models:
        model = load_model(files)
        record = {"reading_id": reading_id, "name": model.name, "kind": model.kind}
        digest = compute_fingerprint(model.arrays)
        insert_records(conn, SaltModelRow, [record | {"digest": digest, "npz": model.to_bytes()}])


def contains_salt_model(conn: Connection, file_ids: Sequence[int]) -> bool:
    statement = """
        SELECT count(*) > 0 FROM store.salt_model JOIN store.reading USING (reading_id)
        WHERE file_id = ANY(:ids)
    """
    return conn.scalar(text(statement), {"ids": list(file_ids)})
