"""Expansion of paths into files to read: walks directories, opens archives and applies sidecars."""

import io
import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers import limits
from chandlery_pipelines.readers.common.text import decode_text
from chandlery_pipelines.readers.discovery.archives import (
    ArchiveLimitExceeded,
    ArchiveUsage,
    FileEntry,
    escape_path,
    make_failing_opener,
    open_entry,
    read_entry,
    strip_compression_suffix,
)
from chandlery_pipelines.readers.discovery.file_index import (
    NO_NEIGHBORS,
    EntryFetcher,
    FileIndex,
    Neighbors,
    SidecarOptions,
)
from chandlery_pipelines.readers.discovery.groups import (
    build_bundle,
    get_group_options,
    group_bundle_files,
)
from chandlery_pipelines.readers.discovery.neighbors import (
    covers_directories,
    iter_neighboring_sidecars,
)
from chandlery_pipelines.readers.discovery.sidecars import check_remarks
from chandlery_pipelines.readers.photometry import snana
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.readers.source import SkippedFile, SourceFile

_HIDDEN = re.compile(r"\..*|__MACOSX|Thumbs\.db|desktop\.ini|~\$.*|.*~")
_NOT_DATA = re.compile(
    r"(readme|licen[cs]e)\b.*|.*\.(readme|md|rst|html?|pdf|e?ps|png|jpe?g|gif|log|py|ipynb)",
    re.IGNORECASE,
)
_TABLE_SUFFIXES = (".csv", ".tsv", ".ecsv")
_MAX_PROBED_TABLES = 8
"""More come from a glob of observations, which would all be parsed twice."""


def discover_arguments(
    paths: Sequence[Path], options: ReadOptions
) -> Iterator[SourceFile | SkippedFile]:
    """Yield the files that a user names, with the options of the sidecars beside them."""
    neighbors = Neighbors(
        [_make_disk_entry(path) for path in iter_neighboring_sidecars(paths)],
        can_override_options=covers_directories(paths),
        can_exclude_files=len(paths) > 1,
    )
    return discover_files(paths, options, neighbors)


def discover_files(
    paths: Sequence[Path], options: ReadOptions, neighbors: Neighbors = NO_NEIGHBORS
) -> Iterator[SourceFile | SkippedFile]:
    """Yield every file at or under ``paths`` in sorted order, loading one at a time.

    A catalog that is named beside a directory comes first, so that the directory's spectra are not
    measured once without its values and again with them.
    """
    entries = []
    for item in _walk_paths(paths):
        if isinstance(item, FileEntry):
            entries.append(item)
        else:
            yield item
    yield from _iter_sources(
        entries,
        options,
        _fetch_from_disk,
        usage=None,
        depth=0,
        neighbors=neighbors,
        first_paths=_find_named_catalogs(paths, options),
    )


def discover_uploads(
    files: Iterable[tuple[str, bytes]], options: ReadOptions
) -> Iterator[SourceFile | SkippedFile]:
    """Yield uploaded ``files`` as if from one directory. A manifest cannot reach the disk."""
    entries: dict[str, FileEntry] = {}
    for name, content in files:
        path = escape_path(re.split(r"[/\\]", name)[-1]) or "upload"
        if path in entries:  # a repeated name gets its own directory
            path = f"{len(entries) + 1}/{path}"
        entries[path] = FileEntry(path, partial(io.BytesIO, content))
    return _iter_sources(list(entries.values()), options, _fetch_nothing, usage=None, depth=0)


def count_files(paths: Sequence[Path]) -> int:
    """Count the files at or under ``paths``. An archive counts as one."""
    return sum(1 for _ in _walk_paths(paths))


def _find_named_catalogs(paths: Sequence[Path], options: ReadOptions) -> set[str]:
    """Return the display paths of the catalogs in ``paths``, if it also has a directory."""
    tables = [path for path in paths if path.suffix.lower() in _TABLE_SUFFIXES]
    if len(tables) > _MAX_PROBED_TABLES or not any(map(os.path.isdir, paths)):
        return set()
    catalog_paths = set()
    for path in tables:
        with suppress(Exception):  # the file's own parsing reports any error
            entry = _make_disk_entry(path)
            source = SourceFile(entry.path, read_entry(entry, ArchiveUsage()), options)
            if read_file(source).format == "catalog":
                catalog_paths.add(entry.path)
    return catalog_paths


