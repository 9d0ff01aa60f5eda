"""The settings of a ranking run."""

import math
from dataclasses import dataclass
from typing import Literal

from chandlery_pipelines.errors import ChandleryError

STORED_BIN_WIDTH = 2000.0
"""The nominal width of a bin of ``spectra.grid``, in km/s."""

_VALID_RANGES = {
    "bin_width": (STORED_BIN_WIDTH, 20_000),
    "repeats": (1, 100),
    "max_repeats": (0, 1000),
    "permutations": (0, 10_000),
    "v_pec": (0, 3000),
    "omega_m": (0, 1),
    "h0": (20, 200),
    "ages_tried": (1, math.inf),
}


@dataclass(frozen=True, slots=True)
class Settings:
    """The settings that, with the sample and the models, determine every number of a run.

    Parameters
    ----------
    folds : int or "loo"
        Number of folds, at least 2, or "loo" for leave-one-out.
    repeats : int
        Number of partitions into folds, from 1 to 100. Leave-one-out has only one.
    seed : int
        Seed of the partitions and the permutations.
    nested : bool
        Also cross-validate the selection of each family's winner.
    in_sample : bool
        Score named models on the supernovae that they were trained on (B11 Table 3).
    permutations : int
        Number of permutations for the p-value of each family, from 0 to 10,000.
    v_pec : float
        Rms peculiar velocity in km/s, from 0 to 3000.
    omega_m : float
        Matter density of flat ΛCDM, from 0 to 1.
    h0 : float
        Hubble constant in km/s/Mpc, from 20 to 200.
    correct_velocities : bool
        Remove the sample's peculiar velocities from its CMB-frame redshifts.
    correct_drift : bool
        Shift each spectrum to the center of the age window before forming ratios.
    standard : str
        The model that all others are compared with.
    ages_tried : int
        Number of age windows searched, this one included. The verdict corrects for them.
    max_repeats : int
        Add rounds of ``repeats`` partitions to a family's nested score, up to this total, until
        its Monte Carlo error is below a third of its statistical error.
    bin_width : float
        Width of the bins of flux ratios in km/s, from 2,000 to 20,000.

    Raises
    ------
    ChandleryError
        If a value is outside its range.
    """

    folds: int | Literal["loo"] = 10
    repeats: int = 10
    seed: int = 0
    nested: bool = True
    in_sample: bool = False
    permutations: int = 0
    v_pec: float = 300.0
    omega_m: float = 0.27
    h0: float = 70.0
    correct_velocities: bool = False
    correct_drift: bool = False
    standard: str = "x1+c"
    ages_tried: int = 1
    max_repeats: int = 0
    bin_width: float = STORED_BIN_WIDTH

    def __post_init__(self) -> None:
        if self.folds != "loo" and not (isinstance(self.folds, int) and self.folds >= 2):
            raise ChandleryError(f"folds must be 2 or more, or loo, not {self.folds}")
        for name, (minimum, maximum) in _VALID_RANGES.items():
            if not minimum <= (value := getattr(self, name)) <= maximum:
                raise ChandleryError(f"{name} must be from {minimum} to {maximum}, not {value}")


DEFAULT_SETTINGS = Settings()
