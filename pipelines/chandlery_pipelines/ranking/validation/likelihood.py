"""Compiled maximum-likelihood scores of held-out residuals (B11 §2.4, appendices A and B).

Every supernova has a variance v = σ²(mB) + σ_pec² that no model can remove. A NaN residual is
missing, and an infinite one, from a failed fit, makes the scores NaN.
"""

from math import sqrt

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.jit.compiler import compile_kernel, inline_kernel
from chandlery_pipelines.jit.lanes import (
    Lanes,
    Pointer,
    broadcast,
    clamp_min,
    get_pointer,
    is_any_set,
    select,
)

SINGLE_SCORE_NAMES = ("n", "wrms", "wrms_err", "sigma_pred", "sigma_pred_err")
PAIRED_SCORE_NAMES = ("rho", "delta", "delta_err")

_TOLERANCE = 1e-4
"""The length of the last step, in standard errors."""
_MAX_ITERATIONS = 60
_EPSILON = 1e-30


@inline_kernel
def _maximize_likelihood(
    residuals: Pointer,
    other_residuals: Pointer,
    noise: Floats,
    is_paired: bool,
    previous_tau: Lanes,
    previous_kappa: Lanes,
) -> tuple[Lanes, ...]:
    """Fit residual = κ d + e, where d = other - residual and e has variance 1/w = v + τ.

    Unless ``is_paired``, κ = 0. The previous τ and κ are the initial guess, unless they are NaN.
    Returns τ, κ, the information on (τ, τ), (κ, κ) and (τ, κ), and the sums of 1, w, w e² and d².
    The name of each sum spells its summand: ``w2ee`` is Σ w² e².
    """
    has_guess = abs(previous_tau + previous_kappa) < np.inf
    tau, kappa = select(has_guess, previous_tau, 0.02), select(has_guess, previous_kappa, 0.0)
    for _ in range(_MAX_ITERATIONS):
        count = w1 = w2 = w3 = w1ee = w2ee = w3ee = dd = w1ed = w2ed = broadcast(0.0)
        w1dd = broadcast(_EPSILON)
        for i in range(len(noise)):
            present = residuals[i] == residuals[i]
            one_if_present, e = select(present, 1.0, 0.0), select(present, residuals[i], 0.0)
            w = one_if_present / (noise[i] + tau)
            if is_paired:
                d = select(present, other_residuals[i] - e, 0.0)
                e -= kappa * d
                dd, w1dd = dd + d * d, w1dd + w * d * d
                w1ed, w2ed = w1ed + w * d * e, w2ed + w * d * (w * e)
            ww, wee = w * w, w * e * e
            count, w1, w2, w3 = count + one_if_present, w1 + w, w2 + ww, w3 + ww * w
            w1ee, w2ee, w3ee = w1ee + wee, w2ee + w * wee, w3ee + ww * wee
        # Newton's method on the Fisher-scoring step, which is nearly linear in τ.
        fisher_step = (w2ee - w1) / w2
        step_slope = clamp_min((2.0 * (w3ee - fisher_step * w3) - w2) / w2, 0.25)
        next_tau, next_kappa = clamp_min(tau + fisher_step / step_slope, 0.0), kappa + w1ed / w1dd
        squared_length = 0.5 * w2 * (next_tau - tau) * (next_tau - tau) + w1ed * w1ed / w1dd
        is_active = squared_length > _TOLERANCE * _TOLERANCE
        if not is_any_set(is_active):
            break
        tau, kappa = select(is_active, next_tau, tau), select(is_active, next_kappa, kappa)

    # On the boundary the observed information is invalid and may be negative: use the expected one.
    observed_info = w3ee - 0.5 * w2
    is_interior = (next_tau > 0.0) & (observed_info * w1dd > w2ed * w2ed)
    tau_info = select(is_interior, observed_info, 0.5 * w2)
    cross_info = select(is_interior, w2ed, 0.0)
    return next_tau, next_kappa, tau_info, w1dd, cross_info, count, w1, w1ee, dd


