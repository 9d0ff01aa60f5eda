"""Files that are read together: a SALT model, an SNANA pair, or a CDS table with its ReadMe."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers import bundles, limits
from chandlery_pipelines.readers.common.text import decode_text
from chandlery_pipelines.readers.discovery.archives import (
    ArchiveUsage,
    FileEntry,
    read_entry,
    strip_compression_suffix,
)
from chandlery_pipelines.readers.discovery.file_index import EntryFetcher, FileIndex, SidecarOptions
from chandlery_pipelines.readers.source import SkippedFile, SourceFile
from chandlery_pipelines.readers.tabular.cds_readme import (
    README_NAME,
    find_description,
    parse_readme,
)

type _Group = tuple[str, list[FileEntry]]


def group_bundle_files(
    file_index: FileIndex, fetch_entry: EntryFetcher, usage: ArchiveUsage | None
) -> dict[str, list[FileEntry]]:
    """Return each group by its path: a model's directory, a pair's HEAD file, or a CDS table."""
    entries = [entry for _, entry in sorted(file_index.entries.items())]
    return {
        **dict(_group_cds_tables(entries, fetch_entry, usage or ArchiveUsage())),
        **_group_salt_models(entries),
        **dict(_group_snana_pairs(entries, fetch_entry)),
    }


def _group_salt_models(entries: Iterable[FileEntry]) -> dict[str, list[FileEntry]]:
    models = defaultdict(list)
    for entry in entries:
        if bundles.SALT_FILE.fullmatch(entry.name):
            models[posixpath.dirname(entry.path) or "."].append(entry)
    return {
        directory: files
        for directory, files in models.items()
        if any(bundles.SALT_TEMPLATE.fullmatch(entry.name) for entry in files)
    }


def _group_snana_pairs(entries: Iterable[FileEntry], fetch_entry: EntryFetcher) -> Iterator[_Group]:
    pairs = defaultdict(list)
    for entry in entries:
        if pair_match := bundles.SNANA_PAIR_FILE.fullmatch(entry.name):
            pairs[posixpath.dirname(entry.path), pair_match[1]].append(entry)
    for (directory, stem), pair in pairs.items():
        if len(pair) == 1 and (
            counterpart := fetch_entry(directory, _get_counterpart_name(stem, pair[0].name))
        ):
            pair = sorted([*pair, counterpart], key=lambda entry: entry.name.lower())
        if len({entry.name.lower() for entry in pair}) == 2:
            yield pair[0].path, pair


def _group_cds_tables(
    entries: Iterable[FileEntry], fetch_entry: EntryFetcher, usage: ArchiveUsage
) -> Iterator[_Group]:
    directories = defaultdict(list)
    for entry in entries:
        directories[posixpath.dirname(entry.path)].append(entry)
    for directory, files in directories.items():
        readmes = (entry for entry in files if README_NAME.fullmatch(entry.name))
        if not (readme := next(readmes, None) or fetch_entry(directory, "ReadMe")):
            continue
        with suppress(BadFile):  # an unreadable ReadMe describes nothing
            descriptions = parse_readme(decode_text(read_entry(readme, usage)))
            for entry in files:
                if entry is not readme and find_description(descriptions, entry.name):
                    yield entry.path, [entry, readme]


def _get_counterpart_name(stem: str, name: str) -> str:
    role, suffix = name.removeprefix(stem).split(".")
    counterpart_role = {"head": "phot", "phot": "head"}[role.lower()]
    return f"{stem}{counterpart_role.upper() if role.isupper() else counterpart_role}.{suffix}"


def get_group_options(group: list[FileEntry], file_index: FileIndex) -> SidecarOptions:
    candidates = [file_index.sidecar_options.get(entry.path, SidecarOptions()) for entry in group]
    return next(
        (options for options in candidates if options.is_listed or options.skipped), candidates[0]
    )


def build_bundle(
    path: str,
    group: list[FileEntry],
    sidecar_options: SidecarOptions,
    options: ReadOptions,
    usage: ArchiveUsage,
) -> SourceFile | SkippedFile:
    if pair_match := bundles.SNANA_PAIR_FILE.fullmatch(group[0].name):
        if sidecar_options.snana_skipped:
            return replace(sidecar_options.snana_skipped, path=path)
        name = pair_match[1].rstrip("_-.") or "snana"
    else:
        name = re.sub(r"\.(tar|tgz|zip)$", "", strip_compression_suffix(Path(path).absolute().name))
    files, total_size = {}, 0
    for entry in group:
        files[entry.name] = read_entry(entry, usage)
        total_size += len(files[entry.name])
        limits.check_size(total_size)
    return SourceFile(
        strip_compression_suffix(path),
        bundles.pack_bundle(name, files),
        sidecar_options.merge_options(options, is_snana=pair_match is not None),
    )
