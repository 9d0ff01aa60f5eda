"""The notification of an opening window."""

from datetime import timedelta

from chandlery.curation.audit_log import CurationNote
from chandlery.curation.supernovae import add_alias
from chandlery.ingest.pipeline import ingest_paths
from chandlery.notifications.endpoints import add_endpoint
from chandlery.operations.monitoring.windows import MJD_EPOCH, record_opening_windows
from chandlery.registry.tasks import run_pending_tasks
from chandlery_pipelines.options import ReadOptions
from tests.fixtures.survey import fetch_rows


def test_a_supernova_is_reported_once_even_if_it_is_renamed(unattended, programme, webhook):
    truth = programme.truths[0]

    def list_titles(days_after_maximum):
        while run_pending_tasks(unattended):
            pass
        now = MJD_EPOCH + timedelta(truth.params.t0 + days_after_maximum)
        unattended.write(record_opening_windows, now)
        return fetch_rows(unattended, "SELECT title FROM survey.notification")

    unattended.write(add_endpoint, "hook", webhook.url)
    paths = [programme.model, programme.photometry / f"{truth.name}.csv"]
    ingest_paths(unattended, paths, ReadOptions())
    assert list_titles(-7) == []
    assert list_titles(-3) == [(f"{truth.name} needs a spectrum",)]

    unattended.write(add_alias, CurationNote("test", "designated"), truth.name, "SN 2023abc")
    assert fetch_rows(unattended, "SELECT name FROM survey.supernova") != [(truth.name,)]
    assert list_titles(-2) == [(f"{truth.name} needs a spectrum",)]
