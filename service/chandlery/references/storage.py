"""Storing the references that arrive with files: in their headers, as options or in manifests."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from sqlalchemy import Connection, delete, text
from sqlalchemy.dialects.postgresql import insert

from chandlery.references.tables import ReferenceRow
from chandlery_pipelines.references import find_references


class Origin(StrEnum):
    """The values are stored."""

    HEADER = "header"
    INGEST = "ingest"
    """An option or a manifest. It replaces the header's references and those of earlier loads."""
    ADDED = "added"
    """Added to stored data. No load replaces it."""


def store_header_references(conn: Connection, references: Mapping[int, Sequence[str]]) -> None:
    """Store the ``references`` that readings state, by ``reading_id``."""
    records = [
        {"reading_id": reading_id, "reference": reference}
        for reading_id in references
        for reference in references[reading_id]
    ]
    statement = text(f"""
        INSERT INTO store.reference
        SELECT sha256, :reference, '{Origin.HEADER}'
        FROM store.reading JOIN store.file USING (file_id)
        WHERE reading_id = :reading_id AND NOT EXISTS (
            SELECT FROM store.reference WHERE digest = sha256 AND origin = '{Origin.INGEST}')
        ON CONFLICT DO NOTHING
    """)
    if records:
        conn.execute(statement, records)


def store_option_references(conn: Connection, options: Mapping[str, Sequence[str]]) -> list[str]:
    """Store the option ``reference`` of files, by SHA-256. Return a note for each unusable text.

    A manifest's column of that name may hold free text, which must not get its files refused.
    """
    parsed = {entry: find_references(entry) for entries in options.values() for entry in entries}
    pairs = {
        (digest, item) for digest in options for entry in options[digest] for item in parsed[entry]
    }
    if pairs:
        is_replaced = ReferenceRow.digest.in_({digest for digest, _ in pairs})
        conn.execute(delete(ReferenceRow).where(is_replaced, ReferenceRow.origin != Origin.ADDED))
        records = [
            {"digest": digest, "reference": reference, "origin": Origin.INGEST}
            for digest, reference in pairs
        ]
        conn.execute(insert(ReferenceRow).on_conflict_do_nothing(), records)
    unusable_texts = [repr(entry[:40]) for entry in parsed if not parsed[entry]]
    if not unusable_texts:
        return []
    return [
        f"Not stored as references, being no bibcodes or DOIs: {', '.join(unusable_texts[:5])}."
    ]
