"""Line measurement, classification and curation in a survey."""

import astropy.units as u
import numpy as np
import pytest

from chandlery import ChandleryError, Survey
from chandlery.access import users
from chandlery_pipelines.lightcurves.bands import load_bessell_band
from chandlery_pipelines.lightcurves.salt.predict import convert_to_magnitude, predict_observed_flux
from chandlery_pipelines.lines.indicators import BUILT_IN
from tests.lines.synthetic import (
    WAVE,
    compute_true_indicators,
    evaluate_gaussian,
    evaluate_model,
    simulate_spectrum,
    write_spectrum,
)

TRUTH = compute_true_indicators()
NAME = "sim0001"


@pytest.fixture
def spectra_survey(survey, programme, tmp_path):
    """Three spectra, at 0, 6 and 12 days, whose lines slow by 100 km/s a day."""
    params, rng = programme.truths[0].params, np.random.default_rng(0)
    one_plus_z = 1 + params.z_helio
    spectra = [
        write_spectrum(
            tmp_path / f"day{phase}.txt",
            WAVE * one_plus_z * (1 + 100 * phase / 3e5),
            simulate_spectrum(evaluate_model(), 100, rng).flux,
            f"OBJECT: {NAME}",
            f"MJD: {params.t0 + phase * one_plus_z}",
        )
        for phase in (0, 6, 12)
    ]
    survey.ingest(programme.catalog, *spectra)
    return survey


@pytest.fixture
def fitted_survey(spectra_survey, programme):
    spectra_survey.add_model(programme.model)
    spectra_survey.ingest(programme.photometry / f"{NAME}.csv")
    return spectra_survey


@pytest.fixture
def fetch_indicator(rows):
    def fetch_columns(indicator, columns="measured"):
        where = "file_name = 'day0.txt' AND indicator = :indicator"
        (row,) = rows(f"SELECT {columns} FROM survey.indicator WHERE {where}", indicator=indicator)
        return row if len(row) > 1 else row[0]

    return fetch_columns


def test_lines_are_measured_without_a_light_curve_and_not_again_with_one(
    spectra_survey, programme, fetch_indicator, rows, derivations
):
    assert fetch_indicator("pew_si6355", "measured, phase_ok") == (
        pytest.approx(TRUTH["pew_si6355"], abs=2),
        None,
    )
    assert rows("SELECT count(*) FROM survey.indicator") == [(3 * len(BUILT_IN),)]
    derivations()
    spectra_survey.add_model(programme.model)
    spectra_survey.ingest(programme.photometry / f"{NAME}.csv")
    stages = {stage for stage, _ in derivations()}
    assert "classes" in stages
    assert "lines" not in stages
    flags = "SELECT phase_ok FROM survey.indicator WHERE indicator = 'pew_si5972' ORDER BY phase"
    assert rows(flags) == [(True,), (True,), (False,)]


def test_a_collaborator_reads_indicators_features_and_classes(fitted_survey, backend):
    with Survey(users.add_user(backend, "reader1").connection_string) as reader_survey:
        velocities = reader_survey.indicators(NAME, "v_abs_si6355")
        features = reader_survey.features(NAME)
        (classes,) = reader_survey.spectral_classes()
        assert len(reader_survey.indicators(indicator="pew_si5972")) == 2
        assert len(reader_survey.indicators(indicator="pew_si5972", everything=True)) == 3
    assert velocities["measured"].unit == u.km / u.s
    assert velocities["measured"][0] == pytest.approx(TRUTH["v_abs_si6355"], abs=100)
    assert features[features["feature"] == "si6355"]["min_wave"][0] == pytest.approx(6116, abs=3)
    assert classes["v_max_si6355"] == pytest.approx(TRUTH["v_abs_si6355"], abs=100)
    assert classes["v_gradient_si6355"] == pytest.approx(100, abs=10)
    assert TRUTH["pew_si5972"] > 30
    assert (classes["branch"], classes["wang"], classes["benetti"]) == ("CL", "N", "HVG")


def test_an_unconstrained_decline_rate_gives_no_benetti_class(
    spectra_survey, programme, toy_salt, write, rows
):
    params = programme.truths[0].params
    mjd, lines = params.t0 + np.array([-3.0, 0, 3, 6, 9, 12]), []
    for letter in "BV":
        mags = convert_to_magnitude(
            predict_observed_flux(toy_salt, params, load_bessell_band(letter), mjd)
        )
        lines += [f"{NAME},{t},{letter},{m},0.25,ab" for t, m in zip(mjd, mags, strict=True)]
    spectra_survey.add_model(programme.model)
    spectra_survey.ingest(write("rough.csv", "name,mjd,band,mag,mag_err,mag_system", *lines))
    assert rows(
        "SELECT provisional, x1_err > 1, v_gradient_si6355 > 70, benetti "
        "FROM survey.salt_fit JOIN survey.spectral_class USING (name)"
    ) == [(False, True, True, None)]


