"""Suspect spectra in a survey: problems, samples, classes and their curation."""

import numpy as np
import pytest

from tests.matching.faults import simulate_galaxy

NAME = "sim0001"


@pytest.fixture
def ingest_spectrum(survey, programme, write):
    """Give a supernova its light curve, and then a changed copy of its spectrum at maximum."""
    survey.add_model(programme.model)
    survey.ingest(programme.catalog, programme.photometry / f"{NAME}.csv")
    wave, flux, err = np.loadtxt(programme.spectra / f"{NAME}-1.txt", unpack=True)
    params = programme.truths[0].params

    def write_and_ingest(fault, **options):
        rest_wave = wave / (1 + params.z_helio)
        galaxy = flux.mean() * simulate_galaxy(rest_wave, np.random.default_rng(0))
        columns = {"rest frame": (rest_wave, flux, err), "galaxy": (wave, galaxy, err)}[fault]
        pixels = (f"{w} {f} {e}" for w, f, e in zip(*columns, strict=True))
        path = write("new.txt", f"# OBJECT: {NAME}", f"# MJD: {params.t0}", *pixels)
        return survey.ingest(path, **options)

    return write_and_ingest


@pytest.fixture
def fetch_state(rows):
    """Return the count of suspects, the cut that removes the supernova, and its Wang classes."""

    def fetch():
        return rows(f"""
            SELECT (SELECT count(*) FROM survey.problem WHERE state = 'suspect'), cut,
                   ARRAY(SELECT wang FROM survey.spectral_class WHERE wang IS NOT NULL)
            FROM survey.sample(max_delta_bv => NULL, everyone => true) WHERE name = '{NAME}'
        """)[0]

    return fetch


def test_a_rest_frame_spectrum_is_held_back_until_its_frame_is_declared(
    ingest_spectrum, fetch_state, rows
):
    ingest_spectrum("rest frame")
    assert fetch_state() == (1, "vetting", [])
    ((matched_z, reason),) = rows("SELECT matched_z, reason FROM survey.vetting")
    assert matched_z == pytest.approx(0, abs=0.004)
    assert "--frame rest" in reason

    ingest_spectrum("rest frame", frame="rest")
    assert fetch_state() == (0, None, ["N"])


def test_a_curator_overrules_the_vetting_and_undoes_that(
    ingest_spectrum, fetch_state, survey, run_cli
):
    ingest_spectrum("galaxy")
    assert "host galaxy" in run_cli("problems", "--format", "csv").out

    curation_id = survey.accept_spectrum("new.txt", why="checked the slit")
    assert fetch_state()[:2] == (0, None)
    survey.undo(curation_id, why="it is the nucleus")
    assert fetch_state() == (1, "vetting", [])

    assert run_cli("curate", "accept", "new.txt", "--why", "checked again").code == 0
    assert fetch_state()[:2] == (0, None)
