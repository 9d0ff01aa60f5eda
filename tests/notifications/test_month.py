"""A month of alerts and spectra through the inbox. The test is the clock of the service's loops."""

import contextlib
import re
import shutil
from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import text

from chandlery.backend import Backend
from chandlery.notifications.endpoints import add_endpoint
from chandlery.operations.inbox.polling import poll_inbox
from chandlery.operations.monitoring.windows import MJD_EPOCH
from chandlery.ranking.scheduling.schedules import set_schedule
from chandlery.registry.tasks import run_pending_tasks
from chandlery.samples.saved import save_sample_from_options
from chandlery.servers import broker_queue
from chandlery.work.heartbeat import ActivityTracker, send_heartbeat
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import write_programme
from chandlery_workers.notifier import Notifier
from tests.fixtures.survey import build_spectrum_text, fetch_rows

START_MJD, DAY_COUNT = 60_100, 30
START = MJD_EPOCH + timedelta(START_MJD)
ARCHIVE_SIZE, LIVE_COUNT = 10, 4
REFUSAL_DAY, WORKER_OUTAGE_DAY, SECOND_REDUCTION_DAY = 9, 3, 5
WEBHOOK_OUTAGE_DAYS = (9, 10)


def build_deliveries(archive, second_reduction, live):
    """Return each day's files by name.

    The archive's spectra predict luminosity only in their second reduction. A live supernova has
    no position or redshift before its spectrum.
    """
    files_by_day = defaultdict(dict)
    for path in archive.data.rglob("*.*"):
        files_by_day[0][path.name] = path.read_text()
    for path in second_reduction.spectra.iterdir():
        files_by_day[SECOND_REDUCTION_DAY][path.name] = path.read_text()

    catalog_header, *catalog_rows = live.catalog.read_text().splitlines(keepends=True)
    for truth, catalog_row in list(zip(live.truths, catalog_rows, strict=True))[ARCHIVE_SIZE:]:
        header, *rows = (live.photometry / f"{truth.name}.csv").read_text().splitlines(True)
        for row in rows:
            day = max(int(float(row.split(",")[2])) + 1 - START_MJD, 0)
            files, name = files_by_day[day], f"alerts-{day}.csv"
            files[name] = files.get(name, header) + row
        spectrum = (live.spectra / f"{truth.name}-1.txt").read_text()
        files = files_by_day[int(re.search(r"MJD: (\d+)", spectrum)[1]) + 1 - START_MJD]
        files[f"{truth.name}.txt"] = spectrum
        files[f"{truth.name}-host.csv"] = catalog_header + catalog_row
    files_by_day[REFUSAL_DAY]["undated.txt"] = build_spectrum_text(mjd="")
    return files_by_day


class SimulatedService:
    """Runs one iteration of the workers' and the scheduler's loops at a time."""

    def __init__(self, backend, worker_connection, scheduler_connection):
        self.backend = backend
        self.notifier = Notifier(backend, is_standby=False)
        self.connections = {"worker": worker_connection, "scheduler": scheduler_connection}

    def run_workers(self):
        poll_inbox(self.backend)
        poll_inbox(self.backend)  # which finds the files unchanged
        while run_pending_tasks(self.backend):
            pass

    def run_scheduler(self, now, are_workers_blocked):
        for minutes in (0, 3):
            for program, conn in self.connections.items():
                activity = ActivityTracker()
                activity.active_at -= 3600 * (are_workers_blocked and program == "worker")
                with conn.begin():
                    send_heartbeat(conn, program, activity)
            self.notifier.monitor_health(now + timedelta(minutes=minutes))
        self.notifier.check_survey(now)
        self.notifier.deliver_notifications(now)


@pytest.fixture
def service(unattended, tmp_path, monkeypatch):
    monkeypatch.setattr(broker_queue, "get_queue_depth", lambda url: 0)
    (tmp_path / "inbox").mkdir()
    overrides = {"inbox": tmp_path / "inbox", "inbox_settle_seconds": 1e-6}
    with (
        contextlib.closing(Backend(unattended.settings.model_copy(update=overrides))) as backend,
        backend.engine.connect() as worker_connection,
        backend.engine.connect() as scheduler_connection,
    ):
        yield SimulatedService(backend, worker_connection, scheduler_connection)


def test_mail_and_webhook_each_receive_every_notification_of_a_month(
    service, mailbox, webhook, tmp_path
):
    backend, inbox = service.backend, service.backend.settings.inbox
    design = Design(ARCHIVE_SIZE, spectra=1, points=160, planted=False)
    archive = write_programme(tmp_path / "archive", design)
    second_reduction = write_programme(tmp_path / "second", replace(design, planted=True))
    design = Design(ARCHIVE_SIZE + LIVE_COUNT, 1, points=160, last_peak=START_MJD + 26, days=16)
    live = write_programme(tmp_path / "live", design)
    files_by_day = build_deliveries(archive, second_reduction, live)
    shutil.copytree(archive.model, inbox / archive.model.name)
    backend.write(add_endpoint, "mail", mailbox.url)
    backend.write(add_endpoint, "hook", webhook.url)
    with backend.begin() as conn:
        conn.execute(text("UPDATE store.endpoint SET digest_due_at = :start"), {"start": START})
    cuts = {"wave_min": 6600, "wave_max": 7060, "max_delta_bv": None}
    backend.write(save_sample_from_options, "red", cuts)
    set_schedule(backend, "red", after_new=2, families="x1+c+R", scoring_options={"repeats": 1})

    arrival_days = []
    for day in range(DAY_COUNT):
        for name, content in files_by_day[day].items():
            (inbox / name).write_text(content)
        webhook.status = 503 if day in WEBHOOK_OUTAGE_DAYS else 200
        if day != WORKER_OUTAGE_DAY:
            service.run_workers()
        service.run_scheduler(START + timedelta(day), are_workers_blocked=day == WORKER_OUTAGE_DAY)
        arrival_days += [day] * (len(mailbox.messages) - len(arrival_days))

    assert sorted(map(repr, webhook.messages)) == sorted(map(repr, mailbox.messages))
    titles = [message.title for message in mailbox.messages]
    assert len(titles) == len(set(titles))
    day_by_title = dict(zip(titles, arrival_days, strict=True))
    for truth in live.truths[ARCHIVE_SIZE:]:
        mjd = START_MJD + day_by_title.pop(f"{truth.name} needs a spectrum")
        assert -7 < truth.params.compute_phase(mjd) < -1.5
    verdict_day = day_by_title.pop("The verdict on red has changed: gain with x1+c+R")
    assert verdict_day > SECOND_REDUCTION_DAY
    assert day_by_title == {
        "Refused: undated.txt": REFUSAL_DAY,
        "Chandlery has stalled": WORKER_OUTAGE_DAY,
        "Chandlery has recovered": WORKER_OUTAGE_DAY + 1,
    } | {f"Chandlery digest, {START + timedelta(day):%Y-%m-%d}": day for day in range(DAY_COUNT)}

    digests = "\n".join(message.body for message in mailbox.messages if "digest" in message.title)
    file_count = sum(map(int, re.findall(r"Files stored: (\d+)", digests)))
    # The model is stored as one file, and one other file is refused.
    assert file_count == sum(len(files_by_day[day]) for day in range(DAY_COUNT))
    assert sum(map(int, re.findall(r"New supernovae: (\d+)", digests))) == len(live.truths)
    assert fetch_rows(backend, "SELECT DISTINCT state FROM survey.notification") == [("sent",)]
    assert [path for path in inbox.iterdir() if path.is_file()] == []
