import json

import pytest

from chandlery import ChandleryError, Survey
from tests.fixtures.survey import build_spectrum_text

HEADERLESS = build_spectrum_text().split("\n", 2)[2]


def test_a_bad_file_is_refused_by_name_and_line_and_the_rest_is_stored(cli, write, rows):
    good = write("night/good.txt", build_spectrum_text())
    write("night/bad.txt", build_spectrum_text("2012cg").replace("3700.0 ", "9700.0 "))
    result = cli("ingest", good.parent)
    assert result.code == 1
    assert "bad.txt: line 14" in result.err
    assert rows("SELECT name, file_name FROM survey.spectrum") == [("2011fe", "good.txt")]
    assert rows("SELECT subject FROM survey.problem WHERE stage = 'ingest'") == [("bad.txt",)]

    write("night/bad.txt", build_spectrum_text("2012cg"))
    assert cli("ingest", good.parent).code == 0
    assert rows("SELECT subject FROM survey.problem WHERE stage = 'ingest'") == []


def test_a_manifest_assigns_columns_and_a_dry_run_shows_the_result(cli, write):
    write("night/a.csv", "t,band,best,dbest", "55810,B,15.5,0.02")
    manifest = write(
        "night/manifest.csv", "file,object,column", "a.csv,2011fe,mjd=t;mag=3;mag_err=4"
    )
    result = cli("ingest", manifest.parent, "--dry-run", "--format", "json")
    (row,) = (row for row in json.loads(result.out) if row["state"] == "readable")
    assert row["columns"] == "mjd=t, band=band, mag=best, mag_err=dbest"
    assert row["first_rows"] == "2011fe, unspecified, MJD 55810.0000, B: 15.500 ± 0.020 mag"


def test_the_report_says_how_a_spectrum_was_read_and_what_waits(cli, write):
    result = cli("ingest", write("a.txt", build_spectrum_text()), "--format", "json")
    counts = {row.pop("what"): row for row in json.loads(result.out)}
    assert result.code == 0
    assert counts["spectra"] == {"new": 1, "known": 0, "waiting": 1, "refused": None}
    assert "observer" in result.err
    assert "redshift" in result.err


def test_a_spectrum_without_name_or_date_is_refused_with_the_option_to_use(cli, write, rows):
    path = write("bare.txt", HEADERLESS)
    assert "--object" in cli("ingest", path).err
    assert "--mjd" in cli("ingest", path, "--object", "2011fe").err
    assert cli("ingest", path, "--object", "2011fe", "--mjd", "2011-09-10T00:00").code == 0
    assert rows("SELECT name, mjd FROM survey.spectrum") == [("2011fe", 55814.0)]
    assert rows("SELECT * FROM survey.problem WHERE stage = 'ingest'") == []


def test_other_options_correct_a_reading_and_fewer_or_bad_ones_do_not(cli, write, rows):
    path = write("bare.txt", HEADERLESS)
    cli("ingest", path, "--object", "2011fe", "--mjd", "55814")
    cli("ingest", path, "--object", "2012cg")
    assert cli("ingest", path).code == 0
    assert cli("ingest", path, "--mjd", "12.3").code == 1
    assert rows("SELECT name, mjd FROM survey.spectrum") == [("2012cg", 55814.0)]
    assert rows("SELECT name FROM survey.supernova") == [("2012cg",)]


def test_a_correction_overrides_the_manifest_that_it_corrects_but_not_a_new_one(cli, write, rows):
    def ingest_manifest(name, mjd):
        manifest = write("night/manifest.csv", "file,object,mjd", f"a.txt,{name},{mjd}")
        return cli("ingest", manifest.parent).err

    query = "SELECT name, mjd FROM survey.spectrum"
    path = write("night/a.txt", HEADERLESS)
    ingest_manifest("2011fe", 55814.2)
    cli("ingest", path, "--mjd", 55815.2)
    assert "its mjd was corrected to '55815.2', which is kept" in ingest_manifest("2011fe", 55814.2)
    assert rows("SELECT count(*) FROM store.reading") == [(2,)]
    ingest_manifest("2012cg", 55814.2)
    assert rows(query) == [("2012cg", 55815.2)]

    for mjd in (55816.2, 55814.2):
        ingest_manifest("2012cg", mjd)
        assert rows(query) == [("2012cg", mjd)]


def test_a_correction_overrides_an_option_for_its_directory_until_it_is_itself_corrected(
    cli, write, rows
):
    path = write("night/a.txt", build_spectrum_text())
    for target, instrument, expected in [
        (path.parent, "FAST", "FAST"),
        (path, "Kast", "Kast"),
        (path.parent, "FAST", "Kast"),
        (path, "FAST", "FAST"),
    ]:
        assert cli("ingest", target, "--instrument", instrument).code == 0
        assert rows("SELECT instrument FROM survey.spectrum") == [(expected,)]


def test_the_original_comes_back_byte_for_byte(cli, write):
    path = write("a.txt", "# λ (Å)", build_spectrum_text())
    cli("ingest", path)
    assert cli("original", "a.txt").out == path.read_text()


def test_a_copy_of_a_file_is_known_whatever_its_name(cli, write, rows):
    copies = [write(name, build_spectrum_text()) for name in ("a.txt", "b.txt")]
    result = cli("ingest", *copies, "--by-file", "--format", "json")
    assert [row["state"] for row in json.loads(result.out)] == ["new", "known"]
    assert "the same bytes as a.txt" in result.out
    assert rows("SELECT count(*) FROM store.spectrum") == [(1,)]


