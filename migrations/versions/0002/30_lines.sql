-- The indicators for which the data are adequate but show no significant trough. The upgrade
-- measures every spectrum again, which fills the column before any class is derived from it.
ALTER TABLE store.lines ADD undetected text[] NOT NULL DEFAULT '{}';
ALTER TABLE store.lines ALTER undetected DROP DEFAULT;
