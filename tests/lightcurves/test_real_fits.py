import csv
from collections import defaultdict

import numpy as np
import pytest
from scipy.stats import median_abs_deviation

from benchmarks.light_curve_errors import count_mistyped_outcomes, predict_peaks
from benchmarks.salt import (
    build_sncosmo_inputs,
    do_fits_agree,
    fit_with_sncosmo,
    load_real_cases,
    read_files,
    select_passing_fits,
)
from chandlery_pipelines.lightcurves.salt.model import build_sncosmo_source, load_model
from tests.fixtures.survey import fetch_rows


def read_csv_rows(path):
    return csv.DictReader(path.read_text().splitlines())


def test_salt2_fits_agree_with_pantheon_plus_for_every_instrument(real_data, real_survey):
    fits = fetch_rows(
        real_survey.backend, "SELECT name, instrument, x1, c, mb FROM survey.salt_fit"
    )
    fitted = {(name, instrument): np.array(parameters) for name, instrument, *parameters in fits}
    differences = defaultdict(list)
    for row in read_csv_rows(real_data / "reference/pantheon_salt2.csv"):
        if (key := (row["name"], row["instrument"])) in fitted:
            published = np.array([row["x1"], row["c"], row["mB"]], float)
            differences[row["instrument"]].append(fitted[key] - published)

    pooled = np.concatenate(list(differences.values()))
    assert len(pooled) >= 455
    assert (median_abs_deviation(pooled, scale="normal") <= [0.02, 0.006, 0.008]).all()
    # Pantheon+ retrained the model, and puts the zero point of mB elsewhere.
    for instrument, instrument_differences in differences.items():
        assert np.median(instrument_differences, axis=0) == pytest.approx(
            [0, 0.017, 0.24], abs=0.01
        ), instrument


def test_the_supernovae_of_blondin_et_al_pass_where_their_sampling_allows(real_data, real_survey):
    names = {row["name"] for row in read_csv_rows(real_data / "reference/blondin2011_table1.csv")}
    passing = fetch_rows(real_survey.backend, "SELECT name FROM survey.salt_fit WHERE passes")
    # In Pantheon+, 2002ck starts at +6 d, and the others have no B point from +10 to +60 d.
    assert names - {name for (name,) in passing} == {"2002ck", "2002hd", "2003U"}


@pytest.fixture(scope="module")
def cases(real_data):
    return list(load_real_cases(real_data))


@pytest.mark.parametrize(("archive", "step"), [("salt2-4", 20), ("salt3-f22", 50)])
def test_real_fits_match_sncosmo(real_data, cases, archive, step):
    files = read_files(real_data / f"salt/{archive}.tar.gz")[0].model
    model, source = load_model(files), build_sncosmo_source(files)
    agreement = {
        case.name: do_fits_agree(
            fit, fit_with_sncosmo(*build_sncosmo_inputs(source, case, fit.bands))
        )
        for case, fit in select_passing_fits(model, cases[::step])
        if not fit.outliers
    }
    assert len(agreement) >= 5
    assert [name for name, agrees in agreement.items() if not agrees] == []


@pytest.fixture(scope="module")
def salt2(real_data):
    return load_model(read_files(real_data / "salt/salt2-4.tar.gz")[0].model)


@pytest.fixture(scope="module")
def passing(salt2, cases):
    return list(select_passing_fits(salt2, cases))


def test_real_fits_survive_a_mistyped_magnitude(salt2, passing):
    outcomes = count_mistyped_outcomes(salt2, passing, 1, np.random.default_rng(1))
    assert outcomes["same"] >= 0.9 * len(passing)
    assert outcomes["different"] <= 0.02 * len(passing)


def test_real_rises_without_a_redshift_predict_their_peaks(salt2, passing):
    offsets, errors, is_fitted = predict_peaks(salt2, passing)
    assert is_fitted.sum() > 150
    assert np.mean(offsets < 2) >= 0.8
    assert 0.62 <= np.mean((offsets < errors)[is_fitted]) <= 0.75


def test_the_errors_of_real_first_nights_cover_their_peaks(salt2, passing):
    offsets, errors, _ = predict_peaks(salt2, passing, "First nights")
    assert np.isfinite(offsets).sum() > 400
    assert 0.62 <= np.mean((offsets < errors)[np.isfinite(offsets)]) <= 0.75
