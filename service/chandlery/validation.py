"""Translating pydantic's validation errors for users."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from chandlery_pipelines.errors import ChandleryError


@contextmanager
def translate_validation_errors(
    describe_field: Callable[[str], str], **reasons: str
) -> Iterator[None]:
    """Raise a ``ChandleryError`` for the first invalid field, named by ``describe_field``.

    ``reasons`` replaces pydantic's message, by field. The value is never quoted, since it may
    contain a password.
    """
    try:
        yield
    except ValidationError as error:
        first_error = error.errors()[0]
        field = str(first_error["loc"][0])
        reason = reasons.get(field, first_error["msg"].removeprefix("Value error, "))
        raise ChandleryError(f"{describe_field(field)} is wrong. {reason}.") from None
