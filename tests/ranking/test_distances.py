"""Trained models, and the settings that change the redshift-based distances."""

import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.ranking_samples import SIGNAL_BIN, get_range_around_signal, simulate_sample
from chandlery_pipelines.constants import SPEED_OF_LIGHT
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.run import compare, cross_validate_model, rank, train_model
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.storage.model_format import (
    deserialize_trained_model,
    serialize_trained_model,
)
from chandlery_pipelines.spectra.grid import NAMES

ONE_REPEAT = Settings(repeats=1)


def test_a_distance_is_equation_2_with_the_errors_of_its_predictors():
    sample = simulate_sample(40)
    model = train_model(sample, "x1+c")
    (alpha, beta), distances = model.coefficients, model.predict(sample)
    a = np.array([1, alpha, -beta])
    mu = sample.mb - model.absolute_magnitude + alpha * sample.x1 - beta * sample.c
    assert distances.mu == pytest.approx(mu)
    assert distances.mu_err**2 == pytest.approx(sample.covariance @ a @ a + model.sigma_int**2)


@pytest.mark.parametrize("name", ["R_6630_4400", f"x1+c+Rc_{NAMES[SIGNAL_BIN]}_4400"])
def test_errors_cover_new_supernovae(name):
    model = train_model(
        simulate_sample(1500, 0, gain=0.3), name, replace(ONE_REPEAT, correct_drift=True)
    )
    stored = deserialize_trained_model(json.loads(json.dumps(serialize_trained_model(model))))
    assert stored == model
    distances = stored.predict(simulate_sample(1500, 1, gain=0.3))
    pulls = distances.residual / np.hypot(distances.mu_err, distances.mu_z_err)
    assert (pulls.mean(), pulls.std()) == pytest.approx((0, 1), abs=0.08)


def test_a_supernova_without_a_spectrum_gets_no_distance_and_is_excluded_from_runs():
    sample = simulate_sample(30)
    incomplete_sample = replace(sample, spectra=sample.spectra.select_supernovae(sample.names[1:]))
    model = train_model(sample, "c+Rc_6420_5290+Rc_5690_5550")
    assert np.isnan(model.predict(incomplete_sample).mu).tolist() == [True] + [False] * 29
    assert np.isnan(
        model.predict(incomplete_sample.sort_by_name(incomplete_sample.names == "sim0000")).mu_err
    ).all()
    assert compare(incomplete_sample, [model.name]).left_out.tolist() == ["sim0000"]
    with pytest.raises(ChandleryError, match="an input that sim0000 lacks"):
        cross_validate_model(incomplete_sample, model.name, require_all=True)


def test_correct_velocities_removes_stored_peculiar_velocities():
    sample = simulate_sample(60)
    velocity = np.random.default_rng(0).normal(0, 900, 60)
    z = (1 + sample.z_cmb) * (1 + velocity / SPEED_OF_LIGHT) - 1
    z[0], velocity[0] = sample.z_cmb[0], np.nan
    moving_sample, corrected_settings = (
        replace(sample, z_cmb=z, v_pec=velocity),
        replace(ONE_REPEAT, correct_velocities=True),
    )
    wrms = compare(sample, [], ONE_REPEAT).rows()[0].wrms
    assert compare(moving_sample, [], ONE_REPEAT).rows()[0].wrms > 1.2 * wrms
    assert compare(moving_sample, [], corrected_settings).rows()[0].wrms == pytest.approx(wrms)


def test_stated_errors_of_redshift_and_velocity_enter_the_variance():
    optional_columns = {
        "z_err": np.full(30, 1e-3),
        "v_pec": np.zeros(30),
        "v_pec_err": np.full(30, 150.0),
    }
    sample = replace(simulate_sample(30), **optional_columns)
    distances = train_model(sample, "x1+c", Settings(correct_velocities=True)).predict(sample)
    expected = 5 / np.log(10) * np.hypot(1e-3, 150 / SPEED_OF_LIGHT) / sample.z_cmb
    assert distances.mu_z_err == pytest.approx(expected)


def test_a_host_mass_step_is_a_predictor_and_can_be_part_of_the_standard():
    sample = simulate_sample(800)
    mass = np.random.default_rng(0).uniform(9, 11, 800)
    mb = sample.mb - 0.1 * (mass >= 10)
    mass[:3] = np.nan
    sample = replace(sample, mb=mb, host_log_mass=mass)
    without_step, with_step = compare(
        sample, ["x1+c"], replace(ONE_REPEAT, standard="x1+c+mass_step")
    ).rows()
    assert (with_step.family, with_step.n, without_step.n) == ("x1+c+mass_step", 797, 797)
    assert with_step.gamma == pytest.approx(0.1, abs=3 * with_step.gamma_err)
    assert without_step.delta > 2 * without_step.delta_err


def test_the_errors_of_a_searched_winner_cover_new_supernovae():
    wave_range = get_range_around_signal(30)
    new_sample = simulate_sample(500, 1000, wave_range=wave_range)
    winners = [
        rank(simulate_sample(47, seed, wave_range=wave_range), ["x1+c+Rc"], ONE_REPEAT)
        .rankings[0]
        .winner.model
        for seed in range(25)
    ]

    def compute_reduced_chi2(model):
        distances = model.predict(new_sample)
        return np.mean(distances.residual**2 / (distances.mu_err**2 + distances.mu_z_err**2))

    in_sample_winners = [replace(winner, nested_sigma_int=None) for winner in winners]
    assert 0.8 < np.mean([compute_reduced_chi2(winner) for winner in winners]) < 1.25
    assert np.mean([compute_reduced_chi2(winner) for winner in in_sample_winners]) > 1.25


def test_the_covariance_is_that_of_predictions_from_independent_training_samples():
    new_sample, training_sample = simulate_sample(4, 1000), simulate_sample(60)
    redrawn = (simulate_sample(60, seed, wave_range=(6000, 6100)) for seed in range(150))
    predictions = [train_model(s, "x1+c", ONE_REPEAT).predict(new_sample).mu for s in redrawn]
    model = train_model(training_sample, "x1+c", ONE_REPEAT)
    covariance = model.predict_covariance(new_sample, training_sample)
    shared = covariance - np.diag(model.predict(new_sample).mu_err ** 2)
    expected = np.cov(np.transpose(predictions))
    assert shared == pytest.approx(expected, abs=0.35 * expected.max())
