"""Options that supply the metadata which a file omits."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from chandlery_pipelines.errors import ChandleryError


class Frame(StrEnum):
    OBSERVER = "observer"
    REST = "rest"


class Medium(StrEnum):
    AIR = "air"
    VACUUM = "vacuum"


class Uncertainty(StrEnum):
    """The quantity in the third column of a spectrum."""

    ERROR = "error"
    VARIANCE = "variance"
    IVAR = "ivar"
    NONE = "none"


class Flag(StrEnum):
    """Processing that was applied to a spectrum, or contamination that remains in it."""

    WARPED = "warped"
    TELLURIC = "telluric"
    DEREDDENED = "dereddened"
    HOST = "host"


def check_flags(flags: Iterable[str]) -> None:
    if unknown_flags := set(flags) - set(Flag):
        raise ChandleryError(
            f"There is no flag {min(unknown_flags)!r}. There are: {', '.join(Flag)}."
        )


class EbvScale(StrEnum):
    """The calibration of a Galactic E(B-V)."""

    SF11 = "sf11"
    SFD98 = "sfd98"


class Corrections(StrEnum):
    """The corrections that were applied to a file's fluxes or magnitudes."""

    NONE = "none"
    DUST = "dust"
    """For Galactic extinction."""


class HostLight(StrEnum):
    NEGLIGIBLE = "negligible"
    PRESENT = "present"


class RedshiftFrame(StrEnum):
    HELIO = "helio"
    CMB = "cmb"


class Equinox(StrEnum):
    J2000 = "j2000"
    B1950 = "b1950"


class Response(StrEnum):
    """The quantity that a throughput curve weights."""

    PHOTON = "photon"
    ENERGY = "energy"


class ForcedStep(StrEnum):
    """A step that the forced-photometry services recommend, and that is applied by default."""

    CUTS = "cuts"
    BASELINE = "baseline"


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """Options for reading a file. None defers to the file and its format.

    Each field is an option of ``chandlery ingest``, with its annotation as the help text, and a
    column of a manifest. The field names are also the keys of the JSON that is stored with each
    reading, so renaming one needs a migration.
    """

    object: Annotated[str | None, "The supernova's name."] = None
    mjd: Annotated[str | None, "Time of a spectrum: MJD, JD or ISO date, in UTC."] = None
    z: Annotated[float | None, "Heliocentric redshift."] = None
    instrument: Annotated[str | None, "Instrument or data set."] = None
    frame: Annotated[Frame | None, "Frame of a spectrum's wavelengths."] = None
    medium: Annotated[Medium | None, "Medium of a spectrum's wavelengths; air if unstated."] = None
    wave_unit: Annotated[str | None, "Unit of the wavelengths: angstrom, nm, um..."] = None
    flux_unit: Annotated[str | None, "Unit of a spectrum's flux: flam, fnu, mJy..."] = None
    uncertainty: Annotated[Uncertainty | None, "What a spectrum's third column holds."] = None
    trace: Annotated[int | None, "Which object of a FITS spectrum with several, from 1."] = None
    band: Annotated[str | None, "Band of photometry, or the name of a throughput curve."] = None
    zero_point: Annotated[float | None, "Magnitude of unit flux in photometry."] = None
    time_offset: Annotated[float | None, "Days that turn photometric times into MJD or JD."] = None
    ebv_scale: Annotated[EbvScale | None, "Scale of an unlabelled E(B-V); sf11 if not set."] = None
    ignore: Annotated[list[str] | None, "Point to leave out: 'NAME MJD BAND'. They add up."] = None
    mag_system: Annotated[str | None, "Magnitude system of photometry: ab, vega..."] = None
    flags: Annotated[list[Flag] | None, "Mark the spectra; repeat for several flags."] = None
    calibration: Annotated[str | None, "SNANA calibration (kcor) file of the photometry."] = None
    photflag_mask: Annotated[int | None, "Bits of PHOTFLAG or a quality column to reject."] = None
    skip: Annotated[list[ForcedStep] | None, "Step not to apply to forced photometry."] = None
    column: Annotated[
        list[str] | None, "ROLE=HEADING, as in mag_err=dm or unused=flag; repeat for several."
    ] = None
    band_set: Annotated[str | None, "Whose bands plain letters are: standard, ztf, csp..."] = None
    error_unit: Annotated[str | None, "Unit of magnitude errors: mag, mmag, '0.01 mag'."] = None
    corrections: Annotated[Corrections | None, "What the fluxes are already corrected for."] = None
    host_light: Annotated[HostLight | None, "The host galaxy's light in the fluxes."] = None
    z_frame: Annotated[RedshiftFrame | None, "Frame of a file's unlabelled redshift."] = None
    equinox: Annotated[Equinox | None, "Equinox of positions; j2000 if unstated."] = None
    response: Annotated[Response | None, "What a throughput curve weights."] = None
    max_bad_rows: Annotated[int | None, "Unreadable rows of a table to leave out."] = None
    reference: Annotated[list[str] | None, "Bibcode or DOI to cite; repeat for several."] = None
