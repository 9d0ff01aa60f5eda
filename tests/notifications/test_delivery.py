"""The outbox, retries, and the secrecy of URLs."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from chandlery.ingest.pipeline import ingest_paths
from chandlery.notifications.delivery import deliver_notifications
from chandlery.notifications.endpoints import add_endpoint, list_endpoints
from chandlery.notifications.refusals import record_refusal
from chandlery_pipelines.options import ReadOptions
from tests.fixtures.servers import wait_until
from tests.fixtures.survey import build_spectrum_text, fetch_rows


@pytest.fixture
def hooked(unattended, webhook):
    """A survey without workers, with the webhook as its endpoint."""
    unattended.write(add_endpoint, "hook", webhook.url)
    return unattended


def list_titles(endpoint):
    return [message.title for message in endpoint.messages]


def test_only_committed_events_after_the_subscription_are_sent(unattended, webhook, mailbox):
    unattended.write(record_refusal, "early.txt", "1", "No date.")
    unattended.write(add_endpoint, "hook", webhook.url)
    unattended.write(add_endpoint, "mail", mailbox.url, ["digest"])
    with unattended.engine.connect() as conn:
        record_refusal(conn, "rolled-back.txt", "1", "No date.")
        conn.rollback()
    for _ in range(2):
        unattended.write(record_refusal, "a.txt", "1", "No date.")
        deliver_notifications(unattended)
    assert (list_titles(webhook), mailbox.messages) == (["Refused: a.txt"], [])


def test_a_refused_file_is_reported_once_whether_or_not_it_is_stored(hooked, webhook, write):
    paths = [write("undated.txt", build_spectrum_text(mjd="")), write("damaged.zip", "PK\3\4")]
    for _ in range(2):
        ingest_paths(hooked, paths, ReadOptions())
    deliver_notifications(hooked)
    assert sorted(list_titles(webhook)) == ["Refused: damaged.zip", "Refused: undated.txt"]


def test_retries_back_off_until_the_endpoint_accepts(hooked, webhook):
    hooked.write(record_refusal, "a.txt", "1", "No date.")
    webhook.status, start, attempt_minutes = 503, datetime.now(UTC), []
    for minute in range(17):
        deliver_notifications(hooked, start + timedelta(minutes=minute))
        attempt_minutes += [minute] * (webhook.request_count - len(attempt_minutes))
    assert attempt_minutes == [0, 1, 3, 7, 15]

    webhook.status = 200
    for hours in (1, 2):
        deliver_notifications(hooked, start + timedelta(hours=hours))
    assert list_titles(webhook) == ["Refused: a.txt"]
    assert fetch_rows(hooked, "SELECT * FROM survey.problem") == []


def test_a_notification_expires_after_a_week_of_failures(hooked, webhook):
    hooked.write(record_refusal, "a.txt", "1", "No date.")
    webhook.status = 404
    for days, expected_state in (6, "pending"), (8, "expired"):
        deliver_notifications(hooked, datetime.now(UTC) + timedelta(days))
        assert fetch_rows(hooked, "SELECT state FROM survey.notification") == [(expected_state,)]


def test_a_hanging_endpoint_blocks_nothing_and_is_not_sent_to_twice(
    hooked, webhook, mailbox, write
):
    hooked.write(add_endpoint, "mail", mailbox.url)
    hooked.write(record_refusal, "a.txt", "1", "No date.")
    webhook.may_respond.clear()
    with ThreadPoolExecutor(1) as executor:
        delivery = executor.submit(deliver_notifications, hooked)
        wait_until(lambda: webhook.request_count and mailbox.messages)
        deliver_notifications(hooked)
        ingest_paths(hooked, [write("b.txt", build_spectrum_text(mjd=""))], ReadOptions())
        assert not delivery.done()
        webhook.may_respond.set()
    assert list_titles(webhook) == ["Refused: a.txt", "Refused: b.txt"]


def test_many_refusals_are_combined_into_one_message(hooked, mailbox):
    hooked.write(add_endpoint, "mail", mailbox.url)
    for index in range(30):
        hooked.write(record_refusal, f"{index}.txt", "1", "No date.")
    deliver_notifications(hooked)
    (message,) = mailbox.messages
    assert (message.title, message.body.count("No date.")) == ("Refused: 0.txt (and 29 more)", 30)


def test_a_file_name_with_control_characters_or_markup_stays_text(hooked, mailbox):
    hooked.write(add_endpoint, "mail", mailbox.url)
    hooked.write(record_refusal, "<b>é\n\udcff.txt", "1", "A NUL: \0.")
    deliver_notifications(hooked)
    (message,) = mailbox.messages
    assert message.title == "Refused: <b>é .txt"
    assert message.body.startswith("<b>é\n .txt: A NUL:  .")


def test_a_failure_is_reported_without_the_url(hooked, webhook, caplog):
    caplog.set_level(logging.DEBUG)
    webhook.status = 403
    hooked.write(record_refusal, "a.txt", "1", "No date.")
    deliver_notifications(hooked)
    views = fetch_rows(hooked, "SELECT viewname FROM pg_views WHERE schemaname = 'survey'")
    rows = [fetch_rows(hooked, f"TABLE survey.{view}") for (view,) in views]
    for output in caplog.text, repr(rows), repr(hooked.read(list_endpoints).rows):
        assert "HTTP status 403" in output
        assert webhook.secret not in output
        assert f":{webhook.server_port}/" not in output
    assert fetch_rows(hooked, "SELECT subject, stage FROM survey.problem") == [
        ("hook", "notification")
    ]


def test_the_commands_configure_the_scheduler_and_never_show_the_url(cli, webhook, write):
    mistakes = [
        ("add", "hook", webhook.url.replace("json", "unknown")),
        ("add", webhook.url, "hook"),
        ("add", "hook", webhook.url, "--digest-hour", 24),
        ("test", webhook.url),
        ("remove", webhook.url),
    ]
    results = [cli("notify", *arguments) for arguments in mistakes]
    assert [result.code for result in results] == [1] * len(mistakes)

    results.append(cli("notify", "add", "hook", webhook.url, "--event", "refusal"))
    results.append(cli("notify", "test", "hook"))
    cli("ingest", "--no-wait", write("a.txt", build_spectrum_text(mjd="")))
    wait_until(lambda: "sent" in cli("notify", "log").out)
    assert list_titles(webhook) == ["Test from Chandlery", "Refused: a.txt"]
    results += [cli("notify", "list"), cli("notify", "log"), cli("notify", "remove", "hook")]
    assert webhook.secret not in repr(results)
    assert "nothing is sent" in cli("notify", "list").err
