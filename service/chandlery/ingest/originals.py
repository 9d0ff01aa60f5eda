"""The original bytes of each file, stored compressed."""

from collections.abc import Mapping
from compression import zstd

from sqlalchemy import Connection, text

from chandlery.db.bulk import insert_returning_ids
from chandlery.ingest.tables import FileRow

# Columns of digits have few long matches, so a minimal search is both faster and smaller.
_COMPRESSION_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.min_match: 7,
    zstd.CompressionParameter.hash_log: 6,
}


def store_originals(conn: Connection, contents: Mapping[str, bytes]) -> dict[str, int]:
    """Store ``contents``, which are keyed by SHA-256. Returns the ``file_id`` of each digest."""
    records = [
        {
            "sha256": sha256,
            "length": len(content),
            "zstd": zstd.compress(content, options=_COMPRESSION_OPTIONS),
        }
        for sha256, content in contents.items()
    ]
    return dict(zip(contents, insert_returning_ids(conn, FileRow, records), strict=True))


def load_original(conn: Connection, file_id: int) -> bytes:
    query = text("SELECT zstd FROM store.file WHERE file_id = :file_id")
    return zstd.decompress(conn.execute(query, {"file_id": file_id}).scalar_one())
