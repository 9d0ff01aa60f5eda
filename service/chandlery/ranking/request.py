"""Validating a user's options into a run request: models, cuts and settings."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter
from sqlalchemy import Connection

from chandlery.ranking.inputs.requirements import InputRequirements
from chandlery.ranking.options import DEFAULT_MAX_REPEATS
from chandlery.samples.cuts import COLUMN_OPTION_NAMES, SPECTRAL_CUT_NAMES, Cuts
from chandlery.samples.resolution import load_saved_cuts, resolve_cuts
from chandlery.samples.user_columns import load_user_columns
from chandlery.validation import translate_validation_errors
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import (
    DEFAULT_FAMILIES,
    MASS_STEP,
    SPECTRUM_MODEL,
    parse_model,
)
from chandlery_pipelines.ranking.settings import STORED_BIN_WIDTH, Settings

if TYPE_CHECKING:
    from chandlery_pipelines.ranking.results import RunResult
    from chandlery_pipelines.ranking.sample import Sample

type ProgressCallback = Callable[[int, int], None]
"""Receives the number of completed chunks and the total that is known so far."""

MAX_MODELS = 100

SPECTRUM_CUTS: dict[str, Any] = {
    "age": 0.0,
    "window": 10.0,
    "max_delta_bv": None,
    "wave_min": 3800.0,
    "wave_max": 7000.0,
    "spectra": True,
}
"""The cuts on spectra for the predictor ``spectrum``, which is insensitive to a spectrum's tilt."""

_SETTINGS_ADAPTER = TypeAdapter(Settings)
_SCORING_OPTION_NAMES = {field.name for field in fields(Settings)} | {MASS_STEP}


class RunType(StrEnum):
    """The values are stored in ``store.run.kind``."""

    RANK = "rank"
    COMPARE = "compare"


@dataclass(frozen=True, slots=True)
class ModelSelection:
    """The models or families to score, and the settings to score them with."""

    run_type: RunType
    models: tuple[str, ...]
    settings: Settings

    @property
    def requirements(self) -> InputRequirements:
        return InputRequirements.from_models([*self.models, self.settings.standard])

    def check_sample(self, sample: Sample) -> None:
        """Reject a correction that would have no effect on ``sample``."""
        if self.settings.correct_velocities and all(map(math.isnan, sample.v_pec)):
            raise ChandleryError("No supernova of the sample has a peculiar velocity (v_pec).")
        if self.settings.correct_drift and not (sample.spectra and self.requirements.ratios):
            raise ChandleryError("correct_drift applies only to flux ratios of binned spectra.")
        is_widened = self.settings.bin_width != STORED_BIN_WIDTH
        if is_widened and not (sample.spectra and self.requirements.ratios):
            raise ChandleryError("bin_width applies only to flux ratios of binned spectra.")

    def split(self) -> tuple[ModelSelection, ModelSelection | None]:
        """Return this selection without the models that get a companion run, and those models.

        In a ranking, models with the term ``spectrum`` have a larger sample than the others.
        """
        spectrum_models = tuple(name for name in self.models if parse_model(name).has_spectrum_term)
        other_models = tuple(name for name in self.models if name not in spectrum_models)
        companion = ModelSelection(
            self.run_type,
            spectrum_models,
            replace(self.settings, correct_drift=False, bin_width=STORED_BIN_WIDTH),
        )
        is_mixed = self.run_type is RunType.RANK and spectrum_models and other_models
        if not is_mixed or companion.requirements.single_age:
            return self, None
        return replace(self, models=other_models), companion

    def compute_run(
        self, sample: Sample, progress: ProgressCallback | None = None, *, exact: bool = False
    ) -> RunResult:
        # Imported lazily: Numba takes longer to import than a stored leaderboard takes to show.
        from chandlery_pipelines.ranking import run

        if self.run_type is RunType.COMPARE:
            return run.compare(sample, self.models, self.settings)
        return run.rank(sample, self.models, self.settings, progress=progress, exact=exact)


