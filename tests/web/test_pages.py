import csv
import io
import json
import re

import numpy as np
import psycopg
import pytest

from chandlery import ChandleryError, Survey
from chandlery.access import users
from chandlery.db import paging
from chandlery.plots.figure_types import FIGURE_BUILDERS
from tests.web.conftest import create_client

SUPERNOVA_FIGURES = ("light-curve", "rest-light-curve", "cmagic", "spectra", "features")


@pytest.fixture(scope="module")
def client(survey):
    return create_client(survey.backend)


@pytest.fixture(scope="module")
def collaborator(survey):
    with Survey(users.add_user(survey.backend, "guest").connection_string) as collaborator_survey:
        yield collaborator_survey


@pytest.mark.parametrize("name", [name for name in FIGURE_BUILDERS if name != "airmass"])
def test_a_collaborator_can_draw_each_figure_and_magnitudes_increase_downward(collaborator, name):
    options = {"name": "sim0001"} if name in SUPERNOVA_FIGURES else {}
    options |= {"model": "R_6420_4430"} if name == "predictor" else {}
    options |= {"scheme": "wang"} if name == "classes" else {}
    figure = collaborator.plot(name, **options)
    assert len(figure.data[0].x) > 0
    assert figure.layout.xaxis.title.text
    label = figure.layout.yaxis.title.text
    if label.endswith("(mag)") and "WRMS" not in label and "modulus" not in label:
        assert figure.layout.yaxis.autorange == "reversed"


def test_the_map_places_each_ratio_at_its_wavelengths(survey):
    (trace,) = survey.plot("wrms-map", family="R").data
    best = survey.run(family="R")[0]
    x, y = (list(trace.x).index(int(wave)) for wave in best["model"].split("_")[1:])
    assert np.asarray(trace.z)[y, x] == pytest.approx(best["wrms"], abs=1e-4)


def test_a_figure_that_cannot_be_drawn_reports_the_reason(survey):
    with pytest.raises(ChandleryError, match="takes name, curve"):
        survey.plot("light-curve")
    with pytest.raises(ChandleryError, match="no light curve KAIT"):
        survey.plot("light-curve", "sim0001", curve="KAIT")


def test_the_command_writes_the_figure_that_python_draws(survey, run_cli, tmp_path):
    assert run_cli("plot", "hubble", "--family", "R", "-o", tmp_path / "h.json").code == 0
    written = json.loads((tmp_path / "h.json").read_text())
    assert written["data"][0]["y"] == list(survey.plot("hubble", family="R").data[0].y)


def test_the_list_is_searched_paged_and_costs_the_same_queries_at_any_length(client, monkeypatch):
    def fetch_listing(size, **params):
        monkeypatch.setattr(paging, "PAGE_SIZE", size)
        queries.clear()
        page = client.get("/supernovae", params=params).text
        return page.count("/supernova?name="), "Next" in page, len(queries)

    def record_query(cursor, query, *arguments, **options):
        queries.append(query)
        return execute(cursor, query, *arguments, **options)

    queries, execute = [], psycopg.Cursor.execute
    client.get("/supernovae")  # connects
    monkeypatch.setattr(psycopg.Cursor, "execute", record_query)
    query_count = fetch_listing(4)[2]
    assert any("last_detection" in str(query) for query in queries)
    assert fetch_listing(20) == (20, True, query_count)
    assert fetch_listing(20, p=2) == (10, False, query_count)
    assert fetch_listing(20, q="SIM 001") == (10, False, query_count)


def test_the_list_starts_with_the_last_detection(survey, client):
    supernovae = survey.supernovae()
    supernovae.sort("last_detection", reverse=True)
    names = re.findall(r"/supernova\?name=(\w+)", client.get("/supernovae").text)
    assert names == supernovae["name"].tolist()


def test_the_builder_downloads_the_sample_that_python_gives(survey, client):
    cuts = {"z_min": "0.05", "max_color": ""}
    response = client.get("/sample", params=cuts | {"download": "members", "format": "csv"})
    downloaded = [row["name"] for row in csv.DictReader(io.StringIO(response.text))]
    assert downloaded == survey.sample(z_min=0.05, max_color=None)["name"].tolist()


@pytest.mark.parametrize(
    ("url", "status", "cause"),
    [
        ("/sample?z_min=near", 400, "z_min is wrong"),
        ("/supernova?name=1999zz", 404, "no supernova called 1999zz"),
        ("/supernovae?q=%00", 400, "cannot store"),
        ("/runs/99", 400, "no run 99"),
        ("/runs/2/model?model=R_100_200", 400, "3500"),
        ("/runs/one", 422, "run_id"),
    ],
)
def test_an_invalid_url_gets_a_page_that_names_the_cause(client, url, status, cause):
    response = client.get(url, headers={"Accept": "text/html"})
    assert (response.status_code, cause in response.text) == (status, True)
