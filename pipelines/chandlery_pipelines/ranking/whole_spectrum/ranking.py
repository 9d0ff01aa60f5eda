"""The leaderboard entry of a model with the term ``spectrum``: a family of one candidate."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.ranking.models import ModelSpec
from chandlery_pipelines.ranking.results import (
    METRIC_NAMES,
    SCORE_DTYPE,
    CandidateNames,
    FamilyRanking,
    ScoreRecords,
    Winner,
)
from chandlery_pipelines.ranking.search.nested import NestedResiduals, score_nested_residuals
from chandlery_pipelines.ranking.search.scanner import Scanner
from chandlery_pipelines.ranking.search.sensitivity import Sensitivity
from chandlery_pipelines.ranking.trained_model import TrainedModel
from chandlery_pipelines.ranking.validation.scoring import compute_spread, score_residuals
from chandlery_pipelines.ranking.whole_spectrum.permutation import compute_p_value
from chandlery_pipelines.ranking.whole_spectrum.term import SpectrumTerm
from chandlery_pipelines.ranking.whole_spectrum.training import SpectrumTrainer

DEFAULT_PERMUTATION_COUNT = 499
"""Used by a run that gives a verdict, if ``Settings.permutations`` is 0."""


class SpectrumEvaluation:
    """The fit of ``model`` to the whole sample of ``scanner``, and the tests of that fit."""

    def __init__(self, scanner: Scanner, model: ModelSpec) -> None:
        self._scanner, self._model, self._data = scanner, model, scanner.data
        self._trainer = trainer = SpectrumTrainer(scanner.data, model)
        self._all_rows = np.ones(len(trainer.target), bool)
        self._trend = trainer.features.fit_trend(self._all_rows)
        self._remainders = trainer.features.compute_remainders(self._trend)
        self._problem = trainer.build_problem(self._all_rows, self._remainders)
        self._null_fit = self._problem.fit_null()
        self._fit = self._problem.fit_model(self._null_fit)

    def cross_validate(self) -> NestedResiduals:
        """Nothing is chosen outside a training set, so the held-out residuals are nested."""
        residuals = self._trainer.cross_validate(self._scanner.partitions.outer)
        likelihood_ratio = self._null_fit.deviance - self._fit.deviance
        return NestedResiduals(residuals, self._scanner.standard_residuals, 0, likelihood_ratio)

    def build_ranking(self, has_nested_score: bool) -> FamilyRanking:
        data, settings = self._data, self._data.settings
        nested = None
        if settings.in_sample:
            residuals = self._trainer.compute_residuals(self._all_rows)
            residuals = np.broadcast_to(residuals, self._scanner.partitions.outer.shape)
        else:
            held_out = self.cross_validate()
            residuals = held_out.residuals
            nested = score_nested_residuals([held_out], data.noise) if has_nested_score else None
        scores = self._build_scores(residuals)
        if nested:
            # Leaderboards hold float32 scores, and a reader expects these to be equal to them.
            names = ("wrms", "wrms_err", "delta", "delta_err")
            rounded: dict[str, Any] = {name: float(str(scores[name][0])) for name in names}
            nested = replace(nested, **rounded)
        has_verdict = nested is not None and settings.nested
        permutation_count = settings.permutations or DEFAULT_PERMUTATION_COUNT * has_verdict
        return FamilyRanking(
            family=self._model.name,
            candidates=CandidateNames.from_labels("", (self._model.name,)),
            scores=scores,
            nested=nested,
            p_value=self._compute_p_value(permutation_count) if permutation_count else None,
            winner=Winner(self._build_model(), residuals.mean(axis=0), compute_spread(residuals)),
            sensitivity=self._estimate_sensitivity() if has_verdict else None,
        )

    def _build_scores(self, residuals: Floats) -> ScoreRecords:
        data = self._data
        metrics = asdict(score_residuals(residuals, data.noise, self._scanner.standard_residuals))
        correction = np.hstack([self._trainer.design, self._remainders]) @ self._fit.coefficients
        metrics["sigma_int"] = self._fit.intrinsic_variance**0.5
        metrics["pearson"] = np.corrcoef(correction, data.uncorrected)[0, 1]
        if data.settings.in_sample:
            del metrics["wrms_spread"]
        scores = np.zeros(1, SCORE_DTYPE)
        for name in ("n", *METRIC_NAMES):
            scores[name] = metrics.get(name, np.nan)
        return scores

    def _build_model(self) -> TrainedModel:
        fit, slope_count = self._fit, self._trainer.design.shape[1]
        covariance = fit.covariance_root.T @ fit.covariance_root
        term = SpectrumTerm(
            bins=self._data.ratios.spectra.bins,
            trend=self._trend,
            weights=fit.coefficients[slope_count:],
            prior_width=fit.prior_variance**0.5,
            covariance=covariance,
        )
        model = TrainedModel.from_slopes(
            self._data,
            self._model.name,
            n=len(self._all_rows),
            slopes=fit.coefficients[:slope_count].tolist(),
            variances=covariance.diagonal()[1:slope_count].tolist(),
            intrinsic_variance=fit.intrinsic_variance,
        )
        return replace(model, spectrum=term)

    def _compute_p_value(self, permutation_count: int) -> float:
        fits = self._null_fit, self._fit
        return compute_p_value(self._trainer, self._remainders, *fits, permutation_count)

    def _estimate_sensitivity(self) -> Sensitivity:
        # The participation ratio of the eigenvalues counts the directions in which s varies.
        scatter_matrix = self._remainders.T @ self._remainders
        dimension = scatter_matrix.trace() ** 2 / max((scatter_matrix**2).sum(), 1e-300)
        return Sensitivity.from_variance_limit(
            self._scanner.standard_score,
            self._data.noise,
            parameter_count=float(dimension),
            variance_limit=self._problem.compute_signal_limit(self._fit),
        )
