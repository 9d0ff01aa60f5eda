"""The form fields of the read options, from the definitions that the command uses."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, get_args

from starlette.datastructures import ImmutableMultiDict

from chandlery.ingest.read_options import LIST_OPTIONS
from chandlery_pipelines.options import ReadOptions

OPTION_NAMES = [field.name for field in fields(ReadOptions)]


@dataclass(frozen=True, slots=True)
class OptionField:
    name: str
    flag: str
    """The option of the command, as refusals name it."""
    help_text: str
    choices: Sequence[str]
    is_list: bool
    values: Sequence[str]


def build_option_fields(
    values: Mapping[str, Any], names: Collection[str] = OPTION_NAMES
) -> list[OptionField]:
    return [
        OptionField(
            field.name,
            f"--{field.name.replace('_', '-')}",
            help_text,
            _list_choices(value_type),
            field.name in LIST_OPTIONS,
            value if isinstance(value := values.get(field.name, []), list) else [str(value)],
        )
        for field in fields(ReadOptions)
        for value_type, help_text in [get_args(field.type)]
        if field.name in names
    ]


def collect_option_values(parameters: ImmutableMultiDict[str, Any]) -> dict[str, Any]:
    """Select the read options of a form or query, without the blank fields that a browser sends."""
    return {
        name: texts if name in LIST_OPTIONS else texts[-1]
        for name in OPTION_NAMES
        if (texts := list(filter(None, (str(text).strip() for text in parameters.getlist(name)))))
    }


def _list_choices(value_type: Any) -> list[str]:
    """List the members of the enumeration in a type such as ``list[Flag] | None``."""
    if isinstance(value_type, type) and issubclass(value_type, StrEnum):
        return [member.value for member in value_type]
    return [choice for argument in get_args(value_type) for choice in _list_choices(argument)]
