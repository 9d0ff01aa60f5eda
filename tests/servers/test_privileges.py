"""Started by root, neither the web server nor a parser runs as root."""

import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from chandlery.servers import inbox_ownership, lifecycle, privileges
from chandlery.servers.errors import ServerError
from chandlery.servers.home import Home
from chandlery.servers.supervisor import Supervisor
from tests.fixtures.servers import wait_until
from tests.fixtures.survey import build_spectrum_text

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="concerns root only")
requires_read_capability = pytest.mark.skipif(
    not privileges.can_keep_read_access(), reason="needs CAP_DAC_READ_SEARCH"
)

# The console script, which reports its user whenever it parses a file.
TRACED_COMMAND = """
import os, sys
from chandlery.cli.main import main
sys.setprofile(lambda frame, event, _: event == "call" and frame.f_code.co_name == "read_file"
               and print("parsed by", os.getresuid(), file=sys.stderr))
main()
"""


def read_capabilities(pid):
    return int(re.findall(r"CapPrm:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[0], 16)


def test_no_program_runs_as_root_and_the_inbox_takes_roots_private_files(new_home):
    settings = new_home(workers=1, inbox_settle_seconds=0.1)
    # As in a home whose workers ran as root.
    Home(settings.home).create()
    for directory in ("inbox", "inbox/accepted", "inbox/night"):
        (settings.home / directory).mkdir(mode=0o700)
    (settings.home / "settings.env").touch(0o600)
    lifecycle.start_all_services(settings)
    (settings.home / "inbox/night/a.txt").touch(0o600)
    (settings.home / "inbox/night/a.txt").write_text(build_spectrum_text())
    wait_until((settings.home / "inbox/accepted/night/a.txt").exists)

    supervisor = Supervisor(Home(settings.home))
    programs = [psutil.Process(supervisor.get_pid(name)) for name in ("worker", "scheduler", "web")]
    read_capability = 4 if privileges.find_private_directory(settings) else 0
    for process in [*programs, *programs[0].children()]:
        assert 0 not in (*process.uids(), *process.gids())
        assert read_capabilities(process.pid) == read_capability


@requires_read_capability
def test_ingest_parses_roots_private_files_as_another_user(backend, settings, rows, write):
    spectrum = write("a.txt", build_spectrum_text())
    spectrum.chmod(0o600)
    report = spectrum.with_name("report.csv")
    command = [sys.executable, "-c", TRACED_COMMAND, "ingest", spectrum.parent, "-o", report]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    uid = Home(settings.home).server_user.pw_uid
    assert set(re.findall("parsed by (.*)", process.stderr)) == {str((uid, uid, uid))}
    assert rows("SELECT file_name FROM survey.file") == [("a.txt",)]
    assert report.stat().st_uid == 0
    assert "spectra" in report.read_text()


def test_without_the_read_capability_the_error_names_the_private_directory(
    settings, scratch_home, monkeypatch
):
    private_directory = scratch_home()
    (private_directory / "site-packages").mkdir()
    monkeypatch.setattr(sys, "path", [str(private_directory / "site-packages")])
    monkeypatch.setattr(privileges, "can_keep_read_access", lambda: False)
    with pytest.raises(ServerError, match=f"cannot enter {private_directory}\\."):
        privileges.check_can_drop_privileges(settings)


def test_links_in_the_inbox_do_not_give_away_files_outside_it(tmp_path):
    inbox, outside = tmp_path / "inbox", tmp_path / "outside"
    for directory in (inbox, outside):
        directory.mkdir()
        (directory / "file").touch()
    (outside / "other").touch()
    (inbox / "symlink").symlink_to(outside / "other")
    (inbox / "directory").symlink_to(outside)
    (inbox / "hard link").hardlink_to(outside / "file")
    inbox_ownership.transfer_ownership(inbox, 12345)
    assert {path.stat().st_uid for path in (inbox, inbox / "file")} == {12345}
    assert {path.stat().st_uid for path in (outside, *outside.iterdir())} == {0}
