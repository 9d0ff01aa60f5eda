-- requires: db/views.sql

-- The keys of work/sessions.py. pg_locks shows a bigint key as two halves.
CREATE VIEW store.live_session AS
SELECT (CAST(classid AS bigint) << 32) | CAST(objid AS bigint) AS session_key
FROM pg_locks
WHERE locktype = 'advisory' AND objsubid = 1 AND granted
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database());

-- A task is running for as long as the session that claimed it exists.
CREATE VIEW store.task AS
SELECT kind, target_id, enqueued_at, attempts, not_before,
       CASE WHEN is_claimed THEN 'running' WHEN attempts >= 5 THEN 'parked' ELSE 'queued' END AS state,
       coalesce(error, CASE WHEN session_key IS NOT NULL AND NOT is_claimed
                            THEN 'the worker died' END) AS error
FROM store.work, LATERAL (
    SELECT session_key IS NOT NULL AND session_key IN (TABLE store.live_session) AS is_claimed
) AS activity;

CREATE VIEW survey.work AS
SELECT kind, CASE kind WHEN 'supernova' THEN target_id END AS supernova_id, state,
       enqueued_at AS owed_since, attempts, error
FROM store.task;
CALL store.describe('survey.work', 'Pending tasks. Derived data are current when it is empty.',
    'kind', 'The type of task.',
    'supernova_id', 'The supernova whose derived data are out of date, if the task is for one.',
    'state', 'queued, running, or parked after failing five times.',
    'owed_since', 'When it was first enqueued.',
    'attempts', 'How often it has been attempted.',
    'error', 'Why the last attempt failed.');

CREATE VIEW survey.heartbeat AS
SELECT program, process,
       date_part('epoch', now() - sent_at) AS heartbeat_age_seconds,
       date_part('epoch', now() - active_at) AS inactive_seconds,
       date_part('epoch', now() - progressed_at) AS progress_age_seconds
FROM store.heartbeat WHERE session_key IN (TABLE store.live_session);
CALL store.describe('survey.heartbeat', 'The connected worker and scheduler processes.',
    'program', 'worker or scheduler.',
    'process', 'Its host and process id.',
    'heartbeat_age_seconds', 'Time since its last heartbeat. [s]',
    'inactive_seconds', 'Time since it last polled the queue or computed. [s]',
    'progress_age_seconds', 'Time since it last completed a task or computed, if it has. [s]');
