import io
import zipfile

from chandlery.operations.uploads.files import SentFiles
from chandlery.operations.uploads.reports import find_upload, store_upload
from chandlery_pipelines.options import ReadOptions
from tests.fixtures.survey import build_spectrum_text

HEADERLESS_SPECTRUM = build_spectrum_text().split("\n", 2)[2]


def test_an_upload_is_committed_before_the_response_and_is_idempotent(backend, sign_in, rows):
    client = sign_in()
    request = {
        "files": {"file": ("a.txt", HEADERLESS_SPECTRUM)},
        "data": {"object": "2011fe", "mjd": "55814"},
    }
    first = client.post("/api/uploads", **request)
    assert rows("SELECT name, mjd FROM survey.spectrum") == [("2011fe", 55814.0)]
    repeat = client.post("/api/uploads", **request)
    assert (first.status_code, repeat.status_code) == (201, 200)
    assert first.headers["Location"] == repeat.headers["Location"]
    assert rows("SELECT count(*) FROM store.spectrum") == [(1,)]

    backend.wait_for_workers()
    status = client.get(first.headers["Location"]).json()
    assert (status["state"], status["supernovae"]) == ("current", ["2011fe"])
    assert any("redshift" in problem["reason"] for problem in status["problems"])


def test_each_user_has_their_own_report_of_one_file(backend):
    files = SentFiles([("a.txt", build_spectrum_text().encode())])
    ids = [store_upload(backend, who, files, ReadOptions()) for who in ("first", "second")]
    uploads = [backend.read(find_upload, upload_id) for upload_id in ids]
    assert [(upload.who, upload.files[0].state) for upload in uploads] == [
        ("first", "new"),
        ("second", "known"),
    ]


def test_a_bad_file_in_an_archive_is_named_and_the_rest_is_stored(sign_in, rows):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("good.txt", build_spectrum_text())
        zipped.writestr("undated.txt", HEADERLESS_SPECTRUM)
    response = sign_in().post("/api/uploads", files={"file": ("night.zip", archive.getvalue())})
    assert response.status_code == 422
    assert {file["path"]: file["state"] for file in response.json()["files"]} == {
        "night.zip/good.txt": "new",
        "night.zip/undated.txt": "refused",
    }
    assert rows("SELECT file_name FROM survey.spectrum") == [("good.txt",)]


def test_files_sent_together_are_read_together(sign_in):
    files = [
        ("a.txt", HEADERLESS_SPECTRUM),
        ("manifest.csv", "file,object,mjd\na.txt,2012cg,56082.2\n"),
        ("a.txt", build_spectrum_text()),
    ]
    response = sign_in().post("/api/uploads", files=[("file", file) for file in files])
    assert (response.status_code, response.json()["supernovae"]) == (201, ["2011fe", "2012cg"])


def test_a_misspelt_or_wrong_option_stores_nothing(sign_in, rows):
    client, files = sign_in(), {"file": ("a.txt", build_spectrum_text())}
    for data, option_name in (({"fram": "rest"}, "fram"), ({"frame": "resting"}, "frame")):
        response = client.post("/api/uploads", files=files, data=data)
        assert (response.is_client_error, option_name in response.json()["detail"]) == (True, True)
    assert rows("SELECT * FROM survey.file") == []


def test_columns_are_assigned_in_an_upload_as_on_the_command_line(sign_in, rows):
    files = {"file": ("a.csv", "name,t,band,best,dbest\n2011fe,55810,B,15.5,0.02\n")}
    data = {"column": ["mjd=t", "mag=best, mag_err=dbest"], "flags": ""}
    assert sign_in().post("/api/uploads", files=files, data=data).status_code == 201
    assert rows("SELECT mjd, mag FROM survey.photometry") == [(55810, 15.5)]


def test_openapi_describes_the_upload_and_its_token(sign_in):
    schema = sign_in().get("/openapi.json").json()
    assert schema["paths"]["/api/uploads"]["post"]["security"] == [{"HTTPBearer": []}]
    assert "mjd" in schema["components"]["schemas"]["UploadForm"]["properties"]


def test_metrics_count_what_is_stored(sign_in):
    client = sign_in()
    client.post("/api/uploads", files={"file": ("a.txt", build_spectrum_text())})
    assert '"spectra"} 1.0' in client.get("/metrics").text