def test_a_new_reduction_supersedes_the_old_one_which_stays(cli, write, rows):
    cli("ingest", write("v1.txt", build_spectrum_text(mjd=55814.2)), "--instrument", "LRIS-B")
    again = write("v2.txt", build_spectrum_text(mjd=55814.2, slope=0.1))
    result = cli("ingest", again, "--instrument", "lris b")
    assert "v2.txt is a new reduction of v1.txt" in result.err
    assert rows("SELECT file_name FROM survey.spectrum") == [("v2.txt",)]
    cli("curate", "retract", "v2.txt", "--why", "wrong standard star")
    assert rows("SELECT file_name FROM survey.spectrum") == [("v1.txt",)]


def test_exposures_with_a_bare_date_are_all_kept_unless_their_names_match(cli, write, rows):
    exposures = [
        write(f"{n}.txt", build_spectrum_text(mjd="2011-09-10", slope=n / 10)) for n in (1, 2)
    ]
    assert "1.txt and 2.txt have one date" in cli("ingest", *exposures).err
    cli("ingest", write("2.txt", build_spectrum_text(mjd="2011-09-10", slope=0.3)))
    assert rows("SELECT spectrum_id FROM survey.spectrum ORDER BY 1") == [(1,), (3,)]


def test_another_arm_at_the_same_time_supersedes_nothing(cli, write, rows):
    arms = {"blue.txt": (3600, 5600), "red.txt": (5400, 9000)}
    cli(
        "ingest",
        *(write(name, build_spectrum_text(mjd=55814.2, wave=wave)) for name, wave in arms.items()),
    )
    assert rows("SELECT count(*) FROM survey.spectrum") == [(2,)]


def test_the_same_bytes_are_not_two_spectra(cli, write, rows):
    write("night/a.txt", HEADERLESS), write("night/b.txt", HEADERLESS)
    lines = ("file,object,mjd", "a.txt,2011fe,55814.2", "b.txt,2012cg,56082.2")
    manifest = write("night/manifest.csv", *lines)
    for _ in range(2):
        result = cli("ingest", manifest)
        assert (result.code, "b.txt: it has the same bytes as" in result.err) == (1, True)
    assert rows("SELECT name_key FROM store.spectrum") == [("2011fe",)]


def test_a_mistaken_option_can_be_taken_back(cli, write, rows):
    path = write("a.txt", "# REDSHIFT: 0.01", build_spectrum_text())
    cli("ingest", path, "--object", "2012cg", "--mjd", "56082", "--z", "0.5")
    assert "read again" in cli("ingest", path, "--object", "", "--mjd", "", "--z", "0").err
    query = (
        "SELECT name, mjd, sn.z_helio FROM survey.spectrum JOIN survey.supernova sn USING (name)"
    )
    assert rows(query) == [("2011fe", 55814.0, 0.01)]


@pytest.mark.parametrize(
    ("other", "option", "cause"),
    [
        (build_spectrum_text("2012cg"), ("--z", 0.02), "one redshift"),
        (build_spectrum_text("2012cg"), ("--object", "2011fe"), "one name"),
        (build_spectrum_text("2012cg", 56082), ("--mjd", 55814.2), "different nights"),
        (f"# OBJECT: 2011fe\n{HEADERLESS}", ("--mjd", 55814.2), "two exposures"),
        (build_spectrum_text(mjd=55820), ("--z", 0.02), None),
        (build_spectrum_text("PTF11kly", 55820), ("--object", "2011fe", "--z", 0.02), None),
        (build_spectrum_text(wave=(7000, 9500)), ("--mjd", 55814.2), None),
    ],
    ids=range(7),
)
def test_an_option_for_a_directory_must_be_valid_for_all_its_files(
    cli, write, rows, other, option, cause
):
    write("night/a.txt", build_spectrum_text())
    result = cli("ingest", write("night/b.txt", other).parent, *option, "--no-wait")
    assert (result.code, (cause or "") in result.err) == (1 if cause else 0, True)
    assert rows("SELECT count(*) FROM store.current_spectrum") == [(0 if cause else 2,)]


def test_an_empty_directory_is_skipped_and_a_missing_one_refused(cli, tmp_path):
    empty, missing = cli("ingest", tmp_path), cli("ingest", tmp_path / "nowhere")
    assert (empty.code, "is empty" in empty.err) == (0, True)
    assert (missing.code, "No such file" in missing.err) == (1, True)


def test_a_dry_run_stores_nothing(cli, write, rows):
    result = cli("ingest", write("a.txt", build_spectrum_text()), "--dry-run", "--format", "json")
    (row,) = json.loads(result.out)
    assert (row["state"], row["name"], row["mjd"]) == ("readable", "2011fe", 55814.0)
    assert rows("SELECT * FROM survey.file") == []


def test_a_calibration_that_is_none_stops_the_ingest_before_any_photometry(cli, write, rows):
    result = cli("ingest", write("a.txt", build_spectrum_text()), "--calibration", "typo.fits")
    assert (result.code, "typo.fits is not an SNANA calibration" in result.err) == (1, True)
    assert rows("SELECT * FROM survey.file") == []


def test_python_ingests_as_the_command_does(backend, write):
    with Survey() as survey:
        report = survey.ingest(write("bare.txt", HEADERLESS), object="2011fe", mjd=55814)
        assert report["state"].tolist() == ["new"]
        assert survey.supernovae()["name"].tolist() == ["2011fe"]
        with pytest.raises(ChandleryError, match="no option 'redshift'"):
            survey.ingest("bare.txt", redshift=0.1)
