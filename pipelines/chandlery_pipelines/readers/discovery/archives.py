"""One interface to files on disk and archive members, decompressed within the size limits.

No member is extracted to disk under its own name, so path traversal is impossible.
"""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, cast

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.readers import limits
from chandlery_pipelines.readers.bundles import is_tar

type Opener = Callable[[], AbstractContextManager[IO[bytes]]]

_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], object]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_CORRUPTION_ERRORS = (EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
_CHUNK_BYTES = 2**20
_MAX_SPOOL_MEMORY_BYTES = 64 * 2**20  # a larger decompressed archive goes to a temporary file


@dataclass(frozen=True, slots=True)
class FileEntry:
    """A file that has not been opened yet."""

    path: str
    open: Opener

    @property
    def name(self) -> str:
        """The base name, without a compression suffix."""
        return strip_compression_suffix(self.path.rpartition("/")[2])


class ArchiveLimitExceeded(BadFile):
    """An archive exceeds a limit, so its remaining members must not be unpacked."""


@dataclass(slots=True)
class ArchiveUsage:
    """Decompressed bytes and member count of one archive so far, including nested archives."""

    size: int = 0
    member_count: int = 0

    def add_usage(self, size: int = 0, member_count: int = 0) -> None:
        self.size += max(size, 0)
        self.member_count += member_count
        if self.size > limits.MAX_UNPACKED_BYTES:
            limit = limits.MAX_UNPACKED_BYTES / 2**30
            raise ArchiveLimitExceeded(
                f"the archive unpacks to more than the limit of {limit:g} GiB"
            )
        if self.member_count > limits.MAX_MEMBERS:
            raise ArchiveLimitExceeded(
                f"the archive has more than the limit of {limits.MAX_MEMBERS:,} files"
            )


def strip_compression_suffix(path: str) -> str:
    return re.sub(r"\.(gz|bz2|xz)$", "", path, flags=re.IGNORECASE)


def escape_path(path: str) -> str:
    """Escape unprintable characters and undecodable bytes, so ``path`` can be shown and stored."""
    return (
        path
        if path.isprintable()
        else "".join(
            character if character.isprintable() else ascii(character)[1:-1] for character in path
        )
    )


def make_failing_opener(reason: str) -> Opener:
    def raise_error() -> AbstractContextManager[IO[bytes]]:
        raise BadFile(reason)

    return raise_error


def read_entry(entry: FileEntry, usage: ArchiveUsage) -> bytes:
    """Return the decompressed content of a file that must not be an archive."""
    with open_entry(entry, usage) as content:
        if not isinstance(content, bytes):
            raise BadFile("it is an archive, where a plain file is expected")
        return content


@contextmanager
def open_entry(entry: FileEntry, usage: ArchiveUsage) -> Iterator[bytes | list[FileEntry]]:
    """Yield a file's decompressed content, or an archive's members, valid inside the context."""
    with ExitStack() as stack:
        with _translate_archive_errors():
            raw_stream = stream = stack.enter_context(entry.open())
            head = raw_stream.read(512)
            for magic, decompress in _COMPRESSIONS.items():
                if head.startswith(magic):
                    raw_stream.seek(0)
                    stream = stack.enter_context(cast(IO[bytes], decompress(raw_stream)))
                    head = stream.read(512)
                    break
            content: bytes | list[FileEntry]
            if is_tar(head) or head.startswith(_ZIP_SIGNATURES):
                # A backward seek in a compressed stream restarts decompression, so spool it.
                if stream is not raw_stream or isinstance(raw_stream, zipfile.ZipExtFile):
                    spool = stack.enter_context(SpooledTemporaryFile(_MAX_SPOOL_MEMORY_BYTES))
                    stream = _copy_stream(head, stream, spool, usage.add_usage)
                list_members = _list_tar_members if is_tar(head) else _list_zip_members
                content = list_members(entry.path, _BoundedStream(stream), usage, stack)
            else:
                content = _read_all(head, stream)
                usage.add_usage(len(content) if stream is not raw_stream else 0)
        yield content


@contextmanager
def _translate_archive_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno:
            raise BadFile(f"cannot be read: {error.strerror}") from None
        raise BadFile(f"the archive is damaged or cut short: {error}") from None
    except (
        *_CORRUPTION_ERRORS,
        ValueError,
        NotImplementedError,
        RecursionError,
        OverflowError,
    ) as error:
        raise BadFile(f"the archive is damaged or cut short: {error}") from None


def _read_all(head: bytes, stream: IO[bytes]) -> bytes:
    buffer = io.BytesIO()
    _copy_stream(head, stream, buffer, lambda size: limits.check_size(buffer.tell() + size))
    return buffer.getvalue()


def _copy_stream(
    head: bytes, stream: IO[bytes], destination: IO[bytes], check_size: Callable[[int], None]
) -> IO[bytes]:
    chunk = head
    while chunk:
        check_size(len(chunk))
        destination.write(chunk)
        chunk = stream.read(_CHUNK_BYTES)
    return destination


class _BoundedStream(io.BufferedIOBase):
    """Limits each read, because tarfile and zipfile trust the sizes in an archive's headers."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.size = stream.seek(0, io.SEEK_END)
        stream.seek(0)

    def read(self, size: int | None = -1, /) -> bytes:
        remaining = self.size - self.stream.tell()
        size = remaining if size is None or size < 0 else min(size, remaining)
        limits.check_size(size)
        return self.stream.read(max(size, 0))

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        return self.stream.seek(offset, whence)

    def seekable(self) -> bool:
        return True


def _list_tar_members(
    path: str, stream: _BoundedStream, usage: ArchiveUsage, stack: ExitStack
) -> list[FileEntry]:
    tar = stack.enter_context(tarfile.TarFile(fileobj=stream))
    entries, size = [], 0
    for member in tar:
        usage.add_usage(member_count=1)
        if member.isfile():
            size += member.size
            entries.append(
                _make_member_entry(
                    path, member.name, cast(Opener, partial(tar.extractfile, member))
                )
            )
        elif not member.isdir():
            entries.append(
                _make_member_entry(
                    path, member.name, make_failing_opener("links in archives are not followed")
                )
            )
    # tarfile treats a corrupt or missing header as the end of the archive, so check for the block
    # of zeros that marks the real end.
    stream.seek(tar.offset)
    if stream.read(512) != bytes(512):
        raise BadFile("the archive is damaged or cut short")
    usage.add_usage(size - stream.size)  # a sparse member expands when it is read
    return entries


def _list_zip_members(
    path: str, stream: _BoundedStream, usage: ArchiveUsage, stack: ExitStack
) -> list[FileEntry]:
    archive = stack.enter_context(zipfile.ZipFile(cast(IO[bytes], stream)))
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    if any(member.filename in ("[Content_Types].xml", "mimetype") for member in members):
        raise BadFile("this is a spreadsheet or a document: save it as CSV")
    usage.add_usage(sum(member.file_size for member in members), len(members))
    entries = []
    for member in members:
        opener: Opener = partial(archive.open, member)
        if member.flag_bits & 1:
            opener = make_failing_opener("it is encrypted")
        elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile cannot decompress the other methods in bounded memory.
            opener = make_failing_opener("only the usual deflate compression is read from a zip")
        entries.append(_make_member_entry(path, member.filename, opener))
    return entries


def _make_member_entry(archive: str, name: str, opener: Opener) -> FileEntry:
    parts = [escape_path(part) for part in re.split(r"[/\\]", name) if part not in ("", ".")]
    if ".." in parts or name.startswith(("/", "\\")):
        parts = [part for part in parts if part != ".."]
        opener = make_failing_opener(
            f"its path, {escape_path(name)[:200]}, leads out of the archive"
        )
    return FileEntry("/".join([archive, *parts]), opener)
