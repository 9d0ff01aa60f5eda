"""Which candidates might beat a known inner score, decided without any inner fit.

Let the best known σ_pred² within a training set be τ, and w = 1/(v + τ). The likelihood of a
candidate's inner residuals r still rises at τ if Σ w²r² > Σ w. Its own σ_pred² is then above τ,
so it cannot be selected.

Σ w²r² is bounded from below, one inner fold at a time. In a fold it is a quadratic form Q(a) in
the coefficients, whose moments all training sets share. No fit can do better than the minimum Q₀,
where the coefficients are fitted to that fold itself. And √(Q - Q₀) is a distance from that
minimum, so a fit within a radius ρ of its expansion â has

    Q ≥ Q₀ + max(0, √(Q(â) - Q₀) - ρ)².

ρ is twice the longest second step among all the candidate's expansions, whose remainders are a
fraction of that step. It is infinite for a candidate whose expansion does not hold.

Arrays are indexed (repeat, k, j, ...), for the inner fold j of the training set k.
"""

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Ints
from chandlery_pipelines.jit.lanes import from_lanes
from chandlery_pipelines.ranking.large_sample.expansion import ExpandedFits
from chandlery_pipelines.ranking.search.families import Family

_MAX_BOUNDED_STEP_LENGTH = 0.5
"""In standard errors. With a longer second step, ρ is infinite."""
_MIN_RADIUS = 1e-3
"""In standard errors of a fit to one fold. It covers the tolerance of the exact inner fits."""


class SelectionBound:
    """The bound for the best known ``sigma_pred`` of each training set, (repeats, folds).

    A training set whose ``sigma_pred`` is NaN excludes no candidate. A residual is r = c·z + γx,
    where x is the candidate's ratio, z = (1, the fixed terms, y), and c ends in 1.
    """

    def __init__(self, family: Family, folds: Ints, sigma_pred: Floats) -> None:
        data, tau = family.data, np.nan_to_num(sigma_pred**2)
        reference_tau = tau.sum() / max(np.isfinite(sigma_pred).sum(), 1)
        self._rows, is_member = _list_fold_rows(folds)
        noise = np.where(is_member, data.noise[self._rows], np.inf)
        self._is_inner = ~np.eye(tau.shape[1], dtype=bool)
        fold_weights = [(1 / (noise + column[:, None, None])).sum(axis=-1) for column in tau.T]
        self._weight_sums = (np.stack(fold_weights, axis=1) * self._is_inner).sum(axis=-1)

        # With one weight u for all training sets, w² = u²/(1 + δu)². The second factor is convex
        # in u, so its tangent at the mean of u gives w² ≥ Au² + Bu³.
        u, delta = 1 / (noise + reference_tau), tau - reference_tau
        self._mean_weight = u[is_member].mean()
        slope = -2 * delta / (1 + delta * self._mean_weight) ** 3
        intercept = (1 + delta * self._mean_weight) ** -2 - slope * self._mean_weight
        self._tangents, self._powers = np.dstack([intercept, slope]), np.stack([u**2, u**3], axis=2)

        z = np.column_stack([data.build_design(family.fixed_terms), data.uncorrected])[self._rows]
        self._weighted_z = self._powers[:, :, :, None] * z.mT[:, :, None]
        zz = self._apply_tangents(self._weighted_z @ z[:, :, None])
        is_definite = np.linalg.eigvalsh(zz)[..., 0] > 1e-12 * zz[..., -1, -1]
        self._is_usable = is_definite.all(axis=-1) & np.isfinite(sigma_pred)
        zz[~is_definite] = np.eye(z.shape[-1])
        self._root = np.linalg.cholesky(zz)
        self._inverse_root = np.linalg.inv(self._root)

    def find_contenders(self, ratios: Floats, expanded: ExpandedFits) -> Bools:
        """Return where each of ``ratios`` (n, m) might be selected, as (repeats, folds, m)."""
        # With zz = LLᵀ, Q = |Lᵀc + γ L⁻¹zx|² + γ² (xx - |L⁻¹zx|²).
        zx, xx = self._compute_moments(ratios)
        explained = self._inverse_root @ zx
        unexplained = xx - _compute_squared_norm(explained)

        def evaluate_form(coefficients: Floats, y_coefficient: float) -> Floats:
            c = from_lanes(coefficients[..., : zx.shape[-2], :])
            gamma, c[..., -1, :] = c[..., -1:, :].copy(), y_coefficient
            projection = self._root.mT @ c + gamma * explained
            return _compute_squared_norm(projection) + gamma[..., 0, :] ** 2 * unexplained

        with np.errstate(all="ignore"):
            yy, yx = self._root[..., -1, -1, None] ** 2, explained[..., -1, :]
            minimum = np.where(unexplained > 0, yy * unexplained / (unexplained + yx**2), np.nan)
            distance = np.sqrt(evaluate_form(expanded.fits, 1.0) - minimum)
            radius = 2 * np.sqrt(evaluate_form(expanded.second_steps, 0.0).max(axis=(0, 1, 2)))
            radius += _MIN_RADIUS * np.sqrt(self._mean_weight)
            radius[~(expanded.step_lengths.ravel() < _MAX_BOUNDED_STEP_LENGTH)] = np.inf
            fold_bounds = minimum + np.fmax(distance - radius, 0.0) ** 2
            bounds = (fold_bounds * self._is_inner[..., None]).sum(axis=2)
        return ~(self._is_usable[..., None] & (bounds > self._weight_sums[..., None]))

    def _compute_moments(self, ratios: Floats) -> tuple[Floats, Floats]:
        """Return the sums of zx and of x², with the weights Au² + Bu³."""
        zx, xx = [], []
        for rows, powers, weighted_z in zip(
            self._rows, self._powers, self._weighted_z, strict=True
        ):
            x = ratios.take(rows, axis=0)
            products = weighted_z.reshape(len(x), -1, x.shape[1]) @ x
            zx.append(products.reshape(*weighted_z.shape[:-1], -1))
            xx.append(powers @ np.square(x, out=x))
        return self._apply_tangents(np.array(zx)), self._apply_tangents(np.array(xx))

    def _apply_tangents(self, sums: Floats) -> Floats:
        """Combine ``sums`` (repeats, j, 2, ...), weighted by u² and u³, for each training set."""
        return np.einsum("rkp,rjp...->rkj...", self._tangents, sums)


def _list_fold_rows(folds: Ints) -> tuple[Ints, Bools]:
    """Return each fold's rows, padded to (repeats, folds, size), and a mask without the padding."""
    sizes = np.array([np.bincount(partition) for partition in folds])
    is_member = np.arange(sizes.max()) < sizes[..., None]
    rows = np.zeros(is_member.shape, np.int64)
    rows[is_member] = np.argsort(folds, axis=1, kind="stable").ravel()
    return rows, is_member


def _compute_squared_norm(vectors: Floats) -> Floats:
    return np.einsum("...im,...im->...m", vectors, vectors)
