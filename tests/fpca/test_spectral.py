import numpy as np
import pytest

from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.analysis.classification import classify_scores
from chandlery_pipelines.fpca.analysis.correlations import compute_mean_curves, correlate_scores
from chandlery_pipelines.fpca.basis import Basis
from chandlery_pipelines.fpca.settings import BasisKind
from tests.fpca.synthetic import build_true_template

BASIS = Basis(BasisKind.SPECIFIC, {"B": build_true_template()})


def test_rho_follows_spearmans_formula_on_the_supernovae_that_have_both():
    measured = np.array([*range(10), np.nan, 3.0])
    scores = np.tile([1, 0, 2, 3, 4, 5, 6, 9, 8, 7, 5, np.nan], (4, 1)).T
    first, *_ = correlate_scores({"B": scores}, {"pew": measured})
    assert (first.band, first.score, first.n) == ("B", 1, 10)
    assert first.rho == pytest.approx(1 - 6 * 10 / (10 * 99))
    assert first.p_value < 1e-3


def test_too_few_pairs_give_their_count_and_no_correlation():
    result = list(correlate_scores({"B": np.eye(4), "V": np.eye(4)}, {"pew": np.arange(4.0)}))
    assert [(correlation.n, correlation.rho, correlation.p_value) for correlation in result] == [
        (4, None, None)
    ] * 8


def test_mean_curves_follow_the_trend_despite_outliers():
    measured, trend = np.linspace(10, 50, 60), np.array([0.05, 0.01, 0, 0])
    scores = np.random.default_rng(1).normal(np.outer(measured - 30, trend), 0.03)
    scores[-4:, 0] -= 10
    for curve in compute_mean_curves(BASIS, {"B": scores}, measured, [15, 45]):
        expected = BASIS.templates["B"].evaluate_curve((curve.level - 30) * trend, curve.phase)
        assert curve.mag == pytest.approx(expected, abs=0.02)
    with pytest.raises(CannotDerive, match="within the measured 10 to 50"):
        list(compute_mean_curves(BASIS, {"B": scores}, measured, [80]))


def build_names(count):
    return [f"sn{i}" for i in range(count)]


@pytest.mark.parametrize("sparse", [False, True])
def test_separable_classes_are_predicted_for_supernovae_without_a_spectrum(sparse):
    truth = np.array(["CN", "CN", "CL", "SS"] * 30)
    scores = np.random.default_rng(2).normal(size=(120, 16))
    scores[:, 3] += 7 * (truth == "CL")
    scores[:, 9] += 7 * (truth == "SS")
    result = classify_scores(build_names(120), scores, [*truth[:100], *[None] * 20], sparse)
    assert (result.n, result.majority_rate) == (100, 0.5)
    assert result.accuracy > 0.97
    assert list(result.predicted[100:]) == list(truth[100:])
    assert list(result.columns) == ([3, 9] if sparse else list(range(16)))
    assert result.discriminants.shape == (120, 2)


def test_choosing_the_best_scores_does_not_inflate_the_accuracy_on_random_classes():
    rng = np.random.default_rng(3)
    accuracies = [
        classify_scores(
            build_names(20), rng.normal(size=(20, 16)), ["N", "HV"] * 10, sparse=True
        ).accuracy
        for _ in range(12)
    ]
    assert np.mean(accuracies) < 0.58


def test_classification_needs_two_classes():
    with pytest.raises(CannotDerive, match="two or more classes"):
        classify_scores(build_names(20), np.eye(20, 16), ["N"] * 18 + ["HV"] * 2, sparse=False)
