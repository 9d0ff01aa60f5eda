-- requires: db/views.sql ingest/views.sql
-- constants: chandlery.supernovae.points:SQL_CONSTANTS

CREATE VIEW store.spectrum_curation AS
SELECT spectrum_id, curation_id, action, details, who, why
FROM store.curation
JOIN store.reading USING (file_id)
JOIN store.spectrum USING (reading_id, part)
WHERE undone_at IS NULL;

-- A rejection names a measurement, so it applies to its copies in other files, but not to a corrected
-- value. In a new reading of its own file, one of instrument, band, time and flux may differ.
CREATE VIEW store.rejected_point AS
WITH rejection AS (
    SELECT curation_id, file_id, point.*
    FROM store.curation, jsonb_to_record(details) AS point (
        name_key text, instrument text, dataset text, band text, mjd float8, flux float8, line integer)
    WHERE action = 'reject point' AND undone_at IS NULL
    UNION ALL
    SELECT NULL, NULL, name_key, instrument, dataset, band, mjd, flux, NULL
    FROM store.ignored_point JOIN store.reading USING (reading_id) WHERE is_current
)
SELECT curation_id, supernova_id, light_curve_id, point.line, curve.instrument, point.band, point.mjd,
       point.flux, point.flux_err, file_name, calibration_reading_id
FROM rejection
JOIN store.alias USING (name_key)
JOIN store.current_light_curve AS curve USING (supernova_id)
JOIN store.point USING (light_curve_id)
WHERE (lower(translate(curve.instrument, ' _-', '')) <> lower(translate(rejection.instrument, ' _-', ''))
       OR curve.dataset <> rejection.dataset)::integer
    + (point.band <> rejection.band)::integer
    + (abs(point.mjd - rejection.mjd) > 1e-5)::integer
    + (abs(point.flux - rejection.flux) > 1e-6 * abs(rejection.flux))::integer
   <= CASE WHEN (curve.file_id, point.line) = (rejection.file_id, rejection.line) THEN 1 ELSE 0 END;

CREATE VIEW survey.rejected_point AS
SELECT supernova_id, supernova.name, instrument, coalesce(coded.name, point.band) AS band, mjd, flux,
       flux_err, file_name, light_curve_id * {{point_id_base}} + line AS point_id, curation_id
FROM store.rejected_point AS point
JOIN store.supernova USING (supernova_id)
LEFT JOIN store.band AS coded ON (coded.reading_id, coded.code) = (calibration_reading_id, point.band)
WHERE curation_id IS NOT NULL;
CALL store.describe('survey.rejected_point', 'The photometric points that a curator has rejected.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'instrument', 'Instrument, survey or sub-survey.',
    'band', 'The band, as in survey.photometry.',
    'mjd', 'Time of the observation. [d]',
    'flux', 'Flux with zero point 27.5.',
    'flux_err', 'Standard error of the flux.',
    'file_name', 'The file that it came from.',
    'point_id', 'Its id in survey.photometry before the rejection.',
    'curation_id', 'The rejection, as undo takes it.');

CREATE VIEW survey.curation AS
SELECT curation_id, action, subject, details, who, why, made_at, undone_by, undone_why, undone_at
FROM store.curation;
CALL store.describe('survey.curation', 'Every correction that a person made.',
    'curation_id', 'The id that undo takes.',
    'action', 'The type of correction.',
    'subject', 'The supernova or file.',
    'details', 'The values that were set.',
    'who', 'Who did it.',
    'why', 'Their reason.',
    'made_at', 'When it was made.',
    'undone_by', 'Who undid it, if anyone.',
    'undone_why', 'Their reason.',
    'undone_at', 'When it was undone.');
