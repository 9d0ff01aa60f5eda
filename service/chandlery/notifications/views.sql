-- requires: db/views.sql

CREATE VIEW survey.notification AS
SELECT notification_id, recorded_at, event, title, name AS endpoint, state, attempts, attempted_at,
       error, body
FROM store.notification JOIN store.delivery USING (notification_id)
JOIN store.endpoint USING (endpoint_id);
CALL store.describe('survey.notification', 'Each notification, for each endpoint that receives it.',
    'notification_id', 'Its number.',
    'recorded_at', 'When it was recorded.',
    'event', 'window, refusal, verdict, stall or digest.',
    'title', 'Its title.',
    'endpoint', 'The endpoint''s name.',
    'state', 'pending, sent, or expired after a week of failures.',
    'attempts', 'How often sending it has been attempted.',
    'attempted_at', 'When the last attempt began.',
    'error', 'Why the last attempt failed.',
    'body', 'Its text.');

CREATE VIEW store.failing_endpoint AS
SELECT endpoint, count(*) AS pending_count,
       (array_agg(error ORDER BY attempted_at DESC) FILTER (WHERE error IS NOT NULL))[1] AS error
FROM survey.notification WHERE state = 'pending' GROUP BY endpoint HAVING count(error) > 0;
