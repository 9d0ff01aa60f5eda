"""The shortcuts for a large sample, against fitting every training set and every permutation."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.ranking_samples import get_range_around_signal, simulate_sample
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.jit.lanes import from_lanes
from chandlery_pipelines.ranking.fitting.penalty import build_kernel_penalty
from chandlery_pipelines.ranking.fitting.trainer import Trainer
from chandlery_pipelines.ranking.large_sample.expansion import expand_fits
from chandlery_pipelines.ranking.large_sample.fold_rows import group_rows_by_fold
from chandlery_pipelines.ranking.large_sample.selection_bound import SelectionBound
from chandlery_pipelines.ranking.models import SPECTRUM_MODEL, parse_model
from chandlery_pipelines.ranking.predictors.terms import PreparedSample
from chandlery_pipelines.ranking.results import METRIC_NAMES
from chandlery_pipelines.ranking.run import rank
from chandlery_pipelines.ranking.search.families import Family
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.validation.cross_validation import (
    build_kernel_table,
    cross_validate,
)
from chandlery_pipelines.ranking.validation.folds import MIN_LARGE_SAMPLE_SIZE, Partitions
from chandlery_pipelines.ranking.whole_spectrum import permutation

SETTINGS = Settings(repeats=2)
FAMILIES = "R", "x1+c+Rc", "c+Rc+Rc"


def simulate_large_sample(kind, seed=0):
    """Return 10 bins of a sample whose size is no multiple of the number of folds."""
    gain = 0.3 if kind == "signal" else 0.0
    sample = simulate_sample(MIN_LARGE_SAMPLE_SIZE + 3, seed, gain, get_range_around_signal(10))
    spectra, rng = sample.spectra, np.random.default_rng(seed)
    if kind == "noisy":  # From well measured ratios to ones that vary less than their errors.
        spectra.relative_err[:, spectra.bins] *= np.linspace(1, 7, 10)
    if kind == "outliers":
        factors = np.exp(0.02 * rng.standard_t(2.5, spectra.flux.shape).clip(-60, 60))
        spectra = replace(
            spectra, flux=spectra.flux * factors, corrected=spectra.corrected * factors
        )
        sample.mb[:4] += [1.5, -1.0, 0.8, 0.8]
        spectra.flux[spectra.owner == "sim0005", spectra.bins[0]] = -1.0
    return replace(sample, spectra=spectra).sort_by_name()


@pytest.mark.parametrize("kind", ["no signal", "signal", "noisy", "outliers"])
def test_the_shortcuts_keep_each_selection_and_each_score_within_its_tolerance(kind):
    sample = simulate_large_sample(kind)
    actual, expected = (rank(sample, FAMILIES, SETTINGS, exact=exact) for exact in (False, True))
    tolerances = {name: {"abs": 1e-4} for name in METRIC_NAMES}
    tolerances["gamma_spread"] = {"rel": 0.05 if kind == "outliers" else 0.01}
    for ranking, reference in zip(actual.rankings, expected.rankings, strict=True):
        for name in "status", "n", "wins":
            assert ranking.scores[name].tolist() == reference.scores[name].tolist()
        for name in METRIC_NAMES:
            expected_values = pytest.approx(reference.scores[name], nan_ok=True, **tolerances[name])
            assert ranking.scores[name] == expected_values, name
        assert ranking.list_entries(1) == reference.list_entries(1)
        assert ranking.winner.model == reference.winner.model
        assert (ranking.nested.residuals == reference.nested.residuals).all()
    assert actual.verdict == expected.verdict


def test_the_winner_is_fitted_exactly_without_nested_validation():
    sample, settings = simulate_large_sample("no signal"), Settings(repeats=2, nested=False)
    actual, expected = (rank(sample, FAMILIES, settings, exact=exact) for exact in (False, True))
    for ranking, reference in zip(actual.rankings, expected.rankings, strict=True):
        assert ranking.list_entries(1) == reference.list_entries(1)


def test_a_large_run_is_bitwise_independent_of_the_number_of_threads():
    sample = simulate_large_sample("noisy")
    first, second = (rank(sample, FAMILIES[:2], SETTINGS, threads) for threads in (1, 3))
    assert (first.rows(None), first.verdict) == (second.rows(None), second.verdict)


@pytest.mark.parametrize("kind", ["no signal", "noisy", "outliers"])
@pytest.mark.parametrize("seed", range(2))
def test_the_bound_excludes_no_candidate_that_beats_the_known_score(kind, seed):
    data = PreparedSample(simulate_large_sample(kind, seed), SETTINGS, None)
    family, partitions = (
        Family(data, parse_model("x1+c+Rc")),
        Partitions(data.sample.names, SETTINGS),
    )
    terms, present = family.build_terms(np.arange(88)), np.ones((len(data.sample), 88), bool)
    exact = cross_validate(data, terms, present, partitions, partitions.build_plans(nested=True))
    sigma_pred = from_lanes(exact.inner_scores)[:, :, 0]
    table = build_kernel_table(data, terms, present)
    full_fit = Trainer(3, table, build_kernel_penalty(data, terms, 0.0)).full_fit
    expanded = expand_fits(3, table, full_fit, group_rows_by_fold(partitions.outer))
    for percentile in 0, 10, 50:
        known = np.nanpercentile(sigma_pred, percentile, axis=-1)
        bound = SelectionBound(family, partitions.outer, known)
        is_contender = bound.find_contenders(terms[-1].measured, expanded)
        assert is_contender[sigma_pred <= known[..., None]].all()
        if kind == "no signal":
            assert is_contender.mean() < percentile / 100 + 0.4


@pytest.mark.parametrize("seed", [1, 3])
def test_estimating_the_distant_permutations_leaves_the_p_value(seed, monkeypatch):
    sample = simulate_large_sample("no signal", seed)
    settings = Settings(repeats=1, permutations=60)
    actual = rank(sample, [SPECTRUM_MODEL], settings).rankings[0].p_value
    monkeypatch.setattr(permutation, "_ABSOLUTE_MARGIN", np.inf)
    assert 0.02 < actual == rank(sample, [SPECTRUM_MODEL], settings).rankings[0].p_value < 1


def test_leave_one_out_is_rejected_for_the_spectra_of_a_large_sample():
    with pytest.raises(ChandleryError, match="use 997 or fewer folds"):
        rank(simulate_large_sample("no signal"), [SPECTRUM_MODEL], Settings("loo"))
