"""The zip file of a bundle, and its manifest. Nothing is extracted to disk."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from pydantic import BaseModel, ValidationError

from chandlery_pipelines.errors import ChandleryError

FORMAT_VERSION = 1
"""Increment it when a file's layout or wording changes, and keep earlier versions verifiable."""
MANIFEST_NAME = "manifest.json"
MAX_BYTES = 500_000_000
"""For the files of a bundle, and again for the arrays in each ``.npz`` file."""
MAX_FILE_COUNT = 2_000

_FORMAT_NAME = "chandlery run"
_BINARY_SUFFIXES = (".npz", ".pdf")
_DESKTOP_FILE_NAMES = (".ds_store", "thumbs.db", "desktop.ini")

type Files = dict[str, bytes]
"""Contents, by POSIX path within the bundle."""


class _Manifest(BaseModel):
    format: str
    format_version: int
    sha256: dict[str, str] = {}


@dataclass(frozen=True, slots=True)
class Archive:
    files: Files
    checksums: Mapping[str, str]
    """As the manifest states them."""


def compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def pack_archive(files: Files) -> bytes:
    """Add a manifest. Equal ``files`` give equal bytes, since no time is stored."""
    _check_size(len(files), sum(map(len, files.values())))
    checksums = {name: compute_checksum(content) for name, content in files.items()}
    manifest = _Manifest(format=_FORMAT_NAME, format_version=FORMAT_VERSION, sha256=checksums)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in (files | {MANIFEST_NAME: encode_json(manifest.model_dump())}).items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def encode_json(document: object) -> bytes:
    return f"{json.dumps(document, indent=1, ensure_ascii=False)}\n".encode()


def read_archive(path: Path) -> Archive:
    """Read a bundle, also one that was unpacked and then zipped again with its directory."""
    if path.is_dir():
        raise ChandleryError(f"{path} is a directory. Give the zip file, or zip this directory.")
    with path.open("rb") as stream:
        files = _read_members(stream, path.name)
    manifests = [name for name in files if PurePosixPath(name).name == MANIFEST_NAME]
    if len(manifests) != 1:
        raise ChandleryError(
            f"{path.name} is not one run's bundle: it has {len(manifests)} files called "
            f"{MANIFEST_NAME}."
        )
    manifest = _parse_manifest(files.pop(manifests[0]), path.name)
    prefix = manifests[0].removesuffix(MANIFEST_NAME)
    relative_files = {name.removeprefix(prefix): content for name, content in files.items()}
    if len(relative_files) < len(files):
        raise ChandleryError(f"{path.name} has two files of one name.")
    return Archive(relative_files, manifest.sha256)


def check_array_archive(content: bytes) -> None:
    """Refuse an ``.npz`` file whose arrays exceed the limits."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _check_members(archive.infolist())


def _read_members(stream: BinaryIO, file_name: str) -> Files:
    files = {}
    try:
        _check_size(0, stream.seek(0, io.SEEK_END))
        with zipfile.ZipFile(stream) as archive:
            _check_members(archive.infolist())
            for member in archive.infolist():
                name = member.filename.replace("\\", "/").removeprefix("./")
                if name in files:
                    raise ChandleryError(f"{file_name} has two files called {name}.")
                if not (name.endswith("/") or _is_desktop_file(PurePosixPath(name))):
                    content = archive.read(member)
                    is_binary = name.endswith(_BINARY_SUFFIXES)
                    files[name] = content if is_binary else content.replace(b"\r\n", b"\n")
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        OSError,
        ValueError,
    ) as error:
        raise ChandleryError(f"{file_name} is damaged, or is no zip file: {error}") from None
    return files


def _is_desktop_file(path: PurePosixPath) -> bool:
    """Whether macOS or Windows has added the file."""
    name = path.name.lower()
    return "__MACOSX" in path.parts or name.startswith("._") or name in _DESKTOP_FILE_NAMES


def _check_members(members: list[zipfile.ZipInfo]) -> None:
    _check_size(len(members), sum(member.file_size for member in members))
    for member in members:
        is_encrypted = member.flag_bits & 1
        if is_encrypted or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ChandleryError(
                f"{member.filename} is encrypted, or compressed by a method other than Deflate. "
                "Unpack the bundle, and zip it again with the default settings."
            )


def _check_size(file_count: int, byte_count: int) -> None:
    if file_count > MAX_FILE_COUNT or byte_count > MAX_BYTES:
        raise ChandleryError(
            f"The bundle is too large: the limits are {MAX_BYTES // 10**6} MB, unpacked, and "
            f"{MAX_FILE_COUNT:,} files."
        )


def _parse_manifest(content: bytes, file_name: str) -> _Manifest:
    try:
        manifest = _Manifest.model_validate_json(content)
    except ValidationError:
        manifest = None
    if manifest is None or manifest.format != _FORMAT_NAME:
        raise ChandleryError(f"{file_name} is not a run's bundle, or its manifest is damaged.")
    if manifest.format_version > FORMAT_VERSION:
        raise ChandleryError(
            f"{file_name} has format version {manifest.format_version}, and this release reads up "
            f"to version {FORMAT_VERSION}. Upgrade Chandlery."
        )
    return manifest
