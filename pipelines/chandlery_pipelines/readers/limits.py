"""Size limits on one input. Each is far above what a follow-up programme produces."""

from chandlery_pipelines.errors import BadFile

MAX_FILE_BYTES = 128 * 2**20
"""Size of one file after decompression. An archive on disk may be larger."""

MAX_UNPACKED_BYTES = 2 * 2**30
"""Bytes produced by decompressing one archive, including its nested archives."""

MAX_MEMBERS = 100_000
"""Member count of one archive, including its nested archives."""

MAX_NESTING = 3
"""Depth of nested archives."""

MAX_LINES = 2_000_000
MAX_LINE_LENGTH = 130_000  # just below the csv module's field size limit
MAX_CELLS = 12_000_000
"""Rows times columns of one table."""


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise BadFile(f"the file is larger than the limit of {MAX_FILE_BYTES / 2**20:g} MiB")
