from sqlalchemy import text

from chandlery.supernovae.invalidation import enqueue_all_supernovae
from tests.fixtures.survey import build_spectrum_text

HEADER = "name,ra,dec"


def test_spellings_and_a_neighbour_are_one_object_and_a_far_claim_is_a_conflict(cli, write, rows):
    spellings = [f"{name},210.77421,54.27372" for name in ("SN 2011fe", "sn2011fe", "AT2011fe")]
    for index, line in enumerate(spellings):
        cli("ingest", write(f"{index}.csv", HEADER, line))
    near = cli("ingest", write("ptf.csv", HEADER, f"PTF11kly,210.77421,{54.27372 + 0.5 / 3600}"))
    far = cli("ingest", write("far.csv", HEADER, "2011fe,210.77421,55.27372"))

    assert "0.5 arcsec apart" in near.err
    assert "position is disputed: far.csv" in far.err
    assert rows("SELECT name, round(dec::numeric, 2)::float FROM survey.supernova") == [
        ("2011fe", 54.27)
    ]
    for spelling in ("SN 2011FE", "at_2011fe", "ptf 11kly"):
        assert rows("SELECT name FROM survey.lookup(:name)", name=spelling) == [("2011fe",)]


def test_sql_and_ingest_agree_on_names_beyond_ascii(cli, write, rows):
    names = ("Ångström", "åNGSTRÖM", "ASASSN-14lp", "ASASSN\N{EN DASH}14lp")
    cli("ingest", write("catalog.csv", "name,z", *(f"{name},0.02" for name in names)))
    actual = [rows("SELECT name FROM survey.lookup(:name)", name=name) for name in names]
    assert actual == [[("Ångström",)]] * 2 + [[("ASASSN-14lp",)]] * 2


def test_a_transient_at_an_old_position_is_merged_only_while_the_dates_agree(cli, write, rows):
    query = "SELECT name FROM survey.supernova ORDER BY 1"
    catalog = write("sn.csv", HEADER, "2006ax,171.0144,-12.2914", "candidate,171.0144,-12.2916")
    assert "kept as two" in cli("ingest", catalog).err
    cli("ingest", write("late.txt", build_spectrum_text("candidate", mjd=61500.2)))
    assert rows(query) == [("2006ax",), ("candidate",)]
    cli("ingest", write("late.txt", build_spectrum_text("candidate", mjd=53830.2)))
    assert rows(query) == [("2006ax",)]


def test_a_catalog_enqueues_tasks_only_for_what_has_been_observed(backend, cli, write):
    cli("ingest", write("a.txt", build_spectrum_text()))
    cli("ingest", write("sn.csv", "name,z", "2011fe,0.01", "2001B,0.02"))
    # Workers clear the queue as it fills, so it is read before the commit.
    with backend.begin() as conn:
        enqueue_all_supernovae(conn)
        query = text("SELECT name FROM survey.work JOIN survey.supernova USING (supernova_id)")
        assert conn.scalars(query).all() == ["2011fe"]


def test_a_row_of_totals_is_no_supernova(cli, write, rows):
    result = cli("ingest", write("sn.csv", "name,z", "2001A,0.01", "2001B,0.02", "Total,0.03"))
    assert (result.code, "line 4: 'Total' is a summary row" in result.err) == (0, True)
    assert rows("SELECT name FROM survey.supernova ORDER BY 1") == [("2001A",), ("2001B",)]


def test_a_cone_search_works_across_the_zero_of_right_ascension(cli, write, rows):
    lines = ["2001A,359.999,60", "2001B,0.003,60", "2001C,0.01,60"]
    cli("ingest", write("catalog.csv", HEADER, *lines))
    # At 60 degrees a thousandth of a degree in right ascension is 1.8 arcsec.
    assert rows("SELECT name FROM survey.cone(0, 60, 6) ORDER BY 1") == [("2001A",), ("2001B",)]
