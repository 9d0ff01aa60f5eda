"""Spectra, binned fluxes and flux ratios in a survey."""

import astropy.units as u
import numpy as np
import pytest
from sqlalchemy.exc import DBAPIError

from chandlery import ChandleryError, Survey
from chandlery.access import users
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.observe import simulate_supernovae
from chandlery_pipelines.spectra import grid
from chandlery_pipelines.spectra.binning import RESPONSE_ERR, UNCHECKED_TILT
from chandlery_pipelines.spectra.prepare import prepare_spectrum
from chandlery_pipelines.spectra.summary import summarise_spectrum
from tests.fixtures.survey import build_spectrum_text

NAME = "sim0001"


@pytest.fixture
def fitted_survey(survey, programme):
    """One supernova with its light curve and three spectra."""
    survey.add_model(programme.model)
    spectra = programme.spectra.glob(f"{NAME}-*")
    survey.ingest(programme.catalog, programme.photometry / f"{NAME}.csv", *spectra)
    return survey


@pytest.fixture
def arms(programme, write):
    """The first spectrum again as two arms, with the red one three times too bright."""
    wave, flux, err = np.loadtxt(programme.spectra / f"{NAME}-1.txt", unpack=True)
    mjd = programme.truths[0].params.t0 + 1

    def write_arm(name, pixels, scale):
        rows = zip(wave[pixels], scale * flux[pixels], scale * err[pixels], strict=True)
        return write(
            name, f"# OBJECT: {NAME}", f"# MJD: {mjd}", *(f"{w} {f} {e}" for w, f, e in rows)
        )

    return write_arm("blue.txt", wave < 5800, 1), write_arm("red.txt", wave > 5400, 3)


def test_sql_and_python_have_the_same_bins(rows):
    names, blue, red, tilt = zip(
        *rows("SELECT wavelength, blue, red, tilt FROM survey.bin ORDER BY bin"), strict=True
    )
    assert names == tuple(grid.NAMES)
    assert [*blue, red[-1]] == pytest.approx(grid.EDGES)
    assert tilt == pytest.approx(grid.TILT)
    waves = [3500.0, *np.random.default_rng(0).uniform(3500, 8500, 50).tolist(), 8500.0]
    sql_bins = rows(
        "SELECT survey.bin_at(w) - 1 FROM unnest(CAST(:waves AS float8[])) w", waves=waves
    )
    assert sql_bins == [(grid.find_bin(wave),) for wave in waves]


def test_ratio_outside_the_bins_is_refused(survey, rows):
    with pytest.raises(DBAPIError, match="no bin at 642 Å"):
        rows("SELECT * FROM survey.flux_ratio(642, 4430)")
    with pytest.raises(ChandleryError, match="no bin at 642 Å"):
        survey.flux_ratio(642, 4430)


def test_phases_colors_and_ratios_recover_the_truth(fitted_survey, rows, toy_salt):
    (supernova,) = simulate_supernovae(Design(supernovae=1))
    params, spectrum = supernova.truth.params, supernova.spectra[0]
    rest = prepare_spectrum(spectrum, params.z_helio, params.mw_ebv)
    truth = summarise_spectrum(rest, spectrum.mjd, (toy_salt, params))
    ((phase, snr, delta_bv, plain, corrected),) = rows("""
        SELECT s.phase, snr, s.delta_bv, r.ratio, rc.ratio FROM survey.spectrum AS s
        JOIN survey.flux_ratio(6420, 4430) AS r USING (spectrum_id)
        JOIN survey.flux_ratio(6420, 4430, true) AS rc USING (spectrum_id)
        WHERE file_name LIKE '%-1.txt'
    """)
    x, y = grid.find_bin(6420), grid.find_bin(4430)
    assert phase == pytest.approx(truth.phase, abs=0.3)
    assert snr == pytest.approx(truth.snr, rel=0.01)
    assert delta_bv == pytest.approx(truth.delta_bv, abs=0.02)
    assert plain == pytest.approx(truth.bins.flux[x] / truth.bins.flux[y], rel=1e-4)
    assert corrected == pytest.approx(truth.bins.corrected[x] / truth.bins.corrected[y], rel=0.03)


def test_ratio_error_adds_noise_calibration_and_color(fitted_survey, rows, toy_salt):
    ((c_err,),) = rows("SELECT c_err FROM survey.salt_fit")
    x, y = grid.find_bin(6420), grid.find_bin(4430)
    color = (
        0.4 * np.log(10) * c_err * np.diff(toy_salt.interpolate_color_law(grid.CENTRES[[x, y]]))[0]
    )
    noise = dict(rows("SELECT spectrum_id, relative_err FROM survey.binned_flux"))
    pairs = zip(
        fitted_survey.flux_ratio(6420, 4430),
        fitted_survey.flux_ratio(6420, 4430, True),
        strict=True,
    )
    for plain, corrected in pairs:
        tilt = np.hypot(plain["delta_bv"], 0.02) * (grid.TILT[x] - grid.TILT[y])
        response = RESPONSE_ERR * np.sqrt(2 * (1 - grid.correlate_response(x, y)))
        terms = [noise[plain["spectrum_id"]][x], noise[plain["spectrum_id"]][y], tilt, response]
        assert plain["ratio_err"] / plain["ratio"] == pytest.approx(np.linalg.norm(terms))
        assert corrected["ratio_err"] / corrected["ratio"] == pytest.approx(
            np.linalg.norm([*terms, color]), rel=1e-4
        )
    assert len(noise) == 3


