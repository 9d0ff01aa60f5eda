"""An index of files by path, with the read options that their sidecar files specify."""

import hashlib
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.accounting.remarks import Remark
from chandlery_pipelines.readers.common.text import decode_text
from chandlery_pipelines.readers.discovery import snana_sets
from chandlery_pipelines.readers.discovery.archives import (
    ArchiveLimitExceeded,
    ArchiveUsage,
    FileEntry,
    escape_path,
    read_entry,
    strip_compression_suffix,
)
from chandlery_pipelines.readers.discovery.sidecars import (
    ListedFile,
    Sidecar,
    is_sidecar_candidate,
    read_sidecar,
)
from chandlery_pipelines.readers.source import SkippedFile

type EntryFetcher = Callable[[str, str], FileEntry | None]
"""Looks up a file that was not passed explicitly, by a directory and a relative path inside it."""


@dataclass(frozen=True, slots=True)
class Neighbors:
    """Sidecars that were not passed, but lie beside files that were. They add no files."""

    entries: Sequence[FileEntry] = ()
    can_override_options: bool = False
    """A manifest among them takes precedence over the command's options, as in its directory."""
    can_exclude_files: bool = False
    """An SNANA list among them excludes the light curves that it omits."""


NO_NEIGHBORS = Neighbors()


@dataclass(slots=True)
class SidecarOptions:
    """What the sidecar files specify for one file."""

    archive_options: dict[str, Any] = field(default_factory=dict)
    manifest_options: dict[str, Any] = field(default_factory=dict)
    skipped: SkippedFile | None = None
    remarks: list[Remark] = field(default_factory=list)
    is_listed: bool = False
    snana_options: dict[str, Any] = field(default_factory=dict)
    """These apply only if the file is an SNANA light curve, and so does ``snana_skipped``."""
    snana_skipped: SkippedFile | None = None

    def merge_options(self, command_options: ReadOptions, is_snana: bool) -> ReadOptions:
        """Merge by precedence: manifest, then ``command_options``, then an archive's own index."""
        archive_options = (self.snana_options if is_snana else {}) | self.archive_options
        if not (archive_options or self.manifest_options):
            return command_options
        explicit_options = {
            option.name: value
            for option in fields(command_options)
            if (value := getattr(command_options, option.name)) is not None
        }
        merged = archive_options | explicit_options | self.manifest_options
        for key in ("flags", "ignore"):  # list options accumulate
            layers = (archive_options, explicit_options, self.manifest_options)
            merged[key] = sorted({item for layer in layers for item in layer.get(key, ())}) or None
        return replace(command_options, **merged)


