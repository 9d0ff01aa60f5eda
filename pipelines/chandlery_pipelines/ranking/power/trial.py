"""One simulated sample: the injection of a gain, and the verdict on it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import ModelSpec
from chandlery_pipelines.ranking.power.population import remove_salt_trend
from chandlery_pipelines.ranking.power.shortlist import RatioTable
from chandlery_pipelines.ranking.predictors.terms import PreparedSample
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.search.families import Family
from chandlery_pipelines.ranking.search.nested import (
    NestedResiduals,
    collect_nested_residuals,
    score_nested_residuals,
)
from chandlery_pipelines.ranking.search.scanner import CompletedScan, Scanner
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.trained_model import TrainedModel
from chandlery_pipelines.ranking.validation.folds import Partitions
from chandlery_pipelines.ranking.whole_spectrum.features import SpectrumFeatures
from chandlery_pipelines.ranking.whole_spectrum.ranking import SpectrumEvaluation

_STOPPING_MARGIN = 2.5
"""In standard errors of Δ, which is about how much Δ varies among partitions."""
_MAX_NOISE_FRACTION = 0.5
"""Of a candidate's variance. A remainder that is mostly measurement error cannot be a signal."""
_MAX_CANDIDATE_DRAWS = 200
"""If none of these candidates is below ``_MAX_NOISE_FRACTION``, the least noisy one is used."""


class Trial:
    """The spectra, redshifts and errors of ``sample``, which is sorted, with new magnitudes."""

    def __init__(
        self,
        sample: Sample,
        models: Sequence[ModelSpec],
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self._sample, self._settings = sample, settings
        self._data = PreparedSample.from_training_sample(sample, settings)
        self._ratio_tables: dict[tuple[str, ...], RatioTable] = {}
        # The largest model is the likeliest to pass, which ends the trial.
        self._models = sorted(models, key=lambda model: -len(model.terms))
        signal = self._draw_signal(models[int(rng.integers(len(models)))], rng)
        self._signal, self._noise = signal / signal.std(), rng.normal(size=len(sample))

    def inject_gain(self, standard: TrainedModel, sigma_pred: float, gain: float) -> Sample:
        """Draw magnitudes from ``standard``, of whose ``sigma_pred`` the signal is ``gain``."""
        distances = standard.predict(self._sample)
        signal_variance = sigma_pred**2 * (1 - (1 - gain) ** 2)
        variance = (distances.mu_err**2 + distances.mu_z_err**2 - signal_variance).clip(0)
        residuals = math.sqrt(signal_variance) * self._signal + np.sqrt(variance) * self._noise
        return replace(self._sample, mb=self._sample.mb - distances.residual + residuals)

    def detect_gain(self, sample: Sample, threshold: float) -> bool:
        """Return whether a family's significance in ``sample`` reaches ``threshold``.

        Repeats are added one at a time, until the remaining ones are unlikely to change that.
        """
        repeat_count = 1 if self._settings.folds == "loo" else self._settings.repeats
        settings = replace(self._settings, repeats=1)
        data = PreparedSample.from_training_sample(sample, settings)
        rounds: dict[ModelSpec, list[NestedResiduals | None]] = {m: [] for m in self._models}
        for round_index in range(repeat_count):
            scanner = Scanner(data, Partitions(sample.names, settings, round_index))
            margin = _STOPPING_MARGIN * math.sqrt(1 / (round_index + 1) - 1 / repeat_count)
            for model in list(rounds):
                rounds[model].append(self._cross_validate(scanner, model))
                nested = score_nested_residuals(rounds[model], data.noise)
                if nested is None or nested.significance < threshold - margin:
                    del rounds[model]
                elif nested.significance >= threshold + margin:
                    return True
            if not rounds:
                break
        return False

    def _cross_validate(self, scanner: Scanner, model: ModelSpec) -> NestedResiduals | None:
        if model.has_spectrum_term:
            return SpectrumEvaluation(scanner, model).cross_validate()
        family = Family(scanner.data, model)
        if model.scans_indicators:
            indices = np.arange(len(family.candidates))
        else:
            indices = self._get_ratio_table(family).list_contenders(
                family, scanner.partitions.outer[0], scanner.standard_score.sigma_pred
            )
        result = scanner.scan_candidates(family, indices, nested=True, scored=False)
        return collect_nested_residuals(scanner, [CompletedScan(family, result, is_scored=False)])

    def _get_ratio_table(self, family: Family) -> RatioTable:
        if (key := family.model.wildcards) not in self._ratio_tables:
            self._ratio_tables[key] = RatioTable(family)
        return self._ratio_tables[key]

    def _draw_signal(self, model: ModelSpec, rng: np.random.Generator) -> Floats:
        """Return the remainder of a random candidate; for ``spectrum``, w·s with a random w."""
        if model.has_spectrum_term:
            features = SpectrumFeatures.from_sample(self._sample)
            remainders = features.compute_remainders(features.fit_trend(features.present))
            return remove_salt_trend(
                self._sample, remainders @ rng.normal(size=remainders.shape[1])
            )
        family = Family(self._data, model)
        signal_by_noise_fraction = {}
        for index in rng.permutation(len(family.candidates))[:_MAX_CANDIDATE_DRAWS]:
            term = family.build_terms(np.array([index]))[-1]
            signal = remove_salt_trend(self._sample, term.measured[:, 0])
            if signal.any() and (model.scans_indicators or term.present.all()):
                noise_fraction = np.where(term.present, term.variance, 0.0).mean() / signal.var()
                if noise_fraction < _MAX_NOISE_FRACTION:
                    return signal
                signal_by_noise_fraction[noise_fraction] = signal
        if not signal_by_noise_fraction:
            raise ChandleryError(f"{model.name} has too few candidates that every supernova has")
        return signal_by_noise_fraction[min(signal_by_noise_fraction)]
