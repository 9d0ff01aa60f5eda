"""Commands on stored runs: ``runs``, ``forward`` and ``distances``."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from chandlery.cli.commands.ranking import TopOption
from chandlery.cli.commands.samples import add_cut_options
from chandlery.cli.output import (
    CommandFailed,
    OutputOption,
    print_message,
    print_result,
    print_text,
    wait_for_workers,
)
from chandlery.cli.privileges import run_unprivileged
from chandlery.results.table import ResultTable

commands = typer.Typer()
runs = typer.Typer(help="Look at stored runs.", no_args_is_help=True)
commands.add_typer(runs, name="runs")

RunArgument = Annotated[int | None, typer.Argument(help="The run's id.  [default: the latest]")]
FamilyOption = Annotated[str | None, typer.Option(help="Only this family.")]


@runs.command("list")
@print_result
def list_(
    sample: Annotated[str | None, typer.Option(help="Only those of this saved sample.")] = None,
) -> ResultTable:
    """List the runs."""
    from chandlery.backend import Backend
    from chandlery.ranking.runs.lookup import list_runs

    return Backend().read(list_runs, sample)


@runs.command()
def cancel(run: Annotated[int, typer.Argument(help="The run's id.")]) -> None:
    """Cancel a run that is with the workers."""
    from chandlery.backend import Backend
    from chandlery.ranking.execution.submissions import cancel_as_operator

    Backend().write(cancel_as_operator, run)
    print_message(f"Run {run} is cancelled.")


@runs.command()
@print_result
def show(run: RunArgument = None, top: TopOption = 5, family: FamilyOption = None) -> ResultTable:
    """Show a run's leaderboard and verdict."""
    from chandlery.backend import Backend
    from chandlery.ranking.runs.leaderboard import load_leaderboard_table

    return Backend().read(load_leaderboard_table, run, top, family)


@runs.command()
@print_result
def diff(
    before: Annotated[int, typer.Argument(help="The earlier run.")],
    after: RunArgument = None,
    top: TopOption = 5,
) -> ResultTable:
    """List the changes in members and ranks between two runs."""
    from chandlery.backend import Backend
    from chandlery.ranking.runs.diff import diff_runs

    return Backend().read(diff_runs, before, after, top)


def _parse_run_or_path(text: str) -> int | Path:
    return int(text) if re.fullmatch(r"[-+]?\d+", text) else Path(text)


@runs.command()
@run_unprivileged("run")
@print_result
def verify(
    run: Annotated[
        Any,
        typer.Argument(
            parser=_parse_run_or_path,
            metavar="[RUN|FILE.zip]",
            help="A run's id, or a bundle, which needs no survey.  [default: the latest run]",
        ),
    ] = None,
) -> ResultTable:
    """Check that a run's stored inputs still give its numbers."""
    if isinstance(run, Path):
        from chandlery.publishing.bundles.verification import verify_bundle

        table = verify_bundle(run)
    else:
        from chandlery.backend import Backend
        from chandlery.ranking.runs.verification import verify_run

        table = Backend().read(verify_run, run)
    if not all(table["same"]):
        raise CommandFailed(table)
    return table


@runs.command()
def export(
    run: RunArgument = None,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="FILE.zip")],
) -> None:
    """Write a run's inputs, tables and figures as a bundle."""
    from chandlery.backend import Backend
    from chandlery.publishing.bundles.export import export_bundle

    for note in Backend().read(export_bundle, run, output):
        print_message(note)


@runs.command()
def methods(
    run: RunArgument = None,
    format: Annotated[
        Literal["text", "latex"] | None, typer.Option(help="Default: text, or latex for FILE.tex.")
    ] = None,
    output: OutputOption = None,
) -> None:
    """Write a run's methods paragraph."""
    from chandlery.backend import Backend
    from chandlery.publishing.methods import write_methods
    from chandlery.publishing.record import load_run_record

    is_latex = format == "latex" if format else bool(output and output.suffix.lower() == ".tex")
    print_text(write_methods(Backend().read(load_run_record, run), is_latex), output)


@runs.command()
def references(run: RunArgument = None, output: OutputOption = None) -> None:
    """Write BibTeX for a run's data, models and software."""
    from chandlery.backend import Backend
    from chandlery.publishing.credits import describe_missing_references, write_bibtex
    from chandlery.publishing.record import load_run_record

    record = Backend().read(load_run_record, run)
    print_text(write_bibtex(record), output)
    for note in describe_missing_references(record):
        print_message(note)


@runs.command()
@print_result
def residuals(
    run: RunArgument = None,
    family: FamilyOption = None,
    model: Annotated[str | None, typer.Option(help="This model, instead of the winners.")] = None,
) -> ResultTable:
    """List each supernova's held-out Hubble residual."""
    from chandlery.backend import Backend
    from chandlery.ranking.runs.candidates import load_held_out_residuals

    return Backend().read(load_held_out_residuals, run, family, model)


@runs.command("map")
@print_result
def map_(run: RunArgument = None, family: FamilyOption = None) -> ResultTable:
    """List the WRMS and the Pearson correlation of every flux ratio."""
    from chandlery.backend import Backend
    from chandlery.ranking.correlations.maps import load_ratio_map

    return Backend().read(load_ratio_map, run, family)


@commands.command()
@print_result
def forward(
    run: RunArgument = None,
    each: Annotated[bool, typer.Option("--each", help="List every prediction.")] = False,
) -> ResultTable:
    """Show how a run's winners have done on later supernovae."""
    from chandlery.backend import Backend
    from chandlery.ranking.forward.reports import load_forward_record

    return load_forward_record(Backend(), run, per_supernova=each)


@commands.command()
@print_result
@add_cut_options
def distances(
    cuts: dict[str, Any],
    run: Annotated[
        int | None, typer.Argument(help="The run's id.  [default: the latest ranking]")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="A model, or a family for its winner.  [default: the standard model]"),
    ] = None,
    frozen: Annotated[
        bool, typer.Option("--frozen", help="Use the run's own inputs, not today's.")
    ] = False,
    covariance: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False, help="Write the covariance of mu to FILE.txt, .csv, .cov or .npy."
        ),
    ] = None,
) -> ResultTable:
    """Give distance moduli under a run's model. The cuts start from those of the run."""
    from chandlery.backend import Backend
    from chandlery.ranking.runs.distances import compute_distances
    from chandlery.results.matrices import MATRIX_WRITERS
    from chandlery.samples.snapshots import read_when_current

    if covariance and covariance.suffix not in MATRIX_WRITERS:
        raise typer.BadParameter(f"--covariance must end in one of {', '.join(MATRIX_WRITERS)}.")
    wait_for_workers(backend := Backend())
    result = read_when_current(
        backend, compute_distances, run, model, cuts, frozen, covariance is not None
    )
    if covariance and result.covariance is not None:
        MATRIX_WRITERS[covariance.suffix](covariance, result.covariance)
    return result.table
