"""The ratio scan without the kernel: in batched NumPy, and as the paper did it, with Minuit."""

from functools import partial

import numpy as np
from iminuit import Minuit
from scipy.optimize import brentq

from chandlery_pipelines.ranking.cosmology import (
    compute_distance_modulus,
    compute_redshift_variance,
)
from chandlery_pipelines.ranking.fitting.trainer import TOLERANCE
from chandlery_pipelines.spectra.grid import TILT


def build_design(sample, family, numerators, denominators):
    """Return y and v (n,), and for these m ratios x (p, n, m) and C (1 + p, 1 + p, n, m)."""
    spectra, corrected = sample.spectra, family.endswith("Rc")
    offsets = np.searchsorted(spectra.owner, sample.names)
    owner = np.searchsorted(sample.names, spectra.owner)
    flux = spectra.corrected if corrected else spectra.flux
    slope = (spectra.color_slope[numerators] - spectra.color_slope[denominators]) * corrected
    color = np.outer(sample.covariance[:, 2, 2], slope**2)
    relative_variance = (
        spectra.relative_err[:, numerators] ** 2 + spectra.relative_err[:, denominators] ** 2
    )
    relative_variance += np.outer(spectra.tilt_err, TILT[numerators] - TILT[denominators]) ** 2
    weight = 1 / (relative_variance + color[owner])
    weight /= np.add.reduceat(weight, offsets)[owner]
    spectrum_ratios = flux[:, numerators] / flux[:, denominators]
    ratio = np.add.reduceat(weight * spectrum_ratios, offsets)
    formal = ratio**2 * (np.add.reduceat(weight**2 * relative_variance, offsets) + color)
    variance = np.maximum(
        formal, np.add.reduceat(weight * (spectrum_ratios - ratio[owner]) ** 2, offsets)
    )

    names = family.split("+")[:-1]
    salt = [0] + [{"x1": 1, "c": 2}[name] for name in names]
    x = np.array(np.broadcast_arrays(*(getattr(sample, name)[:, None] for name in names), ratio))
    covariance = np.empty((len(salt) + 1, len(salt) + 1, *ratio.shape))
    by_pair = sample.covariance.transpose(1, 2, 0)[..., None]
    covariance[:-1, :-1] = by_pair[np.ix_(salt, salt)]
    covariance[-1, :-1] = covariance[:-1, -1] = by_pair[salt, 2] * (ratio * slope)
    covariance[-1, -1] = variance
    z_err = np.nan_to_num(sample.z_err)
    noise = sample.covariance[:, 0, 0] + compute_redshift_variance(sample.z_cmb, 300, z_err)
    return sample.mb - compute_distance_modulus(sample.z_cmb), noise, x, covariance


def scan_with_numpy(y, v, x, covariance, folds):
    """Return the mean WRMS and σ_pred of each candidate."""
    residuals = predict_with_numpy(y, v, x, covariance, folds)
    return np.mean([score_with_numpy(repeat**2, v[:, None]) for repeat in residuals], axis=0)


def predict_with_numpy(y, v, x, covariance, folds):
    """Return held-out residuals, (repeats, n, m). Each fold starts from the full-sample fit."""
    p, n, m = x.shape
    start = np.zeros((p + 1, m))
    start[0] = -y.mean()
    full_fit = _fit_with_numpy(y, v, x, covariance, start, np.full(m, 10.0))
    result = np.empty((len(folds), n, m))
    for fold_indices, residuals in zip(folds, result, strict=True):
        for fold in range(fold_indices.max() + 1):
            training, held_out = fold_indices != fold, fold_indices == fold
            a, _ = _fit_with_numpy(
                y[training], v[training], x[:, training], covariance[:, :, training], *full_fit
            )
            residuals[held_out] = (
                y[held_out, None] + a[0] + np.einsum("jm,jnm->nm", a[1:], x[:, held_out])
            )
    return result


