import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

from chandlery.operations.retry import retry_failures
from chandlery_pipelines.lightcurves.bands import AB_FLUX, load_bessell_band

LARGE_DISPERSION = b"2800 0.05\n9500 0.05\n"


def test_the_first_model_is_used_until_another_is_chosen(
    cli, write_model, write_photometry, catalog, rows
):
    cli("ingest", write_photometry(), catalog)
    assert cli("models", "add", write_model("first")).code == 0
    listed = cli(
        "models", "add", write_model("second", color_dispersion=LARGE_DISPERSION), "--format", "csv"
    )
    assert [line.split(",")[0] for line in listed.out.split()] == ["model", "first", "second"]
    ((model, first_c_err),) = rows("SELECT model, c_err FROM survey.salt_fit")
    assert model == "first"

    assert cli("models", "use", "second").code == 0
    assert rows("SELECT model, c_err > 3 * :e FROM survey.salt_fit", e=first_c_err) == [
        ("second", True)
    ]
    unknown = cli("models", "use", "third")
    assert unknown.code == 1
    assert "It has: first, second." in unknown.err


def test_a_model_is_stored_once_and_models_with_one_name_get_suffixes(
    cli, write_model, rows, tmp_path
):
    directory = write_model("toy")
    cli("models", "add", directory)
    cli("models", "add", shutil.make_archive(tmp_path / "toy", "gztar", tmp_path, "toy"))
    assert rows("SELECT model FROM survey.salt_model") == [("toy",)]
    (directory / "salt2_color_dispersion.dat").write_bytes(LARGE_DISPERSION)
    cli("models", "add", directory)
    assert rows("SELECT model ~ '^toy-\\w{6}$', in_use FROM survey.salt_model ORDER BY 1") == [
        (False, True),
        (True, False),
    ]


def test_adding_an_invalid_model_stores_nothing(cli, write_model, catalog, rows):
    damaged = write_model(template_0=b"0 3000 1\n0 30")
    for path, reason in ((catalog, "no usable SALT2 or SALT3 model"), (damaged, "damaged")):
        result = cli("models", "add", path)
        assert result.code == 1
        assert reason in result.err
    assert rows("SELECT count(*) FROM survey.file") == [(0,)]


def test_the_default_model_is_requested_once_and_a_users_model_replaces_it(
    empty_survey,
    write_photometry,
    catalog,
    write_model,
    archive,
    tmp_path,
    derive_with_downloads,
    get_reasons,
    rows,
):
    empty_survey.ingest(write_photometry(), catalog)
    assert "downloads are turned off" in get_reasons()["2020aa A"]
    derive_with_downloads()
    assert "404" in get_reasons()["2020aa A"]
    assert archive.requested_paths == ["/redirects.json", "/models/salt2/salt2-4.tar.gz"]

    tar_path = shutil.make_archive(
        tmp_path / "model", "gztar", tmp_path, write_model("salt2-4").name
    )
    archive.files["salt2-4"] = Path(tar_path).read_bytes()
    derive_with_downloads(before=retry_failures)
    assert rows("SELECT model FROM survey.salt_fit") == [("salt2-4",)]
    empty_survey.add_model(write_model("mine", color_dispersion=LARGE_DISPERSION))
    assert rows("SELECT model FROM survey.salt_fit") == [("mine",)]


def test_downloaded_bands_and_standard_stars_go_into_the_database(
    survey, write_photometry, archive, derive_with_downloads, get_reasons, rows, tmp_path, truth
):
    files = {"sdss_g": tmp_path / "g.dat", "alpha_lyr": tmp_path / "vega.fits"}
    np.savetxt(
        files["sdss_g"], np.c_[load_bessell_band("B").wave, load_bessell_band("B").throughput]
    )
    wave = np.arange(3000.0, 10000.0)
    star = AB_FLUX / wave**2 * 10 ** (-0.4 * load_bessell_band("B").ab_offsets["vega"])
    Table({"WAVELENGTH": wave, "FLUX": star}).write(files["alpha_lyr"])
    archive.files |= {key: path.read_bytes() for key, path in files.items()}

    survey.ingest(write_photometry(labels="gVR", system="vega", extra_rows=["55000,Q,15,0.1,ab"]))
    derive_with_downloads()
    assert len([path for path in archive.requested_paths if "redirects" not in path]) == 2
    assert rows("SELECT source FROM survey.band WHERE band = 'sdssg'") == [("sncosmo",)]
    assert rows("SELECT c, ndof FROM survey.salt_fit") == [(pytest.approx(truth.c, abs=2e-3), 47)]
    assert "sncosmo has no band of that name" in get_reasons()["2020aa A"]
