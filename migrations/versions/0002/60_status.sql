-- The status must not read every point. `migrate` fills this in when it resolves the identities.
ALTER TABLE store.supernova ADD point_count integer NOT NULL DEFAULT 0;

-- The few rows that survey.problem lists.
CREATE INDEX refused_reading ON store.reading (reading_id) WHERE refusal IS NOT NULL;
CREATE INDEX derivation_problem ON store.derivation (supernova_id) WHERE reason IS NOT NULL;
CREATE INDEX vetting_problem ON store.vetting (supernova_id) WHERE reason IS NOT NULL;

-- The files that may be an archive's index, which each batch of a reparse looks for.
CREATE INDEX catalog_reading ON store.reading (file_id) WHERE format = 'catalog';
