import json

import pytest

HEADER = "name,instrument,mjd,band,mag,mag_err"
THREE_POINTS = [f"2011fe,KAIT,{55810 + day},B,{15.0 + day / 10:.2f},0.02" for day in range(3)]
FOURTH_POINT = "2011fe,KAIT,55813,B,15.30,0.02"


def get_point_counts(result):
    (row,) = (row for row in json.loads(result.out) if row["what"] == "points")
    return row["new"], row["known"]


def test_a_file_that_repeats_three_points_adds_only_its_fourth(cli, write, rows):
    cli("ingest", write("a.csv", HEADER, *THREE_POINTS))
    result = cli("ingest", write("b.csv", HEADER, *THREE_POINTS, FOURTH_POINT), "--format", "json")
    assert get_point_counts(result) == (1, 3)
    assert rows("SELECT count(*) FROM survey.photometry") == [(4,)]


def test_both_files_at_once_also_give_four_points(cli, write, rows):
    files = (
        write("a.csv", HEADER, *THREE_POINTS, FOURTH_POINT),
        write("b.csv", HEADER, *THREE_POINTS),
    )
    assert get_point_counts(cli("ingest", *files, "--format", "json")) == (4, 3)
    assert rows("SELECT count(*) FROM survey.photometry") == [(4,)]


def test_all_rows_of_one_file_are_kept_even_at_equal_times(cli, write, rows):
    lines = [f"2011fe,KAIT,55810,{point},0.02" for point in ("B,15.0", "V,15.0", "V,15.1")]
    cli("ingest", write("a.csv", HEADER, *lines))
    assert rows("SELECT count(*), count(DISTINCT band) FROM survey.photometry") == [(3, 2)]


def test_a_later_file_corrects_a_point_until_it_is_retracted(cli, write, rows):
    first = write("a.csv", HEADER, "2011fe,KAIT,55810.1,B,15.20,0.02")
    cli("ingest", first)
    result = cli("ingest", write("b.csv", HEADER, "SN 2011fe,KAIT,2455810.6,B,15.23,0.02"))
    assert "correct those of an earlier file: 1" in result.err
    cli("ingest", first)
    assert rows("SELECT mag FROM survey.photometry") == [(15.23,)]
    assert rows("SELECT count(*) FROM store.point") == [(2,)]

    cli("curate", "retract", "b.csv", "--why", "bad flat field")
    assert rows("SELECT mag FROM survey.photometry") == [(15.20,)]


def test_a_magnitude_comes_back_as_it_was_given(cli, write, rows):
    cli("ingest", write("a.csv", HEADER + ",mag_system", "2011fe,KAIT,55810,I,14.00,0.03,vega"))
    ((mag, mag_err, system, flux),) = rows(
        "SELECT mag, mag_err, mag_system, flux FROM survey.photometry"
    )
    assert (mag, mag_err, system) == (14.0, 0.03, "vega")
    assert flux == pytest.approx(10 ** (0.4 * (27.5 - 14)))


def test_negative_flux_is_kept_and_has_no_magnitude(cli, write, rows):
    header = "name,instrument,mjd,band,flux,flux_err,zp"
    cli("ingest", write("a.csv", header, "2011fe,ZTF,58810,ztfg,-12.5,10,27.5"))
    assert rows("SELECT flux, mag FROM survey.photometry") == [(-12.5, None)]


def test_spellings_of_an_instrument_do_not_double_its_points(cli, write, rows):
    for index, instrument in enumerate(("Lick 1m", "lick1m", "LICK_1M")):
        cli("ingest", write(f"{index}.csv", HEADER, f"2011fe,{instrument},55810,B,15.0,0.02"))
    assert rows("SELECT instrument FROM survey.photometry") == [("Lick 1m",)]


def test_a_band_supersedes_itself_under_another_spelling(cli, write, rows):
    cli("ingest", write("a.csv", HEADER, "2011fe,KAIT,55810,B,15.20,0.02"))
    cli("ingest", write("b.csv", HEADER, "2011fe,KAIT,55810,Bessell_B,15.23,0.02"))
    assert rows("SELECT mag FROM survey.photometry") == [(15.23,)]


def test_a_point_without_a_system_is_refused_unless_its_band_declares_one(cli, write, rows):
    points = "SELECT band, mag FROM survey.photometry ORDER BY 1, 2"
    refusals = "SELECT subject, name FROM survey.problem WHERE state = 'refused'"
    cli("ingest", write("a.csv", HEADER + ",mag_system", "2011fe,KAIT,55810,Lick_R,14.0,0.03,ab"))
    lines = [f"2011fe,KAIT,55810,{band},14.5,0.03" for band in ("I", "Lick_R")]

    result = cli("ingest", write("b.csv", HEADER, *lines), "--format", "json")
    counts = {row["what"]: (row["new"], row["refused"]) for row in json.loads(result.out)}
    assert (result.code, counts["files"], counts["points"]) == (1, (1, 0), (1, 1))
    assert "b.csv: its points in band Lick_R name no magnitude system" in result.err
    refused = [("I", 14.5), ("Lick_R", 14.0)], [("b.csv", "2011fe")]
    assert (rows(points), rows(refusals)) == refused

    curve = write("filter.dat", *(f"{5500 + 100 * n} {n * (20 - n) / 100}" for n in range(21)))
    assert cli("ingest", curve, "--band", "Lick_R", "--mag-system", "ab").code == 0
    assert (rows(points), rows(refusals)) == ([("I", 14.5), ("Lick_R", 14.5)], [])
    cli("curate", "retract", "filter.dat", "--why", "another filter")
    assert (rows(points), rows(refusals)) == refused
