import csv

import pytest
from astropy.time import Time

from chandlery import ChandleryError, Survey
from chandlery_pipelines.lightcurves.bands import load_bessell_band
from chandlery_pipelines.lightcurves.salt.predict import convert_to_magnitude, predict_observed_flux
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import write_programme
from tests.fixtures.survey import build_spectrum_text


@pytest.fixture
def rising_survey(backend, tmp_path):
    """A survey with one supernova that will peak in two days, and its true parameters."""
    now = float(Time.now().mjd)
    design = Design(1, spectra=1, points=240, last_peak=now + 2, days=0, until=now)
    programme = write_programme(tmp_path, design)
    with Survey() as survey:
        survey.add_model(programme.model)
        survey.ingest(programme.catalog, programme.photometry)
        yield survey, programme.truths[0].params


def test_rising_supernova_is_listed_with_its_magnitude_and_days_left(
    rising_survey, toy_salt, run_cli
):
    survey, truth = rising_survey
    current_mjd = truth.t0 - 2
    (target,) = survey.targets()
    expected_v = (
        convert_to_magnitude(
            predict_observed_flux(toy_salt, truth, load_bessell_band("V"), current_mjd)
        )
        - 0.01
    )
    assert target["phase"] == pytest.approx(
        truth.compute_phase(current_mjd), abs=3 * target["phase_err"]
    )
    assert target["expected_v"] == pytest.approx(expected_v, abs=0.05)
    assert target["days_left"] == pytest.approx((2.5 - target["phase"]) * (1 + truth.z_helio))

    def list_opens_in(*options):
        out = run_cli("targets", "--format", "csv", *options).out
        return [float(row["opens_in"]) for row in csv.DictReader(out.splitlines())]

    assert list_opens_in("--when", truth.t0) == [0]
    assert list_opens_in("--when", truth.t0 + 5) == list_opens_in("--when", truth.t0 - 9) == []
    assert list_opens_in("--when", truth.t0 - 9, "--ahead", 10) == [pytest.approx(6.4, abs=1)]
    with pytest.raises(ChandleryError, match="negative"):
        survey.targets(ahead=-1)


def test_each_saved_sample_lists_only_targets_that_pass_its_cuts(rising_survey, rows):
    survey, _ = rising_survey
    survey.save_sample("maximum")
    survey.save_sample("late", age=15)
    survey.save_sample("distant", z_min=0.1)
    survey.save_sample("photometric", spectra=False)
    assert rows("SELECT sample, name FROM survey.target") == [("maximum", "sim0001")]
    assert list(survey.targets()["sample"]) == ["maximum"]
    assert len(survey.targets("late")) == 0
    survey.set("sim0001", sn_type="Ic", why="reclassified")
    assert len(survey.targets()) == 0


def test_only_a_usable_spectrum_removes_a_target(rising_survey, write, programme):
    survey, truth = rising_survey
    survey.ingest(write("short.txt", build_spectrum_text("sim0001", truth.t0, wave=(5000, 7000))))
    assert "short.txt does not cover" in survey.targets()["reason"][0]
    # The same supernova's spectrum at maximum, from a programme that has already finished.
    survey.ingest(programme.spectra / "sim0001-1.txt", mjd=str(truth.t0 + 0.5))
    assert len(survey.targets()) == 0
