"""``chandlery plot`` and ``chandlery report``."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from chandlery.cli.options import add_dataclass_options
from chandlery.cli.output import print_message
from chandlery_pipelines.errors import ChandleryError

if TYPE_CHECKING:
    from chandlery.plots.figure import Figure

FIGURE_FILE_HELP = "FILE.pdf, .svg, .png, .html or .json (Plotly)."

commands = typer.Typer()


@dataclass(frozen=True, slots=True)
class PlotOptions:
    curve: Annotated[str | None, "Instrument of the light curve; default: the preferred."] = None
    spectrum: Annotated[int | None, "A spectrum_id; default: the nearest to maximum."] = None
    run: Annotated[int | None, "For delta, an FPCA run. Default: the latest."] = None
    family: Annotated[str | None, "Default: the best after selection."] = None
    model: Annotated[str | None, "Any model, on the run's frozen inputs."] = None
    band: Annotated[str | None, "B, V, R or I."] = None
    indicator: Annotated[str | None, "For mean-curves."] = None
    scheme: Annotated[str | None, "branch, wang or benetti."] = None
    site: Annotated[str | None, "For airmass: a site of `config site`."] = None
    when: Annotated[str | None, "For airmass: the night; default: tonight."] = None
    sample: Annotated[str | None, "For airmass: a saved sample; default: all."] = None


@commands.command("plot")
@add_dataclass_options(PlotOptions, parameter="options")
def write_figure(
    figure: str,
    options: dict[str, Any],
    name: Annotated[str | None, typer.Argument(help="The supernova.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help=FIGURE_FILE_HELP)
    ] = None,
    width: Annotated[
        Literal["column", "page"] | None,
        typer.Option(help="In print: 85 or 180 mm; default: the figure's."),
    ] = None,
) -> None:
    """Write a figure for print, or as a self-contained page.

    \b
    Of a supernova: light-curve, rest-light-curve, cmagic, spectra, features
    Of a run:       selection, wrms-map, pearson-map, hubble, residuals, predictor,
                    weights, history, forward
    Of FPCA:        components, delta, correlations, mean-curves, classes
    Of a night:     airmass
    """
    from chandlery.backend import Backend
    from chandlery.plots.figure_types import build_figure

    if output:
        check_figure_option(output)
    plot = Backend().read(build_figure, figure, name, **options)
    save_figure(plot, output or Path(f"{figure}.html"), width)


def check_figure_option(path: Path) -> None:
    """Report an unusable ``path`` as wrong usage, before any work is done."""
    from chandlery.plots.export import check_figure_path

    try:
        check_figure_path(path)
    except ChandleryError as error:
        raise typer.BadParameter(str(error)) from None


def save_figure(figure: Figure, path: Path, width: str | None = None) -> None:
    from chandlery.plots import export
    from chandlery.plots.figure import PrintWidth

    export.write_figure(figure, path, PrintWidth(width) if width else None)
    print_message(f"Wrote {path}.")


@commands.command("report")
def write_report(
    run: Annotated[int | None, typer.Argument(help="Default: the latest.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: run-RUN.html.")
    ] = None,
) -> None:
    """Write a run's verdict, table and figures as one HTML file."""
    from chandlery.backend import Backend
    from chandlery.plots.reports.documents import render_run_report

    document = Backend().read(render_run_report, run)
    output = output or Path(document.file_name)
    output.write_text(document.html, encoding="utf-8")
    print_message(f"Wrote {output}.")
