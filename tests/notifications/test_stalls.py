"""Reports of a stalled service, with a simulated clock."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from chandlery.notifications.delivery import deliver_notifications
from chandlery.notifications.endpoints import add_endpoint
from chandlery.operations.health import Health
from chandlery.operations.monitoring.stalls import StallMonitor
from chandlery.work.heartbeat import ActivityTracker, send_heartbeat
from chandlery_workers.notifier import Notifier

HEALTHY = Health(ok=True, database=True, broker=True, workers=True, scheduler=True, progress=True)
BLOCKED = replace(HEALTHY, ok=False, progress=False)
NO_DATABASE = Health(ok=False, database=False, broker=True, workers=False)
STALLED, RECOVERED = "Chandlery has stalled", "Chandlery has recovered"


def report_each_minute(backend, webhook, healths, monitor_count=1):
    """Return the title of each message that the webhook receives, by its minute."""
    backend.write(add_endpoint, "hook", webhook.url)
    monitors = [StallMonitor(backend) for _ in range(monitor_count)]
    start, titles = datetime.now(UTC), []
    for minute, health in enumerate(healths):
        for monitor in monitors:
            monitor.report_health(health, start + timedelta(minutes=minute))
        if health.database:
            deliver_notifications(backend)
        titles += [(minute, message.title) for message in webhook.messages[len(titles) :]]
    return titles


def test_each_stall_is_reported_once_and_a_restart_is_not(unattended, webhook):
    healths = [BLOCKED] * 2 + [HEALTHY] * 3 + [BLOCKED] * 5 + [HEALTHY] * 4 + [BLOCKED] * 3
    titles = report_each_minute(unattended, webhook, healths, monitor_count=2)
    assert titles == [(7, STALLED), (12, RECOVERED), (16, STALLED)]
    assert "A worker is blocked" in webhook.messages[0].body


def test_a_database_outage_is_reported_without_the_outbox(unattended, webhook):
    titles = report_each_minute(unattended, webhook, [HEALTHY] + [NO_DATABASE] * 5 + [HEALTHY] * 5)
    assert titles == [(3, STALLED), (8, RECOVERED)]


def test_a_worker_reports_only_while_no_scheduler_sends_heartbeats(unattended, webhook):
    unattended.write(add_endpoint, "hook", webhook.url)
    notifier = Notifier(unattended, is_standby=True)

    def run_for_three_minutes():
        for minutes in (0, 3):
            notifier.monitor_health(datetime.now(UTC) + timedelta(minutes=minutes))
            notifier.deliver_notifications()

    with unattended.engine.connect() as conn:
        with conn.begin():
            send_heartbeat(conn, "scheduler", ActivityTracker())
        run_for_three_minutes()
        assert webhook.messages == []
        conn.exec_driver_sql("SELECT pg_advisory_unlock_all()")  # as a disconnection does
    run_for_three_minutes()
    (message,) = webhook.messages
    assert "The scheduler sends no heartbeats." in message.body