def test_flux_ratios_wait_for_galactic_reddening_but_velocities_do_not(
    survey, fetch_indicator, tmp_path
):
    header = ("OBJECT: 2011fe", "MJD: 55814", "REDSHIFT: 0.01")
    survey.ingest(write_spectrum(tmp_path / "day0.txt", WAVE * 1.01, evaluate_model(), *header))
    assert fetch_indicator("v_abs_si6355") == pytest.approx(TRUTH["v_abs_si6355"], abs=20)
    assert fetch_indicator("r_ca", "measured, reason") == (
        None,
        "the supernova has no Galactic E(B-V)",
    )
    survey.set("2011fe", mw_ebv=0.001, why="looked it up")
    assert fetch_indicator("r_ca") == pytest.approx(TRUTH["r_ca"], rel=0.01)


def test_curated_end_points_survive_recomputation_and_can_be_undone(
    fitted_survey, run_cli, fetch_indicator, rows
):
    automatic = fetch_indicator("pew_si6355")
    first_id = fitted_survey.set_end_points("day0.txt", "si6355", 5950, 6300, why="a shoulder")
    assert run_cli("curate", "ends", "day0.txt", "si6355", 6000, 6250, "--why", "better").code == 0
    fitted_survey.set(NAME, mw_ebv=0.05, why="a new map")
    ends = rows("SELECT blue_wave, red_wave FROM survey.feature WHERE curated")
    assert ends == [(pytest.approx(6000), pytest.approx(6250))]
    assert fetch_indicator("pew_si6355") < automatic - 20
    assert fetch_indicator("r_si_pew", "measured, curated") == (
        pytest.approx(fetch_indicator("pew_si5972") / fetch_indicator("pew_si6355")),
        True,
    )
    for curation_id in (first_id, first_id + 1, first_id + 2):
        fitted_survey.undo(curation_id, why="as it was")
    assert fetch_indicator("pew_si6355", "measured, curated") == (automatic, False)


def test_rejecting_a_measurement_removes_its_ratios_and_class(
    fitted_survey, run_cli, fetch_indicator, rows
):
    note = "'; <b>fringes"
    assert (
        run_cli("curate", "reject-measurement", "day0.txt", "pew_si5972", "--why", note).code == 0
    )
    for name in ("pew_si5972", "r_si_fe"):
        assert fetch_indicator(name, "measured, reason, curated") == (
            None,
            f"rejected: {note}",
            True,
        )
    assert fetch_indicator("r_si") > 0
    assert rows("SELECT branch FROM survey.spectral_class") == [(None,)]
    fitted_survey.reject_measurement("day0.txt", "si5972", why="all of it")
    assert fetch_indicator("r_si") is None


def test_invalid_corrections_are_rejected_and_not_logged(spectra_survey, rows):
    with pytest.raises(ChandleryError, match="Did you mean pew_si6355"):
        spectra_survey.reject_measurement("day0.txt", "pew_si6356", why="a typo")
    with pytest.raises(ChandleryError, match="no feature"):
        spectra_survey.set_end_points("day0.txt", "silicon", 5900, 6300, why="a typo")
    assert rows("SELECT * FROM survey.curation") == []


def test_an_undetected_si5972_still_gives_a_branch_class(survey, programme, rows, tmp_path):
    params = programme.truths[0].params
    flux = 1 - 0.4 * evaluate_gaussian(WAVE, 6130, 50)
    path = write_spectrum(
        tmp_path / "day0.txt",
        WAVE * (1 + params.z_helio),
        simulate_spectrum(flux, 30, np.random.default_rng(0)).flux,
        f"OBJECT: {NAME}",
        f"MJD: {params.t0}",
    )
    survey.add_model(programme.model)
    survey.ingest(programme.catalog, programme.photometry / f"{NAME}.csv", path)
    survey.accept_spectrum("day0.txt", why="a single trough matches no template")
    # A Gaussian's pEW is depth × σ × √(2π) = 50 Å, which is under the limit of 70 Å for SS.
    assert rows("SELECT pew_si5972, branch FROM survey.spectral_class") == [(None, "SS")]
    survey.reject_measurement("day0.txt", "si5972", why="fringes")
    assert rows("SELECT branch FROM survey.spectral_class") == [(None,)]
