"""``chandlery measure``, ``indicators`` and ``classes``, and the curation of lines."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chandlery.cli.commands.curation import SpectrumArgument, as_correction_command, curate
from chandlery.cli.options import add_dataclass_options
from chandlery.cli.output import CommandFailed, print_result
from chandlery.cli.privileges import run_unprivileged
from chandlery.results.table import ResultTable
from chandlery.spectra.options import SPECTRUM_OPTION_NAMES
from chandlery_pipelines.options import ReadOptions

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from chandlery.curation.audit_log import CurationNote

commands = typer.Typer()

NameArgument = Annotated[str | None, typer.Argument(help="Only this supernova.")]
IndicatorOption = Annotated[
    list[str] | None, typer.Option("--indicator", help="Only this one; repeat for several.")
]

_ENDS_PATTERN = re.compile(r"(\w+)=(\d+\.?\d*):(\d+\.?\d*)")


@commands.command("measure")
@run_unprivileged("paths")
@print_result
@add_dataclass_options(ReadOptions, parameter="read_options", field_names=SPECTRUM_OPTION_NAMES)
def measure_spectra(
    paths: Annotated[
        list[Path], typer.Argument(help="Spectra, or directories or archives of them.")
    ],
    read_options: dict[str, Any],
    z_err: Annotated[float | None, typer.Option(help="Error of the redshift.")] = None,
    mw_ebv: Annotated[float | None, typer.Option(help="Galactic E(B-V) to correct for.")] = None,
    phase: Annotated[
        float | None, typer.Option(help="Days from B maximum, to flag invalid indicators.")
    ] = None,
    ends: Annotated[
        list[str] | None,
        typer.Option(help="Set a feature's ends in rest-frame Å, as in si6355=5900:6300."),
    ] = None,
    indicator_names: IndicatorOption = None,
) -> ResultTable:
    """Measure the line indicators of spectra, without a database."""
    from chandlery.lines.files import MeasurementRequest, measure_files

    end_points = {}
    for setting in ends or ():
        if not (match := _ENDS_PATTERN.fullmatch(setting.replace(" ", ""))):
            raise typer.BadParameter(f"--ends takes FEATURE=BLUE:RED, not {setting}.")
        end_points[match[1]] = float(match[2]), float(match[3])
    request = MeasurementRequest(
        read_options.get("z"), z_err, mw_ebv, phase, end_points, indicator_names or ()
    )
    table, has_refused_files = measure_files(paths, ReadOptions(**read_options), request)
    if has_refused_files:
        raise CommandFailed(table)
    return table


@commands.command("indicators")
@print_result
def list_line_indicators(
    name: NameArgument = None,
    indicator_names: IndicatorOption = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also those without a value, or outside their phases.")
    ] = False,
) -> ResultTable:
    """List the line indicators of the survey's spectra."""
    from chandlery.backend import Backend
    from chandlery.lines.queries import list_indicators

    return Backend().read(list_indicators, name, indicator_names or (), everything)


@commands.command("classes")
@print_result
def list_spectral_classes(name: NameArgument = None) -> ResultTable:
    """List Si II velocities, and Branch, Wang, Benetti classes."""
    from chandlery.backend import Backend
    from chandlery.lines.queries import list_classes

    return Backend().read(list_classes, name)


@curate.command("ends")
@as_correction_command
def set_end_points(
    conn: Connection,
    note: CurationNote,
    spectrum: SpectrumArgument,
    feature: Annotated[str, typer.Argument(help="Such as si6355.")],
    blue: Annotated[float, typer.Argument(help="Rest-frame Å.")],
    red: Annotated[float, typer.Argument(help="Rest-frame Å.")],
) -> int:
    """Set the end points of a feature in one spectrum."""
    from chandlery.lines.curation import set_end_points

    return set_end_points(conn, note, spectrum, feature, blue, red)


@curate.command()
@as_correction_command
def reject_measurement(
    conn: Connection,
    note: CurationNote,
    spectrum: SpectrumArgument,
    target: Annotated[
        str, typer.Argument(help="An indicator, or a feature for all its indicators.")
    ],
) -> int:
    """Withdraw a line measurement, and ratios made of it."""
    from chandlery.lines.curation import reject_measurement

    return reject_measurement(conn, note, spectrum, target)
