"""Relating the files of a batch to the manifests and fragments that arrived before them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from chandlery.operations.inbox import manifests
from chandlery.operations.inbox.fragments import find_completion
from chandlery.operations.inbox.history import (
    History,
    ProcessedFile,
    load_history,
    read_processed_file,
    recall_file,
)
from chandlery.operations.inbox.manifests import Manifest, get_listing_key
from chandlery_pipelines.readers.limits import MAX_FILE_BYTES

_MAX_FRAGMENT_COUNT = 20


@dataclass(frozen=True, slots=True)
class FilePlan:
    """How to ingest one file."""

    path: Path
    """Relative to the inbox."""
    manifest: Manifest | None = None
    is_manifest_in_batch: bool = False
    joined_content: bytes | None = None
    """What to ingest instead of the file, if that is only the end of it."""
    predecessors: Sequence[ProcessedFile] = ()
    """Its fragments, or its own earlier record if a late manifest has recalled it."""


def plan_batch(conn: Connection, inbox: Path, paths: Sequence[Path]) -> list[FilePlan]:
    """Plan `paths`, manifests first, and the earlier files that those manifests list."""
    keys_by_path = {path: manifests.store_manifest(conn, inbox, path) for path in paths}
    listed_keys = set().union(*keys_by_path.values())
    history = load_history(conn)
    recalled = _recall_listed_files(
        conn, inbox, history, listed_keys - set(map(get_listing_key, paths))
    )
    manifests_by_id, manifests_by_key = manifests.load_manifests(conn)

    def plan_file(path: Path) -> FilePlan:
        key = get_listing_key(path)
        awaiting_manifest = manifests_by_key.get(key)

        def get_manifest(file: ProcessedFile) -> Manifest | None:
            return awaiting_manifest or manifests_by_id.get(file.manifest_id or 0)

        own_records = [file for file in history.get(path, ()) if file.is_modified]
        own_records += [recalled[path]] if path in recalled else []
        earlier_files = [
            file for file in history.get(path, ()) if file.is_watched and file not in own_records
        ]
        contents = _read_contents(conn, inbox, path, earlier_files[-_MAX_FRAGMENT_COUNT:])
        completion = contents and find_completion(
            (inbox / path).read_bytes(), contents, get_manifest
        )
        predecessors = [*(completion.fragments if completion else ()), *own_records]
        return FilePlan(
            path,
            get_manifest(predecessors[-1]) if predecessors else awaiting_manifest,
            key in listed_keys,
            completion.joined_content if completion else None,
            predecessors,
        )

    # Manifests are moved first: left behind by a crash, one would miss the files that it lists.
    ordered_paths = sorted(paths, key=lambda path: not keys_by_path[path])
    return [plan_file(path) for path in (*ordered_paths, *recalled)]


def _recall_listed_files(
    conn: Connection, inbox: Path, history: History, keys: set[bytes]
) -> Mapping[Path, ProcessedFile]:
    """Move back the last file at each of `keys`, unless it was accepted with another manifest."""
    return {
        path: file
        for path, (*_, file) in history.items()
        if get_listing_key(path) in keys
        and not (file.is_accepted and file.manifest_id)
        and recall_file(conn, inbox, file)
    }


def _read_contents(
    conn: Connection, inbox: Path, path: Path, files: Sequence[ProcessedFile]
) -> list[tuple[ProcessedFile, bytes]]:
    """Read `files` for comparison with the file at `path`, unless that cannot be read whole."""
    if not files or (inbox / path).stat().st_size > MAX_FILE_BYTES:
        return []
    if not os.access(inbox / path, os.R_OK):
        return []
    return [
        (file, content) for file in files if (content := read_processed_file(conn, inbox, file))
    ]
