"""The whole job on the public data."""

import json
import re

from tests.fixtures.real import build_loading_steps
from tests.fixtures.survey import build_spectrum_text, fetch_rows

DAMAGED = ["sn2007ca-20070622.18", "sn2007co-20070618.35", "sn2008A-20080112.10"]
STORED = """
    SELECT (SELECT max(reading_id) FROM store.reading), max(derivation_id), count(*)
    FROM store.derivation
"""


def test_2600_spectra_are_stored_and_the_three_damaged_files_refused_by_name(real_survey):
    assert [report.returncode for report in real_survey.reports] == [0, 1, 0, 0, 0, 0, 0, 0]
    refused = re.findall(r"Refused .*/(sn.*)-\w+\.flm: line \d+", real_survey.reports[1].stderr)
    assert sorted(refused) == sorted(DAMAGED)
    assert fetch_rows(real_survey.backend, "SELECT count(*) FROM survey.spectrum") == [(2600,)]


def test_nothing_crashed_or_was_parked(real_survey):
    query = "SELECT * FROM survey.problem WHERE state IN ('crashed', 'parked')"
    assert fetch_rows(real_survey.backend, query) == []


def test_loading_it_all_again_stores_and_recomputes_nothing(real_survey, real_data):
    before = fetch_rows(real_survey.backend, STORED)
    for step in build_loading_steps(real_data):
        real_survey.cli(*step)
    assert fetch_rows(real_survey.backend, STORED) == before


def test_the_default_sample_has_about_47_supernovae(real_survey):
    assert 42 <= len(json.loads(real_survey.cli("sample", "--format", "json").stdout)) <= 52


def test_supernovae_whose_redshifts_disagree_are_visibly_out(real_survey):
    query = """
        SELECT z_conflict, cut
        FROM survey.sample(everyone => true) JOIN survey.supernova USING (name)
        WHERE name IN ('2002hd', '2003ch') ORDER BY name
    """
    # The light curve of 2002hd is too sparse, and that cut comes first.
    assert fetch_rows(real_survey.backend, query) == [
        (True, "fit quality"),
        (True, "disputed redshift"),
    ]


def test_one_new_spectrum_causes_one_spectrums_work(real_survey, write):
    ((_, last_id, _),) = fetch_rows(real_survey.backend, STORED)
    real_survey.cli("ingest", write("new.txt", build_spectrum_text("2006ax", mjd=53900)))
    derivations = fetch_rows(
        real_survey.backend,
        """
        SELECT name, stage, subject FROM store.derivation JOIN store.supernova USING (supernova_id)
        WHERE derivation_id > :last_id AND stage NOT IN ('vetting', 'classes')
        ORDER BY derivation_id
        """,
        last_id=last_id,
    )
    real_survey.cli("curate", "retract", "new.txt", "--why", "a test")
    assert derivations == [("2006ax", "spectra", "new.txt"), ("2006ax", "lines", "new.txt")]
