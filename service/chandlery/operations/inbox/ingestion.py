"""Ingesting a batch of inbox files, and attributing the results to them."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from chandlery.backend import Backend
from chandlery.ingest.pipeline import ingest_sources
from chandlery.ingest.result import FileResult, FileStatus
from chandlery.operations.inbox.directory import Disposition
from chandlery.operations.inbox.fragments import discover_content
from chandlery.operations.inbox.manifests import Manifest, discover_with_manifest
from chandlery.operations.inbox.planning import FilePlan
from chandlery.spectra.classification.report import QuickLook, describe_new_objects
from chandlery_pipelines.readers import bundles
from chandlery_pipelines.readers.discovery.archives import escape_path, strip_compression_suffix
from chandlery_pipelines.readers.discovery.sidecars import is_sidecar_candidate
from chandlery_pipelines.readers.source import SkippedFile, SourceFile

_OPTION_HINT = "In the inbox, give such options in a manifest, which may arrive after the file."


@dataclass(frozen=True, slots=True)
class InboxResult:
    disposition: Disposition
    reason: str = ""
    file_id: int | None = None
    """Set if the survey stores the file byte for byte."""
    stored_file_ids: frozenset[int] = frozenset()
    """The stored files that it is or contains, including those that were refused."""
    quick_look: str = ""


def ingest_batch(
    backend: Backend, inbox: Path, plans: Sequence[FilePlan]
) -> dict[Path, InboxResult]:
    """Return the result of each plan, by its path."""
    files = [inbox / plan.path for plan in plans]
    files_by_result_path = defaultdict(list)
    for file in files:
        for path in _list_result_paths(file):
            files_by_result_path[path].append(file)

    def find_inbox_files(path: str) -> list[Path]:
        """Match `path` or its nearest parent, since an archive is the parent of its members."""
        for candidate in (Path(path), *Path(path).parents):
            if matches := files_by_result_path.get(str(candidate)):
                return matches
        return []

    results_by_file = defaultdict(list)
    unmatched_results = []
    sources = _discover_complete_files(inbox, plans, find_inbox_files)
    ingest_result = ingest_sources(backend, sources)
    quick_looks = describe_new_objects(backend, ingest_result)
    for result in ingest_result.files:
        inbox_files = find_inbox_files(result.path)
        for file in inbox_files:
            results_by_file[file].append(result)
        if not inbox_files:
            unmatched_results.append(result)
    # Files that are listed but missing are reported for the manifests, which contain no data.
    for file in files:
        is_skipped = all(result.state is FileStatus.SKIPPED for result in results_by_file[file])
        if is_skipped and is_sidecar_candidate(file.name):
            results_by_file[file] += unmatched_results
    return {
        plan.path: _combine_results(file, plan, results_by_file[file], quick_looks)
        for plan, file in zip(plans, files, strict=True)
    }


def _discover_complete_files(
    inbox: Path, plans: Sequence[FilePlan], find_inbox_files: Callable[[str], list[Path]]
) -> Iterator[SourceFile | SkippedFile]:
    for manifest, paths in _group_by_stored_manifest(plans).items():
        group = {inbox / path for path in paths}
        for source in discover_with_manifest(inbox, paths, manifest):
            # A manifest also finds files on the disk that are not in its group.
            if inbox_files := find_inbox_files(source.path):
                yield from [source] if group.intersection(inbox_files) else []
            elif isinstance(source, SkippedFile):
                yield source
            else:
                yield SkippedFile(source.path, "it had not fully arrived", refused=True)
    for plan in plans:
        if plan.joined_content is not None:
            yield from discover_content(inbox, plan.path, plan.joined_content, plan.manifest)


def _group_by_stored_manifest(plans: Sequence[FilePlan]) -> dict[Manifest | None, list[Path]]:
    groups = defaultdict(list)
    for plan in plans:
        if plan.joined_content is None:
            groups[None if plan.is_manifest_in_batch else plan.manifest].append(plan.path)
    return groups


def _list_result_paths(file: Path) -> set[str]:
    """Return each possible `FileResult.path` of `file`, including that of a bundle it is in."""
    escaped_path = escape_path(file.as_posix())
    decompressed_path = strip_compression_suffix(escaped_path)
    directory, name = posixpath.split(decompressed_path)
    paths = {escaped_path, decompressed_path}
    if bundles.SALT_FILE.fullmatch(name):
        paths.add(directory)
    elif match := bundles.SNANA_PAIR_FILE.fullmatch(name):
        head = "HEAD" if match[2].isupper() else "head"
        paths.add(f"{directory}/{match[1]}{head}{name[match.end(2) :]}")
    return paths


def _combine_results(
    file: Path, plan: FilePlan, results: Sequence[FileResult], quick_looks: Sequence[QuickLook]
) -> InboxResult:
    file_ids = {result.path: result.file_id for result in results if result.file_id}
    file_id = None if plan.joined_content else file_ids.get(escape_path(file.as_posix()))
    disposition, reason = _get_disposition(results)
    stored_ids = frozenset(file_ids.values())
    quick_look = "\n".join(look.description for look in quick_looks if look.file_id in stored_ids)
    return InboxResult(disposition, reason, file_id, stored_ids, quick_look)


def _get_disposition(results: Sequence[FileResult]) -> tuple[Disposition, str]:
    stored = [result for result in results if result.state in (FileStatus.NEW, FileStatus.KNOWN)]
    refused = [result for result in results if result.state is FileStatus.REFUSED]
    if stored and not refused:
        return Disposition.ACCEPTED, ""
    lines = [f"{result.name}: {result.detail}" for result in refused or results]
    if any(result.required_option for result in refused):
        lines.append(_OPTION_HINT)
    if stored:
        lines.append("The rest of it was stored.")
    return Disposition.REFUSED if refused else Disposition.SKIPPED, "\n".join(lines)
