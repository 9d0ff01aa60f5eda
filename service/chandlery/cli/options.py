"""Groups of options that several commands share."""

import dataclasses
import inspect
from annotationlib import Format
from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Annotated, Any, get_args

import typer

type Command = Callable[..., Any]

# Not a `type` statement, which Typer does not unwrap.
WaitOption = Annotated[bool, typer.Option(help="Return only when derived data are current.")]


def extend_signature(
    command: Command,
    wrapper: Command,
    excluded_names: Sequence[str] = (),
    extra_parameters: Sequence[Parameter] = (),
) -> Command:
    """Give ``wrapper`` the parameters of ``command``, followed by its own keyword-only ones."""
    inherited = [p for p in _get_parameters(command) if p.name not in excluded_names]
    added = [p for p in _get_parameters(wrapper) if p.kind is p.KEYWORD_ONLY]
    parameters = [*inherited, *added, *extra_parameters]
    wrapper.__name__, wrapper.__doc__ = command.__name__, command.__doc__
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    return wrapper


def add_dataclass_options(
    options_class: type, parameter: str, field_names: Sequence[str] | None = None
) -> Callable[[Command], Command]:
    """Make an option of each field of a dataclass, whose annotation ends with its help text.

    The command's argument named ``parameter`` receives a dict of the options that the user set.
    """
    fields = [
        f for f in dataclasses.fields(options_class) if field_names is None or f.name in field_names
    ]

    def decorate_command(command: Command) -> Command:
        def run_command(**arguments: Any) -> Any:
            values = {field.name: arguments.pop(field.name) for field in fields}
            options = {name: value for name, value in values.items() if value not in (None, [])}
            return command(**arguments, **{parameter: options})

        return extend_signature(
            command, run_command, [parameter], [_build_option_parameter(field) for field in fields]
        )

    return decorate_command


def _get_parameters(function: Command) -> list[Parameter]:
    # The type of an excluded parameter may be imported only under TYPE_CHECKING.
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    return list(signature.parameters.values())


def _build_option_parameter(field: dataclasses.Field[Any]) -> Parameter:
    value_type, help_text = get_args(field.type)
    default = field.default_factory() if callable(field.default_factory) else field.default
    if default not in (None, []):
        default_text = ", ".join(default) if isinstance(default, list) else default
        help_text += f"  [default: {default_text}]"
    annotation = Annotated[value_type | None, typer.Option(help=help_text)]  # type: ignore[valid-type]
    return Parameter(field.name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
