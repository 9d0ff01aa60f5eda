"""Predictors that not every supernova has: line indicators, and those of FPCA fits."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.ranking_samples import simulate_sample
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.run import compare, rank, train_model
from chandlery_pipelines.ranking.sample import Predictor, ShapeScores
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.validation.folds import assign_folds

N = 120
TWO_REPEATS = Settings(repeats=2)


@pytest.fixture(scope="module")
def sample():
    """``good`` predicts luminosity. ``easy`` does not, but only low-scatter supernovae have it."""
    sample, rng = replace(simulate_sample(N), spectra=None), np.random.default_rng(1)
    good, easy, rare, dm15 = rng.normal(10, 1, (4, N))
    is_low_scatter = np.arange(N) < 40
    mb = sample.mb - 0.15 * (good - 10) + ~is_low_scatter * rng.normal(0, 0.2, N)
    good[:30] = easy[~is_low_scatter] = rare[19:] = dm15[-5:] = np.nan
    columns = {"good": good, "easy": easy, "rare": rare, "dm15": dm15}
    predictors = (
        Predictor(name, values, np.full(N, 0.1), name != "dm15") for name, values in columns.items()
    )
    return replace(sample, mb=mb, predictors=tuple(predictors))


def test_indicators_on_different_supernovae_are_ranked_by_their_paired_difference(sample):
    good, easy, rare = rank(sample, ["x1+c+S"], TWO_REPEATS).rankings[0].list_entries()
    assert [(row.model, row.n) for row in (good, easy)] == [("x1+c+good", 90), ("x1+c+easy", 40)]
    assert good.sigma_pred > easy.sigma_pred
    assert good.delta < 0 < easy.delta
    assert good.wins == 20
    assert good.nested_wrms == pytest.approx(good.wrms, abs=1e-6)
    assert good.nested_delta == pytest.approx(good.delta, abs=1e-6)
    assert (rare.n, rare.rank, rare.reason) == (19, None, "measured for fewer than 20 supernovae")


def test_the_standard_model_is_trained_and_scored_on_the_indicators_own_supernovae(sample):
    loo = Settings("loo")
    subsample = sample.sort_by_name(np.isfinite(sample.predictors[1].measured))
    in_full_sample, in_subsample = (
        compare(s, ["c+easy"], loo).rows()[0] for s in (sample, subsample)
    )
    for metric in "n", "gamma", "wrms", "rho", "delta", "delta_err":
        assert getattr(in_full_sample, metric) == pytest.approx(
            getattr(in_subsample, metric), abs=1e-4
        )


def test_sums_and_ratios_cover_each_pair_of_spectral_indicators(sample):
    sums, ratios = rank(sample, ["S+S", "c+S/S"], TWO_REPEATS).rankings
    assert sums.candidates.list_names() == ["easy+good", "easy+rare", "good+rare"]
    assert sums.scores["n"].tolist() == [10, 19, 0]
    assert (sums.winner, sums.nested) == (None, None)
    assert {"c+easy/good", "c+good/easy"} < set(ratios.candidates.list_names())
    assert len(ratios.candidates) == 6


def test_a_ratio_of_indicators_propagates_their_errors():
    sample, rng = simulate_sample(40), np.random.default_rng(2)
    a, b = rng.normal(10, 1, (2, 40))
    precomputed = Predictor("q", a / b, a / b * np.hypot(0.1 / a, 0.2 / b))
    operands = Predictor("a", a, np.full(40, 0.1)), Predictor("b", b, np.full(40, 0.2))
    quotient_row, precomputed_row, _ = compare(
        replace(sample, predictors=(*operands, precomputed)), ["c+a/b", "c+q"]
    ).rows()
    assert (quotient_row.gamma, quotient_row.wrms) == pytest.approx(
        (precomputed_row.gamma, precomputed_row.wrms)
    )


def test_a_good_indicator_beats_its_permutations(sample):
    settings = Settings(repeats=1, permutations=19)
    assert rank(sample, ["x1+c+S"], settings).rankings[0].p_value == 0.05


def test_light_curve_predictors_put_all_models_on_the_same_supernovae(sample):
    run = compare(sample, ["c+dm15", "c"], replace(TWO_REPEATS, permutations=3))
    assert [(row.n, row.p_value) for row in run.rows()] == [(N - 5, None)] * 3
    assert run.left_out.tolist() == sample.names[-5:].tolist()
    assert run.rows()[-1].rank == 1


def test_the_error_for_a_rare_indicator_gives_its_count(sample):
    with pytest.raises(ChandleryError, match="measured for 19 of the 120 supernovae, and needs 20"):
        compare(sample, ["x1+c+rare"])
    with pytest.raises(ChandleryError, match="needs indicators that are measured for 20"):
        rank(replace(sample, predictors=sample.predictors[2:]), ["c+S"])


def simulate_sample_with_shape(n, seed):
    """The first score is x1; the others, whose components are far rougher, are noise."""
    sample, rng = simulate_sample(n, seed), np.random.default_rng(seed)
    scores = np.column_stack([sample.x1, rng.normal(size=(n, 3))])
    shape = ShapeScores(scores, np.zeros((n, 4, 4)), np.diag([1, 1e3, 1e3, 1e3]))
    columns = (Predictor(f"score{j + 1}", scores[:, j], np.zeros(n), False) for j in range(4))
    return replace(sample, spectra=None, shape=shape, predictors=tuple(columns))


def test_without_roughness_the_functional_term_is_its_four_scores():
    sample = simulate_sample_with_shape(40, 0)
    sample = replace(sample, shape=replace(sample.shape, roughness=np.zeros((4, 4))))
    q, scores, _ = compare(sample, ["c+Q", "c+score1+score2+score3+score4"], TWO_REPEATS).rows()
    assert (q.wrms, q.sigma_int, q.delta) == pytest.approx(
        (scores.wrms, scores.sigma_int, scores.delta)
    )
    assert q.gamma is None


def test_the_penalty_suppresses_uninformative_rough_components():
    models = ["c+Q", "c+score1+score2+score3+score4"]
    runs = [
        compare(simulate_sample_with_shape(25, seed), models, TWO_REPEATS).rows()
        for seed in range(8)
    ]
    penalized, unpenalized, _ = np.mean([[row.wrms for row in rows] for rows in runs], axis=0)
    assert penalized < 0.98 * unpenalized


def test_the_penalized_fit_is_ridge_regression():
    sample = simulate_sample_with_shape(40, 3)
    model = train_model(sample, "Q")
    distances = model.predict(sample)
    weights = 1 / (distances.noise + model.sigma_int**2)
    x = np.column_stack([np.ones(40), sample.shape.scores])
    normal = x.T @ (weights[:, None] * x)
    penalized = normal + np.pad(model.eta * sample.shape.roughness, (1, 0))
    expected = np.linalg.solve(penalized, x.T @ (weights * (distances.mu_z - sample.mb)))
    assert model.coefficients == pytest.approx(expected[1:], abs=1e-4)
    dof = 40 - np.trace(np.linalg.solve(penalized, normal))
    assert weights @ distances.residual**2 == pytest.approx(dof, abs=0.3)


def test_held_out_distances_do_not_affect_the_penalty():
    sample, one_repeat = simulate_sample_with_shape(30, 4), Settings(repeats=1)
    held_out = assign_folds(sample.names, 10)[0] == 0
    shift = held_out * 3.0 * sample.shape.scores[:, 3]
    before, after = (
        compare(s, ["c+Q"], one_repeat).rankings[0].winner.residuals
        for s in (sample, replace(sample, mb=sample.mb + shift))
    )
    assert after[held_out] == pytest.approx((before + shift)[held_out], abs=1e-3)


def test_a_family_can_include_the_functional_term(sample):
    shape = simulate_sample_with_shape(N, 0).shape
    run = rank(replace(sample, shape=shape), ["Q+S", "c+Q"], Settings(repeats=1))
    assert [ranking.winner.model.name for ranking in run.rankings] == ["Q+good", "c+Q"]
    assert run.rankings[0].nested.selections == 10


def test_a_model_rejects_scores_of_another_basis():
    sample = simulate_sample_with_shape(30, 0)
    other_sample = replace(sample, shape=replace(sample.shape, roughness=np.eye(4)))
    with pytest.raises(ChandleryError, match="another FPCA basis"):
        train_model(sample, "c+Q").predict(other_sample)
