"""The options for scoring models. Each but ``mass_step`` is a field of the ranking ``Settings``."""

from dataclasses import dataclass
from typing import Annotated

from chandlery_pipelines.ranking.settings import DEFAULT_SETTINGS

DEFAULT_MAX_REPEATS = 40
DEFAULT_TRIAL_COUNT = 100
"""Of ``power``."""


@dataclass(frozen=True, slots=True)
class ScoringOptions:
    """The options of both ``rank`` and ``compare``."""

    folds: Annotated[str, "Number of folds, or loo to leave one out."] = str(DEFAULT_SETTINGS.folds)
    repeats: Annotated[int, "Number of partitions into folds."] = DEFAULT_SETTINGS.repeats
    seed: Annotated[int, "Seed of the partitions and permutations."] = DEFAULT_SETTINGS.seed
    permutations: Annotated[int, "Shuffles for a p-value of the gain."] = (
        DEFAULT_SETTINGS.permutations
    )
    standard: Annotated[str, "The model to beat."] = DEFAULT_SETTINGS.standard
    mass_step: Annotated[bool, "Add a host-mass step to every model."] = False
    correct_velocities: Annotated[bool, "Take stored peculiar velocities out of z."] = False
    correct_drift: Annotated[bool, "Move spectra to the centre of the age window."] = False
    v_pec: Annotated[float, "Rms peculiar velocity, km/s."] = DEFAULT_SETTINGS.v_pec
    omega_m: Annotated[float, "Matter density of flat ΛCDM."] = DEFAULT_SETTINGS.omega_m
    h0: Annotated[float, "Hubble constant, km/s/Mpc."] = DEFAULT_SETTINGS.h0
    bin_width: Annotated[float, "Width of the bins of flux ratios, km/s."] = (
        DEFAULT_SETTINGS.bin_width
    )


@dataclass(frozen=True, slots=True)
class SearchOptions(ScoringOptions):
    """The options of ``rank``, which also selects a winner."""

    nested: Annotated[bool, "Cross-validate the choice of each winner too."] = (
        DEFAULT_SETTINGS.nested
    )
    ages_tried: Annotated[int, "Ages searched in all, for the verdict to allow for."] = 1
    max_repeats: Annotated[
        int,
        "Add repeats up to this total, until the Monte Carlo error is small. "
        "With --repeats, the default is to add none.",
    ] = DEFAULT_MAX_REPEATS
