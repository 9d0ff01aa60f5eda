"""Listing, adding and removing the references of stored data."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, delete, func, text
from sqlalchemy.dialects.postgresql import insert

from chandlery.db.query import query_table
from chandlery.references.selection import DataSelection
from chandlery.references.storage import Origin
from chandlery.references.tables import ReferenceRow
from chandlery.results.table import ResultTable
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.references import parse_references

_DESCRIPTIONS = {
    "data": "The format of the files, or SALT model",
    "files": "Number of files",
    "example": "The name of one file, or of the model",
    "reference": "The bibcodes and DOIs to cite",
}

_FILE_INSTRUMENTS = """
    SELECT DISTINCT file_id, instrument FROM survey.input_file
    WHERE role IN ('spectra', 'photometry')
"""


def list_references(conn: Connection) -> ResultTable:
    """Group the current files by format, instrument and references, and add the SALT models."""
    table = query_table(
        conn,
        f"""
        SELECT format AS data, instrument, count(*) AS files, min(file_name) AS example, reference
        FROM survey.file
        LEFT JOIN ({_FILE_INSTRUMENTS}) AS instruments USING (file_id)
        LEFT JOIN (SELECT file_id, string_agg(reference, ' ' ORDER BY reference) AS reference
                   FROM survey.file_reference GROUP BY file_id) AS cited USING (file_id)
        WHERE state = 'current' AND format <> 'SALT model'
        GROUP BY format, instrument, reference
        UNION ALL
        SELECT 'SALT model', NULL, 1, model, string_agg(reference, ' ' ORDER BY reference)
        FROM survey.salt_model LEFT JOIN survey.model_reference USING (digest) GROUP BY model
        ORDER BY data, instrument, example
        """,
    )
    return replace(table, descriptions=_DESCRIPTIONS)


def add_references(conn: Connection, references: Sequence[str], selection: DataSelection) -> int:
    """Add ``references`` to the selected files or model, and return how many those are."""
    if selection == DataSelection():
        raise ChandleryError("Say which data have this reference: give file, instrument or model.")
    parsed_references, digests = parse_references(references), _select_digests(conn, selection)
    records = [
        {"digest": digest, "reference": reference, "origin": Origin.ADDED}
        for digest in digests
        for reference in parsed_references
    ]
    if not records:
        raise ChandleryError("Give at least one reference.")
    conn.execute(
        insert(ReferenceRow).on_conflict_do_update(
            index_elements=["digest", "reference"], set_={"origin": Origin.ADDED}
        ),
        records,
    )
    return len(digests)


def remove_references(conn: Connection, references: Sequence[str], selection: DataSelection) -> int:
    """Remove ``references`` from the selected data, or from all. Return the number of removals."""
    statement = delete(ReferenceRow).where(ReferenceRow.reference.in_(parse_references(references)))
    if selection != DataSelection():
        digests = _select_digests(conn, selection) + _select_model_files(conn, selection.model)
        statement = statement.where(ReferenceRow.digest == func.any(digests))
    if not (row_count := conn.execute(statement).rowcount):
        raise ChandleryError(f"None of these data has the reference {' or '.join(references)}.")
    return row_count


def _select_digests(conn: Connection, selection: DataSelection) -> list[str]:
    if selection.model:
        if selection.file or selection.instrument:
            raise ChandleryError("Give either model, or file and instrument.")
        return [_find_model_digest(conn, selection.model)]
    rows = conn.execute(
        text(f"""
            SELECT sha256, file_name, instrument
            FROM survey.file LEFT JOIN ({_FILE_INSTRUMENTS}) AS instruments USING (file_id)
        """)
    )
    digests = {row.sha256 for row in rows if selection.matches_file(row.file_name, row.instrument)}
    if not digests:
        raise ChandleryError(
            "No stored file has that name and instrument. See `chandlery references list`."
        )
    return sorted(digests)


def _find_model_digest(conn: Connection, model: str) -> str:
    statement = text("SELECT digest FROM survey.salt_model WHERE model = :model")
    if (digest := conn.scalar(statement, {"model": model})) is None:
        raise ChandleryError(
            f"The survey has no model called {model}. See `chandlery models list`."
        )
    return digest


def _select_model_files(conn: Connection, model: str | None) -> list[str]:
    statement = text("""
        SELECT sha256 FROM survey.salt_model JOIN store.salt_model AS copy USING (digest)
        JOIN store.reading USING (reading_id) JOIN store.file USING (file_id) WHERE model = :model
    """)
    return list(conn.scalars(statement, {"model": model}))
