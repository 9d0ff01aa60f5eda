"""The inputs that a set of models requires, beyond redshifts and SALT fits."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from chandlery_pipelines.ranking.models import MASS_STEP, parse_model

FPCA_COLUMNS = {
    column + suffix: (band, column)
    for band, suffix in (("B", ""), ("V", "_v"), ("R", "_r"), ("I", "_i"))
    for column in ("dm15", "score1", "score2", "score3", "score4")
}
"""Each predictor's band and column in ``survey.fpca_fit``."""

SURVEY_COLUMNS = dict.fromkeys(
    ("host_log_mass", "z_cmb", "z_helio", "z_err", "ra", "dec", "mw_ebv", "v_pec"), "supernova"
) | dict.fromkeys(
    ("t0", "t0_err", "mb_err", "x1_err", "c_err", "chi2", "ndof", "reduced_chi2", "n_outliers"),
    "salt_fit",
)
"""The view of each numeric column that is a predictor. mB is the quantity that models correct."""


@dataclass(frozen=True, slots=True)
class InputRequirements:
    ratios: bool
    whole_spectrum: bool
    all_indicators: bool
    named_indicators: tuple[str, ...]
    fpca_columns: tuple[str, ...]
    shape: bool
    survey_columns: tuple[str, ...]
    mass_step: bool
    user_columns: tuple[str, ...] = ()

    @classmethod
    def from_models(cls, names: Iterable[str]) -> Self:
        models = [parse_model(name) for name in names]
        columns = sorted({column for model in models for column in model.columns})
        return cls(
            ratios=any(model.needs_spectra for model in models),
            whole_spectrum=any(model.has_spectrum_term for model in models),
            all_indicators=any(model.scans_indicators for model in models),
            named_indicators=tuple(
                name for name in columns if name not in FPCA_COLUMNS | SURVEY_COLUMNS
            ),
            fpca_columns=tuple(name for name in columns if name in FPCA_COLUMNS),
            shape=any(model.needs_shape for model in models),
            survey_columns=tuple(name for name in columns if name in SURVEY_COLUMNS),
            mass_step=any(MASS_STEP in model.terms for model in models),
        )

    def assign_user_columns(self, available: Collection[str]) -> Self:
        """Take each predictor from the user's columns, if it is among those ``available``."""
        groups = ("named_indicators", "fpca_columns", "survey_columns")
        names = {group: getattr(self, group) for group in groups}
        remaining: dict[str, Any] = {
            group: tuple(name for name in names[group] if name not in available) for group in groups
        }
        assigned = tuple(name for group in groups for name in names[group] if name in available)
        return replace(self, **remaining, user_columns=assigned)

    @property
    def binned_spectra(self) -> bool:
        return self.ratios or self.whole_spectrum

    @property
    def single_age(self) -> bool:
        """Whether a predictor is a mean over the age window, which must then be narrow."""
        return self.ratios or self.indicators

    @property
    def indicators(self) -> bool:
        return self.all_indicators or bool(self.named_indicators)

    @property
    def fpca(self) -> bool:
        return self.shape or bool(self.fpca_columns)
