-- requires: db/views.sql ingest/views.sql spectra/views.sql

CREATE VIEW survey.vetting AS
SELECT supernova_id, spectrum_id, name, file_name, phase, matched_phase, matched_z, correlation,
       reason IS NOT NULL AND NOT accepted AS suspect, accepted, reason
FROM store.vetting JOIN survey.spectrum USING (supernova_id, spectrum_id);
CALL store.describe('survey.vetting',
    'How each spectrum matches what its supernova''s redshift and phase predict.',
    'supernova_id', 'The supernova.',
    'spectrum_id', 'The spectrum, or the bluest of its arms.',
    'name', 'The supernova''s name.',
    'file_name', 'The spectrum''s file.',
    'phase', 'Rest-frame time since t0 of the preferred SALT fit. [d]',
    'matched_phase', 'The phase of the templates that match best. [d]',
    'matched_z', 'The heliocentric redshift at which they match.',
    'correlation', 'Of its features with those of the best template: 1 if they are identical.',
    'suspect', 'It fails a check and is not accepted, so samples and classes leave it out.',
    'accepted', 'A curator has overruled the checks.',
    'reason', 'The check that it fails, if any.');
