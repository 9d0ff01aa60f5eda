"""Against He, Wang & Huang (2018), on the public photometry and the CfA spectra near maximum."""

import csv
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import median_abs_deviation

from chandlery.fpca.bases import load_training_curves
from chandlery.fpca.current_basis import require_basis
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.fitting.band_fit import solve_band
from chandlery_pipelines.fpca.training.published import read_published_basis
from chandlery_pipelines.fpca.training.train import (
    estimate_basis_priors,
    is_well_sampled,
    train_basis,
)
from tests.fixtures.survey import fetch_rows
from tests.fpca.synthetic import PHASES, assert_shape_constraints

INSTRUMENTS = {"LOSS": "KAIT", "CSP": "CSP", "CfA": "CFA"}


@pytest.fixture(scope="module")
def paper(real_data):
    with (real_data / "he2018/sneTable.txt").open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.fixture(scope="module")
def survey(real_data, new_survey):
    survey = new_survey()
    tables = [real_data / "reference" / name for name in ("galactic_reddening.csv", "subtypes.csv")]
    survey.ingest(real_data / "salt/salt2-4.tar.gz", *tables, wait=False)
    for directory in (real_data / "lightcurves").iterdir():
        calibration = real_data / "calibration" / f"{directory.name}.fits"
        survey.ingest(directory, calibration=str(calibration), wait=False)
    with (real_data / "reference/blondin2012_lines.csv").open() as file:
        spectra = {row["file_name"] for row in csv.DictReader(file)}
    near_maximum = (path for path in (real_data / "cfa").rglob("*.flm") if path.name in spectra)
    survey.ingest(*(real_data / "cfa").glob("*.dat"), *near_maximum)
    return survey


def load_basis(survey):
    with survey.backend.begin() as conn:
        return require_basis(conn).basis


@pytest.fixture(scope="module")
def trained_basis_number(survey):
    return int(survey.fpca_train()["basis"][0])


@pytest.fixture
def trained_survey(survey, trained_basis_number):
    survey.fpca_use(trained_basis_number)
    return survey


def test_the_published_basis_gives_the_published_scores(survey, paper, real_data):
    survey.fpca_import(real_data / "he2018")
    fits = survey.fpca_fits()
    fits = fits[fits["band"] == "B"]
    assert len(set(fits["name"])) >= 270

    pairs = [
        (list(fit["score1", "score2", "dm15"]), [float(row[f"B_scores{k}"]) for k in (1, 2, 3, 4)])
        for row in paper
        for fit in fits[fits["name"] == row["SNe"].removeprefix("SN")]
        if fit["instrument"].upper().startswith(INSTRUMENTS[row["Obs"]])
    ]
    measured, published = map(np.array, zip(*pairs, strict=True))
    at_day_15 = np.loadtxt(real_data / "he2018/bandSpecific_B.txt", skiprows=1)[250]
    dm15_difference = measured[:, 2] - at_day_15[1] - published @ at_day_15[2:]
    assert len(pairs) > 90
    assert min(np.corrcoef(measured[:, k], published[:, k])[0, 1] for k in (0, 1)) >= 0.95
    assert median_abs_deviation(dm15_difference, scale="normal") <= 0.05


def test_the_first_trained_component_is_the_published_one(trained_survey, real_data):
    for band, min_cosine in {"B": 0.95, "V": 0.95, "R": 0.95, "I": 0.85}.items():
        published = np.loadtxt(real_data / f"he2018/bandSpecific_{band}.txt", skiprows=1)[:, 2]
        measured = load_basis(trained_survey).templates[band].evaluate_functions(PHASES)[:, 1]
        assert (
            measured @ published / np.linalg.norm(measured) / np.linalg.norm(published)
            >= min_cosine
        )


def test_no_fitted_curve_violates_a_shape_constraint(trained_survey):
    templates = load_basis(trained_survey).templates
    for band, *scores in trained_survey.fpca_fits().iterrows(
        "band", "score1", "score2", "score3", "score4"
    ):
        assert_shape_constraints(templates[band], scores)


def compute_held_out_residuals(curve, template):
    """Predict every fifth point from the others, in five folds."""
    residuals = np.full(len(curve.mjd), np.nan)
    for fold in range(5):
        is_training = np.arange(len(residuals)) % 5 != fold
        training = replace(
            curve,
            mjd=curve.mjd[is_training],
            mag=curve.mag[is_training],
            mag_err=curve.mag_err[is_training],
        )
        with suppress(CannotDerive):
            fit = solve_band(training, template)
            model = fit.m_peak + template.evaluate_curve(
                fit.scores, curve.compute_phase(fit.t_peak)
            )
            residuals[~is_training] = (curve.mag - model)[~is_training]
    return residuals


def test_a_trained_basis_predicts_unseen_supernovae_better_than_the_published(survey, real_data):
    with survey.backend.begin() as conn:
        curves = list(filter(is_well_sampled, load_training_curves(conn)))
    names = sorted({curve.name for curve in curves})
    residuals = {band: [] for band in "BVRI"}
    for held_out_names in (set(names[fold::3]) for fold in range(3)):
        training = [curve for curve in curves if curve.name not in held_out_names]
        bases = (
            train_basis(training),
            estimate_basis_priors(read_published_basis(real_data / "he2018"), training),
        )
        for curve in (curve for curve in curves if curve.name in held_out_names):
            pair = [
                compute_held_out_residuals(curve, basis.templates[curve.band]) for basis in bases
            ]
            residuals[curve.band].append(pair)

    for band, pairs in residuals.items():
        paired_residuals = np.hstack(pairs)
        paired_residuals = paired_residuals[:, np.isfinite(paired_residuals).all(axis=0)]
        rms, median = (
            np.sqrt(np.mean(paired_residuals**2, axis=1)),
            np.median(np.abs(paired_residuals), axis=1),
        )
        point_count = paired_residuals.shape[1]
        print(f"{band}: {point_count} points, RMS {rms.round(4)}, median {median.round(4)}")
        assert rms[0] < rms[1]
        assert median[0] < median[1]


def test_the_papers_supernovae_reach_its_scatter_and_cmagic_slope(trained_survey, paper):
    excluded_names = set(trained_survey.supernovae()["name"]) - {
        row["SNe"].removeprefix("SN") for row in paper
    }
    models = trained_survey.fpca_models(color_cuts=[0.05, 0.4], exclude=list(excluded_names))
    peak_models = models[np.isin(models["model"], ["M1", "M2"])]
    assert len(peak_models) == 4
    assert max(peak_models["wrms"]) <= 0.135
    slopes = fetch_rows(
        trained_survey.backend, "SELECT slope FROM survey.cmagic WHERE slope IS NOT NULL"
    )
    assert 2.0 < np.median(slopes) < 2.3


def test_the_first_score_grows_with_si_5972_in_every_band(trained_survey):
    correlations = trained_survey.fpca_correlations("pew_si5972")
    first = correlations[correlations["score"] == 1]
    assert len(first) == 4
    assert min(first["rho"]) > 0.3
    assert max(first["p_value"]) < 0.01
