"""Polling the inbox."""

import gzip
import hashlib
import os
import shutil
import sys
import zipfile

import pytest
from sqlalchemy import text

from chandlery.backend import Backend
from chandlery.operations.inbox import polling, recording
from chandlery_pipelines.errors import ChandleryError
from tests.fixtures.survey import build_spectrum_text, fetch_rows

SPECTRUM = build_spectrum_text()
BARE_SPECTRUM = SPECTRUM.split("\n", 2)[2]
MANIFEST = "file,name,mjd\na.txt,2005cf,53533\n"


class InboxHarness:
    """An inbox with a clock that the test advances."""

    def __init__(self, backend, path):
        self.path = path
        self.backend = Backend(backend.settings.model_copy(update={"inbox": path}))

    def write_file(self, name, content=SPECTRUM):
        (self.path / name).parent.mkdir(exist_ok=True)
        (self.path / name).write_text(content)

    def poll(self, elapsed=0):
        with self.backend.begin() as conn:
            assignment = "unchanged_since = unchanged_since - :elapsed * interval '1 s'"
            conn.execute(text(f"UPDATE store.inbox SET {assignment}"), {"elapsed": elapsed})
        polling.poll_inbox(self.backend)

    def poll_until_settled(self):
        self.poll()
        self.poll(elapsed=61)

    def list_files(self):
        """List all files but the quick looks, which tests/web/test_quick_look.py checks."""
        paths = {path for path in self.path.rglob("*") if not path.is_dir()}
        paths -= set(self.path.rglob("*.quick-look.txt"))
        return sorted(str(path.relative_to(self.path)) for path in paths)

    def fetch_dates(self):
        return fetch_rows(self.backend, "SELECT name, mjd FROM survey.spectrum ORDER BY 1")

    def fetch_spectra(self):
        query = "SELECT file_name, wave_max FROM store.current_spectrum ORDER BY 1"
        return fetch_rows(self.backend, query)


@pytest.fixture
def inbox(unattended, tmp_path):
    inbox = InboxHarness(unattended, tmp_path)
    yield inbox
    inbox.backend.close()


def test_a_file_is_ingested_only_after_it_stops_changing_regardless_of_mtime(inbox):
    inbox.write_file("a.txt", build_spectrum_text(wave=(3600, 5000)))
    os.utime(inbox.path / "a.txt", (0, 0))
    inbox.poll()
    inbox.poll(elapsed=50)
    inbox.write_file("a.txt")
    inbox.poll(elapsed=50)
    inbox.poll(elapsed=50)
    assert (inbox.list_files(), inbox.fetch_spectra()) == (["a.txt"], [])

    inbox.poll(elapsed=11)
    assert (inbox.list_files(), inbox.fetch_spectra()) == (["accepted/a.txt"], [("a.txt", 7390)])


def test_a_file_open_for_writing_is_deferred_and_blocks_its_batch_until_the_timeout(inbox):
    inbox.write_file("whole.txt", build_spectrum_text("2005cf"))
    with (inbox.path / "stalled.txt").open("w") as stalled:
        stalled.write(build_spectrum_text(wave=(3600, 5000)))
        stalled.flush()
        inbox.poll_until_settled()
        assert inbox.fetch_spectra() == []
        inbox.poll(elapsed=600)
        assert inbox.list_files() == ["accepted/whole.txt", "stalled.txt"]


def test_a_file_that_grows_after_ingestion_is_ingested_again(inbox):
    """As when a writer on another machine stalls: its descriptor survives the rename."""
    inbox.write_file("a.txt", build_spectrum_text(wave=(3600, 5000)))
    inbox.poll_until_settled()
    assert inbox.fetch_spectra() == [("a.txt", 4990)]
    inbox.write_file("accepted/a.txt")
    inbox.poll_until_settled()
    assert (inbox.list_files(), inbox.fetch_spectra()) == (["accepted/a.txt"], [("a.txt", 7390)])


def split_at(content, fraction, at_line_end):
    index = int(len(content) * fraction)
    index = content.index("\n", index) + (1 if at_line_end else 4)
    return content[:index], content[index:]


@pytest.mark.parametrize("has_manifest", [False, True])
@pytest.mark.parametrize("at_line_end", [False, True])
@pytest.mark.parametrize("resumption", ["descriptor", "append", "resend"])
def test_the_finished_file_is_current_however_its_writer_resumes(
    inbox, resumption, at_line_end, has_manifest
):
    content = BARE_SPECTRUM if has_manifest else SPECTRUM
    head, tail = split_at(content, 0.5, at_line_end)
    inbox.write_file("a.txt", head)
    if has_manifest:
        inbox.write_file("manifest.csv", MANIFEST)
    inbox.poll_until_settled()
    if resumption == "descriptor":
        next(inbox.path.glob("*/a.txt")).write_text(content)
    else:
        inbox.write_file("a.txt", tail if resumption == "append" else content)
    inbox.poll_until_settled()
    assert inbox.fetch_spectra() == [("a.txt", 7390)]
    files = fetch_rows(inbox.backend, "SELECT sha256 FROM survey.file WHERE state <> 'retracted'")
    assert files == [(hashlib.sha256(content.encode()).hexdigest(),)]