@dataclass(frozen=True, slots=True)
class RunRequest:
    selection: ModelSelection
    cuts: Cuts
    saved_sample: str | None = None
    """The name of the saved sample, if ``cuts`` equals its cuts."""

    def split(self) -> tuple[RunRequest, RunRequest | None]:
        """Return the main run's request, and its companion's, which has ``SPECTRUM_CUTS``."""
        main, companion = self.selection.split()
        companion_cuts = replace(self.cuts, **SPECTRUM_CUTS)
        companion_request = RunRequest(companion, companion_cuts) if companion else None
        return replace(self, selection=main), companion_request


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the scoring options and the remaining options, which are cuts."""
    scoring_options = {name: options[name] for name in options if name in _SCORING_OPTION_NAMES}
    cut_options = {name: options[name] for name in options if name not in scoring_options}
    return scoring_options, cut_options


def build_selection(
    run_type: RunType, models: str | Sequence[str], scoring_options: Mapping[str, Any]
) -> ModelSelection:
    """Validate ``scoring_options`` and ``models``, whose strings may be comma-separated lists."""
    if unknown_names := scoring_options.keys() - _SCORING_OPTION_NAMES:
        raise ChandleryError(
            f"{min(unknown_names)} is not a scoring option. "
            f"The options are: {', '.join(sorted(_SCORING_OPTION_NAMES))}."
        )
    with translate_validation_errors("The option {}".format, folds="Give a whole number, or loo"):
        settings = _SETTINGS_ADAPTER.validate_python(dict(scoring_options))
    if not 0 <= settings.seed < 2**63:
        raise ChandleryError(f"seed must be from 0 to 2^63 - 1; got {settings.seed}.")

    model_list = ",".join([models] if isinstance(models, str) else models)
    use_defaults = not model_list and run_type is RunType.RANK
    names = _list_default_models(settings) if use_defaults else model_list.split(",")
    if len(names) > MAX_MODELS:
        raise ChandleryError(
            f"A run can have at most {MAX_MODELS} models or families; got {len(names)}."
        )
    mass_step = bool(scoring_options.get(MASS_STEP))
    settings = replace(
        settings,
        standard=_normalize_model_name(settings.standard, mass_step),
        nested=settings.nested and run_type is RunType.RANK,
    )
    if settings.nested and scoring_options.keys().isdisjoint(("repeats", "max_repeats")):
        settings = replace(settings, max_repeats=DEFAULT_MAX_REPEATS)
    unique_names = dict.fromkeys(_normalize_model_name(name, mass_step) for name in names)
    return ModelSelection(run_type, tuple(unique_names), settings)


def _list_default_models(settings: Settings) -> Sequence[str]:
    """Omit ``spectrum`` if the standard model is not defined over its range of phases."""
    if InputRequirements.from_models([settings.standard]).single_age:
        return DEFAULT_FAMILIES
    return (*DEFAULT_FAMILIES, SPECTRUM_MODEL)


def _normalize_model_name(name: str, mass_step: bool) -> str:
    model = parse_model(name)
    # The mass step is the first term, so that γ remains the coefficient of the tested predictor.
    return f"{MASS_STEP}+{model.name}" if mass_step and MASS_STEP not in model.terms else model.name


def build_request(
    conn: Connection,
    run_type: RunType,
    models: str | Sequence[str],
    options: Mapping[str, Any],
    saved: str | None = None,
) -> RunRequest:
    """Validate ``options``, which holds both cuts and scoring options."""
    scoring_options, cut_options = split_options(options)
    selection = build_selection(run_type, models, scoring_options)
    main_selection, _ = selection.split()
    requirements = _assign_user_columns(conn, main_selection.requirements, cut_options)
    default_cuts = _choose_default_cuts(requirements, cut_options)
    cuts = resolve_cuts(conn, cut_options, saved, default_cuts)
    is_saved_sample = saved and cuts == load_saved_cuts(conn, saved)
    return RunRequest(selection, cuts, saved if is_saved_sample else None)


def _assign_user_columns(
    conn: Connection, requirements: InputRequirements, cut_options: Mapping[str, Any]
) -> InputRequirements:
    """Tell the user's columns from indicators, which alone need spectra."""
    options = {name: cut_options[name] for name in COLUMN_OPTION_NAMES if name in cut_options}
    return requirements.assign_user_columns(load_user_columns(conn, resolve_cuts(conn, options)))


def _choose_default_cuts(requirements: InputRequirements, cut_options: Mapping[str, Any]) -> Cuts:
    """Require well calibrated spectra that span the range only for ratios (B11 §4.2, §5.1)."""
    if requirements.ratios:
        return Cuts()
    if requirements.whole_spectrum:
        cuts = Cuts(**SPECTRUM_CUTS)
        return replace(cuts, window=Cuts().window) if requirements.indicators else cuts
    if not requirements.indicators:
        return Cuts(spectra=not SPECTRAL_CUT_NAMES.isdisjoint(cut_options))
    cuts = Cuts(max_color=None, max_delta_bv=None)
    has_range = "wave_min" in cut_options or "wave_max" in cut_options
    return cuts if has_range else replace(cuts, wave_min=None, wave_max=None)
