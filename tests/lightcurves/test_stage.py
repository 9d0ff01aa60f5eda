from dataclasses import replace

import numpy as np
import pytest
import sncosmo

from benchmarks.salt import build_sncosmo_model, fit_with_sncosmo
from chandlery import Survey
from chandlery.access import users
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lightcurves.bands import load_bessell_band
from chandlery_pipelines.lightcurves.salt.model import build_sncosmo_source
from chandlery_pipelines.lightcurves.salt.predict import predict_rest_magnitude
from chandlery_pipelines.simulation.model import build_toy_model


def assert_matches_truth(fit, truth):
    assert [fit["t0"], fit["x1"], fit["c"]] == pytest.approx(
        [truth.t0, truth.x1, truth.c], abs=2e-3
    )
    assert fit["x0"] == pytest.approx(truth.x0, rel=1e-3)


def write_band(write, name, letter):
    band = load_bessell_band(letter)
    return write(name, *(f"{w} {t}" for w, t in zip(band.wave, band.throughput, strict=True)))


def test_a_fit_waits_for_each_input_and_finishes_when_the_last_arrives(
    empty_survey, write_photometry, write_model, write, get_reasons, truth
):
    empty_survey.ingest(write_photometry())
    assert all(need in get_reasons()["2020aa A"] for need in ("redshift", "E(B-V)", "models add"))
    empty_survey.ingest(write("z.csv", "name,z_helio,mw_ebv", "2020aa,0.03,0.000"))
    empty_survey.add_model(write_model())
    assert get_reasons() == {
        "2020aa A": "The fit needs a Galactic E(B-V) (ingest a catalog with name, ra, dec, mw_ebv)."
    }
    empty_survey.ingest(write("dust.csv", "name,mw_ebv", "2020aa,0.08"))
    (fit,) = empty_survey.salt_fits()
    assert_matches_truth(fit, truth)
    assert (fit["model"], fit["preferred"], fit["passes"], get_reasons()) == ("toy", True, True, {})


def test_a_new_point_refits_one_light_curve(survey, write_photometry, derivations, rows):
    survey.ingest(write_photometry("A"), write_photometry("B", error=0.05))
    assert rows("SELECT instrument FROM survey.salt_fit WHERE preferred") == [("A",)]
    derivations()
    survey.ingest(write_photometry("B", [1.5], letters="B"))
    assert [stage for stage, _ in derivations() if stage.startswith("salt")] == ["salt"]
    assert survey.salt_fits("SN 2020aa")["ndof"].tolist() == [47, 48]


def test_the_later_of_two_values_for_a_point_is_fitted(survey, write_photometry):
    survey.ingest(write_photometry(extra_rows=["55001.545,B,12.0,0.01,"]))
    assert survey.salt_fits()["n_outliers"] == 1
    survey.ingest(write_photometry(phases=[1.5], letters="B"))
    assert list(survey.salt_fits()[0]["ndof", "n_outliers"]) == [48, 0]


def test_all_photometry_is_fitted_together_only_while_no_light_curve_passes(
    survey, write_photometry, rows, truth
):
    survey.ingest(
        write_photometry("early", range(-12, 0, 2)), write_photometry("late", range(12, 40, 4))
    )
    assert rows("SELECT instrument, provisional, preferred FROM survey.salt_fit ORDER BY 1") == [
        ("combined", False, True),
        ("early", True, False),
        ("late", False, False),
    ]
    assert_matches_truth(survey.salt_fits()[0], truth)
    survey.ingest(write_photometry("whole"))
    assert "combined" not in survey.salt_fits()["instrument"]


def test_supernovae_without_a_fit_have_reasons_and_do_not_block_others(
    survey, write_photometry, write, get_reasons, rows
):
    other_supernovae = write(
        "more.csv", "name,z_helio,mw_ebv", "2020bb,-99,0.08", "2020cc,0.03,0.08"
    )
    survey.ingest(
        other_supernovae,
        write_photometry(),
        write_photometry(name="2020bb"),
        write_photometry(name="2020cc", error=0.5),
    )
    assert rows("SELECT name FROM survey.salt_fit") == [("2020aa",)]
    assert get_reasons() == {
        "2020bb A": "The fit needs a heliocentric redshift.",
        "2020cc A": "There is no fit: every point in the fitted bands is under S/N 3.",
    }


def test_an_h_band_point_is_dropped_and_recorded(survey, write_photometry, rows, truth):
    survey.ingest(write_photometry(extra_rows=["55001,H,15.0,0.05,"]))
    ((bands, (dropped,)),) = rows("SELECT bands, dropped_bands FROM survey.salt_fit")
    assert sorted(bands) == ["bessellb", "bessellr", "bessellv"]
    assert dropped in ("H", "2massh")
    assert_matches_truth(survey.salt_fits()[0], truth)


def test_negative_flux_is_fitted_and_a_limit_is_not(survey, write_photometry, write):
    survey.ingest(write_photometry())
    header = "name,instrument,mjd,band,"
    survey.ingest(
        write("limit.csv", header + "mag,mag_err,limiting_mag", "2020aa,A,55002,bessellb,,,12")
    )
    assert (survey.salt_fits()["ndof"], len(survey.light_curve("2020aa"))) == (47, 51)
    survey.ingest(
        write("faint.csv", header + "flux,flux_err,zp", "2020aa,A,55040.5,bessellb,-500,2000,27.5")
    )
    assert survey.salt_fits()["ndof"] == 48


