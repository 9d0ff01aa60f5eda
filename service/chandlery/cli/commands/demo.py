"""``chandlery demo``."""

import textwrap
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from chandlery.cli.output import print_table, show_progress, wait_for_workers
from chandlery.results.table import ResultTable

if TYPE_CHECKING:
    from chandlery.backend import Backend

commands = typer.Typer()

_NEXT_STEPS = """\
`chandlery demo COMMAND` runs any command on the demo's survey:

  chandlery demo sample --max-color 0.1      who passes the cuts, and what each cut removes
  chandlery demo compare x1+c+v_abs_si6355   does the Si II velocity help?
  chandlery demo targets                     who needs a spectrum tonight
  chandlery demo sql "SELECT name, x1, c FROM survey.salt_fit LIMIT 5"

Your own survey is untouched. Start it with `chandlery ingest PATH`.
"""


@commands.command("demo", context_settings={"allow_interspersed_args": False})
def run_demo(
    command: Annotated[
        list[str] | None, typer.Argument(help="A command to run on the demo's survey instead.")
    ] = None,
    web: Annotated[
        bool, typer.Option(help="End by serving the web site, or by stopping the demo's servers.")
    ] = True,
) -> None:
    """Do the whole job on built-in data, in a survey of its own.

    Stop its servers with `chandlery demo down`.
    """
    from chandlery.demo.home import run_demo_command

    if command:
        raise typer.Exit(run_demo_command(command))

    from chandlery.demo.lifecycle import open_demo_survey, start_web_site

    with open_demo_survey(keep_running=web) as backend:
        _show_published_part()
        _show_simulated_part(backend)
        link = start_web_site(backend) if web else None

    _print_heading("What to try next")
    typer.echo(_NEXT_STEPS)
    if link:
        typer.echo(f"Browse the simulated survey at\n\n  {link}\n")
    state = "are still running. Stop them" if link else "start when needed. Stop them again"
    typer.echo(f"The demo's servers {state} with `chandlery demo down`.")
    typer.echo(f"All of the demo is in {backend.settings.home}, which you can then delete.")


def _show_published_part() -> None:
    from chandlery.demo.published import reproduce_published_comparison

    _print_heading("1. REAL data: the 26 supernovae of Blondin, Mandel & Kirshner (2011)")
    _print_paragraph(
        "Do flux ratios predict distances better than light-curve width and color (x1+c)? Each "
        "supernova of the paper's Table 1 is predicted from the other 25. wrms is the scatter of "
        "those predictions in mag, and a negative delta is a gain over x1+c."
    )
    _print_table(reproduce_published_comparison())


def _show_simulated_part(backend: Backend) -> None:
    from chandlery.demo import simulated

    _print_heading("2. SIMULATED data: a follow-up programme, from files to a ranking")
    programme = simulated.write_demo_programme(backend)
    _print_paragraph(
        f"Nothing below is real. {len(programme.truths)} supernovae were made up from the Hsiao "
        f"template, and are fitted with {programme.model.name}, a toy model that is not SALT2. "
        "Their spectra hold a planted feature that tracks luminosity, for the scan to find."
    )
    _print_paragraph(
        f"Starting the demo's database and workers, and ingesting {programme.data} ..."
    )
    _print_table(simulated.ingest_programme(backend, programme, wait_for_workers))

    _print_paragraph("Cross-validating every flux ratio at maximum light ...")
    with show_progress("Ranking") as on_progress:
        leaderboard = simulated.rank_flux_ratios(backend, on_progress)
    _print_table(leaderboard)
    _print_paragraph(simulated.describe_best_ratio(leaderboard))


def _print_heading(title: str) -> None:
    typer.secho(f"{title}\n{'=' * len(title)}\n", bold=True)


def _print_paragraph(paragraph: str) -> None:
    """Print to standard output with the tables, since the narrative is part of the demo's
    result."""
    lines = textwrap.wrap(paragraph, 96, break_long_words=False, break_on_hyphens=False)
    typer.echo("\n".join([*lines, ""]))


def _print_table(table: ResultTable) -> None:
    displayed = table.summary or table
    print_table(replace(displayed, notes=()))
    typer.echo()
    for note in displayed.notes:
        _print_paragraph(note)
