"""Compiled Gauss-Newton minimization of a light curve's χ², with the model covariance.

As in snfit and sncosmo, the covariance is fixed while χ² is minimized and is then updated, until
both converge. A covariance that varied freely would favor parameters with large model errors.
"""

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Ints
from chandlery_pipelines.jit.algebra import (
    compute_dot,
    factorize_cholesky,
    substitute_backward,
    substitute_forward,
)
from chandlery_pipelines.jit.compiler import compile_kernel
from chandlery_pipelines.lightcurves.salt.kernels import (
    build_normal_equations,
    compute_fluxes,
    compute_relative_variance,
)
from chandlery_pipelines.lightcurves.salt.projection import Projection

_MAX_STEP = (4.0, 1.0, 1.5, 0.5)
_PARAMETER_LIMITS = (np.inf, 200.0, 15.0, 4.0)  # a fit that exceeds these has diverged
_MAX_ITERATIONS = 100


@compile_kernel(error_model="numpy")
def minimize_chi2(
    model: Projection,
    band: Ints,
    time: Floats,
    flux: Floats,
    flux_err: Floats,
    used: Bools,
    prior: Floats,
    loss_scale: float,
    tolerance: float,
    theta: Floats,
) -> bool:
    """Optimize ``theta`` in place, and return whether it converged.

    The parameters are as in `FitProblem`.
    """
    weight, correlated_error = np.zeros(flux.size), np.zeros(flux.size)
    negative_gradient, step, last_step = np.zeros(4), np.zeros(4), np.zeros(4)
    fisher, damping = np.zeros((4, 4)), 1.0
    for _ in range(_MAX_ITERATIONS):
        predicted = compute_fluxes(model, band, time, theta)
        relative_variance = compute_relative_variance(model, band, time, theta)
        for i in range(flux.size):
            correlated_error[i] = model.dispersion[band[i]] * predicted[i, 0]
            variance = flux_err[i] ** 2 + relative_variance[i] * predicted[i, 0] ** 2
            weight[i] = used[i] / (variance + ((flux[i] - predicted[i, 0]) / loss_scale) ** 2)
        sums = build_normal_equations(predicted, flux, band, weight, correlated_error)
        for j in range(4):
            step[j] = negative_gradient[j] = sums[0, j + 1] - prior[j] * theta[j]
            for k in range(4):
                fisher[j, k] = sums[j + 1, k + 1]
            fisher[j, j] += prior[j]
        factorize_cholesky(fisher, 0, 4)
        squared_step_sigmas = substitute_forward(fisher, step, 0, 4)
        substitute_backward(fisher, step, 0, 4)

        # Damp the steps if they oscillate, across a kink in χ² or with the covariance.
        is_oscillating = compute_dot(last_step, negative_gradient) < 0
        damping = damping / 2 if is_oscillating else min(1.5 * damping, 1.0)
        step_excess = 1.0
        for j in range(4):
            step_excess = max(step_excess, abs(step[j]) / _MAX_STEP[j])
        for j in range(4):
            last_step[j] = damping * step[j] / step_excess
            theta[j] += last_step[j]
            if not abs(theta[j]) < _PARAMETER_LIMITS[j]:  # NaN if `fisher` is singular
                return False
        if squared_step_sigmas < tolerance**2 or damping < 1e-3:
            return True
    return False
