"""Manifests, which are kept so that they apply to files that are not in their batch.

An entry applies to one file. A later file of that name is another observation, and does not get it.
"""

import io
import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, text

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.archives import (
    ArchiveUsage,
    FileEntry,
    escape_path,
    read_entry,
    strip_compression_suffix,
)
from chandlery_pipelines.readers.discovery.file_index import NO_NEIGHBORS, Neighbors
from chandlery_pipelines.readers.discovery.files import discover_files
from chandlery_pipelines.readers.discovery.sidecars import is_sidecar_candidate, read_sidecar
from chandlery_pipelines.readers.source import SkippedFile, SourceFile


@dataclass(frozen=True, slots=True)
class Manifest:
    manifest_id: int
    path: Path
    """Where it arrived, relative to the inbox."""
    content: bytes


def get_listing_key(path: Path) -> bytes:
    """Return `path` as `awaited_paths` has it. An entry also matches a compressed copy."""
    return os.fsencode(strip_compression_suffix(path.as_posix()))


def store_manifest(conn: Connection, inbox: Path, path: Path) -> set[bytes]:
    """If the file at `path` is a manifest, store it, and return the keys of what it lists."""
    entry = FileEntry(path.as_posix(), lambda: (inbox / path).open("rb"))
    if not is_sidecar_candidate(entry.name):
        return set()
    try:
        content = read_entry(entry, ArchiveUsage())
        sidecar = read_sidecar(entry.name, content, ReadOptions())
    except BadFile:  # ingestion reports it
        return set()
    if sidecar is None:
        return set()
    keys = {
        get_listing_key(path.parent / posixpath.normpath(listed.path.replace("\\", "/")))
        for listed in sidecar.listed_files
    }
    mark_received(conn, keys)  # earlier manifests no longer apply to them
    conn.execute(
        text("""
            INSERT INTO store.inbox_manifest (path, content, awaited_paths)
            VALUES (:path, :content, CAST(:keys AS bytea[]))
        """),
        {"path": os.fsencode(path.with_name(entry.name)), "content": content, "keys": list(keys)},
    )
    return keys


def mark_received(conn: Connection, keys: Iterable[bytes]) -> None:
    conn.execute(
        text("""
            UPDATE store.inbox_manifest
            SET awaited_paths = ARRAY(SELECT unnest(awaited_paths) EXCEPT SELECT unnest(keys))
            FROM CAST(:keys AS bytea[]) AS keys WHERE awaited_paths && keys
        """),
        {"keys": list(keys)},
    )


def load_manifests(conn: Connection) -> tuple[dict[int, Manifest], dict[bytes, Manifest]]:
    """Return the stored manifests by id, and by the key of each file that they await."""
    by_id: dict[int, Manifest] = {}
    by_key: dict[bytes, Manifest] = {}
    for row in conn.execute(text("SELECT * FROM store.inbox_manifest ORDER BY manifest_id")):
        manifest = Manifest(row.manifest_id, Path(os.fsdecode(row.path)), row.content)
        by_id[row.manifest_id] = manifest
        by_key |= dict.fromkeys(row.awaited_paths, manifest)
    return by_id, by_key


def discover_with_manifest(
    root: Path, paths: Sequence[Path], manifest: Manifest | None
) -> Iterator[SourceFile | SkippedFile]:
    """Yield the files at `paths` under `root`, as if `manifest` were still beside them."""
    neighbors = NO_NEIGHBORS
    if manifest:
        manifest_path = escape_path((root / manifest.path).as_posix())
        entry = FileEntry(manifest_path, partial(io.BytesIO, manifest.content))
        neighbors = Neighbors([entry], can_override_options=True)
    return discover_files([root / path for path in paths], ReadOptions(), neighbors)
