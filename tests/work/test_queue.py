"""The queue's guarantees, on a real server. The tests act as the workers."""

import pytest
from sqlalchemy import text

from chandlery.operations.retry import retry_failures
from chandlery.work import queue
from chandlery.work.task_types import TaskType

TASK_TYPE = TaskType("test", batch_size=4, is_awaited=True)


@pytest.fixture
def idle_backend(backend, monkeypatch):
    """The only task type here is one that the real workers do not know."""
    monkeypatch.setattr(queue, "TASK_TYPES", [TASK_TYPE])
    return backend


def claim_and_disconnect(backend):
    with backend.engine.connect() as conn:
        batch = queue.claim_batch(conn)
        pid = conn.scalar(text("SELECT pg_backend_pid()"))
        conn.commit()
        with backend.begin() as other:
            other.execute(text("SELECT pg_terminate_backend(:pid, 5000)"), {"pid": pid})
        conn.invalidate()
    return batch


def enqueue_test_tasks(backend, target_ids):
    with backend.begin() as conn:
        queue.enqueue_tasks(conn, TASK_TYPE, target_ids)


def test_a_claimed_task_is_not_given_to_another_worker(idle_backend):
    enqueue_test_tasks(idle_backend, range(1, TASK_TYPE.batch_size + 3))
    with idle_backend.engine.connect() as first, idle_backend.engine.connect() as second:
        batches = []
        for conn in (first, second, second):
            batches.append(queue.claim_batch(conn))
            conn.commit()
    assert sorted([*batches[0].target_ids, *batches[1].target_ids]) == list(
        range(1, TASK_TYPE.batch_size + 3)
    )
    assert batches[2] is None


def test_a_task_that_is_enqueued_again_while_it_runs_stays_queued(idle_backend):
    enqueue_test_tasks(idle_backend, [1, 2])
    with idle_backend.engine.connect() as conn:
        batch = queue.claim_batch(conn)
        conn.commit()
        enqueue_test_tasks(idle_backend, [2])
        queue.complete_batch(conn, batch)
        conn.commit()
        assert queue.claim_batch(conn).target_ids == (2,)


def test_a_dead_workers_batch_is_released_at_once_and_retried_one_task_at_a_time(idle_backend):
    enqueue_test_tasks(idle_backend, [1, 2, 3])
    assert claim_and_disconnect(idle_backend).target_ids == (1, 2, 3)
    assert claim_and_disconnect(idle_backend).target_ids == (1,)


def test_a_task_that_keeps_killing_workers_is_parked_with_a_reason_until_retried(idle_backend):
    enqueue_test_tasks(idle_backend, [1])
    assert [claim_and_disconnect(idle_backend) is None for _ in range(6)] == [False] * 5 + [True]
    with idle_backend.begin() as conn:
        reason = conn.scalar(text("SELECT reason FROM survey.problem WHERE state = 'parked'"))
        assert reason == "Parked after 5 attempts: the worker died"
        assert queue.get_backlog(conn).pending_count == 0
        assert retry_failures(conn) == 1
        assert queue.get_backlog(conn).pending_count == 1
