"""Applying an archive's stored index to its stored files, when they are parsed again."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from sqlalchemy import Connection, text

from chandlery.ingest.incoming_file import IncomingFile
from chandlery.ingest.option_scope import OptionScope
from chandlery.ingest.originals import load_original
from chandlery.ingest.read_options import deserialize_read_options
from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.sidecars import ListedFile, check_remarks, read_sidecar


def load_index_entries(conn: Connection) -> Mapping[str, ListedFile]:
    """Return the entries of the stored indexes, such as WISeREP's metadata, by file name.

    ``conn`` caches them until the catalogs change, since each batch of a reparse needs them.
    """
    query = text("""
        SELECT file_id, file_name, sha256 FROM store.reading JOIN store.file USING (file_id)
        WHERE is_current AND format = 'catalog' ORDER BY file_id
    """)
    catalogs = conn.execute(query).all()
    if catalogs != conn.info.get("index catalogs"):
        conn.info["index entries"] = _read_index_entries(conn, catalogs)
        conn.info["index catalogs"] = catalogs
    return conn.info["index entries"]


def _read_index_entries(conn: Connection, catalogs: Sequence[Any]) -> dict[str, ListedFile]:
    entries: dict[str, ListedFile] = {}
    for file_id, file_name, _ in catalogs:
        with suppress(BadFile):
            sidecar = read_sidecar(file_name, load_original(conn, file_id), ReadOptions())
            if sidecar and not sidecar.is_manifest:
                entries |= {PurePosixPath(entry.path).name: entry for entry in sidecar.listed_files}
    return entries


def apply_index_entry(file: IncomingFile, entry: ListedFile) -> IncomingFile:
    """Refuse ``file`` if ``entry`` rules it out, or update the flux unit that came from it."""
    if entry.skip_reason:
        return file.refuse(entry.skip_reason)
    try:
        check_remarks(entry.remarks, deserialize_read_options(file.options))
    except BadFile as error:
        return file.refuse(str(error), error.option)
    is_from_user = file.scopes.get("flux_unit", OptionScope.MANIFEST) != OptionScope.MANIFEST
    if "flux_unit" in entry.options and not is_from_user:
        return replace(file, options=file.options | {"flux_unit": entry.options["flux_unit"]})
    return file
