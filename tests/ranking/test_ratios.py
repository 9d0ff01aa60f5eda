"""Ratios, their errors and their drift with phase."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.ranking_samples import get_range_around_signal, simulate_sample
from chandlery_pipelines.ranking.predictors.terms import PreparedSample
from chandlery_pipelines.ranking.run import compare, rank, train_model
from chandlery_pipelines.ranking.sample import Predictor, Sample, SampleSpectra
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.storage.sample_format import deserialize_sample, serialize_sample
from chandlery_pipelines.spectra.grid import N_BINS, TILT, find_bin

RED, BLUE, GREEN = find_bin(6630), find_bin(4400), find_bin(5290)


def prepare_one_supernova(ratios, relative_errs, tilt_err=0.0, c_err=0.02):
    flux = np.ones((len(ratios), N_BINS))
    flux[:, RED] = ratios
    errors, column = np.outer(relative_errs, np.ones(N_BINS)), np.ones(len(ratios))
    spectra = SampleSpectra(
        ["a"] * len(ratios), column, flux, flux, errors, -TILT, tilt_err * column
    )
    covariance = np.diag([0.02, 0.1, c_err])[None] ** 2
    return PreparedSample(
        Sample(["a"], [0.03], [16], [0], [0], covariance, spectra=spectra).sort_by_name(),
        Settings(),
        None,
    )


def measure_ratio(data, name):
    term = data.build_term(name)
    return term.measured.item(), data.compute_covariance(term, term).item() ** 0.5


def test_spectra_are_averaged_by_their_relative_errors():
    ratio, err = measure_ratio(prepare_one_supernova([0.50, 0.51], [0.02, 0.04]), "R_6630_4400")
    assert ratio == pytest.approx(0.502)
    assert err == pytest.approx(0.502 * 2**0.5 * (0.02**-2 + 0.04**-2) ** -0.5)


def test_spectra_that_disagree_give_their_scatter_as_the_error():
    assert measure_ratio(
        prepare_one_supernova([0.4, 0.6], [0.01] * 2), "R_6630_4400"
    ) == pytest.approx((0.5, 0.1))


def test_the_error_of_c_does_not_average_down():
    _, err = measure_ratio(prepare_one_supernova([0.5] * 4, [1e-6] * 4), "Rc_6630_4400")
    assert err == pytest.approx(0.5 * 0.02 * (TILT[RED] - TILT[BLUE]))


def test_covariances_match_a_monte_carlo():
    data, rng, draw_count = (
        prepare_one_supernova([0.5], [0.02], tilt_err=0.03),
        np.random.default_rng(0),
        100_000,
    )
    bins = [RED, BLUE, GREEN]
    c, tilt = rng.normal(0, 0.02, draw_count), rng.normal(0, 0.03, draw_count)
    red, blue, green = np.exp(np.outer(TILT[bins], tilt - c) + rng.normal(0, 0.02, (3, draw_count)))
    expected = np.cov([c, 0.5 * red / blue, blue / green])
    terms = data.build_terms(["c", "Rc_6630_4400", "Rc_4400_5290"])
    covariance = [
        [data.compute_covariance(first, second).item() for first in terms] for second in terms
    ]
    assert covariance == pytest.approx(expected, rel=0.03)


def test_ratios_across_one_joint_share_the_error_of_the_arms_scale():
    sample = prepare_one_supernova([0.5], [0.0]).sample
    spectra = replace(sample.spectra, scale_variance=[0.1**2 * (np.arange(N_BINS) > GREEN)])
    restored = deserialize_sample(serialize_sample(replace(sample, spectra=spectra)))
    data = PreparedSample(restored, Settings(), None)
    terms = data.build_terms(["R_6630_4400", "R_5290_6420", "R_4400_5290"])
    covariance = [data.compute_covariance(terms[0], term).item() for term in terms]
    assert covariance == pytest.approx([0.05**2, -0.05 * 0.1, 0])


def test_the_response_error_cancels_partly_between_neighbouring_bins():
    sample = prepare_one_supernova([1.0], [0.0]).sample
    spectra = replace(sample.spectra, scale_variance=np.full((1, N_BINS), 0.015**2))
    data = PreparedSample(replace(sample, spectra=spectra), Settings(), None)
    assert measure_ratio(data, "R_6630_4400")[1] == pytest.approx(0.015 * 2**0.5)
    # These bins are three apart, which is the correlation length.
    assert measure_ratio(data, "R_4490_4400")[1] == pytest.approx(0.015 * (2 - 2 / np.e) ** 0.5)


def test_indicators_are_averaged_likewise_and_keep_their_systematic_error():
    owner = ["a", "a", "b", "b", "c", "elsewhere"]
    measured, err = np.array([10, 10, 10, 30, np.nan, 1]), np.full(6, 5.0)
    mean = Predictor.from_measurements(
        "pew", ["c", "b", "a"], owner, measured, err, np.full(6, 4.0)
    )
    assert mean.measured == pytest.approx([np.nan, 20, 10], nan_ok=True)
    assert np.isnan(
        Predictor.from_measurements("pew", ["a"], [], np.empty(0), np.empty(0)).measured
    ).all()
    assert mean.err[1:] == pytest.approx([10, (4**2 / 2 + 3**2) ** 0.5])


def test_a_ratio_that_some_supernova_lacks_is_shown_but_never_ranked():
    sample = simulate_sample(30, wave_range=get_range_around_signal(5))
    sample.spectra.flux[sample.spectra.owner == "sim0003", sample.spectra.bins[0]] = -1e-3
    rows = rank(sample, ["R"], Settings(repeats=1)).rankings[0].list_entries()
    assert [row.rank for row in rows] == [*range(1, 13), *[None] * 8]
    assert (rows[-1].n, rows[-1].wrms, rows[-1].wins) == (29, None, 0)
    assert "no flux" in rows[-1].reason


def test_a_wavelength_selects_the_bin_that_contains_it():
    assert compare(simulate_sample(30), [" c + Rc_6425_5285"]).rows()[0].model == "c+Rc_6420_5290"


def test_correcting_the_drift_with_phase_undoes_it():
    steady, drifting = (simulate_sample(200, drift=drift) for drift in (0, 0.08))
    uncorrected, corrected = Settings(repeats=1), Settings(repeats=1, correct_drift=True)

    def compute_wrms(sample, settings):
        return compare(sample, ["R_6630_4400"], settings).rows()[0].wrms

    assert compute_wrms(drifting, uncorrected) > 1.1 * compute_wrms(steady, uncorrected)
    assert compute_wrms(drifting, corrected) == pytest.approx(
        compute_wrms(steady, uncorrected), rel=0.01
    )
    model = train_model(drifting, "R_6630_4400", corrected)
    slopes = model.drift.slopes
    assert slopes[RED] - slopes[BLUE] == pytest.approx(0.08 * (TILT[RED] - TILT[BLUE]), rel=0.1)

    # A new supernova is shifted with the model's slopes to the model's age.
    new_supernova = drifting.sort_by_name(drifting.names == "sim0000")
    new_supernova = replace(new_supernova, spectra=replace(new_supernova.spectra, age=2.5))
    assert model.predict(new_supernova).mu == pytest.approx(model.predict(drifting).mu[:1])
