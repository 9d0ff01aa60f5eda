"""Galactic reddening from a synthetic dust map, downloaded from a loopback server."""

import hashlib
import json
from types import SimpleNamespace

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits

from chandlery.operations.retry import retry_failures
from chandlery.supernovae.identities import resolve_all_identities

pytestmark = pytest.mark.filterwarnings("ignore:Configuration file not", "ignore:::dustmaps")

CATALOG = ["name,ra,dec,mw_ebv", "2011fe,210.774,54.274,", "2004dt,30.553,-0.098,"]
STATED = "2006ct,182.488,47.096,0.016"
SIZE = 64


@pytest.fixture
def map_directory(tmp_path):
    """Random images in Lambert's projection (Schlegel et al. 1998, appendix C)."""
    (directory := tmp_path / "sfd").mkdir()
    generator, scale = np.random.default_rng(1), np.degrees(np.sqrt(2)) / (SIZE / 2)
    for pole, sign in (("ngp", 1), ("sgp", -1)):
        axes = {"CTYPE1": "GLON-ZEA", "CTYPE2": "GLAT-ZEA", "CRVAL1": 270, "CRVAL2": 90 * sign}
        axes |= {"CRPIX1": SIZE / 2 + 0.5, "CRPIX2": SIZE / 2 + 0.5, "LONPOLE": 180}
        axes |= {"CDELT1": -scale * sign, "CDELT2": scale * sign}
        image = generator.uniform(0.01, 0.3, (SIZE, SIZE)).astype("f4")
        fits.writeto(directory / f"SFD_dust_4096_{pole}.fits", image, fits.Header(axes))
    return directory


@pytest.fixture
def published_map(archive, map_directory):
    entries = []
    for file_id, path in enumerate(sorted(map_directory.iterdir())):
        archive.files[f"/api/access/datafile/{file_id}"] = content = path.read_bytes()
        md5 = hashlib.md5(content).hexdigest()
        entries.append({"dataFile": {"id": file_id, "filename": path.name, "md5": md5}})
    listing = {"data": {"latestVersion": {"files": entries}}}
    archive.files["doi:10.7910/DVN/EWCNL5"] = json.dumps(listing).encode()


@pytest.fixture
def check_reddening(rows, map_directory):
    """Compares the survey's values with those of the dustmaps package."""
    query_reference = pytest.importorskip("dustmaps.sfd").SFDQuery(str(map_directory))

    def compare_with_dustmaps():
        query = "SELECT ra, dec, mw_ebv FROM survey.supernova WHERE name <> '2006ct'"
        ra, dec, actual = np.array(rows(query), float).T
        expected = 0.86 * query_reference(SkyCoord(ra, dec, unit="deg"))
        assert actual == pytest.approx(expected, rel=1e-6)

    return compare_with_dustmaps


def test_the_map_is_fetched_once_on_first_need_and_then_read_from_the_database(
    cli, write, rows, archive, published_map, derive_with_downloads, check_reddening
):
    cli("ingest", write("stated.csv", CATALOG[0], STATED))
    derive_with_downloads(before=resolve_all_identities)
    assert archive.requested_paths == []

    cli("ingest", write("catalog.csv", *CATALOG))
    derive_with_downloads(before=resolve_all_identities)
    check_reddening()

    grid = [(ra, dec) for ra in range(10, 360, 45) for dec in range(-87, 90, 29)]
    equator = SkyCoord(np.arange(0, 360, 90), [1e-3, -1e-3] * 2, unit="deg", frame="galactic").icrs
    positions = [*grid, *zip(equator.ra.deg, equator.dec.deg, strict=True)]
    lines = [f"grid{index},{ra:.6f},{dec:.6f}," for index, (ra, dec) in enumerate(positions)]
    assert cli("ingest", write("grid.csv", CATALOG[0], *lines)).code == 0
    check_reddening()
    assert len(archive.requested_paths) == 3
    assert rows("SELECT mw_ebv FROM survey.supernova WHERE name = '2006ct'") == [(0.016,)]


@pytest.mark.parametrize("reason", ["ended after", "MD5", "404"])
def test_a_failed_download_stores_nothing_and_is_one_problem_until_a_retry(
    cli, write, rows, archive, published_map, derive_with_downloads, check_reddening, reason
):
    key = "/api/access/datafile/1"
    content = archive.files.pop(key)
    if reason == "ended after":
        archive.files[key], archive.truncated_key = content, key
    elif reason == "MD5":
        archive.files[key] = content[:5000] + b"\1" + content[5001:]
    cli("ingest", write("catalog.csv", *CATALOG))
    for _ in range(2):
        derive_with_downloads(before=resolve_all_identities)
    ((problem,),) = rows("SELECT reason FROM survey.problem")
    assert reason in problem
    assert (rows("SELECT FROM store.dust_map"), len(archive.requested_paths)) == ([], 3)

    archive.files[key], archive.truncated_key = content, None
    derive_with_downloads(before=retry_failures)
    check_reddening()
    assert rows("SELECT FROM survey.problem") == []


def test_only_the_first_ingest_reports_that_the_map_is_unavailable(cli, write, monkeypatch):
    """Only this process allows downloads, so the workers' attempt fails without the network."""
    monkeypatch.setattr(
        "chandlery.work.downloads.Settings", lambda: SimpleNamespace(downloads=True)
    )
    results = [cli("ingest", write(f"{index}.csv", CATALOG[0], CATALOG[index])) for index in (1, 2)]
    assert [(result.code, result.err.count("dust map")) for result in results] == [(0, 1), (0, 0)]


def test_a_copy_that_dustmaps_fetched_is_ignored_if_partial_and_stored_if_whole(
    cli, write, rows, map_directory, check_reddening, monkeypatch
):
    from dustmaps.config import config

    path = map_directory / "SFD_dust_4096_sgp.fits"
    content = path.read_bytes()
    path.rename(map_directory / "whole.fits")  # `check_reddening` has it memory-mapped
    path.write_bytes(content[: len(content) // 2])
    monkeypatch.setitem(config._options, "data_dir", str(map_directory.parent))
    assert cli("ingest", write("catalog.csv", *CATALOG)).code == 0
    assert rows("SELECT DISTINCT mw_ebv FROM survey.supernova") == [(None,)]

    path.write_bytes(content)
    cli("recheck")
    check_reddening()
    assert rows("SELECT count(*) FROM store.dust_map_row") == [(2 * SIZE,)]
