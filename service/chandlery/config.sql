-- requires: db/views.sql

CREATE VIEW survey.config AS SELECT key, setting FROM store.config;
CALL store.describe('survey.config', 'Survey-wide settings that someone has set.',
    'key', 'The setting''s name.',
    'setting', 'Its value.');
