"""``chandlery curate``."""

import getpass
import inspect
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chandlery.cli.options import Command, WaitOption, add_dataclass_options, extend_signature
from chandlery.cli.output import print_message, print_result, wait_for_workers
from chandlery.results.table import ResultTable
from chandlery_pipelines.options import Flag

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from chandlery.curation.audit_log import CurationNote

commands = typer.Typer()
curate = typer.Typer(help="Make logged, reversible corrections.", no_args_is_help=True)
commands.add_typer(curate, name="curate")

SpectrumArgument = Annotated[str, typer.Argument(help="Its spectrum_id or file name.")]


def as_correction_command(command: Callable[..., int | None]) -> Command:
    """Run ``command(conn, note, ...)`` in a transaction, and add --why, --who and --wait."""

    def wrapper(
        *,
        why: Annotated[str, typer.Option(help="The reason, for the curation log.")],
        who: Annotated[str | None, typer.Option(help="Default: your login name.")] = None,
        wait: WaitOption = True,
        **arguments: Any,
    ) -> None:
        from chandlery.backend import Backend
        from chandlery.curation.audit_log import CurationNote

        backend = Backend()
        note = CurationNote(who or getpass.getuser(), why)
        curation_id = backend.write(command, note, **arguments)
        print_message(
            f"Recorded. `chandlery curate undo {curation_id}` reverses it."
            if curation_id
            else "Undone."
        )
        wait_for_workers(backend, wait)

    # The types of the first two parameters are slow to import, so they stay unevaluated.
    signature = inspect.signature(command, annotation_format=Format.FORWARDREF)
    vars(command)["__signature__"] = signature
    return extend_signature(command, wrapper, excluded_names=list(signature.parameters)[:2])


@dataclass(frozen=True, slots=True)
class PropertyOptions:
    z_helio: Annotated[float | None, "Heliocentric redshift."] = None
    z_cmb: Annotated[float | None, "Redshift in the frame of the CMB."] = None
    z_err: Annotated[float | None, "Error of the redshift."] = None
    sn_type: Annotated[str | None, "Type, such as Ia or Ia-91bg."] = None
    mw_ebv: Annotated[float | None, "Galactic E(B-V), on the 2011 scale."] = None
    ra: Annotated[float | None, "Right ascension in degrees."] = None
    dec: Annotated[float | None, "Declination in degrees."] = None
    v_pec: Annotated[float | None, "Peculiar velocity in km/s."] = None
    v_pec_err: Annotated[float | None, "Error of the peculiar velocity in km/s."] = None
    host_log_mass: Annotated[float | None, "log10 of the host's mass in solar masses."] = None


@curate.command("set")
@add_dataclass_options(PropertyOptions, parameter="properties")
@as_correction_command
def set_properties(
    conn: Connection,
    note: CurationNote,
    name: str,
    properties: dict[str, Any],
    provisional: Annotated[
        bool, typer.Option("--provisional", help="Yield to any value that a later file states.")
    ] = False,
) -> int:
    """Override a redshift, type, E(B-V) or position."""
    from chandlery.curation import supernovae

    return supernovae.set_properties(conn, note, name, provisional, **properties)


@curate.command("alias")
@as_correction_command
def add_alias(conn: Connection, note: CurationNote, name: str, alias: str) -> int:
    """Give a supernova another name."""
    from chandlery.curation import supernovae

    return supernovae.add_alias(conn, note, name, alias)


@curate.command("merge")
@as_correction_command
def merge_supernovae(conn: Connection, note: CurationNote, name: str, other: str) -> int:
    """Merge two supernovae into one."""
    from chandlery.curation import supernovae

    return supernovae.merge_supernovae(conn, note, name, other)


@curate.command("separate")
@as_correction_command
def separate_names(conn: Connection, note: CurationNote, name: str, other: str) -> int:
    """Split two names that were merged in error."""
    from chandlery.curation import supernovae

    return supernovae.separate_names(conn, note, name, other)


@curate.command("retract")
@as_correction_command
def retract_file(
    conn: Connection,
    note: CurationNote,
    file: Annotated[str, typer.Argument(help="Its name, file_id or SHA-256.")],
) -> int:
    """Remove a file's data from the survey."""
    from chandlery.curation import files

    return files.retract_file(conn, note, file)


@curate.command("reject")
@as_correction_command
def reject_spectrum(conn: Connection, note: CurationNote, spectrum: SpectrumArgument) -> int:
    """Remove one spectrum from the survey."""
    from chandlery.curation import files

    return files.reject_spectrum(conn, note, spectrum)


@curate.command("reject-point")
@as_correction_command
def reject_point(
    conn: Connection,
    note: CurationNote,
    point: Annotated[
        str, typer.Argument(help="Its point_id, or the supernova's name with --mjd and --band.")
    ],
    mjd: Annotated[str | None, typer.Option(help="The point's time, within 0.01 d.")] = None,
    band: Annotated[str | None, typer.Option(help="The point's band.")] = None,
) -> int:
    """Remove one photometric point from the survey."""
    from chandlery.curation import points

    return points.reject_described_point(conn, note, point, mjd, band)


@curate.command("flag")
@as_correction_command
def flag_spectrum(
    conn: Connection,
    note: CurationNote,
    spectrum: SpectrumArgument,
    flags: Annotated[list[Flag] | None, typer.Argument(help="Give none to clear them all.")] = None,
) -> int:
    """Replace a spectrum's flags.

    The flags dereddened and warped are kept, unless no flag is given.
    """
    from chandlery.curation import files

    return files.flag_spectrum(conn, note, spectrum, flags or [])


@curate.command("undo")
@as_correction_command
def undo_correction(conn: Connection, note: CurationNote, curation_id: int) -> None:
    """Reverse a correction."""
    from chandlery.curation import audit_log

    audit_log.undo_correction(conn, note, curation_id)


@curate.command("log")
@print_result
def list_corrections() -> ResultTable:
    """List all corrections."""
    from chandlery.backend import Backend
    from chandlery.curation import audit_log

    return Backend().read(audit_log.list_corrections)
