import re

import numpy as np
import pytest

from chandlery import ChandleryError, Survey
from chandlery.curation import files
from chandlery.curation.audit_log import CurationNote
from chandlery.lines import curation as line_curation
from tests.fixtures.survey import build_spectrum_text, fetch_survey_state


@pytest.fixture
def two_supernovae(cli, write):
    """Two supernovae with a spectrum each."""
    catalog = ["name,z_helio,mw_ebv", "2011fe,0.02,0.01", "PTF11kly,0.02,0.01"]
    spectra = [build_spectrum_text("2011fe"), build_spectrum_text("PTF11kly", mjd=55820)]
    files = [write(f"{name}.txt", text) for name, text in zip("ab", spectra, strict=True)]
    assert cli("ingest", write("catalog.csv", *catalog), *files).code == 0


@pytest.mark.parametrize(
    ("command", "query", "expected"),
    [
        (
            "set SN2011fe --z-helio 0.03 --sn-type ia-91BG",
            "SELECT z_helio, sn_type FROM survey.lookup('2011fe')",
            [(0.03, "Ia-91bg")],
        ),
        ("alias 2011fe Pinwheel", "SELECT name FROM survey.lookup('pinwheel')", [("2011fe",)]),
        ("merge PTF11kly 2011fe", "SELECT name FROM survey.spectrum", [("2011fe",)] * 2),
        ("retract a.txt", "SELECT file_name FROM survey.spectrum", [("b.txt",)]),
        ("retract catalog.csv", "SELECT DISTINCT z_helio FROM survey.supernova", [(None,)]),
        ("reject b.txt", "SELECT file_name FROM survey.spectrum", [("a.txt",)]),
        (
            "flag a.txt host telluric",
            "SELECT flags FROM survey.spectrum ORDER BY file_name",
            [(["host", "telluric"],), ([],)],
        ),
    ],
)
def test_a_correction_is_applied_logged_once_and_reversible(
    two_supernovae, backend, cli, rows, command, query, expected
):
    initial_state = fetch_survey_state(backend)
    result = cli("curate", *command.split(), "--why", "a reason", "--who", "curator")
    assert result.code == 0, result.err
    assert rows(query) == expected
    repeat = cli("curate", *command.split(), "--why", "a second click")
    assert (repeat.code, repeat.err.splitlines()[0]) == (0, result.err.splitlines()[0])

    curation_id = re.search(r"undo (\d+)", result.err)[1]
    for why in ("a mistake", "a second click"):
        assert cli("curate", "undo", curation_id, "--why", why, "--who", "another").code == 0
    assert fetch_survey_state(backend) == initial_state
    assert rows("SELECT who, why, undone_by, undone_why FROM survey.curation") == [
        ("curator", "a reason", "another", "a mistake")
    ]


def test_a_repeat_is_new_only_after_another_correction_of_its_target(two_supernovae, backend, rows):
    [(spectrum_id,)] = rows("SELECT spectrum_id FROM survey.spectrum WHERE name = '2011fe'")
    steps = [
        (line_curation.reject_measurement, "si6355"),
        (line_curation.reject_measurement, "si5972"),
        (line_curation.reject_measurement, "si6355"),
        (line_curation.set_end_points, "si6355", 5950, 6350),
        (line_curation.reject_measurement, "si6355"),
        (files.reject_spectrum,),
        (files.reject_spectrum,),
    ]
    note = CurationNote("curator", "a reason")
    ids = [backend.write(action, note, spectrum_id, *arguments) for action, *arguments in steps]
    assert ids == [1, 2, 1, 3, 4, 5, 5]


def test_a_correction_recomputes_only_what_depends_on_it(two_supernovae, derivations):
    derivations()
    with Survey() as survey:
        survey.set("2011fe", sn_type="Ia-91T", why="new spectrum")
        survey.add_alias("2011fe", "Pinwheel", why="in the press")
        assert derivations() == []
        survey.set("2011fe", mw_ebv=0.05, why="better map")
        assert {name for _, name in derivations()} == {"2011fe"}