def test_an_archive_that_is_appended_in_three_pieces_is_stored_whole(inbox):
    content = gzip.compress(SPECTRUM.encode())
    for piece in (content[:300], content[300:600], content[600:]):
        (inbox.path / "a.txt.gz").write_bytes(piece)
        inbox.poll_until_settled()
    assert inbox.fetch_spectra() == [("a.txt", 7390)]


def test_the_members_of_an_archive_stay_current_when_it_grows(inbox):
    for path, name in [("night.zip", "2011fe"), ("accepted/night.zip", "2005cf")]:
        with zipfile.ZipFile(inbox.path / path, "a") as archive:
            archive.writestr(f"{name}.txt", build_spectrum_text(name))
        inbox.poll_until_settled()
    assert inbox.fetch_spectra() == [("2005cf.txt", 7390), ("2011fe.txt", 7390)]


def test_another_file_of_the_same_name_is_not_joined_and_gets_no_used_manifest(inbox):
    inbox.write_file("a.txt", BARE_SPECTRUM)
    inbox.write_file("manifest.csv", MANIFEST)
    inbox.poll_until_settled()
    inbox.write_file("a.txt", build_spectrum_text(slope=1, wave=(3500, 8000)).split("\n", 2)[2])
    inbox.poll_until_settled()
    assert inbox.fetch_spectra() == [("a.txt", 7390)]
    assert "refused/a.txt" in inbox.list_files()


def test_a_file_that_cannot_be_moved_is_finished_or_replaced_in_place(inbox, monkeypatch):
    def deny_permission(*arguments):
        raise PermissionError

    monkeypatch.setattr(recording, "move_processed_file", deny_permission)
    for content in (SPECTRUM[: SPECTRUM.index("5000.0")], SPECTRUM, build_spectrum_text("2005cf")):
        inbox.write_file("a.txt", content)
        inbox.poll_until_settled()
    assert inbox.fetch_spectra() == [("a.txt", 7390)] * 2
    assert fetch_rows(inbox.backend, "SELECT 1 FROM survey.file WHERE state = 'retracted'") == [
        (1,)
    ]


def test_a_longer_copy_that_is_refused_leaves_the_earlier_file_current(inbox):
    for content in (SPECTRUM, SPECTRUM + "7400.0 x 1e-17\n" * 500):
        inbox.write_file("a.txt", content)
        inbox.poll_until_settled()
    assert "refused/a.txt" in inbox.list_files()
    assert inbox.fetch_spectra() == [("a.txt", 7390)]


@pytest.mark.parametrize(
    ("content", "is_deleted"),
    [(BARE_SPECTRUM, False), (SPECTRUM, False), (SPECTRUM, True)],
    ids=["refused", "accepted", "deleted"],
)
def test_a_late_manifest_applies_to_refused_and_accepted_files(inbox, content, is_deleted):
    inbox.write_file("night/a.txt", content)
    inbox.poll_until_settled()
    if is_deleted:
        shutil.rmtree(inbox.path / "accepted")
    inbox.write_file("night/manifest.csv", MANIFEST)
    inbox.poll(elapsed=2 * 86_400)
    inbox.poll(elapsed=61)
    assert inbox.fetch_dates() == [("2005cf", 53533)]
    assert [name for name in inbox.list_files() if "manifest" not in name] == [
        "accepted/night/a.txt"
    ]
    assert "skipped/night/manifest.csv" in inbox.list_files()


def test_an_early_manifest_waits_for_its_file_and_spares_the_last_one_of_that_name(inbox):
    inbox.write_file("a.txt", BARE_SPECTRUM)
    inbox.write_file("manifest.csv", MANIFEST)
    inbox.poll_until_settled()
    inbox.write_file("manifest.csv", "file,name,mjd\na.txt,2011fe,55815\n")
    inbox.poll_until_settled()
    assert inbox.fetch_dates() == [("2005cf", 53533)]
    inbox.write_file("a.txt", build_spectrum_text(slope=1).split("\n", 2)[2])
    inbox.poll_until_settled()
    assert inbox.fetch_dates() == [("2005cf", 53533), ("2011fe", 55815)]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's file leases")
def test_a_writer_that_the_worker_cannot_inspect_still_defers_its_file(inbox, monkeypatch):
    monkeypatch.setattr(polling, "find_files_open_for_writing", set)
    inbox.write_file("a.txt")
    with (inbox.path / "a.txt").open("a"):
        inbox.poll_until_settled()
        assert inbox.list_files() == ["a.txt"]


def test_hidden_and_partial_files_are_ignored(inbox):
    names = [".a.txt.Xy12", ".staging/a.txt", "a.txt.part"]
    for name in names:
        inbox.write_file(name)
    inbox.poll_until_settled()
    assert (inbox.list_files(), inbox.fetch_spectra()) == (names, [])


