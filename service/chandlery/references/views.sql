-- requires: db/views.sql ingest/views.sql supernovae/views.sql

CREATE VIEW survey.file_reference AS
SELECT file_id, reference, origin FROM store.reference JOIN store.file ON sha256 = digest;
CALL store.describe('survey.file_reference', 'The papers and archives to cite for each file.',
    'file_id', 'The file.',
    'reference', 'An ADS bibcode or a DOI.',
    'origin', 'header, ingest (an option or a manifest) or added (`chandlery references add`).');

CREATE VIEW survey.model_reference AS
SELECT digest, reference FROM store.reference JOIN store.salt_model USING (digest)
UNION
SELECT digest, reference
FROM store.salt_model JOIN store.reading USING (reading_id) JOIN survey.file_reference USING (file_id);
CALL store.describe('survey.model_reference', 'The papers to cite for each SALT model.',
    'digest', 'The model, as in survey.salt_model.',
    'reference', 'An ADS bibcode or a DOI.');

CREATE VIEW survey.input_file AS
SELECT supernova_id, file_id, 'spectra' AS role, instrument, NULL AS dataset, spectrum_id,
       NULL AS property
FROM store.current_spectrum
UNION ALL
SELECT supernova_id, file_id, 'photometry', instrument, dataset, NULL, NULL
FROM store.current_light_curve
UNION ALL
SELECT supernova_id, reading.file_id, 'calibration', instrument, dataset, NULL, NULL
FROM store.current_light_curve AS curve
JOIN store.reading ON reading.reading_id = calibration_reading_id AND curve.needs_calibration
UNION ALL
SELECT supernova_id, file_id, 'catalog', NULL, NULL, NULL, property
FROM store.supernova AS adopted
JOIN store.alias USING (supernova_id)
JOIN store.mention USING (name_key)
JOIN store.current_claim AS claim USING (claim_id),
LATERAL (VALUES
    ('redshift', claim.z_helio = adopted.z_helio OR claim.z_cmb = adopted.z_cmb),
    ('position', (claim.ra, claim.dec) = (adopted.ra, adopted.dec)),
    ('mw_ebv', claim.mw_ebv = adopted.mw_ebv),
    ('sn_type', claim.sn_type = adopted.sn_type),
    ('v_pec', claim.v_pec = adopted.v_pec),
    ('host_log_mass', claim.host_log_mass = adopted.host_log_mass)
) AS comparison (property, is_adopted)
WHERE is_adopted AND name_key = name_keys[1] AND file_id IS NOT NULL;
CALL store.describe('survey.input_file', 'The files that supply each supernova''s current data.',
    'supernova_id', 'The supernova.',
    'file_id', 'The file.',
    'role', 'What it supplies: spectra, photometry, calibration (of photometry) or catalog.',
    'instrument', 'Of the spectrum or light curve.',
    'dataset', 'Of the light curve.',
    'spectrum_id', 'The spectrum.',
    'property', 'For a catalog, the adopted property that it states, such as redshift or mw_ebv.');
