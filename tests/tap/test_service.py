"""Metadata, output formats and sign-in, as clients see them."""

import shutil
import subprocess

import numpy as np
import pytest
import requests
from astropy import units
from astropy.io.votable.ucd import check_ucd
from pyvo.dal import DALOverflowWarning, DALQueryError

from chandlery.access.console import run_query
from chandlery.tap import queries
from chandlery.tap.examples import EXAMPLES
from chandlery.tap.tap_schema import list_tables

BINS = {"LANG": "ADQL", "QUERY": "SELECT bin FROM bin ORDER BY bin"}


def test_pyvo_lists_every_view_with_its_units_and_descriptions(backend, service):
    views = run_query(backend, "SELECT viewname FROM pg_views WHERE schemaname = 'survey'")
    names = {name for name in service.tables.keys() if name.startswith("survey.")}  # noqa: SIM118
    assert names == {f"survey.{name}" for name in views["viewname"]}
    ra = next(
        column for column in service.tables["survey.supernova"].columns if column.name == "ra"
    )
    assert (ra.unit, ra.ucd) == ("deg", "pos.eq.ra;meta.main")
    assert ra.description == "Right ascension, ICRS."


def test_tap_schema_and_results_have_the_same_metadata(service, query_tap):
    field = service.run_sync("SELECT TOP 1 v_pec_err AS e FROM supernova").getdesc("e")
    expected = ("double", "stat.error;phys.veloc", "Error of the peculiar velocity.")
    assert (field.datatype, field.ucd, field.description) == expected
    assert field.unit == units.km / units.s
    assert query_tap("""
        SELECT TAP_SCHEMA.columns.datatype, ucd, description, unit FROM tap_schema.COLUMNS
        WHERE table_name = 'survey.supernova' AND column_name = 'v_pec_err'
    """) == [(*expected, "km.s**-1")]


def test_every_ucd_is_in_the_controlled_vocabulary(backend):
    ucds = {field.ucd for table in backend.read(list_tables) for field in table.fields} - {None}
    assert len(ucds) > 20
    assert [ucd for ucd in ucds if not check_ucd(ucd, check_controlled_vocabulary=True)] == []


def test_every_example_runs(service):
    assert [example["QUERY"] for example in service.examples] == [e.query for e in EXAMPLES]
    for example in service.examples:
        assert service.run_sync(example["QUERY"]).status[0] == "OK"


@pytest.mark.usefixtures("spectra")
def test_flux_ratios_and_arrays_equal_those_of_sql(backend, service, query_tap):
    expected = run_query(
        backend, "SELECT spectrum_id, ratio, ratio_err FROM flux_ratio(6420, 4430) ORDER BY 1"
    )
    assert len(set(expected["ratio"])) == 2
    assert expected.rows == query_tap("""
        SELECT spectrum_id, chandlery_flux_ratio(spectrum_id, 6420, 4430),
               chandlery_flux_ratio_err(spectrum_id, 6420, 4430, 0)
        FROM spectrum ORDER BY 1
    """)
    # Without a light curve there is no color to correct for.
    corrected = "SELECT chandlery_flux_ratio(spectrum_id, 6420, 4430, 1) FROM spectrum"
    assert query_tap(corrected) == [(None,), (None,)]

    query = "SELECT flux, corrected, spectrum_id FROM binned_flux ORDER BY spectrum_id"
    for record, row in zip(service.run_sync(query), run_query(backend, query).rows, strict=True):
        assert None in row[0]
        np.testing.assert_array_equal(record["flux"].filled(np.nan), np.array(row[0], float))
        assert record["spectrum_id"] == row[2]


def test_null_flags_are_right_beyond_the_first_byte(query_tap):
    cells = ["1", "CAST(NULL AS BIGINT)", "TRUE"] * 6
    assert query_tap(f"SELECT TOP 1 {', '.join(cells)} FROM bin") == [(1, None, True) * 6]


@pytest.mark.filterwarnings("ignore", category=DALOverflowWarning)
@pytest.mark.parametrize(
    ("max_rows", "status"), [(0, "OVERFLOW"), (133, "OVERFLOW"), (134, "OK"), (135, "OK")]
)
def test_maxrec_reports_an_overflow(service, max_rows, status):
    result = service.run_sync(BINS["QUERY"], MAXREC=max_rows)
    assert (list(result["bin"]), result.status[0]) == (list(range(1, 135))[:max_rows], status)


def test_csv_is_that_of_the_sql_command(url, session, run_cli):
    query = "SELECT name, ra, z_conflict, conflicts FROM supernova ORDER BY name"
    response = session.get(f"{url}/sync", params={"lang": "ADQL", "query": query, "format": "csv"})
    assert response.text == run_cli("sql", query, "--format=csv").out


def test_a_result_past_the_size_limit_is_an_error_and_not_a_part(query_tap, monkeypatch):
    monkeypatch.setattr(queries, "MAX_RESULT_BYTES", 100_000)
    with pytest.raises(DALQueryError, match="larger than the limit"):
        query_tap("SELECT * FROM supernova")


@pytest.mark.parametrize(
    "change",
    [{"LANG": "SQL"}, {"QUERY": " "}, {"MAXREC": "-1"}, {"FORMAT": "xls"}, {"UPLOAD": "t,param:t"}],
)
def test_an_invalid_parameter_is_named_in_a_votable(url, session, change):
    response = session.post(f"{url}/sync", data=BINS | change)
    assert response.status_code == 400
    assert 'value="ERROR"' in response.text
    assert next(iter(change)) in response.text


def test_only_capabilities_and_availability_are_public(url):
    with requests.Session() as anonymous:
        anonymous.trust_env = False
        assert "<vosi:available>true<" in anonymous.get(f"{url}/availability").text
        assert anonymous.get(f"{url}/capabilities").status_code == 200
        for path in ("sync", "async", "tables", "examples"):
            response = anonymous.get(f"{url}/{path}", params=BINS)
            assert response.status_code == 401
            assert response.headers["WWW-Authenticate"].startswith("Basic ")


def test_basic_credentials_need_the_tokens_owner_and_open_only_tap(url, session, open_session):
    name, token = session.auth
    for credentials in [(open_session().auth[0], token), (name, "wrong"), ("", token)]:
        assert session.get(f"{url}/tables", auth=credentials).status_code == 401
    assert session.get(url.replace("/tap", "/sql")).status_code == 401


def test_another_sites_page_cannot_use_a_browsers_credentials(url, session):
    origin, fetch_site = {"Origin": "http://other.invalid"}, {"Sec-Fetch-Site": "cross-site"}
    assert session.post(f"{url}/async", data=BINS, headers=origin).status_code == 403
    assert session.get(f"{url}/sync", params=BINS, headers=fetch_site).status_code == 403


@pytest.mark.skipif(not shutil.which("stilts"), reason="stilts is not installed")
def test_taplint_reports_no_error(url, open_session):
    name, token = open_session().auth
    report = subprocess.run(
        [
            "stilts",
            f"-Dstar.basicauth.user={name}",
            f"-Dstar.basicauth.password={token}",
            "taplint",
            f"tapurl={url}",
            "report=EF",
            "stages=-OBS -LOC -UPL",  # for features that the service does not declare
        ],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert "Totals: Errors: 0; Failures: 0" in report, report
