"""A corrected reader or method reaches a survey that commit 8209137 stored."""

from dataclasses import replace

import psycopg
import pytest
from sqlalchemy import text

from chandlery.changes.tracking import list_changes
from chandlery.curation.audit_log import CurationNote, undo_correction
from chandlery.db.errors import DATABASE_ERRORS, describe_database_error
from chandlery.ingest import incoming_file
from chandlery.ingest.originals import load_original
from chandlery.ingest.pipeline import ingest_paths
from chandlery.operations.upgrade import upgrade_survey
from chandlery.registry.tasks import run_pending_tasks
from chandlery_pipelines.errors import BadFile, ChandleryError
from chandlery_pipelines.options import Frame, ReadOptions
from chandlery_pipelines.readers import versions
from chandlery_pipelines.readers.registry import read_file
from tests.fixtures.survey import fetch_rows

SPECTRUM = "SELECT spectrum_id, name, mjd, phase FROM survey.spectrum WHERE file_name = :name"
FILE = "SELECT state, options FROM survey.file WHERE file_name = :name"


def run_all_tasks(backend):
    while run_pending_tasks(backend):
        pass


@pytest.fixture(scope="module")
def upgraded(open_released_survey):
    with open_released_survey() as backend:
        with psycopg.connect(backend.settings.database_url, autocommit=True) as conn:
            conn.execute("GRANT SELECT ON survey.supernova TO pg_monitor")
            conn.execute("CREATE VIEW public.bright AS SELECT name FROM survey.salt_fit")
            with pytest.raises(DATABASE_ERRORS) as failure:
                upgrade_survey(backend.settings)
            backend.blocked_upgrade_message = describe_database_error(failure.value)
            with pytest.raises(ChandleryError, match=r"revision 0001.*chandlery migrate"):
                backend.begin()
            conn.execute("DROP VIEW public.bright")
        upgrade_survey(backend.settings)
        run_all_tasks(backend)
        yield backend


@pytest.fixture
def release_reader(upgraded, monkeypatch):
    """Returns a function that upgrades the survey to a new version of the readers."""

    def upgrade_reader(read_source, run_tasks=True):
        ((version,),) = fetch_rows(upgraded, "SELECT max(reader_version) FROM store.reading")
        monkeypatch.setattr(versions, "SHARED_VERSION", version + 1)
        monkeypatch.setattr(incoming_file, "read_file", read_source)
        result = upgrade_survey(upgraded.settings)
        if run_tasks:
            run_all_tasks(upgraded)
        return result

    yield upgrade_reader
    upgrade_reader(read_file)


def list_changed_subjects(backend, kind):
    return set(backend.read(list_changes, kind)["subject"])


def test_an_operators_view_stops_the_upgrade_by_name_and_grants_are_kept(upgraded):
    assert "view bright depends on view survey.salt_fit" in upgraded.blocked_upgrade_message
    query = "SELECT has_table_privilege('pg_monitor', 'survey.supernova', 'SELECT')"
    assert fetch_rows(upgraded, query) == [(True,)]


def test_a_second_migrate_recomputes_nothing(upgraded):
    query = "SELECT max(derivation_id), (SELECT count(*) FROM survey.upgrade_change)"
    expected = fetch_rows(upgraded, f"{query} FROM store.derivation")
    assert upgrade_survey(upgraded.settings).file_count == 0
    run_all_tasks(upgraded)
    assert fetch_rows(upgraded, f"{query} FROM store.derivation") == expected


def test_a_corrected_value_arrives_with_the_users_options_kept(upgraded, release_reader):
    def read_with_later_time(source):
        reading = read_file(source)
        if source.name != "corrected.txt":
            return reading
        (spectrum,) = reading.spectra
        return replace(reading, spectra=(replace(spectrum, mjd=spectrum.mjd + 1),))

    ((spectrum_id, name, mjd, phase),) = fetch_rows(upgraded, SPECTRUM, name="corrected.txt")
    ((z_helio,),) = fetch_rows(upgraded, "SELECT z_helio FROM survey.lookup(:name)", name=name)
    stored_file = fetch_rows(upgraded, FILE, name="corrected.txt")

    # The first upgrade is interrupted before any task runs.
    result = release_reader(read_with_later_time, run_tasks=False)
    assert fetch_rows(upgraded, "SELECT count(*) FROM survey.file") == [(result.file_count,)]
    assert "still reprocessing" in upgraded.read(list_changes).notes[0]
    upgrade_survey(upgraded.settings)
    run_all_tasks(upgraded)

    expected = (spectrum_id, "sim0002", mjd + 1, pytest.approx(phase + 1 / (1 + z_helio)))
    assert fetch_rows(upgraded, SPECTRUM, name="corrected.txt") == [expected]
    assert fetch_rows(upgraded, FILE, name="corrected.txt") == stored_file
    assert list_changed_subjects(upgraded, "spectrum") == {"sim0002 corrected.txt"}
    assert list_changed_subjects(upgraded, "file") == {"corrected.txt"}
    assert list_changed_subjects(upgraded, "salt_fit") == set()


