"""The preview of an upload, and the retry of refused files."""

import html
import io
import json
import re
import zipfile

from sqlalchemy import text

from chandlery.access import users
from chandlery.access.roles import Role
from chandlery.operations.uploads import staging
from tests.fixtures.survey import build_spectrum_text

UNDATED_SPECTRUM = build_spectrum_text("2012cg").replace("# MJD: 55814.0\n", "")


def find_link(response, label):
    return html.unescape(re.search(rf'<a href="([^"]+)">{label}', response.text)[1])


def preview_file(client, content, **options):
    return client.post(
        "/upload", files={"file": ("a.csv", content)}, data={"step": "preview", **options}
    )


def test_a_preview_is_the_commands_dry_run_and_stores_nothing(cli, sign_in, rows, write):
    path = write("a.csv", "name,t,band,best,dbest", "2011fe,55810,B,15.5,0.02")
    columns = ["mjd=t", "mag=best, mag_err=dbest"]
    page = html.unescape(preview_file(sign_in(), path.read_bytes(), column=[*columns, ""]).text)
    dry_run = cli("ingest", path, "--dry-run", "--format=json", *(f"--column={c}" for c in columns))
    (expected,) = json.loads(dry_run.out)
    assert "dbest" in expected["columns"]
    assert all(expected[key] in page for key in ("columns", "first_rows", "detail"))
    assert rows("SELECT * FROM survey.file") == []


def test_a_retry_applies_its_options_only_to_the_refused_members_of_an_archive(sign_in, rows):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("good.txt", build_spectrum_text())
        zipped.writestr("undated.txt", UNDATED_SPECTRUM)
        zipped.writestr("undated_too.txt", UNDATED_SPECTRUM.replace("2012cg", "2012ht"))
    client, query = sign_in(), "SELECT name, mjd FROM survey.spectrum ORDER BY name"
    report = client.post("/upload", files={"file": ("night.zip", archive.getvalue())})

    client.post(find_link(report, "Retry with options"), data={"mjd": "56082.2"})
    assert rows(query) == [("2011fe", 55814), ("2012cg", 56082.2)]
    client.post(find_link(report, "Retry all 2"), data={"mjd": "56090.2"})
    assert rows(query) == [("2011fe", 55814), ("2012cg", 56090.2), ("2012ht", 56090.2)]


def test_staged_files_are_private_and_are_deleted_with_their_sender(backend, sign_in, rows):
    sender, other = sign_in(Role.UPLOADER), sign_in(Role.CURATOR)
    report = sender.post("/upload", files={"file": ("a.txt", UNDATED_SPECTRUM)})
    url = find_link(report, "Retry with options")
    assert [client.get(url).status_code for client in (sender, other)] == [200, 404]
    assert other.post(url, data={"mjd": "56082"}).status_code == 404
    assert "Retry" not in other.get(report.url).text
    users.remove_user(backend, "uploader")
    assert rows("SELECT * FROM store.staged_file") == []


def test_staged_files_are_bounded_and_expire(backend, sign_in, rows, monkeypatch):
    monkeypatch.setattr(staging, "MAX_USER_STAGINGS", 3)
    monkeypatch.setattr(staging, "MAX_USER_BYTES", 100)
    client, query = sign_in(), "SELECT length(content) FROM store.staged_file ORDER BY 1"
    for length in (1, 2, 3, 4, 4):
        preview_file(client, "x" * length)
    assert rows(query) == [(2,), (3,), (4,)]
    url = preview_file(client, "x" * 95).url
    assert rows(query) == [(4,), (95,)]

    with backend.begin() as conn:
        conn.execute(text("UPDATE store.staging SET expires_at = now() WHERE byte_count = 95"))
    assert client.get(url).status_code == 404
    staging.delete_expired_files(backend)
    assert rows(query) == [(4,)]