def _fit_with_numpy(y, v, x, covariance, a, s):
    """Apply Newton's method to all candidates at once, dropping those that have converged."""
    (p, n, m), a, s = x.shape, a.copy(), s.copy()
    active, dof = np.flatnonzero(np.isfinite(s)), n - p - 1
    for _ in range(12):
        if not active.size:
            break
        selection = slice(None) if active.size == m else active
        b, xs, cov = a[1:, selection], x[..., selection], covariance[..., selection]
        u = cov[0, 1:] + np.einsum("km,jknm->jnm", b, cov[1:, 1:])
        w = 1 / (v[:, None] + s[selection] + np.einsum("jm,jnm->nm", b, cov[0, 1:] + u))
        r = y[:, None] + a[0, selection] + np.einsum("jm,jnm->nm", b, xs)
        t = r * w
        tt, tu = t * t, t * u
        z = np.ones((p + 1, *r.shape))
        z[1:] = xs - tu
        gradient = np.einsum("nm,jnm->mj", t, z)
        z[1:] -= tu
        wz = w * z
        hessian = np.einsum("jnm,knm->mjk", wz, z)
        hessian[:, 1:, 1:] -= np.einsum("nm,jknm->mjk", tt, cov[1:, 1:])
        chi2 = np.einsum("nm,nm->m", r, t)
        weight = tt.sum(axis=0) / chi2
        mixed_partial = weight[:, None] * gradient - np.einsum("nm,jnm->mj", t, wz)
        step, step_per_s = np.linalg.solve(hessian, np.stack([gradient, mixed_partial], axis=-1)).T
        decrement = np.einsum("jm,mj->m", step, gradient)
        ds = np.maximum(((chi2 - decrement).clip(0) / dof - 1) / weight, -s[selection])
        a[:, selection] -= step + step_per_s * ds
        s[selection] += ds
        active = active[np.abs(decrement) + 0.5 * dof * (ds * weight) ** 2 > TOLERANCE**2]
    a[:, active] = s[active] = np.nan
    return a, s


def score_with_numpy(squares, v):
    s = np.full(squares.shape[1], 0.02)
    for _ in range(30):
        w = 1 / (v + s)
        ww = w * w
        s, previous_s = (np.einsum("nm,nm->m", ww, squares - v) / ww.sum(axis=0)).clip(0), s
        if not (np.abs(s - previous_s) > 1e-5 * (s + 0.01)).any():
            break
    return np.sqrt([np.einsum("nm,nm->m", w, squares) / w.sum(axis=0), s])


def compute_delta_with_numpy(residuals, standard, v):
    """Return Δ from the joint likelihood, as a regression of the standard on the difference."""
    d = residuals - standard
    dd, ds, tau = d * d, d * standard, np.full(d.shape[1], 0.02)
    for _ in range(30):
        w = 1 / (v + tau)
        kappa = np.einsum("nm,nm->m", w, ds) / np.einsum("nm,nm->m", w, dd)
        ww, excess = w * w, (standard - kappa * d) ** 2 - v
        tau, previous_tau = (np.einsum("nm,nm->m", ww, excess) / ww.sum(axis=0)).clip(0), tau
        if not (np.abs(tau - previous_tau) > 1e-5 * (tau + 0.01)).any():
            break
    d_variance = dd.mean(axis=0)
    return np.sqrt(tau + (1 + kappa) ** 2 * d_variance) - np.sqrt(tau + kappa**2 * d_variance)


def fit_with_minuit(y, v, x, covariance):
    """Fit x (p, n) with C (1 + p, 1 + p, n). Return the coefficients a₀ … aₚ, and σ_int.

    σ_int is adjusted between minimizations until χ² equals the degrees of freedom.
    """
    p, n = x.shape

    def compute_chi2(a, sigma_int):
        coefficients = np.append(1.0, a[1:])
        variance = (
            v + np.einsum("j,jkn,k->n", coefficients, covariance, coefficients) - covariance[0, 0]
        )
        return np.sum((y + a[0] + a[1:] @ x) ** 2 / (variance + sigma_int**2))

    a = np.linalg.lstsq(np.vstack([np.ones(n), x]).T, -y)[0]
    sigma_int = 0.15
    for _ in range(50):
        minuit = Minuit(partial(compute_chi2, sigma_int=sigma_int), a, name=list("abcd"[: p + 1]))
        minuit.strategy, minuit.tol = 0, 1e-3
        a, previous_sigma = np.array(minuit.migrad().values), sigma_int
        sigma_int = 0.0
        if compute_chi2(a, 0.0) > n - p - 1:
            sigma_int = brentq(lambda sigma, a=a: compute_chi2(a, sigma) - (n - p - 1), 0, 10)
        if abs(sigma_int - previous_sigma) < 1e-4:
            break
    return a, sigma_int


def predict_with_minuit(y, v, x, covariance, fold_indices):
    """Return one candidate's held-out residuals."""
    residuals = np.empty(len(y))
    for fold in range(fold_indices.max() + 1):
        training, held_out = fold_indices != fold, fold_indices == fold
        a, _ = fit_with_minuit(y[training], v[training], x[:, training], covariance[..., training])
        residuals[held_out] = y[held_out] + a[0] + a[1:] @ x[:, held_out]
    return residuals