def test_a_changed_indicator_is_listed_with_its_values(upgraded, release_reader):
    def read_redder(source):
        reading = read_file(source)
        if source.name != "sim0018-1.txt":
            return reading
        (spectrum,) = reading.spectra
        return replace(reading, spectra=(replace(spectrum, wave=spectrum.wave * 1.001),))

    query = """SELECT measured FROM survey.indicator
               WHERE file_name = 'sim0018-1.txt' AND indicator = 'v_abs_si6355'"""
    ((old_velocity,),) = fetch_rows(upgraded, query)
    release_reader(read_redder)
    ((new_velocity,),) = fetch_rows(upgraded, query)
    changes = {row[1:3]: row[3:5] for row in upgraded.read(list_changes, "indicator").rows}
    assert all(subject.startswith("sim0018 sim0018-1.txt ") for subject, _ in changes)
    listed = changes["sim0018 sim0018-1.txt v_abs_si6355", "measured"]
    assert list(map(float, listed)) == pytest.approx([old_velocity, new_velocity])


def test_corrected_photometry_keeps_its_precedence_and_is_refitted(upgraded, release_reader):
    def read_fainter(source):
        reading = read_file(source)
        if source.name not in ("sim0005.csv", "sim0007.csv"):
            return reading
        curves = [
            replace(curve, flux=curve.flux / 10, flux_err=curve.flux_err / 10)
            for curve in reading.photometry
        ]
        return replace(reading, photometry=tuple(curves))

    sources = "SELECT file_name, count(*) FROM survey.photometry GROUP BY 1 ORDER BY 1"
    peak = "SELECT mb FROM survey.salt_fit WHERE name = 'sim0007'"
    expected_sources, ((old_mb,),) = fetch_rows(upgraded, sources), fetch_rows(upgraded, peak)
    release_reader(read_fainter)
    assert fetch_rows(upgraded, sources) == expected_sources
    assert fetch_rows(upgraded, peak) == [(pytest.approx(old_mb + 2.5, abs=1e-3),)]
    assert "sim0007 SimCam" in list_changed_subjects(upgraded, "salt_fit")


def test_a_newly_refused_file_is_a_problem_that_one_option_settles(
    upgraded, release_reader, tmp_path
):
    def read_strictly(source):
        if source.name == "with_options.txt" and source.options.frame is None:
            raise BadFile("the frame is in doubt: give it with --frame", option="frame")
        return read_file(source)

    ((_, _, mjd, _),) = fetch_rows(upgraded, SPECTRUM, name="with_options.txt")
    release_reader(read_strictly)
    assert fetch_rows(upgraded, SPECTRUM, name="with_options.txt") == []
    problem = "SELECT reason FROM survey.problem WHERE subject = 'with_options.txt'"
    assert fetch_rows(upgraded, problem) == [("the frame is in doubt: give it with --frame",)]
    assert list_changed_subjects(upgraded, "file") == {"with_options.txt"}

    query = "SELECT file_id FROM survey.file WHERE file_name = 'with_options.txt'"
    path = tmp_path / "with_options.txt"
    path.write_bytes(upgraded.read(load_original, *fetch_rows(upgraded, query)[0]))
    ingest_paths(upgraded, [path], ReadOptions(frame=Frame.OBSERVER))
    ((_, name, new_mjd, _),) = fetch_rows(upgraded, SPECTRUM, name="with_options.txt")
    assert (name, new_mjd, fetch_rows(upgraded, problem)) == ("sim0001", mjd, [])


def test_refused_files_are_tried_again_and_retracted_ones_stay_out(upgraded, release_reader):
    def read_with_default_time(source):
        if source.name not in ("refused.txt", "retracted.txt"):
            return read_file(source)
        mjd = "59000.5" if source.name == "refused.txt" else "59001.5"
        return read_file(replace(source, options=ReadOptions(mjd=mjd)))

    release_reader(read_with_default_time)
    assert fetch_rows(upgraded, SPECTRUM, name="refused.txt")[0][1:3] == ("sim0006", 59000.5)
    assert fetch_rows(upgraded, SPECTRUM, name="retracted.txt") == []

    with upgraded.begin() as conn:
        query = text("SELECT curation_id FROM survey.curation WHERE action = 'retract'")
        undo_correction(conn, CurationNote("curator1", "a test"), conn.scalar(query))
    assert fetch_rows(upgraded, SPECTRUM, name="retracted.txt")[0][2] == 59001.5
