"""The SQL console's addresses, downloads and schema list."""

import csv
import io

import httpx2
import pytest

from chandlery.access import query_history
from chandlery.db.schema_reference import list_schema_objects
from tests.fixtures.browser import serve_site

FAILING_QUERY = "SELECT n, 1 / ({} - n) FROM generate_series(1, 100000) AS n"


@pytest.fixture
def site(backend):
    with serve_site(backend) as running_site:
        yield running_site


def test_a_download_that_fails_midway_is_aborted_and_is_not_valid_csv(site):
    headers = {"Authorization": f"Bearer {site.issue_token('reader')}"}
    options = {"headers": headers, "follow_redirects": True, "trust_env": False}
    url, chunks = f"{site.url}/sql/csv", []
    with (
        httpx2.stream(
            "POST", url, data={"query": FAILING_QUERY.format(5000)}, **options
        ) as response,
        pytest.raises(httpx2.RemoteProtocolError),
    ):
        chunks.extend(response.iter_text())
    assert "division by zero" in "".join(chunks)[-99:]
    with pytest.raises(csv.Error, match="unexpected end"):
        list(csv.reader(io.StringIO("".join(chunks)), strict=True))
    assert httpx2.post(url, data={"query": FAILING_QUERY.format(50)}, **options).status_code == 400


@pytest.mark.parametrize("file_format", ["csv", "ecsv"])
def test_a_download_has_the_rows_that_the_page_omits(sign_in, file_format):
    client = sign_in()
    page = client.post("/sql", data={"query": "SELECT generate_series(1, 777) AS n"})
    assert client.get(f"{page.url}&download=query&format={file_format}").text.split()[-1] == "777"


def test_only_a_users_latest_queries_are_kept(sign_in, monkeypatch):
    monkeypatch.setattr(query_history, "MAX_USER_STATEMENTS", 2)
    author, colleague = sign_in(name="author"), sign_in(name="colleague")
    urls = [author.post("/sql", data={"query": f"SELECT {n}"}).url for n in (1, 2, 1, 3)]
    assert [colleague.get(url).status_code for url in urls] == [200, 404, 200, 200]


def test_the_schema_list_has_the_result_columns_of_functions(backend, sign_in):
    columns = {
        entry.name: [name for name, *_ in entry.columns]
        for entry in backend.read(list_schema_objects)
    }
    assert columns["cone"] == columns["supernova"]
    assert columns["forecast_at"] == ["supernova_id", "phase", "phase_err", "expected_v"]
    assert {"mb", "x1", "c"} <= set(columns["sample"])
    assert "http://testserver/tap" in sign_in().get("/sql").text
