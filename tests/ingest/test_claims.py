"""The adopted redshift, as files and settings arrive."""

import pytest

from tests.fixtures.survey import build_spectrum_text

REDSHIFT = "SELECT z_helio, z_err, z_conflict FROM survey.lookup('2001A')"
HEADER = "name,z_helio,z_err"


@pytest.mark.parametrize("step", [1, -1])
def test_unrelated_files_with_one_name_are_two_sources(cli, write, rows, step):
    paths = [
        write("a/catalog.csv", HEADER, "2001A,0.02,0.00001", "2001B,0.02,0.00001"),
        write("b/catalog.csv", HEADER, "2001A,0.05,0.01", "2001B,0.05,0.001"),
    ]
    reports = [cli("ingest", path).err for path in paths[::step]]
    assert "curate retract 1" in reports[1]
    assert rows("SELECT z_helio, z_err, z_conflict FROM survey.supernova ORDER BY name") == [
        (0.02, 1e-5, False),
        (0.02, 1e-5, True),
    ]


def test_a_new_version_of_a_table_corrects_it_until_that_is_retracted(cli, write, rows):
    cli("ingest", write("sn.csv", HEADER, "2001A,0.30,0.001", "2001B,0.02,0.001"))
    result = cli("ingest", write("sn.csv", HEADER, "2001A,0.03,0.002", "2001B,0.02,0.001"))
    assert "corrects that file" in result.err
    assert rows(REDSHIFT) == [(0.03, 0.002, False)]
    cli("curate", "retract", "2", "--why", "it was right")
    assert rows(REDSHIFT) == [(0.3, 0.001, False)]


def test_a_spectrum_sent_again_corrects_the_redshift_in_its_header(cli, write, rows):
    for redshift in (0.3, 0.03):
        cli("ingest", write("a.txt", f"# Z_HELIO: {redshift}", build_spectrum_text("2001A")))
    assert rows(REDSHIFT) == [(0.03, None, False)]


def test_trailing_zeros_count_as_precision(cli, write, rows):
    cli("ingest", write("sn.csv", HEADER, "2001A,0.0205,0.002"))
    cli("ingest", write("host.csv", "name,z_helio", "2001A,0.0200"))
    assert rows(REDSHIFT) == [(0.02, None, False)]


def test_a_later_claim_reopens_a_setting_until_it_is_confirmed(cli, write, rows):
    setting = ("curate", "set", "2001A", "--z-helio", "0.025", "--why", "a first guess")
    cli("ingest", write("a.txt", build_spectrum_text("2001A")))
    cli(*setting)
    catalog = [HEADER, "2001A,0.0412,0.0001"]
    assert "against the later 0.0412" in cli("ingest", write("sn.csv", *catalog)).err
    assert rows(REDSHIFT) == [(0.025, None, True)]
    cli(*setting)
    assert rows(REDSHIFT) == [(0.025, None, False)]

    # Neither a new reading nor a new version makes the overruled value a new claim.
    cli("ingest", write("sn.csv", *catalog), "--instrument", "FAST")
    cli("ingest", write("sn.csv", *catalog, "2001B,0.02,0.001"))
    assert rows(REDSHIFT) == [(0.025, None, False)]


def test_a_provisional_setting_yields_to_a_later_claim(cli, write, rows):
    cli("ingest", write("a.txt", build_spectrum_text("2001A")))
    cli("curate", "set", "2001A", "--z-helio", "0.025", "--provisional", "--why", "a first guess")
    assert rows(REDSHIFT) == [(0.025, None, False)]
    cli("ingest", write("sn.csv", HEADER, "2001A,0.0412,0.0001"))
    assert rows(REDSHIFT) == [(0.0412, 0.0001, False)]
