"""``chandlery sample`` and ``chandlery samples``."""

from typing import Annotated, Any

import typer

from chandlery.cli.options import add_dataclass_options
from chandlery.cli.output import print_message, print_result
from chandlery.cli.privileges import run_unprivileged
from chandlery.results.table import ResultTable
from chandlery.samples.cuts import COLUMN_OPTION_NAMES, OPTION_NAMES, CutOptions

commands = typer.Typer()
samples = typer.Typer(help="Save cuts under a name.", no_args_is_help=True)
commands.add_typer(samples, name="samples")

add_cut_options = add_dataclass_options(CutOptions, parameter="cuts", field_names=OPTION_NAMES)
add_screening_options = add_dataclass_options(
    CutOptions, "cuts", [name for name in OPTION_NAMES if name not in COLUMN_OPTION_NAMES]
)
"""For the commands that take no predictors."""
drop_privileges_for_columns = run_unprivileged("columns", needs_servers=lambda _: True)
SavedSampleOption = Annotated[
    str | None, typer.Option("--sample", help="Start from the cuts of this saved sample.")
]


@commands.command()
@drop_privileges_for_columns
@print_result
@add_cut_options
def sample(
    cuts: dict[str, Any],
    saved: SavedSampleOption = None,
    why: Annotated[str | None, typer.Option(help="Say why this supernova is in or out.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="List those that are cut too.")] = False,
    changes: Annotated[
        bool, typer.Option("--changes", help="List what each single change would add.")
    ] = False,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", help="Use this model's default cuts, and add its predictors."),
    ] = None,
) -> ResultTable:
    """List the supernovae that pass the cuts, and count the rest."""
    from chandlery.backend import Backend
    from chandlery.ranking.inputs.listing import explain_membership, list_changes, list_sample

    if changes and (why or everyone):
        raise typer.BadParameter("--changes excludes --why and --all.")
    if why:
        return Backend().read(explain_membership, why, cuts, saved, models or ())
    if changes:
        return Backend().read(list_changes, cuts, saved, models or ())
    screening = Backend().read(list_sample, cuts, saved, models or ())
    return screening.all_supernovae if everyone else screening.members


@samples.command()
@drop_privileges_for_columns
@add_cut_options
def save(
    name: str,
    cuts: dict[str, Any],
    saved: SavedSampleOption = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the cuts of a sample of this name.")
    ] = False,
) -> None:
    """Save a set of cuts under a name."""
    from chandlery.backend import Backend
    from chandlery.samples.saved import save_sample_from_options

    Backend().write(save_sample_from_options, name, cuts, saved, replace)
    print_message(f"Saved the sample {name}.")


@samples.command("list")
@print_result
def list_() -> ResultTable:
    """List the saved samples, with their current sizes."""
    from chandlery.backend import Backend
    from chandlery.samples.saved import list_samples

    return Backend().read(list_samples)


@samples.command()
def remove(name: str) -> None:
    """Remove a saved sample and its schedules. Its runs are kept."""
    from chandlery.backend import Backend
    from chandlery.samples.saved import remove_sample

    Backend().write(remove_sample, name)
    print_message(f"Removed the sample {name}.")
