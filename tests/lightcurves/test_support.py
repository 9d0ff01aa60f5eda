"""What a survey derives from fits that reject points, are unreliable, or lack a redshift."""

import numpy as np
import pytest

from chandlery import Survey
from chandlery.access import users
from chandlery_pipelines.lightcurves.bands import load_bessell_band
from chandlery_pipelines.lightcurves.salt.predict import convert_to_magnitude, predict_observed_flux
from tests.fixtures.survey import build_spectrum_text

SPECTRUM_QUERY = """
    SELECT phase, delta_bv IS NOT NULL, EXISTS (SELECT FROM survey.flux_ratio(6420, 4430)),
           EXISTS (SELECT FROM survey.flux_ratio(6420, 4430, true))
    FROM survey.spectrum
"""
SPECTRUM_PROBLEM_QUERY = "SELECT reason FROM survey.problem WHERE stage = 'spectra'"
RISE = range(-13, -4, 2)


@pytest.fixture
def spectrum(write, truth):
    return write("spectrum.txt", build_spectrum_text("2020aa", truth.t0 - 2.06))


def test_a_mistyped_magnitude_is_listed_and_changes_nothing(
    survey, write_photometry, spectrum, rows
):
    survey.ingest(write_photometry(extra_rows=["54994.3,B,13.0,0.02,"]), spectrum)
    assert rows("SELECT passes, n_outliers FROM survey.salt_fit") == [(True, 1)]
    assert rows("SELECT band, mjd FROM survey.salt_outlier") == [("bessellb", 54994.3)]
    ((reason,),) = rows("SELECT reason FROM survey.problem WHERE stage = 'salt outlier'")
    assert "bessellb at MJD 54994.300" in reason
    assert "too bright" in reason
    assert rows(SPECTRUM_QUERY) == [(pytest.approx(-2, abs=0.01), True, True, True)]
    assert rows("SELECT count(*) FROM survey.rest_photometry") == [(51,)]


def test_a_late_light_curve_gives_no_phase_until_the_peak_is_observed(
    survey, write_photometry, spectrum, rows
):
    survey.ingest(write_photometry(phases=range(14, 41, 3)), spectrum)
    assert rows(SPECTRUM_QUERY) == [(None, False, True, False)]
    assert rows("SELECT DISTINCT phase FROM survey.rest_photometry") == [(None,)]
    assert "supports no phase" in rows(SPECTRUM_PROBLEM_QUERY)[0][0]
    assert rows("SELECT quality, reason FROM survey.forecast") == [
        ("poor", "The first point is 14 d after the peak, too late to date it.")
    ]
    survey.ingest(write_photometry("B"))
    assert rows(SPECTRUM_QUERY) == [(pytest.approx(-2, abs=0.01), True, True, True)]
    assert rows(SPECTRUM_PROBLEM_QUERY) == []


def test_one_band_gives_a_phase_but_no_color_correction(survey, write_photometry, spectrum, rows):
    survey.ingest(write_photometry(letters="B"), spectrum)
    assert rows(SPECTRUM_QUERY) == [(pytest.approx(-2, abs=0.1), False, True, False)]
    assert "One band gives no color" in rows(SPECTRUM_PROBLEM_QUERY)[0][0]


def test_a_rise_without_a_redshift_has_a_forecast_and_phases_but_no_distance(
    empty_survey, backend, write_model, write_photometry, catalog, spectrum, rows, toy_salt, truth
):
    empty_survey.ingest(write_model(), write_photometry(phases=RISE), spectrum)
    with Survey(users.add_user(backend, "ada").connection_string) as reader:
        (forecast,) = reader.sql(
            "SELECT * FROM survey.forecast JOIN survey.forecast_at(54997) USING (supernova_id)"
        )
    assert list(forecast["quality", "z_fitted", "ebv_assumed"]) == ["provisional", True, True]
    assert abs(forecast["t0"] - truth.t0) < forecast["t0_err"] < 2
    assert forecast["last_mjd"] == pytest.approx(truth.t0 - 5 * 1.03)
    flux = predict_observed_flux(toy_salt, truth, load_bessell_band("V"), np.array(54997.0))
    assert forecast["expected_v"] == pytest.approx(convert_to_magnitude(flux) - 0.01, abs=0.05)
    assert rows("SELECT phase, provisional FROM survey.spectrum") == [
        (pytest.approx(-2, abs=forecast["t0_err"]), True)
    ]
    assert rows("SELECT z_helio, z_cmb, mw_ebv FROM survey.supernova") == [(None, None, None)]
    assert rows("SELECT name FROM survey.salt_fit") == []
    assert rows("SELECT cut FROM survey.sample(everyone => true)") == [("no redshift",)]

    empty_survey.ingest(catalog)
    assert rows("SELECT z_phase, z_fitted, ebv_assumed FROM survey.forecast") == [
        (truth.z_helio, False, False)
    ]


def test_one_night_gives_a_rough_date_and_the_reason(
    empty_survey, write_model, write_photometry, rows
):
    query = "SELECT quality, t0, reason FROM survey.forecast"
    empty_survey.ingest(write_photometry(phases=[-9]))
    assert "no SALT model" in rows(query)[0][2]
    empty_survey.ingest(write_model())
    ((quality, t0, reason),) = rows(query)
    assert (quality, t0 is None, "on two nights" in reason) == ("poor", False, True)
