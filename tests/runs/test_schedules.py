"""Schedules, with the real scheduler and workers."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from threading import Barrier

import pytest
from sqlalchemy import text

from chandlery.ranking.execution import chunks
from chandlery.ranking.scheduling import jobs, schedules
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.search.chunked_run import ChunkedRun
from tests.fixtures.servers import wait_until
from tests.runs.cli_output import parse_records

FAST_OPTIONS = {"families": "R", "repeats": 1}
EVERY_SECOND = "* * * * * *"


@pytest.fixture
def wait_for_sql(rows):
    """Returns a function that waits until an SQL condition is true."""
    return lambda condition: wait_until(lambda: rows(f"SELECT {condition}") == [(True,)], 90)


IDLE = "NOT EXISTS (SELECT FROM survey.work)"
UNCHANGED = "(SELECT outcome FROM survey.schedule) = 'The sample is as it was in run {}.'"


def test_a_cron_schedule_ranks_once_for_each_change_of_the_sample(
    growing_survey, cli, rows, wait_for_sql
):
    survey = growing_survey.survey
    first = survey.rank("R", saved="red", repeats=1)
    arguments = ("red", "--cron", EVERY_SECOND, "--family", "R", "--repeats", 1)
    assert cli("schedules", "set", *arguments).code == 0
    wait_for_sql(UNCHANGED.format(1))

    growing_survey.add_supernovae(3, wait=False)
    wait_for_sql(f"{UNCHANGED.format(2)} AND {IDLE}")
    member_count = first["n"][0]
    assert rows("SELECT n, scheduled FROM survey.cv_run ORDER BY run_id") == [
        (member_count, False),
        (member_count + 3, True),
    ]
    assert rows("SELECT * FROM survey.pending_run") == []
    assert all(survey.verify_run(2)["same"])


def test_a_count_of_new_members_triggers_a_run_and_can_be_changed(
    growing_survey, cli, wait_for_sql
):
    survey = growing_survey.survey
    survey.schedule("red", after=3, **FAST_OPTIONS)
    for count, runs in (2, 0), (1, 1), (2, 1):
        growing_survey.add_supernovae(count)
        wait_for_sql(IDLE)
        assert len(survey.runs()) == runs
    survey.schedule("red", after=2, **FAST_OPTIONS)
    wait_for_sql(IDLE)
    assert len(survey.runs()) == 2
    assert [
        row["after_new"] for row in parse_records(cli("schedules", "list", "--format", "json"))
    ] == [2]

    assert cli("schedules", "remove", "red").code == 0
    growing_survey.add_supernovae(2)
    wait_for_sql(IDLE)
    assert len(survey.runs()) == 2


def test_concurrent_executions_of_a_schedule_create_one_run(
    growing_survey, backend, rows, monkeypatch
):
    growing_survey.survey.schedule("red", cron="0 0 1 1 *", **FAST_OPTIONS)
    barrier, create_run = Barrier(2, timeout=60), jobs.create_run

    def create_run_concurrently(*arguments):
        barrier.wait()
        return create_run(*arguments)

    def execute_schedule(conn):
        schedules.execute_schedules(conn, [1])

    monkeypatch.setattr(jobs, "create_run", create_run_concurrently)
    with ThreadPoolExecutor() as pool:
        list(pool.map(backend.run_with_retry, [execute_schedule] * 2))
    assert rows("SELECT count(*) FROM store.run") == [(1,)]


def test_unchanged_inputs_are_recognized_in_an_archive_with_another_digest(
    growing_survey, backend, rows
):
    growing_survey.survey.rank(saved="red", **FAST_OPTIONS)
    growing_survey.survey.schedule("red", cron="0 0 1 1 *", **FAST_OPTIONS)
    with backend.begin() as conn:
        conn.execute(text("INSERT INTO store.run_input SELECT 'old', inputs FROM store.run_input"))
        conn.execute(text("UPDATE store.run SET digest = 'old'"))
    backend.write(schedules.execute_schedules, [1])
    assert rows(f"SELECT {UNCHANGED.format(1)}") == [(True,)]


def test_a_failed_job_is_listed_as_a_problem_until_it_succeeds(
    growing_survey, backend, rows, wait_for_sql
):
    survey = growing_survey.survey
    survey.schedule("red", after=1, folds=17, **FAST_OPTIONS)
    survey.schedule("red", cron="0 0 1 1 *", job="fpca-models")
    with backend.begin() as conn:
        conn.execute(text("UPDATE store.schedule SET due_at = now() WHERE cron IS NOT NULL"))
    schedules.enqueue_due_schedules(backend)
    growing_survey.add_supernovae(1)
    wait_for_sql(IDLE)
    problems = "SELECT subject, reason FROM survey.problem WHERE stage = 'schedule'"
    reasons = dict(rows(problems))
    assert "17 folds" in reasons["red rank"]
    assert "basis" in reasons["red fpca-models"]
    growing_survey.add_supernovae(4)
    wait_for_sql(IDLE)
    assert "red rank" not in dict(rows(problems))
    assert len(survey.runs()) == 1


def test_a_background_run_appears_when_the_workers_finish(growing_survey, cli, wait_for_sql):
    queued = cli("rank", "--sample", "red", "--family", "R", "--repeats", 1, "--no-wait")
    assert (queued.code, queued.out, queued.err) == (0, "", "Run 1 is with the workers.\n")
    wait_for_sql(IDLE)
    assert growing_survey.survey.run(1)["family"][0] == "R"


def test_a_failed_run_is_not_retried(growing_survey, backend, monkeypatch):
    def raise_error(*arguments):
        raise ChandleryError("no first ratio can be scored")

    growing_survey.survey.schedule("red", cron="0 0 1 1 *", **FAST_OPTIONS)
    monkeypatch.setattr(ChunkedRun, "list_pending_chunks", raise_error)
    for _ in range(2):
        with backend.begin() as conn:
            schedules.execute_schedules(conn, [1])
            chunks.advance_runs(conn, [1])
        problems = growing_survey.survey.problems()
        (reason,) = problems["reason"][problems["stage"] == "schedule"]
        assert reason == "Run 1 failed: no first ratio can be scored"
    assert growing_survey.survey.runs().meta["comments"] == [reason]


def test_cron_is_in_utc_and_matches_either_the_day_or_the_weekday():
    saturday = datetime.fromisoformat("2027-01-02T23:30-05:00")
    assert schedules.compute_next_time("0 6 15 * mon", saturday) == datetime(
        2027, 1, 4, 6, tzinfo=UTC
    )


def test_an_invalid_schedule_is_rejected_with_its_cause(cli):
    assert cli("samples", "save", "all").code == 0
    for arguments, cause in [
        (["all"], "Give either"),
        (["all", "--cron", "daily"], "cron expression"),
        (["all", "--cron", "0 0 30 2 *"], "day-of-month"),
        (["all", "--after", 0], "from 1"),
        (["none", "--after", 1], "No sample is saved"),
        (["all", "--after", 1, "--job", "tea"], "no job"),
        (["all", "--after", 1, "--family", "c+pew_si"], "Unknown predictor"),
        (["all", "--after", 1, "--job", "fpca-train", "--folds", 5], "do not apply"),
    ]:
        code, _, err = cli("schedules", "set", *arguments)
        assert (code, cause in err) == (1, True), err
    assert parse_records(cli("schedules", "list", "--format", "json")) == []
