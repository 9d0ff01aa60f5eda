"""Correlations and maps, against NumPy's."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.ranking_samples import get_range_around_signal, simulate_sample
from benchmarks.scan_baselines import build_design
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.correlations import (
    compute_magnitude_map,
    compute_observed_magnitude_map,
    correlate_predictor,
)
from chandlery_pipelines.ranking.run import rank, train_model
from chandlery_pipelines.ranking.sample import Predictor
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.spectra.grid import N_BINS, find_bin


def test_a_proxy_for_x1_correlates_with_the_residuals_that_x1_corrects():
    sample = simulate_sample(200)
    values = np.where(np.arange(200) < 10, np.nan, 3 - 2 * sample.x1)
    sample = replace(sample, predictors=(Predictor("pew", values, np.zeros(200)),))
    correlations = {row.against: row for row in correlate_predictor(sample, "pew")}
    assert (
        correlations["x1"].n,
        correlations["x1"].pearson,
        correlations["x1"].slope,
    ) == pytest.approx((190, -1, -0.5))
    assert correlations["c"].pearson == pytest.approx(np.corrcoef(values[10:], sample.c[10:])[0, 1])
    assert correlations["color-corrected residual"].slope == pytest.approx(0.07, abs=0.015)
    assert (
        correlations["color-corrected residual"].pearson
        > correlations["uncorrected residual"].pearson
    )
    assert correlations["x1+c residual"].p_value > 0.3


def test_pearson_is_of_the_whole_correction_and_map_rows_are_numerators():
    sample = simulate_sample(40, gain=0.3, wave_range=get_range_around_signal(6)).sort_by_name()
    [ranking] = rank(sample, ["c+Rc"], Settings(repeats=1, nested=False)).rankings
    labels, bins = ranking.candidates.labels, sample.spectra.bins
    name = f"c+Rc_{labels[3]}_{labels[1]}"
    score = ranking.scores[ranking.candidates.list_names().index(name)]

    uncorrected, _, ratio, _ = build_design(sample, "R", bins[[3]], bins[[1]])
    correction = train_model(sample, name).predict(sample).mu - sample.mb
    assert score["pearson"] == pytest.approx(np.corrcoef(correction, uncorrected)[0, 1])
    expected = np.corrcoef(ratio.ravel(), uncorrected)[0, 1]
    assert compute_observed_magnitude_map(sample).pearson[3, 1] == pytest.approx(expected)


def test_explosion_models_give_the_slope_of_magnitude_on_each_ratio():
    flux = np.random.default_rng(0).uniform(1, 2, (5, N_BINS))
    magnitudes = -22 + 7.38 * flux[:, find_bin(6630)] / flux[:, find_bin(4400)]
    flux[0, find_bin(4400)] = flux[:3, find_bin(5290)] = np.nan
    result = compute_magnitude_map(flux, magnitudes)
    red, blue, green = np.searchsorted(result.bins, [6630, 4400, 5290])
    assert (result.pearson[red, blue], result.slope[red, blue]) == pytest.approx((1, 7.38))
    assert np.isnan(result.pearson[green]).all()
    with pytest.raises(ChandleryError, match="needs 3 spectra"):
        compute_magnitude_map(flux[:2], magnitudes[:2])
