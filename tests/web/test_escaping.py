"""Users' text is escaped in pages, figures and downloads."""

import csv
import io
import json
import re

import pytest
from markupsafe import escape

from tests.fixtures.survey import build_spectrum_text

NAMES = ["<script>alert(1)</script>", "'; drop table store.file; --", "=1+1"]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_or_note_stays_text_in_pages_plots_and_downloads(backend, sign_in, name):
    client = sign_in()
    file_name = name.replace("/", "") + ".txt"
    headerless_text = build_spectrum_text().split("\n", 2)[2]
    data = {"object": name, "mjd": "55814", "z": "0.02", "instrument": name}
    upload_response = client.post(
        "/upload", files={"file": (file_name, headerless_text)}, data=data
    )
    form = {"name": name, "spectrum": 1, "feature": "si6355", "why": name}
    supernova_response = client.post("/curate/reject-measurement", data=form)

    other_responses = [
        client.get(path, params={"q": name}) for path in ("/", "/supernovae", "/problems")
    ]
    other_responses.append(client.post("/sql", data={"query": "SELECT name FROM survey.supernova"}))
    for response in (upload_response, supernova_response, *other_responses):
        assert response.status_code == 200
        assert escape(name) in response.text
        assert "<script>alert" not in response.text
    for figure in re.findall(
        r'<script type="application/json">(.*?)</script>', supernova_response.text
    ):
        assert "<script" not in json.dumps(json.loads(figure))

    query = "SELECT name, why FROM survey.supernova, survey.curation"
    _, row = csv.reader(io.StringIO(client.post("/sql/csv", data={"query": query}).text))
    assert row == [f"'{name}" if name.startswith("=") else name] * 2


def test_the_console_cannot_write_or_read_private_tables(sign_in):
    client = sign_in()
    for query in ("DELETE FROM store.file RETURNING 1", "SELECT * FROM store.token"):
        response = client.post("/sql", data={"query": query})
        assert (response.status_code, "permission denied" in response.text) == (400, True)


def test_the_console_shows_the_start_of_an_unbounded_result_and_refuses_an_oversized_one(sign_in):
    client = sign_in()
    unbounded_response = client.post(
        "/sql", data={"query": "SELECT generate_series(1, 10000000000)"}
    )
    assert "The first 500 rows" in unbounded_response.text
    oversized_query = "SELECT repeat('x', 1000000) FROM generate_series(1, 100000)"
    assert "too large" in client.post("/sql", data={"query": oversized_query}).text


def test_a_download_has_every_row(sign_in):
    response = sign_in().post("/sql/csv", data={"query": "SELECT generate_series(1, 30000) AS n"})
    assert response.text.split() == ["n", *map(str, range(1, 30001))]


@pytest.mark.parametrize(
    "path", ["/", "/supernovae", "/problems", "/sample", "/runs", "/fpca", "/sql", "/upload"]
)
def test_an_empty_survey_has_every_page(sign_in, path):
    response = sign_in().get(path)
    assert (response.status_code, "<h1>" in response.text) == (200, True)
