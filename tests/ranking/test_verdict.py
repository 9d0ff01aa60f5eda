"""A quick, seeded form of benchmarks/calibration.py."""

import numpy as np
import pytest
from scipy.stats import kstest, norm

from benchmarks.ranking_samples import get_range_around_signal, simulate_sample
from chandlery_pipelines.ranking.models import SPECTRUM_MODEL
from chandlery_pipelines.ranking.results import Outcome, Verdict
from chandlery_pipelines.ranking.run import compare, rank
from chandlery_pipelines.ranking.search.permutation import permute_sample
from chandlery_pipelines.ranking.search.verdict import account_for_attempts, compute_verdict
from chandlery_pipelines.ranking.settings import Settings

NARROW_RANGE = get_range_around_signal(10)


def simulate_verdicts(n, gain, seed_count):
    samples = (simulate_sample(n, seed, gain, NARROW_RANGE) for seed in range(seed_count))
    return [rank(sample, settings=Settings(repeats=1), threads=1).verdict for sample in samples]


def test_the_false_positive_rate_is_at_most_5_percent():
    assert sum(verdict.gain for verdict in simulate_verdicts(47, 0.0, 40)) <= 2


def test_a_gain_of_30_percent_is_found_in_200_supernovae():
    assert sum(verdict.gain for verdict in simulate_verdicts(200, 0.3, 20)) >= 18


def test_permutation_p_values_are_uniform_without_a_gain():
    settings = Settings(repeats=1, nested=False, permutations=9)
    samples = (
        simulate_sample(40, seed, wave_range=get_range_around_signal(6)) for seed in range(40)
    )
    p_values = [
        rank(sample, ["c+Rc"], settings, threads=1).rankings[0].p_value for sample in samples
    ]
    assert kstest(np.array(p_values) - 0.05, "uniform").pvalue > 0.05


@pytest.mark.parametrize("family", ["x1+c+Rc", "x1+c+Rc+Rc"])
def test_a_real_gain_beats_every_permutation(family):
    sample = simulate_sample(150, gain=0.5, wave_range=get_range_around_signal(5))
    run = rank(sample, [family], Settings(repeats=1, nested=False, permutations=19))
    assert run.rows()[0].p_value == run.verdict.permutation_p == 0.05
    assert not run.verdict.gain
    assert "No verdict without nested cross-validation" in run.verdict.text


def test_a_permutation_preserves_the_dependence_of_spectra_on_x1_and_c():
    sample = simulate_sample(200).sort_by_name()
    original, permuted = (
        compare(s, ["R_6630_4400"], Settings(repeats=1))
        for s in (sample, permute_sample(sample, 0, 0))
    )
    assert permuted.rankings[0].scores["pearson"] == pytest.approx(
        original.rankings[0].scores["pearson"], abs=0.05
    )
    assert abs(original.rankings[0].scores["pearson"]) > 0.7
    assert permuted.rows()[0].wrms != original.rows()[0].wrms


def test_the_threshold_rises_with_the_families_and_ages_tried():
    sample = simulate_sample(47, wave_range=NARROW_RANGE)
    run = rank(sample, settings=Settings(repeats=1, ages_tried=5))
    assert run.verdict.trials == 20
    assert run.verdict.threshold == pytest.approx(norm.isf(0.05 / 20))
    assert run.verdict.p_value == pytest.approx(min(1, 20 * norm.sf(run.verdict.sigma)))
    assert compute_verdict(run.rankings * 5).p_value == run.verdict.p_value
    assert compute_verdict(run.rankings[:1]).threshold == pytest.approx(1.645, abs=1e-3)


def test_the_standard_model_in_another_order_is_no_gain():
    assert rank(simulate_sample(47), ["c+x1"]).verdict.sigma == 0


def test_a_winner_that_is_named_afterwards_gets_no_verdict():
    sample = simulate_sample(47, wave_range=NARROW_RANGE)
    winner = rank(sample, ["x1+c+Rc"], Settings(repeats=1)).rows()[0].model
    second_run = rank(sample, [winner])
    assert (second_run.verdict, second_run.rows()[0].nested_wrms) == (None, None)


def test_a_small_sample_is_too_small_and_does_not_exclude_the_gain_that_it_missed():
    missed = [verdict for verdict in simulate_verdicts(30, 0.35, 10) if not verdict.gain]
    assert len(missed) >= 5
    for verdict in missed:
        assert verdict.outcome is Outcome.TOO_SMALL
        assert verdict.gain_limit > 0.35
        assert f"takes about {verdict.required_size} supernovae" in verdict.text
        assert verdict.required_size > 30


@pytest.mark.parametrize("family", ["x1+c+Rc", SPECTRUM_MODEL])
def test_a_large_sample_without_a_gain_states_its_limit(family):
    sample = simulate_sample(600, wave_range=NARROW_RANGE)
    verdict = rank(sample, [family], Settings(repeats=2, permutations=1)).verdict
    assert (verdict.outcome, verdict.required_size) == (Outcome.NO_GAIN, None)
    assert 0 < verdict.gain_limit < 0.1
    assert verdict.text.startswith(f"No gain above {verdict.gain_limit:.0%}")
    assert f"p = {verdict.p_value:.2g}" in verdict.text


def test_the_monte_carlo_error_is_the_scatter_among_seeds():
    sample = simulate_sample(47, wave_range=NARROW_RANGE)
    scores = [
        rank(sample, ["c+Rc"], Settings(repeats=4, seed=seed), threads=1).rankings[0].nested
        for seed in range(25)
    ]
    expected = np.std([score.delta for score in scores], ddof=1)
    assert np.mean([score.monte_carlo_err for score in scores]) == pytest.approx(expected, rel=0.35)


@pytest.mark.parametrize("family", ["x1+c+Rc", "x1+c+Rc+Rc"])
def test_repeats_are_added_until_the_monte_carlo_error_is_small(family):
    sample = simulate_sample(40, seed=1, wave_range=NARROW_RANGE)
    initial, extended = (
        rank(sample, [family], Settings(repeats=2, max_repeats=limit)).rankings[0]
        for limit in (0, 40)
    )
    assert not initial.nested.is_converged
    assert extended.nested.monte_carlo_err <= extended.nested.delta_err / 3
    assert extended.scores.tobytes() == initial.scores.tobytes()
    expected = rank(sample, [family], Settings(repeats=extended.nested.repeats)).rankings[0].nested
    assert extended.nested.delta == pytest.approx(expected.delta)


def test_other_attempts_multiply_the_p_value():
    verdict = Verdict(outcome=Outcome.GAIN, p_value=0.01, threshold=1.645, trials=1)
    assert account_for_attempts(verdict, 3).text.endswith("p = 0.03.")
    assert account_for_attempts(verdict, 20).text.endswith("0.2, and the gain is not significant.")
    assert account_for_attempts(verdict, 200).adjusted_p_value == 1
