-- requires: db/views.sql

CREATE VIEW survey.schedule AS
SELECT sample, job, cron, after_new, due_at, checked_at, outcome, models, settings
FROM store.schedule;
CALL store.describe('survey.schedule', 'Jobs that run automatically on saved samples.',
    'sample', 'The saved sample.',
    'job', 'rank, fpca-train or fpca-models.',
    'cron', 'When it runs, as a cron expression in UTC.',
    'after_new', 'Or: it runs once the sample has this many new supernovae.',
    'due_at', 'The next time that the cron expression names.',
    'checked_at', 'When it was last executed.',
    'outcome', 'The outcome of that execution.',
    'models', 'The families that are ranked.',
    'settings', 'How they are ranked.');