@inline_kernel
def _compute_sqrt_derivative(variance: Lanes, variance_err: Lanes) -> Lanes:
    """Return dσ/dσ², capped so that the error of σ = 0 is its upper limit and not infinite."""
    return 1.0 / sqrt(clamp_min(4.0 * variance, variance_err))


@compile_kernel(error_model="numpy")
def fill_single_scores(residuals: Floats, noise: Floats, chain_length: int, scores: Floats) -> None:
    """Fill ``scores`` (sets, 5, lanes) from ``residuals`` (sets, n, lanes): eqs. 8, 23 and 29.

    Within each ``chain_length`` consecutive sets, a set starts from the solution of the previous.
    """
    tau = broadcast(np.nan)
    for index in range(len(residuals)):
        tau = tau if index % chain_length else broadcast(np.nan)
        values = get_pointer(residuals) + index * len(noise)
        output = get_pointer(scores) + index * len(SINGLE_SCORE_NAMES)
        tau, _, tau_info, _, _, count, weight_sum, square_sum, _ = _maximize_likelihood(
            values, values, noise, False, tau, broadcast(0.0)
        )
        wrms, tau_err = sqrt(square_sum / weight_sum), 1.0 / sqrt(tau_info)
        output[0] = count
        output[1] = select(wrms < np.inf, wrms, np.nan)
        output[2] = sqrt(0.5 * count) / (weight_sum * output[1])
        output[3] = sqrt(tau)
        output[4] = select(wrms < np.inf, tau_err * _compute_sqrt_derivative(tau, tau_err), np.nan)


@compile_kernel(error_model="numpy")
def fill_paired_scores(
    residuals: Floats, standard: Floats, noise: Floats, chain_length: int, scores: Floats
) -> None:
    """Fill ``scores`` (sets, 3, lanes) by eqs. 24 to 28. The sets of ``standard`` are cycled.

    The noise v is common to both models, so it cancels in their difference d, whose variance D
    is its mean square. Conditional on d, the standard model's residual has mean κd and variance
    v + τ. This factorizes the likelihood, and the boundary |ρ| = 1 becomes τ = 0.
    """
    tau = kappa = broadcast(np.nan)
    for index in range(len(residuals)):
        tau = tau if index % chain_length else broadcast(np.nan)
        model_values = get_pointer(residuals) + index * len(noise)
        standard_values = get_pointer(standard) + index % len(standard) * len(noise)
        output = get_pointer(scores) + index * len(PAIRED_SCORE_NAMES)
        tau, kappa, tau_info, kappa_info, cross_info, count, _, _, square_sum = (
            _maximize_likelihood(standard_values, model_values, noise, True, tau, kappa)
        )
        d_variance, model_kappa = square_sum / count, 1.0 + kappa
        model_variance = tau + model_kappa * model_kappa * d_variance
        standard_variance = tau + kappa * kappa * d_variance
        rho = (tau + kappa * model_kappa * d_variance) / sqrt(model_variance * standard_variance)

        # Propagate the errors through the partial derivatives of Δ in τ, κ and ln D.
        determinant = tau_info * kappa_info - cross_info * cross_info
        tau_err = sqrt(kappa_info / determinant)
        model_slope = _compute_sqrt_derivative(model_variance, tau_err)
        standard_slope = _compute_sqrt_derivative(standard_variance, tau_err)
        partial_tau = model_slope - standard_slope
        partial_kappa = 2.0 * d_variance * (model_kappa * model_slope - kappa * standard_slope)
        partial_log_d = (
            model_kappa * model_kappa * model_slope - kappa * kappa * standard_slope
        ) * d_variance
        quadratic_form = (
            partial_tau * (partial_tau * kappa_info - 2.0 * partial_kappa * cross_info)
            + partial_kappa * partial_kappa * tau_info
        )
        output[0] = select(d_variance == 0.0, 1.0, select(abs(rho) > 1.0, rho / abs(rho), rho))
        output[1] = sqrt(model_variance) - sqrt(standard_variance)
        output[2] = sqrt(quadratic_form / determinant + 2.0 * partial_log_d * partial_log_d / count)
