"""Train a basis on light curves, or estimate the score prior of published functions."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.basis import N_SCORES, Basis, Template
from chandlery_pipelines.fpca.curves import BandCurve
from chandlery_pipelines.fpca.fitting.band_fit import BandSolution, solve_band
from chandlery_pipelines.fpca.settings import BANDS, MIN_CURVES, BasisKind
from chandlery_pipelines.fpca.splines import (
    PHASE_MAX,
    PHASE_MIN,
    TAIL_START,
    build_spline_space,
)
from chandlery_pipelines.fpca.training.low_rank import (
    INITIAL_PENALTIES,
    Penalties,
    choose_penalties,
    fit_functions,
    normalize_components,
)
from chandlery_pipelines.fpca.training.moments import (
    AlignedCurve,
    compute_score_moments,
    compute_second_moments,
    estimate_prior,
)

MAX_CURVES = 1000
"""Per band. More would slow the training without changing four smooth functions."""
MIN_ALIGNED = 10
"""The minimum number of training light curves whose peak can be fitted."""
MIN_TRAINING_POINTS = 8
MAX_REDUCED_CHI2 = 4.0
FOLDS = 4
INITIAL_SCATTER = 0.03


def is_well_sampled(curve: BandCurve) -> bool:
    """Check that ``curve`` samples the rise, the peak and the decline, as training requires."""
    phase = curve.compute_phase(curve.t0)
    phase = phase[(phase >= PHASE_MIN) & (phase <= PHASE_MAX)]
    return bool(len(phase) >= MIN_TRAINING_POINTS and phase.min() < 0 and phase.max() > 15)


def train_basis(
    curves: Sequence[BandCurve], kind: BasisKind = BasisKind.SPECIFIC, thread_count: int = 1
) -> Basis:
    """Train a basis. It does not depend on the order of ``curves`` or on ``thread_count``.

    A band with too few light curves is omitted, except for B, which raises ``CannotDerive``.
    """
    curves_by_band = _select_training_curves(curves)
    if kind is BasisKind.VAGUE:
        shared_template = _train_template(
            [curve for band in BANDS for curve in curves_by_band[band]]
        )
        return Basis(kind, dict.fromkeys(BANDS, shared_template))
    with ThreadPoolExecutor(thread_count) as executor:
        futures = {band: executor.submit(_train_template, curves_by_band[band]) for band in BANDS}
    templates = {"B": futures["B"].result()}
    for band in BANDS[1:]:
        with suppress(CannotDerive):
            templates[band] = futures[band].result()
    return Basis(kind, templates)


def estimate_basis_priors(published: Basis, curves: Sequence[BandCurve]) -> Basis:
    """Keep the functions of ``published``, and estimate the prior and scatter from ``curves``."""
    curves_by_band = _select_training_curves(curves)
    if published.kind is BasisKind.VAGUE:
        pooled = [curve for band in BANDS for curve in curves_by_band[band]]
        return Basis(
            BasisKind.VAGUE,
            dict.fromkeys(BANDS, _estimate_template_prior(published.templates["B"], pooled)),
        )
    templates = {
        band: _estimate_template_prior(template, curves_by_band[band])
        for band, template in published.templates.items()
    }
    return Basis(BasisKind.SPECIFIC, templates)


def _select_training_curves(curves: Sequence[BandCurve]) -> Mapping[str, list[BandCurve]]:
    ordered = sorted(
        filter(is_well_sampled, curves),
        key=lambda curve: (-len(curve.mjd), curve.name, curve.t0, sorted(curve.mag)),
    )
    return {band: [curve for curve in ordered if curve.band == band][:MAX_CURVES] for band in BANDS}


def _estimate_template_prior(template: Template, curves: Sequence[BandCurve]) -> Template:
    space = template.space
    functions = space.peak_basis.T @ space.overlap @ template.coefficients
    for _ in range(3):
        aligned, scatter = _align_on_template(curves, template)
        moments = compute_score_moments(compute_second_moments(aligned, space, scatter), functions)
        mean, cov = estimate_prior(moments)
        template = replace(
            template, score_mean=mean, score_cov=cov, scatter=scatter, n_curves=len(aligned)
        )
    return template


def _train_template(curves: Sequence[BandCurve]) -> Template:
    _require_curve_count(len(curves))
    cubic_aligned = list(filter(None, map(_align_on_cubic, curves)))
    initial_template = _fit_template(cubic_aligned, INITIAL_SCATTER, INITIAL_PENALTIES)

    aligned, scatter = _align_on_template(curves, initial_template)
    _require_curve_count(len(aligned), MIN_ALIGNED)
    _, supernova_indices = np.unique(
        np.array([curve.name for curve in aligned]), return_inverse=True
    )
    penalties = choose_penalties(
        compute_second_moments(aligned, initial_template.space, scatter), supernova_indices % FOLDS
    )
    refined_template = _fit_template(aligned, scatter, penalties)
    return _fit_template(*_align_on_template(curves, refined_template), penalties)


def _require_curve_count(curve_count: int, min_count: int = MIN_CURVES) -> None:
    if curve_count < min_count:
        raise CannotDerive(
            f"training needs {min_count} light curves that are well sampled from before the peak "
            f"to the decline, and there are {curve_count}"
        )


def _fit_template(
    aligned: Sequence[AlignedCurve], scatter: float, penalties: Penalties
) -> Template:
    """Fit a template to curves whose peak times are fixed."""
    _require_curve_count(len(aligned), MIN_ALIGNED)
    space = build_spline_space(PHASE_MAX)
    moments = compute_second_moments(aligned, space, scatter)
    functions = normalize_components(fit_functions(moments, penalties, None, 25))

    # Center the scores, and rotate to uncorrelated components in order of decreasing variance.
    mean, cov = estimate_prior(compute_score_moments(moments, functions))
    variances, rotation = np.linalg.eigh(cov)
    functions = np.column_stack(
        [functions @ np.append(1, mean), functions[:, 1:] @ rotation[:, ::-1]]
    )
    coefficients = space.peak_basis @ functions
    coefficients[:, 1:] *= _choose_signs(space.splines([TAIL_START, 15.0]) @ coefficients[:, 1:])
    return Template(
        coefficients,
        np.zeros(N_SCORES),
        np.diag(variances[::-1]),
        scatter,
        n_curves=len(aligned),
        roughness_penalty=float(penalties.roughness),
        nuclear_penalty=float(penalties.nuclear),
    )


def _choose_signs(at_tail_and_day_15: Floats) -> Floats:
    """Choose signs so that score 1 increases the decline at the tail, and the others at day 15."""
    at_tail, at_day_15 = at_tail_and_day_15
    return np.where(np.append(at_tail[0], at_day_15[1:]) < 0, -1.0, 1.0)


def _align_on_cubic(curve: BandCurve) -> AlignedCurve | None:
    """Align on the minimum of a local cubic, which needs no template. None without a minimum."""
    order = np.lexsort((curve.mag_err, curve.mag, curve.mjd))
    phase, mag, mag_err = (
        curve.compute_phase(curve.t0)[order],
        curve.mag[order],
        curve.mag_err[order],
    )
    is_near_peak = (phase > PHASE_MIN - 2) & (phase < 12)
    if len(np.unique(phase[is_near_peak].round())) < 4:
        return None
    weight = 1 / np.hypot(mag_err[is_near_peak], INITIAL_SCATTER)
    cubic = np.polyfit(phase[is_near_peak], mag[is_near_peak], 3, w=weight)
    trial_phases = np.linspace(
        max(phase[is_near_peak][0], -6), min(phase[is_near_peak][-1], 6), 121
    )
    peak_index = np.argmin(np.polyval(cubic, trial_phases))
    if peak_index in (0, len(trial_phases) - 1):
        return None
    phase = phase - trial_phases[peak_index]
    is_in_range = (phase >= PHASE_MIN) & (phase <= PHASE_MAX)
    return AlignedCurve(curve.name, phase[is_in_range], mag[is_in_range], mag_err[is_in_range])


def _align_on_template(
    curves: Sequence[BandCurve], template: Template
) -> tuple[list[AlignedCurve], float]:
    """Align the well-fitted curves on their fitted peaks, and estimate the residual scatter."""
    fits: list[tuple[BandCurve, BandSolution]] = []
    for curve in curves:
        with suppress(CannotDerive):
            fits.append((curve, solve_band(curve, template)))
    if not fits:
        return [], template.scatter
    reduced_chi2 = np.array([fit.chi2 / (len(fit.used) - 2) for _, fit in fits])
    # The limit scales with the median χ² if that exceeds 1, as it does for an early template.
    chi2_limit = MAX_REDUCED_CHI2 * max(1.0, float(np.median(reduced_chi2)))

    aligned, residuals, ndof = [], [], 0.0
    for (curve, fit), chi2 in zip(fits, reduced_chi2, strict=True):
        if chi2 <= chi2_limit:
            phase, mag = curve.compute_phase(fit.t_peak)[fit.used], curve.mag[fit.used]
            aligned.append(AlignedCurve(curve.name, phase, mag, curve.mag_err[fit.used], fit.slope))
            residuals.append(mag - fit.model)
            offset = fit.scores - template.score_mean
            ndof += max(len(phase) - 2 - float(offset @ template.score_precision @ offset), 1.0)
    errors = np.concatenate([curve.mag_err for curve in aligned])
    return aligned, _estimate_scatter(np.concatenate(residuals), errors, ndof)


def _estimate_scatter(residuals: Floats, errors: Floats, ndof: float) -> float:
    """Solve for the scatter that, added in quadrature to ``errors``, makes χ² equal ``ndof``."""

    def compute_chi2_excess(scatter: float) -> float:
        return np.sum(residuals**2 / (errors**2 + scatter**2)) - ndof

    return (
        brentq(compute_chi2_excess, 0, np.sqrt(residuals @ residuals / ndof))
        if compute_chi2_excess(0) > 0
        else 0.0
    )