def _walk_paths(
    paths: Sequence[Path], ancestors: frozenset[Path] = frozenset()
) -> Iterator[FileEntry | SkippedFile]:
    for path in paths:
        display_path = escape_path(path.as_posix())
        try:
            # A glob matches an editor's backup files, but not names that start with a dot.
            may_be_glob = len(paths) > 1 and not path.name.startswith(".")
            if (ancestors or may_be_glob) and _HIDDEN.fullmatch(path.name):
                yield SkippedFile(display_path, "hidden", refused=False)
            elif not path.is_dir():
                yield _make_disk_entry(path)
            elif (
                resolved_path := path.resolve()
            ) not in ancestors:  # guards against symlink cycles
                if not (children := sorted(path.iterdir())):
                    yield SkippedFile(display_path, "the directory is empty", refused=False)
                yield from _walk_paths(children, ancestors | {resolved_path})
        except OSError as error:
            yield SkippedFile(display_path, f"cannot be read: {error.strerror}", refused=True)


def _make_disk_entry(path: Path) -> FileEntry:
    display_path = escape_path(path.as_posix())
    if not path.is_file() and path.exists():  # opening a FIFO would block
        return FileEntry(display_path, make_failing_opener("it is not a regular file"))
    return FileEntry(display_path, lambda: path.open("rb"))


def _fetch_from_disk(directory: str, relative_path: str) -> FileEntry | None:
    for path in (Path(directory, relative_path), Path(directory, f"{relative_path}.gz")):
        if os.path.isfile(path) and path.resolve().is_relative_to(Path(directory).resolve()):  # noqa: PTH113
            return _make_disk_entry(path)
    return None


def _fetch_nothing(directory: str, relative_path: str) -> None:
    return None


def _iter_sources(
    entries: list[FileEntry],
    options: ReadOptions,
    fetch_entry: EntryFetcher,
    usage: ArchiveUsage | None,
    depth: int,
    neighbors: Neighbors = NO_NEIGHBORS,
    first_paths: Container[str] = (),
) -> Iterator[SourceFile | SkippedFile]:
    """Yield the files among ``entries``. ``usage`` is their enclosing archive's, or None."""
    file_index = FileIndex(entries, options, fetch_entry, usage, neighbors)
    yield from file_index.missing
    groups = group_bundle_files(file_index, fetch_entry, usage)
    grouped_paths = {entry.path for group in groups.values() for entry in group}
    paths = file_index.entries.keys() - grouped_paths | groups.keys()
    for path in sorted(paths, key=lambda path: (path not in first_paths, path)):
        group = groups.get(path)
        sidecar_options = (
            get_group_options(group, file_index)
            if group
            else file_index.sidecar_options.get(path, SidecarOptions())
        )
        try:
            if sidecar_options.skipped:
                yield replace(sidecar_options.skipped, path=path)
            elif group:
                yield build_bundle(path, group, sidecar_options, options, usage or ArchiveUsage())
            else:
                yield from _expand_entry(
                    file_index.entries[path],
                    sidecar_options,
                    options,
                    usage or ArchiveUsage(),
                    depth,
                )
        except BadFile as error:
            if isinstance(error, ArchiveLimitExceeded) and usage is not None:
                raise
            yield SkippedFile(path, str(error), refused=True, required_option=error.option)


def _expand_entry(
    entry: FileEntry,
    sidecar_options: SidecarOptions,
    command_options: ReadOptions,
    usage: ArchiveUsage,
    depth: int,
) -> Iterator[SourceFile | SkippedFile]:
    if _NOT_DATA.fullmatch(entry.name) and not sidecar_options.is_listed:
        yield SkippedFile(entry.path, "not a data file", refused=False)
        return
    with open_entry(entry, usage) as content:
        is_snana = (
            isinstance(content, bytes)
            and bool(sidecar_options.snana_skipped or sidecar_options.snana_options)
            and snana.is_light_curve(decode_text(content[:10_000]))
        )
        options = sidecar_options.merge_options(command_options, is_snana)
        if isinstance(content, bytes):
            check_remarks(sidecar_options.remarks, options)
            source = SourceFile(strip_compression_suffix(entry.path), content, options)
            yield (sidecar_options.snana_skipped if is_snana else None) or source
            return
        if depth >= limits.MAX_NESTING:
            raise BadFile(f"archives are nested deeper than the limit of {limits.MAX_NESTING}")
        if not content:
            raise BadFile("the archive is empty")
        members = []
        for member in content:
            if any(map(_HIDDEN.fullmatch, member.path[len(entry.path) + 1 :].split("/"))):
                yield SkippedFile(member.path, "hidden", refused=False)
            else:
                members.append(member)
        yield from _iter_sources(members, options, _fetch_nothing, usage, depth + 1)
