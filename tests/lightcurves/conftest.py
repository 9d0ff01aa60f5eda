import numpy as np
import pytest
from sncosmo.bandpasses import _BANDPASSES
from sncosmo.magsystems import _MAGSYSTEMS

from benchmarks.salt import simulate_curve
from chandlery import Survey
from chandlery_pipelines.lightcurves.bands import load_bessell_band
from chandlery_pipelines.lightcurves.salt.predict import SaltParameters, convert_to_magnitude
from chandlery_pipelines.readers.common.values import normalize_band_name
from chandlery_pipelines.simulation.model import build_toy_model


@pytest.fixture(autouse=True)
def isolated_sncosmo_registry(monkeypatch):
    """Restore sncosmo's registries after each test."""
    for registry in (_BANDPASSES, _MAGSYSTEMS):
        monkeypatch.setattr(registry, "_instances", dict(registry._instances))


@pytest.fixture
def truth():
    return SaltParameters(t0=55000.0, x0=0.005, x1=0.7, c=0.1, z_helio=0.03, mw_ebv=0.08)


@pytest.fixture
def write_model(tmp_path):
    def write_files(name="toy", **overrides):
        (tmp_path / name).mkdir()
        for file_name, content in build_toy_model().files.items():
            (tmp_path / name / file_name).write_bytes(overrides.get(file_name[6:-4], content))
        return tmp_path / name

    return write_files


@pytest.fixture
def write_photometry(toy_salt, truth, write):
    """Writes exact Vega magnitudes of the true supernova, and any further rows, as CSV."""

    def write_csv(
        instrument="A", phases=range(-10, 41, 3), *, name="2020aa", extra_rows=(), **options
    ):
        labels, system = options.pop("labels", "BVR"), options.pop("system", "")
        band_set = options.pop("band_set", "standard")
        curve = simulate_curve(toy_salt, options.pop("params", truth), phases, **options)
        offsets = np.array([load_bessell_band(letter).ab_offsets["vega"] for letter in "BVR"])
        mag = convert_to_magnitude(curve.flux) - offsets[curve.band]
        columns = curve.mjd, curve.band, mag, 1.0857 * curve.flux_err / curve.flux
        rows = [f"{t},{labels[b]},{m},{e},{system}" for t, b, m, e in zip(*columns, strict=True)]
        lines = [
            f"{name},{instrument},{mjd},{normalize_band_name(label, '', band_set)},{values}"
            for mjd, label, values in (row.split(",", 2) for row in (*rows, *extra_rows))
        ]
        header = "name,instrument,mjd,band,mag,mag_err,mag_system"
        return write(f"{name}-{instrument}.csv", header, *lines)

    return write_csv


@pytest.fixture
def catalog(write, truth):
    return write("catalog.csv", "name,z_helio,mw_ebv", f"2020aa,{truth.z_helio},{truth.mw_ebv}")


@pytest.fixture
def empty_survey(backend):
    with Survey() as survey:
        yield survey


@pytest.fixture
def survey(empty_survey, write_model, catalog):
    """A survey with a model, and the redshift and reddening of 2020aa."""
    empty_survey.ingest(write_model(), catalog)
    return empty_survey


@pytest.fixture
def get_reasons(rows):
    return lambda: dict(rows("SELECT subject, reason FROM survey.problem WHERE stage = 'salt'"))
