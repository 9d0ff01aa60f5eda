import re

import limits
import pytest
from fastapi.testclient import TestClient

from chandlery.access import users
from chandlery.access.roles import Role
from chandlery.web import endpoints, pages
from chandlery.web import middleware as gate
from chandlery.web.app import create_app
from tests.fixtures.survey import build_spectrum_text

SPECTRUM = {"file": ("a.txt", build_spectrum_text())}
READ_ONLY_PREFIXES = ("/login", "/logout", "/sql", "/tap")
CORRECTION = {"name": "2011fe", "spectrum": 1, "why": "clouds", "curation_id": 1}


def list_routes():
    modules = [endpoints, *(module for module in vars(pages).values() if hasattr(module, "router"))]
    routes = [
        (method, route.path)
        for module in modules
        for route in module.router.routes
        for method in route.methods
    ]
    other_paths = ["/openapi.json", "/static/site.js", "/static/plotly/plotly.min.js", "/nowhere"]
    return [*routes, *(("GET", path) for path in other_paths)]


def test_every_route_but_the_health_check_refuses_a_missing_or_revoked_token(backend, sign_in):
    revoked = sign_in(name="gone")
    assert revoked.get("/").status_code == 200
    users.remove_user(backend, "gone")
    assert len(list_routes()) > 25

    for client in (TestClient(revoked.app), revoked):
        admitted = [
            path
            for method, path in list_routes()
            for url in [re.sub(r"{\w+}", "1", path)]
            if client.request(method, url, headers={"Origin": "http://testserver"}).status_code
            != 401
        ]
        assert admitted == ["/health"]


def test_a_reader_cannot_post_any_change_and_an_uploader_cannot_curate(sign_in, rows):
    reader, uploader = sign_in(Role.READER), sign_in(Role.UPLOADER)
    urls = [
        re.sub(r"{\w+}", "1" * 32 if "upload" in path else "1", path)
        for method, path in list_routes()
        if method != "GET" and not path.startswith(READ_ONLY_PREFIXES)
    ]
    statuses = {url: reader.post(url, data=CORRECTION, files=SPECTRUM).status_code for url in urls}
    assert statuses == dict.fromkeys([*urls, "/upload", "/curate/set"], 403)
    assert rows("SELECT * FROM survey.file") == []

    assert uploader.post("/api/uploads", files=SPECTRUM).status_code == 201
    curation_urls = [url for url in urls if url.startswith("/curate")]
    assert {uploader.post(url, data=CORRECTION).status_code for url in curation_urls} == {403}
    assert rows("SELECT * FROM survey.curation") == []


@pytest.mark.parametrize(
    "return_url",
    [
        "//elsewhere.example",
        "/\\elsewhere.example",
        "/\t/elsewhere.example",
        "https://elsewhere.example",
    ],
)
def test_signing_in_never_redirects_to_another_site(backend, return_url):
    browser = TestClient(create_app(backend), headers={"Origin": "http://testserver"})
    form = {"token": users.add_user(backend, "ann").token, "next": return_url}
    assert browser.post("/login", data=form, follow_redirects=False).headers["Location"] == "/"


@pytest.mark.parametrize(
    "origin", ["https://elsewhere.example", "http://testserver:9", "null", None]
)
def test_another_site_cannot_post_with_a_users_cookie(backend, rows, origin):
    browser = TestClient(create_app(backend))
    signed_in = browser.get(users.create_sign_in_link(backend, ""), follow_redirects=False)
    assert {"httponly", "samesite=lax"} <= set(signed_in.headers["set-cookie"].lower().split("; "))

    headers = {"Origin": origin} if origin else {}
    assert browser.post("/api/uploads", files=SPECTRUM, headers=headers).status_code == 403
    assert rows("SELECT * FROM survey.file") == []
    same_origin = {"Origin": "http://testserver"}
    assert browser.post("/api/uploads", files=SPECTRUM, headers=same_origin).status_code == 201


def test_a_request_past_the_size_limit_is_refused_with_or_without_content_length(
    sign_in, monkeypatch, rows
):
    monkeypatch.setattr(gate, "MAX_UPLOAD_BYTES", 2**20)
    client = sign_in()
    request = client.build_request("POST", "/api/uploads", files={"file": ("a", b"1" * 2**21)})
    with_length = client.send(request)
    content_type = {"Content-Type": request.headers["Content-Type"]}
    chunked = client.post("/api/uploads", content=iter([request.read()]), headers=content_type)
    assert (with_length.status_code, chunked.status_code) == (413, 413)
    assert "limit of 1 MiB" in with_length.json()["detail"]
    assert rows("SELECT * FROM survey.file") == []


def test_a_client_past_the_rate_limit_is_refused_and_others_are_not(sign_in, monkeypatch):
    monkeypatch.setattr(gate, "USER_RATE", limits.parse("2 per hour"))
    limited, other = sign_in(name="limited"), sign_in(name="other")
    assert [limited.get("/upload").status_code for _ in range(3)] == [200, 200, 429]
    assert limited.get("/upload", headers=other.headers).status_code == 200