def test_a_band_needs_a_curve_and_a_system(survey, write_photometry, write, get_reasons, rows):
    survey.ingest(write_photometry(labels=["B", "V", "Lick_R"]))
    curve = write_band(write, "filter.dat", "R")
    survey.ingest(curve, band="Lick_R")
    assert "Lick_R name no magnitude system" in survey.problems()["reason"][0]
    assert rows("SELECT ndof FROM survey.salt_fit") == [(30,)]
    survey.ingest(curve, band="Lick_R", mag_system="ab")
    assert (get_reasons(), rows("SELECT dropped_bands, ndof FROM survey.salt_fit")) == (
        {},
        [([], 47)],
    )


def test_the_report_names_a_band_without_a_curve_before_any_fit(cli, write_photometry):
    report = cli("ingest", write_photometry(labels=["B", "V", "Lick_R"], system="vega")).err
    assert "Band Lick_R is not used: its throughput curve is unknown" in report


def test_a_users_curve_matches_every_common_spelling_of_its_band(
    survey, write_photometry, write, get_reasons
):
    survey.ingest(write_photometry(labels=["ZTF_g", "V", "R"]))
    survey.ingest(write_band(write, "filter.dat", "B"), band="ztfg")
    # The points are Vega magnitudes, but ZTF's bands are AB: B - V comes out 0.102 too red.
    assert get_reasons() == {}
    assert survey.salt_fits()["c"][0] == pytest.approx(0.1 + 0.08, abs=0.03)


def test_an_instruments_letters_wait_for_its_curves_or_for_a_band_set(
    survey, write_photometry, write, get_reasons, truth
):
    paths = [write_photometry(name, band_set=None) for name in ("North-1m", "South")]
    survey.ingest(*paths)
    assert len(survey.salt_fits()) == 0
    assert "--band North-1m_B and --mag-system" in get_reasons()["2020aa North-1m"]
    for letter in "BVR":
        curve = write_band(write, f"{letter}.dat", letter)
        survey.ingest(curve, band=f"north 1m_{letter}", mag_system="ab")
    assert list(get_reasons()) == ["2020aa South"]
    survey.ingest(paths[1], band_set="standard")
    fits = {fit["instrument"]: fit for fit in survey.salt_fits()}
    assert_matches_truth(fits["South"], truth)
    # North's curves are declared AB, so its Vega magnitudes give a redder color.
    assert fits["North-1m"]["c"] > truth.c + 0.03


def test_dereddened_photometry_is_not_corrected_again(survey, write_photometry, truth):
    dust_free_truth = replace(truth, mw_ebv=0.0)
    survey.ingest(write_photometry(params=dust_free_truth), corrections="dust")
    (fit,) = survey.salt_fits()
    assert_matches_truth(fit, truth)


def test_snana_letters_are_never_taken_for_bessell_bands(survey, write, get_reasons):
    lines = ["SURVEY: X", "SNID: 2020aa", "NOBS: 1", "VARLIST: MJD FLT FIELD FLUXCAL FLUXCALERR"]
    survey.ingest(write("snana.dat", *lines, "OBS: 55000 B NULL 1000 10", "END:"))
    assert "--calibration" in get_reasons()["2020aa X"]
    assert len(survey.light_curve("2020aa")) == 0


def test_the_dust_setting_refits(survey, write_photometry, truth):
    survey.ingest(write_photometry())
    survey.configure(dust="sfd98-ccm89")
    # SFD98's E(B-V) is larger by 1 / 0.86, which leaves less color to the supernova.
    assert survey.salt_fits()["c"][0] == pytest.approx(truth.c - 0.013, abs=0.008)


def test_rest_photometry_uses_the_preferred_fit_if_a_light_curve_has_none(
    survey, write_photometry, toy_salt, truth
):
    survey.ingest(write_photometry(), write_photometry("once", [2.0]))
    rest = survey.rest_light_curve("2020aa")
    assert (len(rest), sum(rest["instrument"] == "once")) == (54, 3)
    for row in rest:
        expected = predict_rest_magnitude(toy_salt, truth, row["band"], row["phase"])
        assert row["mag"] == pytest.approx(expected, abs=2e-3)


def test_sncosmo_fits_a_collaborators_light_curve_as_it_is(
    survey, backend, write_photometry, write, truth
):
    survey.ingest(write_band(write, "filter.dat", "I"), band="mine", mag_system="ab")
    survey.ingest(write_photometry(extra_rows=["55500,mine,30,0.3,", "55001,Q,15,0.1,ab"]))
    with Survey(users.add_user(backend, "ada").connection_string) as reader:
        table = reader.light_curve("SN2020aa")
        assert len(reader.salt_fits()) == len(reader.models()) == 1
        with pytest.raises(ChandleryError, match="It has some from A"):
            reader.light_curve("2020aa", "Z")

    model = build_sncosmo_model(
        build_sncosmo_source(build_toy_model()), table.meta["z"], table.meta["mwebv"]
    )
    result, _ = fit_with_sncosmo(table, model)
    assert_matches_truth(dict(zip(result.param_names, result.parameters, strict=True)), truth)
    assert np.allclose(sncosmo.get_bandpass(table["band"][-1]).wave_eff, 8033, atol=1)
    assert "band Q is left out" in table.meta["comments"][0]
