"""Ridge regression whose prior width and intrinsic scatter maximize the restricted likelihood.

The model is y = X b + S w + e, with w ~ N(0, A²) and e ~ N(0, ``variance`` + σ_int²). It equals a
Gaussian process with the kernel A² s·s′, but is solved in the q + k dimensions of (b, w), so its
cost is linear in the number of supernovae. The optimizer is the average-information algorithm of
Gilmour, Thompson & Cullis (1995).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dpotrf, dtrtri

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import ChandleryError

_INITIAL_VARIANCES = (0.05**2, 0.1**2)
"""In mag²: the mean variance of S w, and σ_int². No fit starts from another's result, so nothing
leaks from a held-out fold."""
_MIN_SIGNAL_VARIANCE = 1e-9
"""In mag². The gradient divides by A², so A = 0 is fitted separately."""
_TOLERANCE = 1e-3
"""The length of the last step, in standard errors."""
_MAX_ITERATIONS = 100
_ONE_SIDED_95_PERCENT_DEVIANCE = 1.645**2
_BISECTION_COUNT = 12


@dataclass(frozen=True, slots=True, eq=False)
class RidgeFit:
    prior_variance: float
    """A²."""
    intrinsic_variance: float
    deviance: float
    """-2 ln of the restricted likelihood, up to a constant that depends only on n and q."""
    coefficients: Floats
    """(q + k,): b, then w."""
    covariance_root: Floats
    """R, such that the posterior covariance of ``coefficients`` is RᵀR."""
    gradient: Floats
    """Of the log-likelihood, with respect to (A², σ_int²)."""
    information: Floats


class RidgeProblem:
    """``design`` X is (n, q), ``features`` S is (n, k); ``target`` and ``variance`` are (n,)."""

    def __init__(self, design: Floats, features: Floats, target: Floats, variance: Floats) -> None:
        self._design, self._features = design, features
        self._target, self._variance = target, variance
        self._columns = np.asfortranarray(np.hstack([design, features]))
        self._mean_square_norm = float(np.vdot(features, features)) / len(features) + 1e-30

    def fit_model(self, null_fit: RidgeFit | None = None) -> RidgeFit:
        """Maximize over A and σ_int. ``null_fit`` is the result of ``fit_null``, if it is known."""
        signal_variance, intrinsic_variance = _INITIAL_VARIANCES
        fit = self._maximize(signal_variance / self._mean_square_norm, intrinsic_variance)
        null_fit = null_fit or self.fit_null()
        return fit if fit.deviance < null_fit.deviance else self._evaluate_at_zero(null_fit)

    def fit_null(self) -> RidgeFit:
        """Fit X b alone, which is the case A = 0."""
        problem = RidgeProblem(self._design, self._features[:, :0], self._target, self._variance)
        return problem._maximize(1.0, _INITIAL_VARIANCES[1], fixed_prior=True)

    def compute_signal_limit(self, fit: RidgeFit) -> float:
        """Return the 95% upper limit on the variance of S w in mag², by profile likelihood."""
        low, high = max(fit.prior_variance * self._mean_square_norm, 1e-6), 1.0
        limit_fit = fit
        for _ in range(_BISECTION_COUNT):
            middle = np.sqrt(low * high)
            limit_fit = self._maximize(
                middle / self._mean_square_norm, limit_fit.intrinsic_variance, fixed_prior=True
            )
            is_allowed = limit_fit.deviance - fit.deviance < _ONE_SIDED_95_PERCENT_DEVIANCE
            low, high = (middle, high) if is_allowed else (low, middle)
        return float(high)

    def _evaluate_at_zero(self, null_fit: RidgeFit) -> RidgeFit:
        """Extend ``null_fit`` with k zero weights."""
        feature_count = self._features.shape[1]
        return RidgeFit(
            prior_variance=0.0,
            intrinsic_variance=null_fit.intrinsic_variance,
            deviance=null_fit.deviance,
            coefficients=np.pad(null_fit.coefficients, (0, feature_count)),
            covariance_root=np.pad(null_fit.covariance_root, (0, feature_count)),
            gradient=null_fit.gradient,
            information=null_fit.information,
        )

    def _maximize(
        self, prior_variance: float, intrinsic_variance: float, fixed_prior: bool = False
    ) -> RidgeFit:
        lower_bounds = np.array([_MIN_SIGNAL_VARIANCE / self._mean_square_norm, 0.0])
        fit, damping = self._evaluate(prior_variance, intrinsic_variance), 1.0
        for _ in range(_MAX_ITERATIONS):
            point = np.array([fit.prior_variance, fit.intrinsic_variance])
            step = damping * _compute_step(fit, lower_bounds - point, fixed_prior)
            if step @ fit.information @ step < _TOLERANCE**2:
                break
            trial = self._evaluate(*(point + step))
            fit, damping = (trial, 1.0) if trial.deviance <= fit.deviance else (fit, damping / 2)
        return fit

    def _evaluate(self, prior_variance: float, intrinsic_variance: float) -> RidgeFit:
        """Solve the mixed-model equations. P denotes the projection that maps y to V⁻¹(y - X b)."""
        q, k = self._design.shape[1], self._features.shape[1]
        weights = 1 / (self._variance + intrinsic_variance)
        root_weights = np.sqrt(weights)
        whitened = self._columns * root_weights[:, None]
        precision = whitened.T @ whitened
        precision.flat[q * (q + k + 1) :: q + k + 1] += 1 / prior_variance
        factor, status = dpotrf(precision.T, lower=True, overwrite_a=True)
        if status:
            raise ChandleryError("the predictors beside spectrum are collinear in a training set")
        log_determinant = 2 * np.log(factor.diagonal()).sum() + k * np.log(prior_variance)
        root, _ = dtrtri(factor, lower=True, overwrite_c=True)
        basis = dtrmm(1.0, root, whitened, side=1, lower=True, trans_a=True, overwrite_b=True)

        coefficients = (root_weights * self._target) @ basis @ root
        residuals = self._target - self._columns @ coefficients
        projected_target, w = weights * residuals, coefficients[q:]
        chi2 = residuals @ projected_target + w @ w / prior_variance

        # Each row is ∂V/∂θ P y, for θ = A² and θ = σ_int².
        derivatives = np.array([self._features @ w / prior_variance, projected_target])
        leverages = np.einsum("ij,ij->i", basis, basis)
        posterior_trace = np.einsum("ij,ij->", root[q:, q:], root[q:, q:])
        traces = (k - posterior_trace / prior_variance) / prior_variance, weights @ (1 - leverages)
        whitened_derivatives = derivatives * root_weights
        explained = whitened_derivatives @ basis
        information = whitened_derivatives @ whitened_derivatives.T - explained @ explained.T
        return RidgeFit(
            prior_variance=float(prior_variance),
            intrinsic_variance=float(intrinsic_variance),
            deviance=float(chi2 + log_determinant - np.log(weights).sum()),
            coefficients=coefficients,
            covariance_root=root,
            gradient=(derivatives @ projected_target - traces) / 2,
            information=information / 2,
        )


def _compute_step(fit: RidgeFit, min_step: Floats, fixed_prior: bool) -> Floats:
    """Maximize the quadratic model of the likelihood over steps of at least ``min_step``."""
    (prior_gradient, scatter_gradient), information = fit.gradient.tolist(), fit.information
    (prior_information, cross), (_, scatter_information) = (information + 1e-30).tolist()

    def optimize_scatter(prior_step: float) -> tuple[float, float]:
        step = (scatter_gradient - cross * prior_step) / scatter_information
        return prior_step, max(step, min_step[1])

    if fixed_prior:
        return np.array(optimize_scatter(0.0))
    determinant = prior_information * scatter_information - cross * cross
    numerator = prior_gradient * scatter_information - cross * scatter_gradient
    prior_steps = (
        numerator / determinant if determinant > 0 else 0.0,
        (prior_gradient - cross * min_step[1]) / prior_information,
    )
    steps = [np.array(optimize_scatter(max(step, min_step[0]))) for step in prior_steps]
    return max(steps, key=lambda step: step @ (fit.gradient - information @ step / 2))
