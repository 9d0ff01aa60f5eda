"""``chandlery classify``."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from chandlery.cli.commands.plots import FIGURE_FILE_HELP, check_figure_option
from chandlery.cli.options import add_dataclass_options
from chandlery.cli.output import CommandFailed, check_output_path, print_result
from chandlery.cli.privileges import run_unprivileged
from chandlery.results.table import ResultTable
from chandlery.spectra.options import SPECTRUM_OPTION_NAMES
from chandlery_pipelines.options import ReadOptions

commands = typer.Typer()


def _needs_survey(arguments: Mapping[str, Any]) -> bool:
    """Whether to use the survey's spectra. Classifying a file never creates a survey."""
    from chandlery.servers.home import Home
    from chandlery.settings import Settings

    settings = Settings()
    return arguments["survey"] and (not settings.embedded or Home(settings.home).database.is_dir())


@commands.command("classify")
@run_unprivileged("paths", needs_servers=_needs_survey, output_parameters=("output", "plot"))
@print_result
@add_dataclass_options(ReadOptions, parameter="read_options", field_names=SPECTRUM_OPTION_NAMES)
def classify_spectra(
    paths: Annotated[
        list[Path], typer.Argument(help="Spectra, or directories or archives of them.")
    ],
    read_options: dict[str, Any],
    plot: Annotated[
        Path | None, typer.Option(help=f"Plot the best matches in {FIGURE_FILE_HELP}")
    ] = None,
    survey: Annotated[bool, typer.Option(help="Also match the survey's typed spectra.")] = True,
) -> ResultTable:
    """Estimate the type, redshift and phase of spectra.

    The redshift is searched from -0.01 to 0.5, or within 0.02 of --z.
    """
    from chandlery.spectra.classification.files import classify_files
    from chandlery_pipelines.matching.library import build_bundled_library

    if plot:
        check_figure_option(plot)
        check_output_path(plot, {"paths": paths})
    if _needs_survey({"survey": survey}):
        from chandlery.backend import Backend
        from chandlery.spectra.classification.library import load_library

        library = Backend().read(load_library)
    else:
        library = build_bundled_library()
    result = classify_files(paths, ReadOptions(**read_options), library)
    if plot and result.classifications:
        from chandlery.plots.classification import plot_best_matches
        from chandlery.plots.export import write_figure

        write_figure(plot_best_matches(result.classifications), plot)
    if result.has_refused_files:
        raise CommandFailed(result.table)
    return result.table
