"""A distance model with fixed coefficients, which predicts distances of new supernovae."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Strings
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import parse_model
from chandlery_pipelines.ranking.predictors.terms import (
    PhaseDrift,
    PreparedSample,
    Term,
    find_complete_rows,
)
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.validation.cross_validation import fit_full_sample
from chandlery_pipelines.ranking.whole_spectrum.term import SpectrumTerm

_BISECTION_COUNT = 50


@dataclass(frozen=True, slots=True, eq=False)
class PredictedDistances:
    """Distance moduli in magnitudes, sorted by name. μ is NaN where a predictor is missing."""

    names: Strings
    z: Floats
    """In the CMB frame, without the peculiar velocity if ``correct_velocities`` is set."""
    mu: Floats
    mu_err: Floats
    """Includes the errors of mB and of the predictors, σ_int, and ``correction_err``. It has no
    redshift error."""
    mu_z: Floats
    mu_z_err: Floats
    noise: Floats
    """σ²(mB) + σ_pec² in mag², for scoring the residuals."""
    correction: Floats
    """w·s, the part of μ from the term ``spectrum``. Zero for a model without it."""
    correction_err: Floats

    @property
    def residual(self) -> Floats:
        return self.mu - self.mu_z


@dataclass(frozen=True, slots=True)
class TrainedModel:
    """μ = mB - M + α x1 - β c + Σ γ S (B11 eq. 2), and w·s if it has the term ``spectrum``."""

    name: str
    n: int
    absolute_magnitude: float
    terms: tuple[str, ...]
    coefficients: tuple[float, ...]
    errors: tuple[float, ...]
    sigma_int: float
    settings: Settings
    drift: PhaseDrift | None = None
    eta: float | None = None
    """The weight of the roughness penalty on Q."""
    roughness: tuple[float, ...] | None = None
    """The flattened roughness matrix, which identifies the FPCA basis."""
    nested_sigma_int: float | None = None
    """Replaces ``sigma_int`` in predictions if a search selected the model."""
    spectrum: SpectrumTerm | None = None

    @property
    def predictive_sigma_int(self) -> float:
        return self.sigma_int if self.nested_sigma_int is None else self.nested_sigma_int

    @classmethod
    def fit(cls, data: PreparedSample, name: str, present: Bools, eta: float) -> Self:
        """Train on the supernovae in the mask ``present``, of shape (n, lanes)."""
        model = parse_model(name)
        terms = data.build_terms(model.terms)
        # The kernel returns the variance of the last coefficient only, so fit every rotation.
        rotations = [terms[j + 1 :] + terms[: j + 1] for j in range(len(terms))]
        fits = [fit_full_sample(data, order, present, eta)[0, :, 0].tolist() for order in rotations]
        *slopes, intrinsic_variance, _ = fits[-1]
        n, variances = int(present[:, 0].sum()), [fit[-1] for fit in fits]
        trained = cls.from_slopes(data, name, n, slopes, variances, intrinsic_variance)
        if not model.needs_shape:
            return trained
        return replace(trained, eta=eta, roughness=tuple(data.shape.roughness.ravel().tolist()))

    @classmethod
    def from_slopes(
        cls,
        data: PreparedSample,
        name: str,
        n: int,
        slopes: Sequence[float],
        variances: Sequence[float],
        intrinsic_variance: float,
    ) -> Self:
        """``slopes`` has -M and then dμ/dx of each term. ``variances`` has the terms only."""
        terms = data.build_terms(parse_model(name).fixed)
        return cls(
            name=name,
            n=n,
            absolute_magnitude=-slopes[0],
            terms=tuple(term.name for term in terms),
            coefficients=tuple(
                _get_sign(term.name) * slope for term, slope in zip(terms, slopes[1:], strict=True)
            ),
            errors=tuple(variance**0.5 for variance in variances),
            sigma_int=intrinsic_variance**0.5,
            settings=data.settings,
            drift=data.drift if any(term.bins for term in terms) else None,
        )

    def match_nested_scatter(self, training_sample: Sample, nested_wrms: float) -> Self:
        """Set ``nested_sigma_int`` so that residuals of ``nested_wrms`` have a reduced χ² of 1.

        The fitted σ_int of a search's winner is too small, as the winner was selected for it.
        """
        distances = replace(self, nested_sigma_int=0.0).predict(training_sample)
        present = np.isfinite(distances.mu)
        noise = distances.noise[present]
        # WRMS has the weights 1 / (v + σ_pred²), under which its square is their harmonic mean.
        low, high = 0.0, nested_wrms**2
        for _ in range(_BISECTION_COUNT):
            middle = (low + high) / 2
            weights = 1 / (noise + middle)
            low, high = (middle, high) if weights.mean() * nested_wrms**2 > 1 else (low, middle)
        variance = (distances.mu_err**2 + distances.mu_z_err**2)[present]
        intrinsic_variance = nested_wrms**2 - float(np.average(variance, weights=weights))
        return replace(self, nested_sigma_int=max(intrinsic_variance, self.sigma_int**2) ** 0.5)

    def predict(self, sample: Sample) -> PredictedDistances:
        """Predict distance moduli.

        Parameters
        ----------
        sample : Sample
            Any supernovae, with the kinds of input that the model was trained on.

        Returns
        -------
        PredictedDistances
            The predicted and the redshift-based distance moduli in magnitudes, sorted by name.

        Raises
        ------
        ChandleryError
            If the sample does not define a predictor, or its scores are of another FPCA basis.
        """
        data, terms = self._prepare_terms(sample)
        slopes = np.array([1.0, *map(_get_sign, self.terms)]) * (1.0, *self.coefficients)
        correction, correction_err = np.zeros((2, len(sample)))
        if self.spectrum:
            correction, correction_err = self.spectrum.compute_corrections(data.sample)
        mu = data.sample.mb + data.build_design(terms)[:, 1:] @ slopes[1:] + correction
        variance = data.stack_covariances(terms) @ slopes @ slopes + correction_err**2
        present = find_complete_rows([data.magnitude, *terms])[:, 0]
        return PredictedDistances(
            names=data.sample.names,
            z=data.z,
            mu=np.where(present, mu - self.absolute_magnitude, np.nan),
            mu_err=np.sqrt(np.where(present, variance, np.nan) + self.predictive_sigma_int**2),
            mu_z=data.mu_z,
            mu_z_err=np.sqrt(data.mu_z_variance),
            noise=data.noise,
            correction=correction,
            correction_err=correction_err,
        )

    def predict_covariance(self, sample: Sample, training_sample: Sample) -> Floats:
        """Compute the covariance matrix of the distance moduli of `predict`.

        Parameters
        ----------
        sample : Sample
            As for `predict`.
        training_sample : Sample
            The supernovae that the model was trained on.

        Returns
        -------
        array, shape (n, n)
            In mag², sorted by name: each supernova's own variance on the diagonal, plus the
            covariance from the fitted M and coefficients. It has no redshift errors.
        """
        data, terms = self._prepare_terms(sample)
        distances, jacobian = self.predict(sample), data.build_design(terms)
        if self.spectrum:
            jacobian = np.hstack([jacobian, self.spectrum.compute_remainders(data.sample)])
            parameter_covariance = self.spectrum.covariance
        else:
            parameter_covariance = self._compute_parameter_covariance(training_sample)
        shared = jacobian @ parameter_covariance @ jacobian.T
        return (shared + shared.T) / 2 + np.diag(distances.mu_err**2 - distances.correction_err**2)

    def _compute_parameter_covariance(self, training_sample: Sample) -> Floats:
        """Return the least-squares covariance of -M and the slopes."""
        data, terms = self._prepare_terms(training_sample)
        distances = self.predict(training_sample)
        whitened = (
            data.build_design(terms) / np.hypot(distances.mu_err, distances.mu_z_err)[:, None]
        )
        root = np.linalg.pinv(whitened[np.isfinite(distances.mu)])
        return root @ root.T

    def _prepare_terms(self, sample: Sample) -> tuple[PreparedSample, list[Term]]:
        data = PreparedSample(sample.sort_by_name(), self.settings, self.drift)
        if self.roughness and not _is_same_basis(data.shape.roughness.ravel(), self.roughness):
            raise ChandleryError(f"{self.name} was trained with another FPCA basis")
        return data, data.build_terms(parse_model(self.name).fixed)


def _get_sign(term_name: str) -> int:
    """Return the conventional sign of a term: negative for β c, positive for all others."""
    return -1 if term_name == "c" else 1


def _is_same_basis(roughness: Floats, expected: tuple[float, ...]) -> bool:
    return len(roughness) == len(expected) and np.allclose(roughness, expected, rtol=1e-5, atol=0)
