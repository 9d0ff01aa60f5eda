"""The fit of a given set of points from given initial parameters, with errors and residuals."""

from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Ints
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.curve import LightCurve
from chandlery_pipelines.lightcurves.salt.kernels import (
    build_normal_equations,
    compute_fluxes,
    compute_relative_variance,
)
from chandlery_pipelines.lightcurves.salt.minimizer import minimize_chi2
from chandlery_pipelines.lightcurves.salt.projection import Projection

_MAX_SELECTIONS = 6
_PHASE_MARGIN = 0.5  # days: larger than the usual shift of t0 from one night's points


@dataclass(frozen=True, slots=True, eq=False)
class FitSolution:
    theta: Floats
    """t0 in rest-frame days, ln x0, x1 and c."""
    covariance: Floats
    chi2: float
    """Of the used points alone, without any prior."""
    used: Bools
    rejected: Bools
    """The points that are in the phase range but excluded."""
    residuals: Floats
    """Each used or rejected point's residual from the fit without it, in σ; zero for the rest."""

    @property
    def ndof(self) -> int:
        return max(int(self.used.sum()) - 4, 0)


@dataclass(frozen=True, slots=True, eq=False)
class FitProblem:
    model: Projection
    curve: LightCurve
    time: Floats
    """Each point's time in rest-frame days."""
    phases: tuple[float, float]
    """Only points between these phases are fitted."""
    prior: Floats
    """The inverse variances of a Gaussian prior that is centred on theta = 0."""
    tolerance: float
    """The fit ends when the next step is less than this many standard errors."""
    loss_scale: float = np.inf
    """The scale in σ of the Cauchy loss that `solve` minimizes. Infinity gives least squares."""

    def solve(self, theta: Floats, excluded: Bools) -> tuple[Floats, Bools]:
        """Optimize ``theta``, and return it with the mask of used points, which depends on t0.

        A point at an end of the phase range can shift t0 enough to change its own selection. It is
        used only if it is in range both with and without it, so the initial guess has no effect.
        """
        curve, theta = self.curve, theta.copy()
        points = curve.band, self.time, curve.flux, curve.flux_err
        in_range = self._select_in_range(theta, _PHASE_MARGIN) & ~excluded
        for iteration in range(_MAX_SELECTIONS):
            used = in_range
            if not minimize_chi2(
                self.model, *points, used, self.prior, self.loss_scale, self.tolerance, theta
            ):
                raise CannotDerive(
                    "the fit does not converge: the points do not look like a Type Ia"
                )
            in_range = self._select_in_range(theta) & ~excluded
            if iteration >= _MAX_SELECTIONS // 2:
                in_range &= used  # stops the selection from oscillating
            if np.array_equal(in_range, used):
                break
        return theta, used

    def _select_in_range(self, theta: Floats, margin: float = 0.0) -> Bools:
        phase = self.time - theta[0]
        return (phase > self.phases[0] + margin) & (phase < self.phases[1] - margin)

    def compute_pulls(self, theta: Floats) -> Floats:
        """Compute each point's residual from ``theta`` over its total standard error."""
        predicted = self._predict_fluxes(theta)
        variance, correlated_error = self._compute_errors(theta, predicted)
        return (self.curve.flux - predicted[:, 0]) / np.sqrt(variance + correlated_error**2)

    def build_solution(self, theta: Floats, used: Bools, excluded: Bools) -> FitSolution:
        """Compute χ², and the errors from its Hessian, as Minuit does.

        The Fisher matrix omits the Hessian's residual term, and so misestimates the error of t0 by
        over 5% in a fifth of real fits. It is the fallback only at a kink in χ².
        """
        curve, predicted = self.curve, self._predict_fluxes(theta)
        variance, correlated_error = self._compute_errors(theta, predicted)
        data = curve.flux, curve.band, used / variance, correlated_error
        sums = build_normal_equations(predicted, *data)
        fisher = sums[1:, 1:] + np.diag(self.prior)
        offsets = 0.01 / np.sqrt(fisher.diagonal())
        offset_sums = [
            build_normal_equations(self._predict_fluxes(offset_theta), *data)[0]
            for offset_theta in theta + np.diag(offsets)
        ]
        curvature = (sums[0] - offset_sums)[:, 1:] / offsets[:, None]
        curvature = (curvature + curvature.T) / 2 + np.diag(self.prior)
        covariance = _invert_fisher(fisher)
        rejected = excluded & self._select_in_range(theta)
        residuals = _studentize_residuals(
            predicted, covariance, curve.flux, curve.band, variance, correlated_error, used
        )
        if (
            np.isfinite(curvature).all()
            and np.linalg.eigvals(covariance @ curvature).real.min() > 0.1
        ):
            covariance = _invert_fisher(curvature)
        residuals[~(used | rejected)] = 0.0
        return FitSolution(theta, covariance, float(sums[0, 0]), used, rejected, residuals)

    def estimate_rejection_shifts(self, solution: FitSolution) -> Floats:
        """Estimate the rms change of theta if the rejected points were corrected and restored."""
        if not solution.rejected.any():
            return np.zeros(4)
        curve, predicted = self.curve, self._predict_fluxes(solution.theta)
        variance, correlated_error = self._compute_errors(solution.theta, predicted)
        # A mistyped magnitude scales the point's error along with its flux.
        flux_ratio = np.where(solution.rejected & curve.detected, predicted[:, 0] / curve.flux, 1)
        variance += curve.flux_err**2 * (flux_ratio**2 - 1)

        def compute_variances(points: Bools) -> Floats:
            data = curve.flux, curve.band, points / variance, correlated_error
            return np.linalg.pinv(build_normal_equations(predicted, *data)[1:, 1:]).diagonal()

        restored = solution.used | solution.rejected
        return np.sqrt(np.abs(compute_variances(solution.used) - compute_variances(restored)))

    def _predict_fluxes(self, theta: Floats) -> Floats:
        return compute_fluxes(self.model, self.curve.band, self.time, theta)

    def _compute_errors(self, theta: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        """Compute each point's independent variance, and the error that its band shares."""
        curve, model_flux = self.curve, predicted[:, 0]
        relative_variance = compute_relative_variance(self.model, curve.band, self.time, theta)
        return (
            curve.flux_err**2 + relative_variance * model_flux**2,
            self.model.dispersion[curve.band] * model_flux,
        )


def _studentize_residuals(
    predicted: Floats,
    covariance: Floats,
    flux: Floats,
    band: Ints,
    variance: Floats,
    correlated_error: Floats,
    used: Bools,
) -> Floats:
    """Compute each point's residual from the linearized fit of the other used points, in σ."""
    # Remove each band's estimated offset from the residuals and from the derivatives.
    offset_design = (band[:, None] == np.arange(band.max() + 1)) * correlated_error[:, None]
    weighted_design = offset_design.T * (used / variance)
    offset_variance = 1 / (1 + weighted_design @ correlated_error)
    columns = np.column_stack((flux - predicted[:, 0], predicted[:, 1:]))
    columns -= (offset_design * offset_variance) @ (weighted_design @ columns)
    fitted_variance = ((columns[:, 1:] @ covariance) * columns[:, 1:]).sum(axis=1)
    fitted_variance += offset_variance[band] * correlated_error**2
    residual_variance = variance + np.where(used, -fitted_variance, fitted_variance)
    # A point that alone determines a parameter has zero residual, and cannot be tested.
    is_testable = residual_variance > 1e-3 * variance
    return columns[:, 0] / np.sqrt(np.where(is_testable, residual_variance, np.inf))


def _invert_fisher(matrix: Floats) -> Floats:
    try:
        inverse: Floats = np.linalg.inv(matrix).astype(np.float64, copy=False)
    except np.linalg.LinAlgError:
        inverse = np.full((4, 4), np.nan)
    # The variance inflation factor: 1 for an uncorrelated parameter, and larger otherwise.
    inflation = inverse.diagonal() * matrix.diagonal()
    if not (inflation.min() > 0.5 and inflation.max() < 1e9):
        raise CannotDerive("the points do not fix the time, brightness, width and color")
    return inverse
