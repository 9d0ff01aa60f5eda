"""Errors whose messages are written for astronomers and shown to them verbatim."""


class ChandleryError(Exception):
    """The operation is impossible, for the reason in the message."""


class BadFile(ChandleryError):
    """A file is invalid or ambiguous."""

    def __init__(self, reason: str, line: int | None = None, *, option: str | None = None) -> None:
        self.option = option
        """The field of `ReadOptions` that would let the file be read, if there is one."""
        super().__init__(reason if line is None else f"line {line}: {reason}")


class BadRow(BadFile):
    """One row of a table is invalid. The other rows may be read without it."""

    def __init__(self, reason: str, line: int, *, option: str | None = None) -> None:
        self.line = line
        super().__init__(reason, line, option=option)


def make_row_error(reason: str, line: int | None, option: str | None = None) -> BadFile:
    """Return a ``BadRow``, or a ``BadFile`` if the format has no line numbers."""
    return BadFile(reason, option=option) if line is None else BadRow(reason, line, option=option)


class CannotDerive(ChandleryError):
    """The data do not support a measurement or fit.

    A custom indicator raises it to record why a spectrum has no value.

    Parameters
    ----------
    reason : str
        The explanation that users see in place of the value.
    """


class MissingInput(CannotDerive):
    """An input is missing. The computation is repeated automatically when it is ingested."""
