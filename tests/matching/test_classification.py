"""The quick look: its estimates, its refusals, and where it is shown."""

import csv
import io
import json

import numpy as np
import pytest
import sncosmo

from chandlery.spectra.classification import report
from chandlery.spectra.classification.library import load_library
from chandlery_pipelines.matching.classification import (
    Confidence,
    classify_spectrum,
    flatten_observed,
)
from chandlery_pipelines.matching.library import Library, TemplateLabel, build_bundled_library
from chandlery_pipelines.records import Spectrum
from tests.matching.contaminants import CLASSES, simulate_contaminant

WAVE = np.arange(3700.0, 8800.0, 3.0)


def simulate_type_ia(z, phase, wave=WAVE):
    """Evaluate the Hsiao template with sncosmo, and add a tilt and noise."""
    model = sncosmo.Model("hsiao-subsampled")
    model.set(z=z)
    flux = model.flux(phase * (1 + z), wave) * (wave / 5500) ** 1.5
    flux /= flux.mean()
    return Spectrum(wave, np.random.default_rng(0).normal(flux, 0.03), np.full_like(flux, 0.03))


@pytest.fixture
def write_spectrum(write):
    def write_file(file_name, spectrum, name="2027A"):
        columns = zip(spectrum.wave, spectrum.flux * 1e-15, spectrum.flux_err * 1e-15, strict=True)
        pixels = (f"{wave} {flux} {err}" for wave, flux, err in columns)
        return write(file_name, f"# OBJECT: {name}", "# MJD: 61400.2", *pixels)

    return write_file


def parse_rows(result):
    return list(csv.DictReader(io.StringIO(result.out)))


@pytest.mark.parametrize(("z", "phase"), [(0.003, -7), (0.05, 0), (0.12, 8), (0.35, 3)])
def test_redshift_and_phase_are_recovered_within_their_errors(z, phase):
    result = classify_spectrum(
        flatten_observed(simulate_type_ia(z, phase)), build_bundled_library()
    )
    assert (result.confidence, result.sn_type, result.subtype) == ("confident", "Ia", None)
    assert abs(result.z - z) < result.z_err < 0.005
    assert abs(result.phase - phase) < result.phase_err < 4


@pytest.mark.parametrize("class_name", CLASSES)
def test_other_objects_are_not_confident_type_ia(class_name):
    rng = np.random.default_rng(17)
    spectra = [flatten_observed(simulate_contaminant(class_name, rng)) for _ in range(40)]
    results = [classify_spectrum(spectrum, build_bundled_library()) for spectrum in spectra]
    confident_count = sum(result.confidence is Confidence.CONFIDENT for result in results)
    assert confident_count <= (2 if class_name == "Ic" else 0)


@pytest.mark.parametrize(("wave", "z"), [(WAVE[600:900], None), (WAVE, 0.2)])
def test_a_short_spectrum_or_a_wrong_redshift_has_no_match(wave, z):
    spectrum = flatten_observed(simulate_type_ia(0.03, 0, wave))
    result = classify_spectrum(spectrum, build_bundled_library(), z)
    assert (result.describe(), result.sn_type, result.z) == ("no good match", None, None)


def test_an_equal_match_of_another_type_removes_the_confidence():
    rival = Library(flatten_observed(simulate_type_ia(0, 0)), [TemplateLabel("x", "Ic", None)])
    spectrum = flatten_observed(simulate_type_ia(0.03, 0))
    assert classify_spectrum(spectrum, build_bundled_library() + rival).confidence == "uncertain"


def test_the_best_supernovae_vote_on_the_subtype():
    library = build_bundled_library()
    for name, subtype, phase in [("a", "Ia-91T", 0), ("a", "Ia-91T", 1), ("b", "Ia-norm", 9)]:
        template = flatten_observed(simulate_type_ia(0, phase))
        library += Library(template, [TemplateLabel(name, subtype, phase)])
    spectrum = flatten_observed(simulate_type_ia(0.03, 0))
    result = classify_spectrum(spectrum, library.exclude_supernova("Hsiao"))
    assert (result.subtype, result.subtype_share) == ("Ia-91T", pytest.approx(1 / (1 + 1 / 2)))


