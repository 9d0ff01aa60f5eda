"""Signal injection, and the shortcuts that make a trial faster than a run."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.ranking_samples import get_range_around_signal, simulate_sample
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import SPECTRUM_MODEL, parse_model
from chandlery_pipelines.ranking.power.estimation import estimate_power
from chandlery_pipelines.ranking.power.population import Population
from chandlery_pipelines.ranking.power.trial import Trial
from chandlery_pipelines.ranking.run import compare, rank
from chandlery_pipelines.ranking.sample import Predictor
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.whole_spectrum.features import SpectrumFeatures

ONE_REPEAT = Settings(repeats=1)


@pytest.fixture(scope="module")
def sample():
    return simulate_sample(47, wave_range=get_range_around_signal(24)).sort_by_name()


def start_trial(sample, size, family, seed):
    rng = np.random.default_rng(seed)
    drawn = Population(sample).draw_sample(size, rng)
    return Trial(drawn, [parse_model(family)], ONE_REPEAT, rng)


def inject_gain(sample, trial, gain):
    standard = compare(sample, [], ONE_REPEAT).standard
    return trial.inject_gain(standard.winner.model, float(standard.scores["sigma_pred"][0]), gain)


def test_new_supernovae_have_the_scatter_of_the_sample_and_are_not_copies(sample):
    drawn = Population(sample).draw_sample(1000, np.random.default_rng(0))
    original, new = (
        features.compute_remainders(features.fit_trend(features.present))
        for features in map(SpectrumFeatures.from_sample, (sample, drawn))
    )
    assert new.std() == pytest.approx(original.std(), rel=0.1)
    assert set(drawn.z_cmb) == set(sample.z_cmb)
    distances = np.linalg.norm(new[47:, None] - new[:47], axis=-1)
    assert distances.min() > original.std()


def test_an_injected_gain_leaves_the_standard_scatter_and_lowers_that_of_the_signal(sample):
    sigma_pred = compare(sample, [], ONE_REPEAT).rows()[0].sigma_pred
    injected = inject_gain(sample, start_trial(sample, 3000, SPECTRUM_MODEL, 0), 0.4)
    with_spectrum, standard = compare(injected, [SPECTRUM_MODEL], ONE_REPEAT).rows()
    assert standard.sigma_pred == pytest.approx(sigma_pred, rel=0.08)
    assert with_spectrum.sigma_pred / standard.sigma_pred == pytest.approx(0.6, abs=0.05)


@pytest.mark.parametrize(
    ("family", "size"), [("x1+c+Rc", 47), ("x1+c+Rc", 150), ("c+Rc", 150), (SPECTRUM_MODEL, 150)]
)
def test_a_trial_has_the_significance_of_the_full_run(sample, family, size):
    trial = start_trial(sample, size, family, 1)
    injected = inject_gain(sample, trial, 0.3)
    sigma = rank(injected, [family], Settings(repeats=1, permutations=1)).verdict.sigma
    assert trial.detect_gain(injected, sigma - 0.01)
    assert not trial.detect_gain(injected, sigma + 0.01)


@pytest.mark.parametrize("family", ["x1+c+Rc", SPECTRUM_MODEL])
def test_only_a_large_sample_detects_a_gain_and_none_invents_one(sample, family):
    result = estimate_power(sample, [family], [0.3, 0], [400, 30], 10, Settings(repeats=2))
    rates = {(row.n, row.gain): row.rate for row in result.rates}
    assert list(rates) == [(30, 0), (30, 0.3), (400, 0), (400, 0.3)]
    assert max(rates[30, 0], rates[400, 0]) <= 0.1
    assert rates[30, 0.3] <= 0.4
    assert rates[400, 0.3] >= 0.8


def test_ratios_that_are_all_noise_give_a_low_rate_and_no_error(sample):
    spectra = replace(sample.spectra, relative_err=10 * sample.spectra.relative_err)
    noisy_sample = replace(sample, spectra=spectra)
    assert estimate_power(noisy_sample, ["x1+c+Rc"], [0.3], [47], 2, ONE_REPEAT).rates[0].rate == 0


def test_new_supernovae_get_indicators_of_their_own(sample):
    values = np.random.default_rng(0).normal(size=(2, 47))
    values[0, :3] = np.nan
    predictors = tuple(Predictor(f"s{i}", row, np.full(47, 0.01)) for i, row in enumerate(values))
    sample = replace(sample, spectra=None, predictors=predictors)
    drawn = Population(sample).draw_sample(300, np.random.default_rng(0))
    assert len(set(drawn.predictors[1].measured)) == 300
    assert estimate_power(sample, ["x1+c+S"], [0.5], [300], 3, ONE_REPEAT).rates[0].rate == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((["R+R"], [0], [47], 1), "cannot simulate R"),
        ((["R_6630_4400"], [0], [47], 1), "cannot simulate"),
        ((["R"], [30], [47], 1), "gain must be from 0 to 1; got 30"),
        ((["R"], [np.nan], [47], 1), "gain must be"),
        ((["R"], [0], [10**6], 1), "size must be from 20 to 3000"),
        ((["R"], [0], [47], 0), "trials must be"),
    ],
)
def test_an_invalid_argument_is_rejected(sample, arguments, cause):
    with pytest.raises(ChandleryError, match=cause):
        estimate_power(sample, *arguments)
