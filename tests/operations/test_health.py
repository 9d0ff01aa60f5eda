"""Health follows heartbeats and progress. The tests act as the processes, and set their clocks."""

import contextlib
import time

import pytest
from sqlalchemy import text

from chandlery.operations import health, metrics, status
from chandlery.servers import broker_queue
from chandlery.work import heartbeat, queue, task_types
from tests.fixtures.servers import wait_until


class FakeProcess:
    def __init__(self, conn, program):
        self.conn, self.program, self.activity = conn, program, heartbeat.ActivityTracker()
        self.send_heartbeat()

    def send_heartbeat(self):
        with self.conn.begin():
            heartbeat.send_heartbeat(self.conn, self.program, self.activity)

    def freeze_for(self, seconds):
        statement = text("""
            UPDATE store.heartbeat
            SET sent_at = sent_at - :seconds * interval '1 s',
                active_at = active_at - :seconds * interval '1 s'
            WHERE session_key = :key
        """)
        with self.conn.begin():
            self.conn.execute(statement, {"seconds": seconds, "key": self.conn.info["session_key"]})


@pytest.fixture
def start_process(unattended, monkeypatch):
    monkeypatch.setattr(broker_queue, "get_queue_depth", lambda url: 0)
    with contextlib.ExitStack() as stack:
        yield lambda program: FakeProcess(stack.enter_context(unattended.engine.connect()), program)


@pytest.fixture
def scheduler(start_process):
    return start_process("scheduler")


@pytest.fixture
def worker(start_process, scheduler):
    return start_process("worker")


def enqueue_old_task(backend, task_type, age_seconds):
    with backend.begin() as conn:
        queue.enqueue_tasks(conn, task_type)
        conn.execute(
            text("""
                UPDATE store.work SET enqueued_at = now() - :age * interval '1 s'
                WHERE kind = :kind
            """),
            {"age": age_seconds, "kind": task_type.name},
        )


def test_one_frozen_worker_among_several_is_a_stall_that_status_and_metrics_name(
    unattended, worker, start_process
):
    frozen_worker = start_process("worker")
    assert health.check_health(unattended).ok
    frozen_worker.freeze_for(55)
    result = health.check_health(unattended)
    assert (result.ok, result.workers, result.progress) == (False, True, False)
    assert result.worker_heartbeat_seconds >= 55
    report = status.build_status_report(unattended)
    assert ("progress", "stalled", None) in report.table.rows
    assert any("has been inactive" in note for note in report.table.notes)
    assert b'chandlery_up{part="progress"} 0.0' in metrics.render_metrics(unattended)

    frozen_worker.conn.invalidate()  # it is killed
    wait_until(lambda: health.check_health(unattended).ok)


def test_a_frozen_scheduler_is_unhealthy(unattended, worker, scheduler):
    scheduler.freeze_for(55)
    result = health.check_health(unattended)
    assert (result.ok, result.scheduler, result.workers) == (False, False, True)


def test_a_blocked_worker_is_a_stall_although_it_sends_heartbeats(unattended, worker):
    worker.activity.active_at -= 55
    worker.send_heartbeat()
    assert not health.check_health(unattended).progress


def test_old_runnable_work_is_a_stall_unless_tasks_are_being_completed(unattended, worker):
    enqueue_old_task(unattended, task_types.SUPERNOVA, 55)
    enqueue_old_task(unattended, task_types.FPCA_BASIS, 3600)  # blocked by the first
    result = health.check_health(unattended)
    assert not result.ok
    assert 55 <= result.oldest_runnable_seconds < 3600
    worker.activity.record_progress()
    worker.send_heartbeat()
    assert health.check_health(unattended).ok


@pytest.mark.parametrize(
    ("cpu_seconds", "is_download", "seconds_since_poll", "is_progress"),
    [
        (4.0, False, 300, True),
        (0.01, True, 300, True),
        (0.01, False, 300, False),
        (4.0, False, 1000, False),
    ],
)
def test_a_long_computation_or_download_is_progress_but_a_wait_or_an_endless_loop_is_not(
    monkeypatch, cpu_seconds, is_download, seconds_since_poll, is_progress
):
    monkeypatch.setattr(time, "process_time", lambda: 0.0)
    activity = heartbeat.ActivityTracker()
    activity.record_poll(starts_download=is_download)
    activity.polled_at -= seconds_since_poll
    monkeypatch.setattr(time, "process_time", lambda: cpu_seconds)
    activity.record_ongoing_work()
    assert (activity.progressed_at is not None) == is_progress
