"""The entry point: detection rates on a grid of sample sizes and gains."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import ModelSpec, parse_model
from chandlery_pipelines.ranking.power.population import Population
from chandlery_pipelines.ranking.power.trial import Trial
from chandlery_pipelines.ranking.run import compare
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.search.chunked_run import ChunkedRun
from chandlery_pipelines.ranking.search.verdict import compute_threshold
from chandlery_pipelines.ranking.settings import DEFAULT_SETTINGS, Settings
from chandlery_pipelines.ranking.status import MIN_SUPERNOVAE

MAX_SIZE = 3000
"""A trial holds every ratio of every supernova: 0.7 GB at this size."""
MAX_TRIAL_COUNT = 10_000
MAX_GRID_LENGTH = 20
_MAX_CONCURRENT_SUPERNOVAE = 3 * MAX_SIZE
"""In the trials of all threads. It bounds the memory on a machine with many cores."""


@dataclass(frozen=True, slots=True)
class DetectionRate:
    n: int
    gain: float
    detection_count: int
    trial_count: int

    @property
    def rate(self) -> float:
        return self.detection_count / self.trial_count

    @property
    def rate_err(self) -> float:
        """Half the width of the one-σ Wilson interval, which is not zero at a rate of 0 or 1."""
        return (self.detection_count * (1 - self.rate) + 0.25) ** 0.5 / (self.trial_count + 1)


@dataclass(frozen=True, slots=True)
class PowerResult:
    rates: tuple[DetectionRate, ...]
    threshold: float
    """The significance that counts as a detection, in standard errors."""
    sigma_pred: float
    """Of the standard model, in magnitudes. A gain is a fraction of it."""


def estimate_power(
    sample: Sample,
    families: Sequence[str],
    gains: Sequence[float],
    sizes: Sequence[int],
    trial_count: int,
    settings: Settings = DEFAULT_SETTINGS,
    *,
    other_family_count: int = 0,
    first_trial: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> PowerResult:
    """Inject gains into simulated magnitudes, and count the verdicts that find them.

    Parameters
    ----------
    sample : Sample
        It provides the redshifts, errors and spectra, and the standard model's scatter.
    families : sequence of str
        Families with one selection step, such as ``"c+Rc"`` or ``"x1+c+S"``, or
        ``"x1+c+spectrum"``. Each trial injects a random candidate of a random family.
    gains : sequence of float
        The fractions, from 0 to 1, by which knowing that candidate lowers σ_pred.
    sizes : sequence of int
        Numbers of supernovae, from 20 to 3,000.
    trial_count : int
        Number of simulated samples of each size. All gains share them.
    settings : Settings
        The settings of the verdict. Its seed also determines the simulation.
    other_family_count : int
        Number of families on other samples that the verdict's threshold also allows for.
    first_trial : int
        The index of the first trial, so that several calls can share the trials of one estimate.
    progress : callable, optional
        Called after each sample as ``progress(completed_count, total_count)``.

    Returns
    -------
    PowerResult
        One rate for each size and gain, in ascending order.

    Raises
    ------
    ChandleryError
        If an argument is outside its range, or the sample cannot support a family.
    """
    gains, sizes = sorted(set(gains)), sorted(set(sizes))
    models = list(dict.fromkeys(map(parse_model, families)))
    _check_arguments(models, gains, sizes, trial_count)
    sample = ChunkedRun(sample, families, settings).sample
    standard = compare(sample, [], settings).standard
    assert standard.winner is not None
    standard_model, sigma_pred = standard.winner.model, float(standard.scores["sigma_pred"][0])
    threshold = compute_threshold((len(models) + other_family_count) * settings.ages_tried)
    population = Population(sample)

    def run_trial(size: int, index: int) -> list[bool]:
        rng = np.random.default_rng([settings.seed, size, index])
        trial_settings = replace(settings, seed=int(rng.integers(2**62)))
        trial = Trial(population.draw_sample(size, rng), models, trial_settings, rng)
        samples = (trial.inject_gain(standard_model, sigma_pred, gain) for gain in gains)
        return [trial.detect_gain(injected, threshold) for injected in samples]

    keys, detections = list(product(sizes, range(first_trial, first_trial + trial_count))), []
    threads = min(os.process_cpu_count() or 1, _MAX_CONCURRENT_SUPERNOVAE // sizes[-1])
    with ThreadPoolExecutor(threads) as pool:
        for outcomes in pool.map(run_trial, *zip(*keys, strict=True), buffersize=64):
            detections.append(outcomes)
            if progress:
                progress(len(detections), len(keys))
    counts = np.reshape(detections, (len(sizes), trial_count, len(gains))).sum(axis=1)
    rates = (
        DetectionRate(size, gain, count, trial_count)
        for (size, gain), count in zip(product(sizes, gains), counts.ravel().tolist(), strict=True)
    )
    return PowerResult(tuple(rates), threshold, sigma_pred)


def _check_arguments(
    models: Sequence[ModelSpec], gains: Sequence[float], sizes: Sequence[int], trial_count: int
) -> None:
    for model in models:
        if model.adds_second_ratio or not (model.is_family or model.has_spectrum_term):
            raise ChandleryError(
                f"power cannot simulate {model.name}: give a family with one ratio, such as "
                "x1+c+Rc, a family of indicators, or x1+c+spectrum"
            )
    ranges = {
        "gain": (gains, 0, 1),
        "size": (sizes, MIN_SUPERNOVAE, MAX_SIZE),
        "trials": ([trial_count], 1, MAX_TRIAL_COUNT),
    }
    for name, (values, minimum, maximum) in ranges.items():
        if not 1 <= len(values) <= MAX_GRID_LENGTH:
            raise ChandleryError(f"{name} takes 1 to {MAX_GRID_LENGTH} values; got {len(values)}")
        for value in values:
            if not minimum <= value <= maximum:
                raise ChandleryError(f"{name} must be from {minimum} to {maximum}; got {value}")