def test_warped_spectrum_neither_passes_the_color_check_nor_gets_smaller_errors(
    fitted_survey, rows
):
    def fetch_calibration():
        return rows("""
            SELECT delta_bv, tilt_err, cut FROM survey.binned_flux AS b
            JOIN survey.sample(everyone => true) USING (name) ORDER BY abs(b.phase) LIMIT 1
        """)[0]

    _, tilt_err, cut = fetch_calibration()
    assert tilt_err < UNCHECKED_TILT
    assert cut is None
    for number in (1, 2, 3):
        fitted_survey.flag_spectrum(f"{NAME}-{number}.txt", "warped", why="matched to BVRI")
    assert fetch_calibration() == (None, UNCHECKED_TILT, "calibration")


def test_partial_results_are_stored_and_the_missing_input_is_reported(survey, rows, write):
    def get_state():
        ((snr, reason),) = rows("""
            SELECT snr, reason FROM survey.spectrum JOIN survey.problem USING (supernova_id)
            WHERE stage = 'spectra' AND state = 'waiting'
        """)
        return snr is not None, len(survey.flux_ratio(6420, 4430)), reason

    survey.ingest(write("a.txt", build_spectrum_text()))
    assert get_state() == (False, 0, "The supernova has no heliocentric redshift.")
    survey.set("2011fe", z_helio=0.02, why="from the host")
    assert get_state() == (True, 0, "The supernova has no Galactic E(B-V).")
    survey.set("2011fe", mw_ebv=0.01, why="from the map")
    assert get_state()[:2] == (True, 1)
    assert "SALT fit" in get_state()[2]
    assert len(survey.flux_ratio(6420, 4430, color_corrected=True)) == 0
    assert len(survey.flux_ratio(8000, 4430)) == 0


def test_new_spectrum_recomputes_only_its_own_rows(fitted_survey, derivations, write, programme):
    derivations()
    fitted_survey.ingest(
        write("new.txt", build_spectrum_text(NAME, programme.truths[0].params.t0 + 30))
    )
    stages = [stage for stage, _ in derivations()]
    assert stages.count("spectra") == 1
    assert len(stages) == len(set(stages))
    assert not {"salt", "forecast"} & set(stages)


def test_arms_are_joined_and_retraction_separates_them(fitted_survey, rows, arms):
    def fetch_spectra():
        return rows("""
            SELECT file_name, joined_to IS NOT NULL, flags, ratio FROM survey.spectrum
            LEFT JOIN survey.flux_ratio(6420, 4430) USING (spectrum_id)
            WHERE file_name ~ '^blue|^red|-1' ORDER BY file_name
        """)

    for arm in reversed(arms):
        fitted_survey.ingest(arm)
    fitted_survey.flag_spectrum("red.txt", "host", why="galaxy light")
    blue, red, single_arm = fetch_spectra()
    assert blue == ("blue.txt", False, ["host"], pytest.approx(single_arm[-1]))
    assert red == ("red.txt", True, ["host"], None)

    fitted_survey.retract("red.txt", why="wrong object")
    assert fetch_spectra() == [("blue.txt", False, [], None), single_arm]


def test_collaborator_gets_specutils_spectra(fitted_survey, backend, arms, programme):
    fitted_survey.ingest(*arms)
    with Survey(users.add_user(backend, "reader1").connection_string) as reader_survey:
        as_read, measured = (
            reader_survey.spectra(NAME),
            reader_survey.spectra("SIM 0001", rest_frame=True),
        )
        assert len(reader_survey.flux_ratio(6420, 4430)) == 4
    assert (len(as_read), len(measured)) == (5, 4)
    assert np.all(np.diff([spectrum.meta["phase"] for spectrum in as_read]) >= 0)

    wave, flux, err = np.loadtxt(programme.spectra / f"{NAME}-1.txt", unpack=True)
    z = programme.truths[0].params.z_helio
    first, rest = (
        next(spectrum for spectrum in spectra if spectrum.meta["file_name"] == f"{NAME}-1.txt")
        for spectra in (as_read, measured)
    )
    assert np.array_equal(first.spectral_axis.to_value(u.AA), wave)
    assert np.array_equal(first.flux.to_value("erg / (s cm2 AA)"), flux)
    assert np.array_equal(first.uncertainty.array, err)
    assert first.redshift.value == pytest.approx(z)
    assert rest.spectral_axis.to_value(u.AA) == pytest.approx(wave / (1 + z))
    assert rest.redshift == 0


def test_arms_padded_onto_one_grid_are_joined(survey, write):
    def write_arm(name, blue, red):
        pixels = (f"{w} {(blue < w < red) * 1e-11 / w} 1e-17" for w in range(3500, 9000, 5))
        return write(name, "# OBJECT: 2011fe", "# MJD: 55814", *pixels)

    survey.ingest(write_arm("blue.txt", 3500, 5600), write_arm("red.txt", 5400, 9000))
    with pytest.raises(ChandleryError, match="no heliocentric redshift"):
        survey.spectra("2011fe", rest_frame=True)
    survey.set("2011fe", z_helio=0.01, mw_ebv=1e-4, why="known")
    x, y = grid.CENTRES[[grid.find_bin(6420), grid.find_bin(4430)]]
    assert list(survey.flux_ratio(6420, 4430)["ratio"]) == [pytest.approx(y / x, rel=1e-3)]
