"""``chandlery targets`` and ``chandlery config site``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from chandlery.cli.commands.plots import FIGURE_FILE_HELP, check_figure_option, save_figure
from chandlery.cli.commands.samples import SavedSampleOption, add_screening_options
from chandlery.cli.commands.survey import config_commands
from chandlery.cli.output import print_message, print_result
from chandlery.results.table import ResultTable

commands = typer.Typer()
site_commands = typer.Typer(help="Observing sites, for `targets --site`.", no_args_is_help=True)
config_commands.add_typer(site_commands, name="site")


@commands.command("targets")
@print_result
@add_screening_options
def show_targets(
    cuts: dict[str, Any],
    saved: SavedSampleOption = None,
    when: Annotated[
        str | None,
        typer.Option(
            "--when",
            "--mjd",
            help="MJD, JD or ISO time in UTC. With --site, a date alone is the night that begins "
            "on it.  [default: now]",
        ),
    ] = None,
    ahead: Annotated[
        float | None,
        typer.Option(min=0, help="Include windows that open within this many days.  [default: 3]"),
    ] = None,
    site: Annotated[
        str | None, typer.Option(help="Plan the night at this site of `config site`.")
    ] = None,
    everyone: Annotated[
        bool, typer.Option("--all", help="Add those that fail a cut or have a good spectrum.")
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(help=f"Plot the airmass in {FIGURE_FILE_HELP}")
    ] = None,
    starlist: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False, help="Write the observable targets as a telescope's starlist."
        ),
    ] = None,
) -> ResultTable:
    """List the supernovae that need a spectrum now or soon.

    Without cuts or --sample this covers every saved sample, or the default cuts if none is saved.
    """
    from chandlery.backend import Backend
    from chandlery.targets.listing import render_starlist, tabulate_plan
    from chandlery.targets.plan import build_plan

    if plot:
        if site is None:
            raise typer.BadParameter("--plot needs --site.")
        check_figure_option(plot)
    plan = Backend().read(build_plan, cuts, saved, when, ahead, site, everyone)
    if plot:
        from chandlery.plots.airmass import plot_plan

        save_figure(plot_plan(plan), plot)
    if starlist:
        starlist.write_text(render_starlist(plan), encoding="ascii")
        print_message(f"Wrote {starlist}.")
    return tabulate_plan(plan)


@site_commands.command("set")
def set_site(
    name: str,
    latitude: Annotated[
        str | None, typer.Option(help="Degrees north: -29.257, -29:15:26 or 29.257S.")
    ] = None,
    longitude: Annotated[
        str | None, typer.Option(help="Degrees east: -70.738, 289.262 or 70.738W.")
    ] = None,
    max_airmass: Annotated[float | None, typer.Option(help="[default: 2]")] = None,
    limiting_mag: Annotated[
        float | None, typer.Option(help="Faintest V magnitude.  [default: inf]")
    ] = None,
    twilight: Annotated[
        float | None,
        typer.Option(help="Degrees that the Sun must be below the horizon.  [default: 18]"),
    ] = None,
) -> None:
    """Add a site, or change some of its values. Nothing is recomputed."""
    from chandlery.backend import Backend
    from chandlery.targets.sites import describe_position, save_site

    site = Backend().write(
        save_site,
        name,
        latitude=latitude,
        longitude=longitude,
        max_airmass=max_airmass,
        limiting_mag=limiting_mag,
        twilight=twilight,
    )
    print_message(f"Stored {site.name} at {describe_position(site)}.")


@site_commands.command("list")
@print_result
def show_sites() -> ResultTable:
    """List the sites."""
    from chandlery.backend import Backend
    from chandlery.targets.sites import list_sites

    return Backend().read(list_sites)


@site_commands.command("remove")
def delete_site(name: str) -> None:
    """Remove a site."""
    from chandlery.backend import Backend
    from chandlery.targets.sites import remove_site

    Backend().write(remove_site, name)
