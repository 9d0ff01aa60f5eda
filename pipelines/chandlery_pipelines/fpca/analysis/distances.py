"""The distance models of He, Wang & Huang (2018), Tables 1 and 2.

M1, M2, S1 and S2 correct the peak magnitude for color; M3, M4, S3 and S4 start from the CMAGIC
magnitude. They differ further in how they measure the light curve's shape.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtri

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.analysis.regression import Regression, fit_regression
from chandlery_pipelines.fpca.basis import Template
from chandlery_pipelines.fpca.fitting.colors import CMAGIC_COLOR, SLOPE_SIGMAS
from chandlery_pipelines.fpca.settings import COLOR_CUTS
from chandlery_pipelines.ranking.cosmology import (
    compute_distance_modulus,
    compute_redshift_variance,
)
from chandlery_pipelines.ranking.validation.scoring import ResidualScore, score_residuals

OMEGA_M = 0.3
MIN_SUPERNOVAE = 12

PEAK_MODELS = {"M1": "dm15", "M2": "scores", "S1": "salt_dm15", "S2": "x1"}
CMAGIC_MODELS = {"M3": "dm15", "M4": "scores", "S3": "salt_dm15", "S4": "x1"}
"""Each model's measure of shape, as a field of ``DistanceInput``."""


@dataclass(frozen=True, slots=True)
class DistanceInput:
    """The measurements of one supernova. The shape and the magnitude are those of its B band."""

    name: str
    z_cmb: float
    z_err: float
    m_peak: float
    m_peak_err: float
    color: float
    """B - V at B maximum."""
    dm15: float
    scores: Sequence[float]
    salt_dm15: float
    x1: float
    slope: float | None = None
    """Of the CMAGIC line, as is ``b_bv``."""
    b_bv: float | None = None


@dataclass(frozen=True, slots=True, eq=False)
class DistanceModel:
    model: str
    color_cut: float
    members: Sequence[DistanceInput]
    fit: Regression
    """Coefficients: M, then α or b2, then δ. Residuals: predicted μ minus ``mu_z``."""
    mu_z: Floats
    noise: Floats
    """σ_pec² + σ_m² of each member."""
    wrms: float
    """Of the held-out residuals, with the paper's weights 1 / noise."""
    score: ResidualScore
    """The same residuals, scored as on the leaderboard."""

    def compute_delta_function(self, template: Template) -> tuple[Floats, Floats] | None:
        """Compute δ(q) and its error at ``template.phases``; None without the term Q."""
        if (PEAK_MODELS | CMAGIC_MODELS)[self.model] != "scores":
            return None
        components = template.evaluate_functions(template.phases)[:, 1:]
        variance = np.einsum("qj,jk,qk->q", components, self.fit.cov[2:, 2:], components)
        return components @ self.fit.coefficients[2:], np.sqrt(np.abs(variance))


def fit_distance_models(
    supernovae: Sequence[DistanceInput],
    template: Template,
    color_cuts: Sequence[float] = COLOR_CUTS,
) -> list[DistanceModel]:
    """Fit all models at each color cut that enough supernovae pass.

    At one cut, the peak models share their members, and so do the CMAGIC models.
    """
    ordered = sorted(supernovae, key=lambda supernova: supernova.name)
    models = [
        model
        for color_cut in color_cuts
        for model in _fit_models_at_cut(ordered, template, color_cut)
    ]
    if not models:
        blue_count = sum(supernova.color < max(color_cuts) for supernova in supernovae)
        raise CannotDerive(
            f"the distance models need {MIN_SUPERNOVAE} supernovae with fits in B and V that are "
            f"bluer than the color cut, and there are {blue_count}"
        )
    return models


def _fit_models_at_cut(
    supernovae: Sequence[DistanceInput], template: Template, color_cut: float
) -> Iterator[DistanceModel]:
    blue = [supernova for supernova in supernovae if supernova.color < color_cut]
    for members, models in ((blue, PEAK_MODELS), (_reject_slope_outliers(blue), CMAGIC_MODELS)):
        if len(members) >= MIN_SUPERNOVAE:
            for model in models:
                yield _fit_model(model, color_cut, members, template)


def _reject_slope_outliers(supernovae: Sequence[DistanceInput]) -> list[DistanceInput]:
    """Keep the CMAGIC slopes within 5σ of the median, with σ from the median absolute deviation."""
    supernovae = [supernova for supernova in supernovae if supernova.slope is not None]
    if not supernovae:
        return []
    slopes = _get_column(supernovae, "slope")
    offsets = np.abs(slopes - np.median(slopes))
    is_inlier = offsets <= SLOPE_SIGMAS * np.median(offsets) / ndtri(0.75)
    return [supernova for supernova, is_kept in zip(supernovae, is_inlier, strict=True) if is_kept]


def _fit_model(
    model: str, color_cut: float, members: Sequence[DistanceInput], template: Template
) -> DistanceModel:
    magnitude, color = _get_column(members, "m_peak"), _get_column(members, "color")
    if model in CMAGIC_MODELS:
        slope, b_bv = _get_column(members, "slope"), _get_column(members, "b_bv")
        # ⟨1/γ⟩ includes the held-out member: it involves no distance, and one member has little
        # effect on it.
        color = (magnitude - b_bv) / slope + CMAGIC_COLOR + 1.2 * (1 / slope - np.mean(1 / slope))
        magnitude = b_bv + slope * color
    else:
        color = color - color.mean()

    shape = _get_column(members, (PEAK_MODELS | CMAGIC_MODELS)[model])
    design = np.column_stack([np.ones(len(members)), color, shape - shape.mean(axis=0)])
    penalty = block_diag(0, 0, template.roughness if shape.ndim == 2 else 0)
    z = _get_column(members, "z_cmb")
    mu_z = compute_distance_modulus(z, OMEGA_M)
    noise = compute_redshift_variance(z, z_err=_get_column(members, "z_err"))
    noise = noise + _get_column(members, "m_peak_err") ** 2

    fit = fit_regression(design, magnitude - mu_z, noise, penalty)
    wrms = float(np.sqrt(np.average(fit.held_out**2, weights=1 / noise)))
    score = score_residuals(fit.held_out, noise)
    return DistanceModel(model, color_cut, members, fit, mu_z, noise, wrms, score)


def _get_column(supernovae: Sequence[DistanceInput], field: str) -> Floats:
    return np.array([getattr(supernova, field) for supernova in supernovae], dtype=float)
