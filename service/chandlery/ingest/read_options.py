"""Read options as text from users, and as stored JSON.

The stored keys are the documented names of the options of ``chandlery ingest``. Removing one, or
changing the meaning of its value, needs a migration of ``store.reading.options``.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter

from chandlery.validation import translate_validation_errors
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.options import ReadOptions

LIST_OPTIONS = frozenset(
    name
    for name, hint in get_type_hints(ReadOptions).items()
    if get_origin(get_args(hint)[0]) is list
)
"""The options that may be repeated."""

_ADAPTER = TypeAdapter(ReadOptions)


def parse_read_options(values: Mapping[str, Any]) -> ReadOptions:
    """Validate options from Python or a web form. Numbers and paths are converted to text."""
    if unknown_names := values.keys() - {field.name for field in fields(ReadOptions)}:
        raise ChandleryError(f"There is no option {min(unknown_names)!r}.")
    texts = {
        name: value if isinstance(value, list | tuple | set | None) else str(value)
        for name, value in values.items()
    }
    for name in LIST_OPTIONS & texts.keys():
        if isinstance(text := texts[name], str):
            texts[name] = [text]
    with translate_validation_errors("The option {}".format):
        return _ADAPTER.validate_python(texts)


def serialize_read_options(options: ReadOptions) -> dict[str, Any]:
    """Return the options that are set, as a JSON document."""
    return _ADAPTER.dump_python(options, mode="json", exclude_defaults=True)


def deserialize_read_options(document: Mapping[str, Any]) -> ReadOptions:
    return _ADAPTER.validate_python(document)