class FileIndex:
    """File entries and their sidecar options by path, and the listed files that are missing."""

    def __init__(
        self,
        entries: Iterable[FileEntry],
        command_options: ReadOptions,
        fetch_entry: EntryFetcher,
        usage: ArchiveUsage | None,
        neighbors: Neighbors = NO_NEIGHBORS,
    ) -> None:
        self.entries = {entry.path: entry for entry in entries}
        self.sidecar_options: defaultdict[str, SidecarOptions] = defaultdict(SidecarOptions)
        self.missing: list[SkippedFile] = []
        self._command_options = command_options
        self._fetch_entry = fetch_entry
        self._usage = usage
        self._neighbors = neighbors
        self._neighbor_paths = {entry.path for entry in neighbors.entries} - self.entries.keys()
        self._calibration_digests: dict[str, str] = {}
        self._members_by_version: dict[str, list[FileEntry]] = {}
        self._entries_by_name: defaultdict[str, list[FileEntry]] = defaultdict(list)
        for entry in self.entries.values():
            self._entries_by_name[entry.name].append(entry)
        self._known_entries = {entry.path: entry for entry in neighbors.entries} | self.entries
        candidates = [e for e in self._known_entries.values() if is_sidecar_candidate(e.name)]
        # Tables add files to a directory, and a list defines the set that an .IGNORE applies to.
        loaders = {"": self._load_table, "list": self._load_list, "ignore": self._load_ignore_file}
        for role, load_sidecar in loaders.items():
            for entry in sorted(candidates, key=lambda entry: entry.path):
                match = snana_sets.SET_FILE_NAME.fullmatch(entry.name)
                if (match["role"].lower() if match else "") == role:
                    load_sidecar(entry)

    def _read_content(self, entry: FileEntry) -> bytes:
        return read_entry(entry, self._usage or ArchiveUsage())

    def _load_table(self, entry: FileEntry) -> None:
        content = b""
        try:
            content = self._read_content(entry)
            sidecar = read_sidecar(entry.name, content, self._command_options)
        except ArchiveLimitExceeded:
            raise
        except BadFile as error:
            # The files that it mentions could be misread without its options, so refuse them.
            text = decode_text(content[: 2**20])
            for other in self._list_entries_under(posixpath.dirname(entry.path)):
                if other is not entry and other.name in text:
                    self._refuse_entry(
                        other,
                        f"{entry.name} describes it, but cannot be read: {error}",
                        error.option,
                    )
            return
        if sidecar is not None:
            self._apply_sidecar(sidecar, entry)

    def _load_list(self, entry: FileEntry) -> None:
        try:
            names = snana_sets.read_member_names(self._read_content(entry))
        except ArchiveLimitExceeded:
            raise
        except BadFile as error:
            self._refuse_entry(entry, str(error))
            return
        directory = posixpath.dirname(entry.path)
        siblings = _select_children(self._known_entries.values(), directory)
        if list(self.entries) != [entry.path] and not snana_sets.is_set_list(
            entry.name,
            posixpath.basename(directory),
            [sibling.name for sibling in siblings],
            set(map(strip_compression_suffix, names)) & self._entries_by_name.keys(),
        ):
            self._skip_entry(entry, "not the list of an SNANA set")
            return
        sidecar = Sidecar("the list of the set", tuple(map(ListedFile, names)))
        members = self._apply_sidecar(sidecar, entry)
        self._members_by_version[entry.path.rpartition(".")[0].lower()] = members
        for member in members:
            self.sidecar_options[member.path].snana_skipped = None
        if entry.path not in self._neighbor_paths or self._neighbors.can_exclude_files:
            for sibling in siblings:
                if not (file_options := self.sidecar_options[sibling.path]).is_listed:
                    reason = f"{entry.name} leaves it out"
                    file_options.snana_skipped = SkippedFile(sibling.path, reason, refused=False)

    def _load_ignore_file(self, entry: FileEntry) -> None:
        members = self._members_by_version.get(
            entry.path.rpartition(".")[0].lower(),
            _select_children(self.entries.values(), posixpath.dirname(entry.path)),
        )
        try:
            options = snana_sets.read_ignore_options(self._read_content(entry))
        except ArchiveLimitExceeded:
            raise
        except BadFile as error:
            self._refuse_entry(entry, str(error))
            reason = f"{entry.name} applies to it, but cannot be read: {error}"
            for member in members:
                skipped = SkippedFile(member.path, reason, refused=True)
                self.sidecar_options[member.path].snana_skipped = skipped
            return
        self._skip_entry(entry, "the list of points to ignore")
        for member in members:
            self.sidecar_options[member.path].snana_options |= options

    def _apply_sidecar(self, sidecar: Sidecar, entry: FileEntry) -> list[FileEntry]:
        """Apply ``sidecar``, which was read from ``entry``, and return the files that it lists."""
        matches = [self._apply_listing(listed, sidecar, entry) for listed in sidecar.listed_files]
        if not sidecar.has_claims:
            count_suffix = f", applied to {sum(map(bool, matches)):,} of {len(matches):,} files"
            self._skip_entry(entry, sidecar.description + (count_suffix if matches else ""))
        return [match for listed_matches in matches for match in listed_matches]

    def _apply_listing(
        self, listed_file: ListedFile, sidecar: Sidecar, sidecar_entry: FileEntry
    ) -> list[FileEntry]:
        directory = posixpath.dirname(sidecar_entry.path)
        is_neighbor = sidecar_entry.path in self._neighbor_paths
        matches, duplicates = (
            self._find_listed_entries(directory, path, sidecar, not is_neighbor) if path else []
            for path in (listed_file.path, listed_file.duplicate_path)
        )
        for duplicate in duplicates:
            if matches:
                self._skip_entry(duplicate, f"the same spectrum as {listed_file.path}")
            else:
                matches = [duplicate]
        if not matches and sidecar.requires_all_files and not is_neighbor:
            path = escape_path(posixpath.join(directory, listed_file.path))
            reason = f"{sidecar_entry.name} lists it, but it is not in that directory"
            self.missing.append(SkippedFile(path, reason, refused=True))
        listed_options = dict(listed_file.options)
        if matches and (path := listed_options.get("calibration", "")):
            listed_options["calibration"] = self._resolve_calibration(directory, path, sidecar)
        can_override = not is_neighbor or self._neighbors.can_override_options
        for entry in matches:
            file_options = self.sidecar_options[entry.path]
            file_options.is_listed = True
            file_options.remarks += listed_file.remarks
            options = (
                file_options.manifest_options
                if sidecar.is_manifest and can_override
                else file_options.archive_options
            )
            if listed_file.error:
                self._refuse_entry(
                    entry, f"{sidecar_entry.name}, {listed_file.error}", listed_file.error.option
                )
            elif listed_file.skip_reason:
                self._skip_entry(entry, listed_file.skip_reason)
            elif any(options.get(key, value) != value for key, value in listed_options.items()):
                self._refuse_entry(
                    entry, f"{sidecar_entry.name} describes it twice, in ways that disagree"
                )
            options |= listed_options
        return matches

    def _resolve_calibration(self, directory: str, listed_path: str, sidecar: Sidecar) -> str:
        """Add the calibration file and return its SHA-256, or its base name if it is absent.

        Unlike the name, the digest cannot come to mean another set's file.
        """
        for entry in self._find_listed_entries(directory, listed_path, sidecar, can_fetch=True):
            with suppress(BadFile):  # it is reported when the file itself is read
                if entry.path not in self._calibration_digests:
                    digest = hashlib.sha256(self._read_content(entry)).hexdigest()
                    self._calibration_digests[entry.path] = digest
                return self._calibration_digests[entry.path]
        return posixpath.basename(listed_path.replace("\\", "/"))

    def _find_listed_entries(
        self, directory: str, listed_path: str, sidecar: Sidecar, can_fetch: bool
    ) -> list[FileEntry]:
        relative_path = posixpath.normpath(listed_path.replace("\\", "/"))
        if relative_path.startswith(("/", "../")):
            return []
        path = strip_compression_suffix(posixpath.join(directory, relative_path))
        candidates = self._entries_by_name.get(posixpath.basename(path), [])
        matches = [entry for entry in candidates if strip_compression_suffix(entry.path) == path]
        if not matches and not sidecar.is_manifest:  # the CfA's index omits subdirectories
            matches = [entry for entry in candidates if _is_under(entry.path, directory)]
        if not matches and can_fetch and (fetched := self._fetch_entry(directory, relative_path)):
            matches = [self.entries.setdefault(fetched.path, fetched)]
        return matches

    def _list_entries_under(self, directory: str) -> list[FileEntry]:
        return [entry for path, entry in self.entries.items() if _is_under(path, directory)]

    def _skip_entry(self, entry: FileEntry, reason: str) -> None:
        self.sidecar_options[entry.path].skipped = SkippedFile(entry.path, reason, refused=False)

    def _refuse_entry(self, entry: FileEntry, reason: str, option: str | None = None) -> None:
        self.sidecar_options[entry.path].skipped = SkippedFile(
            entry.path, reason, refused=True, required_option=option
        )


def _select_children(entries: Iterable[FileEntry], directory: str) -> list[FileEntry]:
    return [entry for entry in entries if posixpath.dirname(entry.path) == directory]


def _is_under(path: str, directory: str) -> bool:
    return not directory or path.startswith(directory.rstrip("/") + "/")
