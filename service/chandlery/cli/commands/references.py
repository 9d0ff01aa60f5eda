"""``chandlery references``."""

from typing import Annotated, Any

import typer

from chandlery.cli.options import add_dataclass_options
from chandlery.cli.output import print_message, print_result
from chandlery.references.selection import DataSelection
from chandlery.results.table import ResultTable

commands = typer.Typer()
group = typer.Typer(help="Record the papers to cite for stored data.", no_args_is_help=True)
commands.add_typer(group, name="references")

ReferencesArgument = Annotated[list[str], typer.Argument(help="Bibcodes or DOIs.")]


@group.command("list")
@print_result
def list_() -> ResultTable:
    """List the data sets and SALT models, with their references."""
    from chandlery.backend import Backend
    from chandlery.references.editing import list_references

    return Backend().read(list_references)


@group.command()
@add_dataclass_options(DataSelection, parameter="selection")
def add(references: ReferencesArgument, selection: dict[str, Any]) -> None:
    """Add references to stored files or to a SALT model. No number changes."""
    from chandlery.backend import Backend
    from chandlery.references.editing import add_references

    count = Backend().write(add_references, references, DataSelection(**selection))
    print_message(f"Added to {selection.get('model') or f'{count:,} of the stored files'}.")


@group.command()
@add_dataclass_options(DataSelection, parameter="selection")
def remove(references: ReferencesArgument, selection: dict[str, Any]) -> None:
    """Remove references from the selected data, or from all."""
    from chandlery.backend import Backend
    from chandlery.references.editing import remove_references

    count = Backend().write(remove_references, references, DataSelection(**selection))
    print_message(f"References removed: {count:,}.")
