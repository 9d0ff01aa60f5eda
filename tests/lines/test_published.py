"""Against Blondin et al. (2012), and the CfA and CSP spectra against each other."""

import csv
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import median_abs_deviation

from chandlery_pipelines.errors import BadFile
from chandlery_pipelines.lines.measure import measure_lines
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.spectra.prepare import prepare_spectrum
from chandlery_pipelines.spectra.spikes import mask_artifacts
from tests.fixtures.survey import fetch_rows


def read_path(path):
    return read_file(SourceFile(path.name, path.read_bytes(), ReadOptions()))


def measure_spectrum(spectrum, z):
    return measure_lines(mask_artifacts(prepare_spectrum(spectrum, z, 0))).indicators


def compute_median_and_scatter(differences):
    return np.median(differences), median_abs_deviation(differences, scale="normal")


@pytest.fixture(scope="module")
def published(real_data):
    with (real_data / "reference/blondin2012_lines.csv").open() as table:
        return list(csv.DictReader(table))


@pytest.fixture(scope="module", params=[{}, {"flux_err": None}], ids=["as given", "without errors"])
def remeasured(real_data, published, request):
    paths = {path.name: path for path in real_data.glob("cfa/*/*.flm")}
    spectra = (read_path(paths[row["file_name"]]).spectra[0] for row in published)
    return [
        measure_spectrum(replace(spectrum, **request.param), float(row["z_helio"]))
        for spectrum, row in zip(spectra, published, strict=True)
    ]


@pytest.mark.parametrize(
    ("name", "max_offset", "max_scatter"),
    [("v_abs_si6355", 100, 100), ("pew_si6355", 2.5, 2.0), ("pew_si5972", 2.0, 1.7)],
)
def test_silicon_agrees_with_blondin_2012(published, remeasured, name, max_offset, max_scatter):
    differences = [
        results[name].measured - float(published_row[name])
        for results, published_row in zip(remeasured, published, strict=True)
        if not results[name].reason
    ]
    assert len(differences) >= 0.97 * len(published)
    median, robust_scatter = compute_median_and_scatter(differences)
    assert abs(median) <= max_offset
    assert robust_scatter <= max_scatter


def test_every_csp_spectrum_is_measured_and_agrees_with_cfa_on_velocity(real_data):
    csp = defaultdict(list)
    for path in real_data.glob("csp/*.dat"):
        reading = read_path(path)
        (spectrum,), z = reading.spectra, reading.claims[0].z_helio
        csp[spectrum.name].append((spectrum.mjd, z, measure_spectrum(spectrum, z)))
    assert sum(map(len, csp.values())) == 630

    differences = []
    for name, csp_spectra in csp.items():
        for path in real_data.glob(f"cfa/sn{name}/*.flm"):
            try:
                (spectrum,) = read_path(path).spectra
            except BadFile:
                continue
            for mjd, z, csp_results in csp_spectra:
                # S II is seen only near maximum, when Si II 6355 is still one trough.
                if abs(mjd - spectrum.mjd) < 1 and (csp_results["d_abs_s5640"].measured or 0) > 0.1:
                    pair = [
                        results["v_abs_si6355"].measured
                        for results in (csp_results, measure_spectrum(spectrum, z))
                    ]
                    differences += [pair[0] - pair[1]] if all(pair) else []
    median, robust_scatter = compute_median_and_scatter(differences)
    assert len(differences) > 50
    # De-redshifting twice would separate them by thousands of km/s.
    assert abs(median) < 150
    assert robust_scatter < 250


def test_every_cfa_spectrum_of_the_survey_is_measured(real_survey):
    ((spectrum_count, done_count, failed_count),) = fetch_rows(
        real_survey.backend,
        """
        SELECT (SELECT count(*) FROM survey.spectrum JOIN survey.supernova USING (supernova_id)
                WHERE joined_to IS NULL AND z_helio IS NOT NULL),
               count(*) FILTER (WHERE state = 'done'), count(*) FILTER (WHERE state <> 'done')
        FROM store.derivation WHERE stage = 'lines'
        """,
    )
    assert (done_count, failed_count) == (spectrum_count, 0)
    assert spectrum_count > 2500


@pytest.mark.parametrize("scheme", ["branch", "wang"])
def test_classes_are_mostly_those_of_blondin_2012(real_survey, published, scheme):
    classes = dict(
        fetch_rows(real_survey.backend, f"SELECT name, {scheme} FROM survey.spectral_class")
    )
    class_names = set(classes.values())  # The paper's Wang classes also include 91T and 91bg.
    agreements = [
        classes[row["name"]] == row[scheme]
        for row in published
        if classes.get(row["name"]) and row[scheme] in class_names
    ]
    assert len(agreements) > 40
    assert np.mean(agreements) > 0.85
