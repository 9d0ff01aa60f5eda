"""A light-curve fit with 100 bootstrap draws against a loop over SciPy, and the time to train."""

import numpy as np
from scipy.interpolate import BSpline
from scipy.optimize import LinearConstraint, minimize

from benchmarks.harness import measure_best_time, report_duration, report_speedup
from chandlery_pipelines.fpca.fitting.band_fit import (
    compute_error_inflation,
    draw_bootstrap_samples,
    fit_band,
    solve_band,
)
from chandlery_pipelines.fpca.training.train import train_basis
from tests.fpca.synthetic import draw_curve

CURVE_COUNT = 12
POINT_COUNT = 20
"""About the median of the real light curves, in each band."""


def fit_with_scipy(template, evaluate_functions, points, prior_mean, start):
    """Fit in the paper's two steps: generalized least squares, then constrained scores."""
    day, mag, weight = points.T

    def compute_peak_chi2(peak):
        values = evaluate_functions(day - peak[0])
        cov = np.diag(1 / weight) + values[:, 1:] @ template.score_cov @ values[:, 1:].T
        residual = mag - peak[1] - values @ np.append(1, prior_mean)
        return residual @ np.linalg.solve(cov, residual)

    # SLSQP's first step is long, and occasionally converges to a worse local minimum.
    peak = minimize(compute_peak_chi2, start[:2], method="L-BFGS-B").x
    values = evaluate_functions(day - peak[0])

    def compute_score_chi2(scores):
        residual, offset = mag - peak[1] - values @ np.append(1, scores), scores - prior_mean
        return weight @ residual**2 + offset @ template.score_precision @ offset

    constraints = LinearConstraint(
        template.shape_constraints[:, 1:], lb=-template.shape_constraints[:, 0]
    )
    scores = minimize(
        compute_score_chi2, start[2:], method="SLSQP", constraints=constraints, tol=1e-8
    ).x
    return np.append(peak, scores)


def bootstrap_with_scipy(curve, template, solution):
    """Fit with errors, reusing the point selection of ``solution`` and the same random draws."""
    splines = BSpline(template.space.splines.t, template.coefficients, 3)

    def evaluate_functions(phase):
        clipped_phase = phase.clip(-10, 50)
        return splines(clipped_phase) + (phase - clipped_phase)[:, None] * splines(clipped_phase, 1)

    points = np.column_stack(
        [curve.compute_phase(curve.t0), curve.mag, 1 / (curve.mag_err**2 + template.scatter**2)]
    )[solution.used]
    start = [0, curve.mag.min(), *template.score_mean]
    fit = fit_with_scipy(template, evaluate_functions, points, template.score_mean, start)
    samples = zip(
        *draw_bootstrap_samples(curve, template, solution, draws=100, seed=0), strict=True
    )
    draws = [
        fit_with_scipy(template, evaluate_functions, *sample, [0, *fit[1:]]) for sample in samples
    ]
    scale = np.array([1 + curve.z_helio, 1, 1, 1, 1, 1])
    return fit * scale + [curve.t0, 0, 0, 0, 0, 0], np.std(draws, axis=0, ddof=1) * scale


def main():
    rng = np.random.default_rng(0)
    survey = [
        draw_curve(rng, f"sn{i}", band, POINT_COUNT)[0] for i in range(350) for band in "BVRI"
    ]
    train_basis(survey[:160])  # Loads the compiled kernels.
    seconds, basis = measure_best_time(lambda: train_basis(survey), repeats=1)
    report_duration("Training four bands on 350 light curves each", seconds)

    template, curves = basis.templates["B"], survey[: 4 * CURVE_COUNT : 4]
    solutions = [solve_band(curve, template) for curve in curves]
    chandlery_seconds, fits = measure_best_time(
        lambda: [fit_band(curve, template) for curve in curves], repeats=10
    )
    scipy_seconds, references = measure_best_time(
        lambda: [
            bootstrap_with_scipy(curve, template, solution)
            for curve, solution in zip(curves, solutions, strict=True)
        ],
        repeats=1,
    )
    for fit, (parameters, errors) in zip(fits, references, strict=True):
        assert np.all(np.abs([fit.t_peak, fit.m_peak, *fit.scores] - parameters) < 0.02 * errors)
        assert np.allclose(
            fit.errors, errors * np.sqrt(compute_error_inflation(fit.chi2, fit.ndof)), rtol=0.02
        )
    report_speedup(
        "FPCA fit with 100 bootstrap draws",
        chandlery_seconds / CURVE_COUNT,
        "a loop over scipy.optimize.minimize",
        scipy_seconds / CURVE_COUNT,
        target=50,
    )


if __name__ == "__main__":
    main()
