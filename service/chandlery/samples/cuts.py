"""The cuts that define a sample. The SQL function ``survey.screen`` applies them."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated

from chandlery_pipelines.spectra.defaults import DEFAULT_RANGE

PECULIAR_TYPES = ("non-Ia", "Ia-02cx", "Ia-91bg", "Ia-csm", "Ia-pec")

type ColumnValues = dict[str, dict[str, float]]
"""By column, then by supernova name. A missing value has no key."""


@dataclass(frozen=True, slots=True)
class Cuts:
    """The definition of a sample: its cuts, and any columns that the user adds to it.

    A limit of None, or an infinite one, is disabled. The command line imports this module at
    start-up, so it must not import NumPy or SQLAlchemy.
    """

    age: Annotated[float, "Rest-frame days from B maximum of the spectra."] = 0.0
    window: Annotated[float, "Take spectra within this many days of that age."] = 2.5
    z_min: Annotated[float | None, "Lowest CMB-frame redshift."] = 0.015
    z_max: Annotated[float | None, "Highest CMB-frame redshift."] = None
    max_color: Annotated[float | None, "Reddest SALT color c; inf for no limit."] = 0.5
    max_delta_bv: Annotated[
        float | None, "Largest B-V difference of a spectrum from the photometry; inf for no limit."
    ] = 0.1
    max_chi2: Annotated[float | None, "Largest reduced chi-square of the SALT fit."] = 4.0
    min_snr: Annotated[float | None, "Lowest S/N per angstrom of a spectrum."] = None
    wave_min: Annotated[float | None, "Spectra must reach this blue rest wavelength."] = (
        DEFAULT_RANGE[0]
    )
    wave_max: Annotated[float | None, "Spectra must reach this red rest wavelength."] = (
        DEFAULT_RANGE[1]
    )
    exclude_types: Annotated[list[str], "Further types to leave out, with commas."] = field(
        default_factory=lambda: list(PECULIAR_TYPES)
    )
    exclude_flags: Annotated[
        list[str], "Further spectra to leave out: warped, telluric, dereddened, host."
    ] = field(default_factory=lambda: ["host"])
    exclude: Annotated[list[str], "Supernovae to leave out, by name."] = field(default_factory=list)
    spectra: Annotated[bool, "Require a usable spectrum."] = True
    only: Annotated[list[str], "Keep only these supernovae, by name, with commas."] = field(
        default_factory=list
    )
    where: Annotated[str | None, "An SQL condition, such as 'host_log_mass > 10 AND x1 > -2'."] = (
        None
    )
    query: Annotated[str | None, "SQL that gives name and numeric columns, as predictors."] = None
    column_values: ColumnValues = field(default_factory=dict)
    """The contents of the option ``columns``, so that workers and later runs need no file."""


@dataclass(frozen=True, slots=True)
class CutOptions(Cuts):
    """The options that users give. A list adds to the one in effect, and these remove from it."""

    include_types: Annotated[list[str], "Excluded types to keep, with commas."] = field(
        default_factory=list
    )
    include_flags: Annotated[list[str], "Excluded flags to keep, with commas."] = field(
        default_factory=list
    )
    columns: Annotated[Path | None, "A table of name and numeric columns, as predictors."] = None


DEFAULT_CUTS = Cuts()
OPTION_NAMES = [field.name for field in fields(CutOptions) if field.name != "column_values"]
COLUMN_OPTION_NAMES = ("columns", "query")
"""The options that add columns to a sample, and remove no supernova."""
SPECTRAL_CUT_NAMES = {
    "age",
    "window",
    "max_delta_bv",
    "min_snr",
    "wave_min",
    "wave_max",
    "exclude_flags",
    "include_flags",
}
"""The options that apply only if a spectrum is required."""