def test_a_refused_file_is_moved_with_its_reason_and_none_is_overwritten(inbox):
    for name in ("2011fe", "2005cf"):
        inbox.write_file(
            "night/undated.txt", build_spectrum_text(name).replace("# MJD: 55814.0\n", "")
        )
        inbox.write_file("night/good.txt")
        inbox.poll_until_settled()
    assert inbox.list_files() == [
        "accepted/night/good.txt",
        "refused/2/night/undated.txt",
        "refused/2/night/undated.txt.reason.txt",
        "refused/night/undated.txt",
        "refused/night/undated.txt.reason.txt",
    ]
    reason = (inbox.path / "refused/night/undated.txt.reason.txt").read_text()
    assert "--mjd" in reason
    assert "in a manifest" in reason
    assert (inbox.path / "night").is_dir()


def test_a_refusal_that_no_option_fixes_does_not_suggest_a_manifest(inbox):
    inbox.write_file("a.txt", SPECTRUM.replace(" 1e-17", " 1e-17\0"))
    inbox.poll_until_settled()
    assert "manifest" not in (inbox.path / "refused/a.txt.reason.txt").read_text()


def test_a_manifest_describes_the_files_of_its_batch(inbox):
    inbox.write_file("night/bare.txt", BARE_SPECTRUM)
    inbox.poll()
    inbox.write_file("night/manifest.csv", "file,name,mjd\nbare.txt,2011fe,55814\n")
    inbox.poll(elapsed=61)
    inbox.poll(elapsed=61)
    assert inbox.fetch_spectra() == [("bare.txt", 7390)]
    assert "accepted/night/bare.txt" in inbox.list_files()


def test_a_manifest_does_not_ingest_a_file_that_is_still_being_written(inbox):
    inbox.write_file(
        "manifest.csv", "file,name,mjd\nslow.txt,2011fe,55814\nlost.txt,2011fe,55815\n"
    )
    with (inbox.path / "slow.txt").open("w") as slow:
        slow.write(SPECTRUM)
        slow.flush()
        inbox.poll()
        inbox.poll(elapsed=601)
    assert inbox.fetch_spectra() == []
    reason = (inbox.path / "refused/manifest.csv.reason.txt").read_text()
    assert "slow.txt: it had not fully arrived" in reason
    assert "lost.txt" in reason


def test_the_files_of_a_model_are_accepted_together(inbox, programme):
    shutil.copytree(programme.model, inbox.path / programme.model.name)
    inbox.poll_until_settled()
    assert {name.partition("/")[0] for name in inbox.list_files()} == {"accepted"}


def test_an_archive_with_one_invalid_member_is_reported_as_partly_stored(inbox):
    with zipfile.ZipFile(inbox.path / "night.zip", "w") as archive:
        archive.writestr("good.txt", SPECTRUM)
        archive.writestr("bad.txt", SPECTRUM.replace("# MJD: 55814.0\n", ""))
    (inbox.path / "packed.txt.gz").write_bytes(
        gzip.compress(build_spectrum_text("2005cf").encode())
    )
    inbox.poll_until_settled()
    assert [name for name, _ in inbox.fetch_spectra()] == ["good.txt", "packed.txt"]
    assert "accepted/packed.txt.gz" in inbox.list_files()
    reason = (inbox.path / "refused/night.zip.reason.txt").read_text()
    assert reason.startswith("bad.txt: ")
    assert "The rest of it was stored" in reason


def test_links_and_pipes_are_refused_unread_and_non_utf8_names_are_accepted(
    inbox, tmp_path_factory
):
    outside = tmp_path_factory.mktemp("outside") / "private.txt"
    outside.write_text(build_spectrum_text("2005cf"))
    (inbox.path / "link.txt").symlink_to(outside)
    os.mkfifo(inbox.path / "pipe")
    inbox.write_file(os.fsdecode(b"caf\xe9\n.txt"))
    inbox.poll_until_settled()
    assert {"refused/link.txt", "refused/pipe"} < set(inbox.list_files())
    assert os.fsdecode(b"accepted/caf\xe9\n.txt") in inbox.list_files()
    assert fetch_rows(inbox.backend, "SELECT name FROM survey.supernova") == [("2011fe",)]


def test_a_file_that_repeatedly_crashes_the_worker_is_refused(inbox, monkeypatch):
    def raise_memory_error(*arguments):
        raise MemoryError

    monkeypatch.setattr(polling, "ingest_batch", raise_memory_error)
    inbox.write_file("a.txt")
    inbox.poll()
    for _ in range(polling.MAX_ATTEMPTS):
        with pytest.raises(MemoryError):
            inbox.poll(elapsed=61)
    inbox.poll()
    assert "failed 5 times" in (inbox.path / "refused/a.txt.reason.txt").read_text()


def test_a_missing_inbox_is_reported(inbox):
    inbox.path.rmdir()
    with pytest.raises(ChandleryError, match="mounted"):
        inbox.poll()
