"""``chandlery schedules``."""

from typing import Annotated, Any

import typer

from chandlery.cli.commands.ranking import FamiliesOption
from chandlery.cli.options import add_dataclass_options
from chandlery.cli.output import print_message, print_result
from chandlery.ranking.options import SearchOptions
from chandlery.results.table import ResultTable

commands = typer.Typer(name="schedules", help="Run jobs on saved samples.", no_args_is_help=True)

SampleArgument = Annotated[str, typer.Argument(help="A saved sample.")]
JobOption = Annotated[str, typer.Option(help="rank, fpca-train or fpca-models.")]


@commands.command("set")
@add_dataclass_options(SearchOptions, parameter="scoring_options")
def set_(
    sample: SampleArgument,
    scoring_options: dict[str, Any],
    cron: Annotated[str | None, typer.Option(help='Times in UTC, such as "0 6 * * mon".')] = None,
    after: Annotated[int | None, typer.Option(help="Or: after this many new supernovae.")] = None,
    job: JobOption = "rank",
    families: FamiliesOption = None,
) -> None:
    """Schedule a job, replacing the sample's schedule for it. No restart is needed."""
    from chandlery.backend import Backend
    from chandlery.ranking.scheduling.schedules import set_schedule

    print_message(
        set_schedule(Backend(), sample, job, cron, after, families or (), scoring_options)
    )


@commands.command("list")
@print_result
def list_() -> ResultTable:
    """List the schedules, with the outcome of each one's last execution."""
    from chandlery.backend import Backend
    from chandlery.ranking.scheduling.schedules import list_schedules

    return Backend().read(list_schedules)


@commands.command()
def remove(sample: SampleArgument, job: JobOption = "rank") -> None:
    """Remove a schedule. Its runs are kept."""
    from chandlery.backend import Backend
    from chandlery.ranking.scheduling.schedules import remove_schedule

    Backend().write(remove_schedule, sample, job)
    print_message(f"{job} is no longer scheduled for {sample}.")
