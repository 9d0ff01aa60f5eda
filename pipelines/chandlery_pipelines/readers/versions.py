"""The readers' versions. An upgrade parses again each stored file whose reader's version has risen.

Raise a version whenever a change can alter what is read from a file, or whether it is refused.
"""

SHARED_VERSION = 2
"""The version of the code that several formats share: recognition, headings, values and units."""

FORMAT_VERSIONS: dict[str, int] = {}
"""The version of one format's own reader, by `Reading.format`. It is 0 unless listed."""


def get_reader_version(format_name: str | None) -> int:
    """Return the version to store with a reading, or with a refusal if ``format_name`` is None.

    A refused file has no format, so a change to any reader raises its version.
    """
    if format_name is None:
        return SHARED_VERSION + sum(FORMAT_VERSIONS.values())
    return SHARED_VERSION + FORMAT_VERSIONS.get(format_name, 0)
