"""The format-independent records that readers return."""

from collections.abc import Mapping
from dataclasses import dataclass

from chandlery_pipelines.arrays import Bools, Floats, Strings
from chandlery_pipelines.options import Flag, Frame

ZERO_POINT = 27.5
"""The magnitude of unit flux in all photometry, as for SNANA's FLUXCAL."""

DEREDDENED_DATASET = "dereddened"
"""The ``Photometry.dataset`` of points from which Galactic extinction was already removed."""


@dataclass(frozen=True, slots=True)
class Claim:
    """The properties of one supernova according to one source. None means not stated."""

    name: str
    aliases: tuple[str, ...] = ()
    ra: float | None = None
    """ICRS, degrees. ``ra`` and ``dec`` are both set or both None."""
    dec: float | None = None
    z_helio: float | None = None
    z_cmb: float | None = None
    z_err: float | None = None
    mw_ebv: float | None = None
    """Galactic E(B-V) on the scale of Schlafly & Finkbeiner (2011). Never zero."""
    mw_ebv_err: float | None = None
    sn_type: str | None = None
    """``Ia``, or a subtype such as ``Ia-norm`` or ``Ia-91bg``. Anything else is not a Type Ia."""
    v_pec: float | None = None
    """km/s, positive for recession."""
    v_pec_err: float | None = None
    host_log_mass: float | None = None
    """log10 of the host's stellar mass in solar masses."""
    z_decimals: int | None = None
    """The decimals of a redshift without an error, as written: 4 for ``0.0200``."""


@dataclass(frozen=True, slots=True, eq=False)
class Spectrum:
    """One spectrum. Ingestion requires ``name`` and ``mjd``; line measurement does not."""

    wave: Floats
    """Å in air, finite and strictly ascending."""
    flux: Floats
    """f_λ on any scale; NaN at a bad pixel."""
    flux_err: Floats | None = None
    """Standard error, NaN where it is not positive; None if the file has no usable errors."""
    name: str | None = None
    mjd: float | None = None
    instrument: str | None = None
    frame: Frame = Frame.OBSERVER
    """REST only if the file's redshift is unknown; otherwise the reader converts to OBSERVER."""
    flags: frozenset[Flag] = frozenset()


@dataclass(frozen=True, slots=True, eq=False)
class Photometry:
    """One light curve: the points of one supernova from one instrument."""

    name: str
    instrument: str
    mjd: Floats
    band: Strings
    flux: Floats
    """On ``ZERO_POINT`` in the point's magnitude system. For a limit, the limiting flux."""
    flux_err: Floats
    """NaN for a limit."""
    mag_system: Strings
    """Lower case; empty where the band's ``usual_system`` applies."""
    is_limit: Bools
    dataset: str = ""
    """Distinguishes independent light curves that share a supernova and an instrument."""
    coded_bands: bool = False
    """The bands are SNANA letters, which only a calibration file defines."""


@dataclass(frozen=True, slots=True)
class IgnoredPoint:
    """A point of `Photometry` that an entry of the option ``ignore`` omits."""

    entry: str
    name: str
    instrument: str
    dataset: str
    band: str
    mjd: float
    flux: float


@dataclass(frozen=True, slots=True, eq=False)
class Band:
    """A throughput curve, and the offsets of its magnitude systems from AB."""

    name: str
    wave: Floats
    """Å, ascending."""
    throughput: Floats
    """For photon counting."""
    usual_system: str | None
    """The default for points that state no system. A key of ``ab_offsets`` once resolved."""
    ab_offsets: Mapping[str, float]
    """For each system, the AB magnitude minus the magnitude in that system."""
    code: str | None = None
    """The band's letter, if it comes from an SNANA calibration file."""


@dataclass(frozen=True, slots=True, eq=False)
class StandardStar:
    """The spectrum of the star that defines a magnitude system."""

    system: str
    wave: Floats
    """Å."""
    flux: Floats
    """erg/s/cm²/Å."""


@dataclass(frozen=True, slots=True)
class PublishedValue:
    """A measurement or class from the literature, kept separate from the survey's results."""

    name: str
    quantity: str
    """The survey's name for the quantity, if it has one: ``x1``, ``pew_si6355``, ``branch``."""
    measured: float | None = None
    measured_err: float | None = None
    label: str | None = None
    phase: float | None = None
    origin: str | None = None
    """The spectrum, instrument or band that it was measured on."""


@dataclass(frozen=True, slots=True)
class ModelFiles:
    """The files of a SALT2 or SALT3 model, by base name."""

    name: str
    files: Mapping[str, bytes]


@dataclass(frozen=True, slots=True)
class Reading:
    """The parsed contents of one file."""

    format: str
    description: str
    """One sentence for the ingest report: columns, units, frame and source of the date."""
    claims: tuple[Claim, ...] = ()
    spectra: tuple[Spectrum, ...] = ()
    photometry: tuple[Photometry, ...] = ()
    bands: tuple[Band, ...] = ()
    standards: tuple[StandardStar, ...] = ()
    published: tuple[PublishedValue, ...] = ()
    model: ModelFiles | None = None
    notes: tuple[str, ...] = ()
    """The data that were omitted, with the reasons."""
    columns: tuple[str, ...] = ()
    """The columns that were used, each as ``ROLE=HEADING``."""
    ignored_points: tuple[IgnoredPoint, ...] = ()
    references: tuple[str, ...] = ()
    """The bibcodes and DOIs that the file states for its data."""
