"""The quick look at a new object, through each interface."""

import html

import pytest

from chandlery import Survey
from tests.matching.test_classification import simulate_type_ia
from tests.operations.test_inbox import InboxHarness


def build_type_ia_text():
    spectrum = simulate_type_ia(0.04, 0)
    pixels = zip(spectrum.wave, spectrum.flux, strict=True)
    rows = [f"{wave} {flux * 1e-15}" for wave, flux in pixels]
    return "\n".join(["# OBJECT: 2027abc", "# MJD: 61400.2", *rows])


@pytest.fixture
def spectrum_path(write):
    return write("<b>.txt", build_type_ia_text())


def test_every_way_to_ingest_gives_the_same_quick_look(
    reset_survey, run_cli, sign_in, spectrum_path
):
    client, files = sign_in(), {"file": (spectrum_path.name, spectrum_path.read_bytes())}
    upload, repeat = (client.post("/api/uploads", files=files).json() for _ in range(2))
    (expected,) = upload["quick_looks"]
    assert expected.startswith("Quick look at 2027abc (<b>.txt): confident Ia")
    assert repeat["quick_looks"] == [expected]
    assert html.escape(expected) in client.get(f"/upload/{upload['upload_id']}").text

    reset_survey()
    with Survey() as survey:
        assert survey.ingest(spectrum_path, wait=False).meta["comments"] == [expected]

    reset_survey()
    result = run_cli("ingest", spectrum_path, "--no-wait")
    assert expected in " ".join((result.out + result.err).split())

    inbox = InboxHarness(reset_survey(), spectrum_path.parent)
    inbox.poll_until_settled()
    inbox.backend.close()
    assert (inbox.path / "accepted/<b>.txt.quick-look.txt").read_text() == f"{expected}\n"


def test_the_page_gives_the_commands_table_and_stores_nothing(cli, sign_in, rows, spectrum_path):
    client, files = sign_in(), {"file": (spectrum_path.name, spectrum_path.read_bytes())}
    page = client.post("/upload", files=files, data={"step": "classify", "z": "0.05"})
    download = client.get(f"{page.url}&download=classifications&format=csv")
    assert download.text == cli("classify", spectrum_path, "--z=0.05", "--format=csv").out
    assert rows("SELECT * FROM survey.file") == []
