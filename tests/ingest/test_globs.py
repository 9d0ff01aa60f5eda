"""The files of a shell glob are read like their directory."""

import pytest

from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.discovery.files import discover_arguments
from chandlery_pipelines.readers.source import SourceFile
from tests.fixtures.survey import build_spectrum_text
from tests.readers.files import SNANA


def discover_options(paths, **options):
    sources = discover_arguments(sorted(paths), ReadOptions(**options))
    return {source.name: source.options for source in sources if isinstance(source, SourceFile)}


@pytest.mark.parametrize("corrected_pattern", ["a1.txt", "?1.txt"])
def test_no_glob_undoes_a_correction(cli, write, rows, corrected_pattern):
    for index, name in enumerate(["a1", "a2", "b1"]):
        directory = write(f"night/{name}.txt", build_spectrum_text(mjd=55814 + index)).parent
    cli("ingest", *directory.glob("*"), "--instrument", "FAST")
    cli("ingest", *directory.glob(corrected_pattern), "--instrument", "Kast")
    for paths in (directory.glob("*"), directory.glob("a*"), [directory]):
        assert "which is kept" in cli("ingest", *paths, "--instrument", "FAST").err
    query = "SELECT instrument FROM survey.spectrum WHERE file_name = 'a1.txt'"
    assert rows(query) == [("Kast",)]


@pytest.mark.parametrize("pattern", ["*", "*.dat", "*.dat*"])
def test_a_glob_has_its_directorys_sidecars_and_skips_its_backups(write, pattern):
    for name in ("a.dat", "b.dat", "a.dat~", "unlisted.dat"):
        write(f"set/{name}", SNANA)
    write("set/set.LIST", "a.dat", "b.dat")
    write("set/set.IGNORE", "PHOTFLAG_MSKREJ: 8")
    directory = write("set/manifest.csv", "file,instrument", "a.dat,Kepler").parent
    options = discover_options(directory.glob(pattern), instrument="KAIT")
    assert options == discover_options([directory], instrument="KAIT")
    assert options == {
        "a.dat": ReadOptions(instrument="Kepler", photflag_mask=8),
        "b.dat": ReadOptions(instrument="KAIT", photflag_mask=8),
    }


def test_only_a_named_catalog_precedes_a_directory(write):
    directory = write("data/a.txt", build_spectrum_text()).parent
    catalog = write("redshifts.csv", "name,z_helio", "2011fe,0.0008")
    points = write("fixes.csv", "name,instrument,mjd,band,mag,mag_err", "2011fe,X,55814,B,10,0.1")
    sources = discover_arguments([points, directory, catalog], ReadOptions())
    assert [source.name for source in sources] == ["redshifts.csv", "a.txt", "fixes.csv"]


def test_an_option_for_some_files_corrects_the_manifest_beside_them(write):
    paths = [write(f"night/{name}.txt", name) for name in "abc"]
    write("night/manifest.csv", "file,object,instrument", "a.txt,2011fe,X", "c.txt,2012cg,X")
    assert discover_options(paths[:2], instrument="Y") == {
        "a.txt": ReadOptions(object="2011fe", instrument="Y"),
        "b.txt": ReadOptions(instrument="Y"),
    }