def test_the_command_classifies_plots_and_refuses(run_cli, write_spectrum, write, tmp_path):
    paths = [
        write_spectrum("ia.txt", simulate_type_ia(0.04, 5)),
        write_spectrum("agn.txt", simulate_contaminant("AGN", np.random.default_rng(0))),
        write("bad.txt", "no spectrum"),
    ]
    plot = tmp_path / "matches.json"
    result = run_cli("classify", *paths, "--no-survey", "--plot", plot, "--format", "csv")
    rows = {row["file_name"]: row for row in parse_rows(result)}
    assert float(rows["ia.txt"]["z"]) == pytest.approx(0.04, abs=0.002)
    assert (rows["agn.txt"]["confidence"], rows["agn.txt"]["z"]) == ("no good match", "")
    assert "Refused" in result.err
    assert len(json.loads(plot.read_text())["data"]) == 4


def test_measure_labels_a_matched_redshift_and_propagates_its_error(run_cli, write_spectrum):
    path = write_spectrum("ia.txt", simulate_type_ia(0.04, 0))
    arguments = ("measure", path, "--indicator", "v_abs_si6355", "--format", "csv")
    (matched,), (stated,) = (parse_rows(run_cli(*arguments, *z)) for z in [(), ("--z", 0.04)])
    assert float(matched["matched_z"]) == pytest.approx(0.04, abs=0.002)
    assert "matched_z" not in stated
    assert float(matched["measured"]) == pytest.approx(float(stated["measured"]), abs=600)
    assert float(matched["measured_err"]) > 1000  # 0.004 c is 1,200 km/s


def test_measure_needs_a_redshift_without_a_confident_match(run_cli, write_spectrum):
    path = write_spectrum("ic.txt", simulate_contaminant("Ic-BL", np.random.default_rng(0)))
    result = run_cli("measure", path)
    assert result.code == 1
    assert "give one with --z" in result.err


def test_the_survey_reports_new_objects_and_supplies_other_types(
    survey, run_cli, write_spectrum, write, monkeypatch
):
    type_ii = simulate_contaminant("II", np.random.default_rng(0))
    type_ii_path = write_spectrum("ii.txt", type_ii, "2026Z")
    catalog = write("catalog.csv", "name,z_helio,mw_ebv,type", "2026Z,0.02,0.01,II")
    # A supernova's own spectra are no templates for it.
    assert "2026Z (ii.txt): no good match" in run_cli("ingest", catalog, type_ii_path).err
    assert survey.backend.read(load_library).labels[-1] == TemplateLabel("2026Z", "II", None)
    (row,) = survey.classify(type_ii_path)
    assert (row["confidence"], row["sn_type"]) == ("confident", "II")
    assert row["z"] == pytest.approx(0.02, abs=0.001)

    path = write_spectrum("ia.txt", simulate_type_ia(0.04, 5))
    assert "Quick look at 2027A (ia.txt): confident Ia, z = 0.0" in run_cli("ingest", path).err
    monkeypatch.setattr(report, "MAX_SPECTRUM_COUNT", 0)
    path = write_spectrum("bulk.txt", simulate_type_ia(0.05, 0), "2027B")
    assert "Quick look" not in run_cli("ingest", path).err


def test_a_real_broad_lined_ic_has_no_match_and_a_real_ia_has(real_data, run_cli):
    paths = [
        *real_data.glob("formats/wiserep_tns/2016coi*.txt"),
        real_data / "formats/snifs/11feM003.fit",
    ]
    result = run_cli("classify", *paths, "--no-survey", "--format", "csv")
    rows = {row["file_name"][:4]: row for row in parse_rows(result)}
    assert (rows["2016"]["confidence"], rows["11fe"]["confidence"]) == (
        "no good match",
        "confident",
    )
    assert float(rows["11fe"]["phase"]) == pytest.approx(-0.3, abs=2)  # Pereira et al. (2013)