def test_the_api_accepts_numpy_and_string_values(two_supernovae, rows):
    with Survey() as survey:
        survey.set("2011fe", z_helio=np.float32(0.03), mw_ebv="0.05", why="from a table")
        survey.retract(np.int64(2), why="by its id")
        with pytest.raises(ChandleryError, match="no flag 'hots'"):
            survey.flag_spectrum("a.txt", "hots", why="a mistake")
        assert survey.why("2011fe", exclude=survey.supernovae()["name"]).endswith("by name.")
    assert rows("SELECT z_helio, mw_ebv FROM survey.lookup('2011fe')") == [(0.03, 0.05)]
    assert rows("SELECT file_name FROM survey.spectrum") == [("a.txt",)]


def test_a_setting_stays_with_its_name_when_a_merge_is_undone(two_supernovae, rows):
    with Survey() as survey:
        merge_id = survey.merge("2011fe", "PTF11kly", why="one host")
        survey.set("ptf11kly", z_helio=0.05, why="its own spectrum")
        survey.undo(merge_id, why="two hosts")
    redshifts = dict(rows("SELECT name, z_helio FROM survey.supernova"))
    assert redshifts == {"2011fe": 0.02, "PTF11kly": 0.05}


def test_a_retracted_file_stays_retracted_when_ingested_again(two_supernovae, cli, rows, tmp_path):
    cli("curate", "retract", "a.txt", "--why", "clouds")
    assert "retracted" in cli("ingest", tmp_path / "a.txt").err
    assert rows("SELECT file_name FROM survey.spectrum") == [("b.txt",)]


def test_a_rejection_persists_when_the_file_is_read_again(two_supernovae, cli, rows, tmp_path):
    cli("curate", "reject", "a.txt", "--why", "clouds")
    cli("ingest", tmp_path / "a.txt", "--instrument", "FAST")
    assert rows("SELECT file_name FROM survey.spectrum") == [("b.txt",)]


def test_a_further_flag_does_not_remove_what_was_done_to_a_spectrum(cli, write, rows):
    query = "SELECT flags FROM survey.spectrum"
    path = write("a.txt", build_spectrum_text())
    cli("ingest", path, "--flags", "dereddened")
    cli("ingest", path, "--flags", "telluric")
    assert rows(query) == [(["dereddened", "telluric"],)]
    cli("curate", "flag", "a.txt", "host", "--why", "the nucleus")
    assert rows(query) == [(["dereddened", "host"],)]
    cli("curate", "flag", "a.txt", "--why", "a mistake")
    assert rows(query) == [([],)]


def test_a_false_match_by_position_can_be_separated(cli, write, rows):
    cli("ingest", write("catalog.csv", "name,ra,dec", "2011fe,210.7,54.2", "PTF11kly,210.7,54.2"))
    assert cli("curate", "separate", "2011fe", "PTF11kly", "--why", "siblings").code == 0
    assert rows("SELECT count(*) FROM survey.supernova") == [(2,)]


def test_invalid_corrections_report_the_cause_and_are_not_logged(two_supernovae, cli, rows):
    for command, cause in {
        "set 1999zz --z-helio 0.1": "no supernova called 1999zz",
        "set 2011fe --z-helio -99": "z_helio must lie between",
        "set 2011fe --z-helio nan": "z_helio must lie between",
        "set 2011fe --ra 10": "ra needs dec",
        "set 2011fe": "at least one value",
        "alias 2011fe PTF11kly": "curate merge",
        "merge 2011fe SN2011fe": "already one",
        "retract c.txt": "no file",
        "undo 7": "No correction 7",
    }.items():
        result = cli("curate", *command.split(), "--why", "a reason")
        assert (result.code, cause in result.err) == (1, True), result.err
    assert rows("SELECT * FROM survey.curation") == []


def test_retracting_a_model_removes_its_fits_and_undo_restores_them(programme, backend, cli, rows):
    curve = programme.photometry / f"{programme.truths[0].name}.csv"
    cli("ingest", programme.model, programme.catalog, curve)
    fitted_state = fetch_survey_state(backend)
    cli("curate", "retract", programme.model.name, "--why", "an old training")
    assert (len(fitted_state["salt_fit"]), rows("SELECT * FROM survey.salt_fit")) == (1, [])
    assert "needs a SALT model" in cli("problems").out
    cli("curate", "undo", 1, "--why", "a mistake")
    assert fetch_survey_state(backend) == fitted_state
