"""Inputs of several files, packed into one tar to store and read as a unit."""

import io
import re
import tarfile
from collections.abc import Mapping
from pathlib import PurePosixPath

from chandlery_pipelines.errors import BadFile

SALT_FILE = re.compile(r"salt[23]_\w+\.dat|salt[23]\.info", re.IGNORECASE)
SALT_TEMPLATE = re.compile(r"salt[23]_template_0\.dat", re.IGNORECASE)
SNANA_PAIR_FILE = re.compile(r"(.*)(head|phot)\.fits", re.IGNORECASE)


def is_tar(content: bytes) -> bool:
    return content[257:262] == b"ustar"


def pack_bundle(name: str, files: Mapping[str, bytes]) -> bytes:
    """Pack ``files`` into a tar under the directory ``name``. Equal inputs give equal bytes."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for file_name, content in sorted(files.items()):
            member = tarfile.TarInfo(f"{name}/{file_name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def unpack_bundle(content: bytes) -> tuple[str, dict[str, bytes]]:
    """Return the ``name`` and ``files`` that were passed to ``pack_bundle``."""
    name, files = "", {}
    try:
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tar:
            for member in tar:
                if member.isfile() and not member.issparse():
                    path, start = PurePosixPath(member.name), member.offset_data
                    name, files[path.name] = path.parent.name, content[start : start + member.size]
    except (tarfile.TarError, ValueError) as error:
        raise BadFile(f"the archive is damaged or cut short: {error}") from None
    return name, files
