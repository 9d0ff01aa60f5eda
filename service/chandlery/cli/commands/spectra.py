"""``chandlery ratio`` and ``chandlery curate accept``."""

from typing import TYPE_CHECKING, Annotated

import typer

from chandlery.cli.commands.curation import SpectrumArgument, as_correction_command, curate
from chandlery.cli.output import print_result
from chandlery.results.table import ResultTable

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from chandlery.curation.audit_log import CurationNote

commands = typer.Typer()


@commands.command("ratio")
@print_result
def show_flux_ratio(
    x: Annotated[float, typer.Argument(help="Rest wavelength of the numerator, in angstroms.")],
    y: Annotated[float, typer.Argument(help="Rest wavelength of the denominator.")],
    color_corrected: Annotated[
        bool, typer.Option("--color-corrected", help="Correct for the SALT color first.")
    ] = False,
) -> ResultTable:
    """List one flux ratio for every spectrum that covers it."""
    from chandlery.backend import Backend
    from chandlery.spectra.ratios import list_flux_ratios

    return Backend().read(list_flux_ratios, x, y, color_corrected)


@curate.command("accept")
@as_correction_command
def accept_spectrum(conn: Connection, note: CurationNote, spectrum: SpectrumArgument) -> int:
    """Overrule the vetting of a suspect spectrum."""
    from chandlery.spectra.vetting.curation import accept_spectrum

    return accept_spectrum(conn, note, spectrum)
