"""Omitting single photometric points, by `curate reject-point` and by `ingest --ignore`."""

import pytest

HEADER = "name,mjd,band,mag,mag_err"
POINTS = [
    "2011fe,55810.101,B,15.2,0.02",
    "2011fe,55810.101,V,15.2,0.02",
    "2011fe,55811.101,B,12.0,0.02",
    "2011fe,55811.102,B,15.0,0.02",
]
ALL_POINTS = {(55810.101, "B"), (55810.101, "V"), (55811.101, "B"), (55811.102, "B")}


@pytest.fixture
def light_curve(cli, write):
    path = write("points.csv", HEADER, *POINTS)
    assert cli("ingest", path).code == 0
    return path


@pytest.fixture
def get_omitted(rows):
    return lambda: ALL_POINTS - set(rows("SELECT mjd, band FROM survey.photometry"))


def test_rejecting_a_point_twice_is_one_correction(light_curve, survey, rows, get_omitted):
    [(point_id,)] = rows("SELECT point_id FROM survey.photometry WHERE mag = 12")
    curation_id = survey.reject_point(point_id, why="a typo")
    assert survey.reject_point(point_id, why="a typo") == curation_id
    assert survey.reject_point("SN 2011fe", mjd=55811.101, band="B", why="a typo") == curation_id
    assert get_omitted() == {(55811.101, "B")}
    assert rows("SELECT point_id FROM survey.rejected_point") == [(point_id,)]
    survey.undo(curation_id, why="it was real")
    assert get_omitted() == set()


def test_a_rejection_applies_to_copies_and_not_to_a_corrected_value(
    light_curve, cli, write, rows, get_omitted
):
    cli("curate", "reject-point", "2011fe", "--mjd", "55810.1", "--band", "V", "--why", "clouds")
    cli("ingest", write("night2.csv", HEADER, "2011fe,55809.1,V,15.4,0.02", *POINTS))
    assert get_omitted() == {(55810.101, "V")}
    cli("ingest", write("night3.csv", HEADER, "2011fe,55810.101,V,15.3,0.02"))
    assert get_omitted() == set()


def test_a_rejection_persists_when_the_file_is_read_again(light_curve, cli, get_omitted):
    cli("curate", "reject-point", "2011fe", "--mjd", "55810.1", "--band", "V", "--why", "clouds")
    assert cli("ingest", light_curve, "--time-offset", "1").code == 0
    assert cli("ingest", light_curve, "--time-offset", "0").code == 0
    assert get_omitted() == {(55810.101, "V")}


def test_a_description_must_match_one_point(light_curve, cli, rows):
    for arguments, cause in {
        "2011fe --mjd 55811.1 --band B": "Several points match",
        "2011fe --mjd 55812.1 --band B": "no point in band B",
        "2011fe --band B": "both mjd and band",
        "17": "no point with the point_id 17",
    }.items():
        result = cli("curate", "reject-point", *arguments.split(), "--why", "clouds")
        assert (result.code, cause in result.err) == (1, True), result.err
    assert rows("SELECT * FROM survey.curation") == []


def test_ignored_points_accumulate_until_they_are_cleared(light_curve, cli, get_omitted):
    cli("ingest", light_curve, "--ignore", "SN 2011fe 55811.101 B")
    cli("ingest", light_curve, "--ignore", "2011fe 55810.101 V")
    cli("ingest", light_curve)
    assert get_omitted() == {(55811.101, "B"), (55810.101, "V")}
    cli("ingest", light_curve, "--ignore", "")
    assert get_omitted() == set()


def test_an_ignored_point_does_not_return_from_another_file(light_curve, cli, write, get_omitted):
    later = write("night2.csv", HEADER, *POINTS, "2011fe,55812.1,V,15.0,0.02")
    cli("ingest", later, "--ignore", "2011fe 55811.101 B")
    assert get_omitted() == {(55811.101, "B")}


def test_snana_points_are_addressed_by_their_letters(cli, write, rows):
    header = ["SURVEY: CSP", "SNID: 1253", "NOBS: 3", "VARLIST: MJD FLT FLUXCAL FLUXCALERR"]
    path = write("a.dat", *header, *(f"OBS: 5350{day}.1 B 100 1" for day in range(3)), "END:")
    assert cli("ingest", path, "--object", "2005aa", "--ignore", "1253 53500.1 B").code == 0
    cli("curate", "reject-point", "2005aa", "--mjd", "53501.1", "--band", "B", "--why", "clouds")
    assert rows("SELECT mjd FROM survey.photometry") == [(53502.1,)]


def test_an_entry_that_matches_nothing_stores_nothing(cli, write, rows):
    path = write("points.csv", HEADER, *POINTS)
    for entry in ("2011fe 55819.1 B", "2011fe 55810.101 R", "2011ef 55810.101 B", "2011fe B"):
        result = cli("ingest", path, "--ignore", "2011fe 55810.101 B", "--ignore", entry)
        assert (result.code, entry in result.err) == (1, True), result.err
    assert rows("SELECT * FROM survey.file") == []
