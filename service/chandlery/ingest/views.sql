-- requires: db/views.sql
-- constants: chandlery.supernovae.points:SQL_CONSTANTS

CREATE VIEW store.retracted AS
SELECT file_id FROM store.curation WHERE action = 'retract' AND undone_at IS NULL;

-- Each calibration, under both ways in which photometry can name it. The latest of a name wins.
CREATE VIEW store.calibration AS
SELECT DISTINCT ON (reference) reference, reading_id
FROM store.reading JOIN store.file USING (file_id), unnest(ARRAY[sha256, file_name]) AS reference
WHERE is_current AND reading_id IN (SELECT reading_id FROM store.band WHERE code IS NOT NULL)
ORDER BY reference, reading_id DESC;

CREATE VIEW store.current_spectrum AS
SELECT supernova_id, spectrum_id, reading_id, file_id, file_name, read_at, instrument, mjd, frame,
       coalesce((
           SELECT ARRAY(SELECT jsonb_array_elements_text(details -> 'flags'))
           FROM store.curation AS c
           WHERE (c.file_id, c.part, action) = (reading.file_id, spectrum.part, 'flag')
             AND undone_at IS NULL
           ORDER BY curation_id DESC LIMIT 1
       ), flags) AS flags,
       wave_min, wave_max, wave, flux, flux_err
FROM store.spectrum
JOIN store.alias USING (name_key)
JOIN store.reading USING (reading_id)
WHERE spectrum.is_current;

CREATE VIEW store.current_light_curve AS
SELECT supernova_id, light_curve_id, light_curve.reading_id, file_id, file_name, instrument, dataset,
       bare_bands, refused_bands, needs_calibration, calibration.reading_id AS calibration_reading_id
FROM store.light_curve
JOIN store.alias USING (name_key)
JOIN store.reading USING (reading_id)
LEFT JOIN store.calibration ON reference = options ->> 'calibration'
WHERE is_current;

CREATE VIEW store.current_point AS
SELECT * FROM store.current_light_curve JOIN store.point USING (light_curve_id) WHERE is_current;

CREATE VIEW store.refused_points AS
SELECT supernova_id, reading_id, file_name, count(*) AS points,
       format('its points in band %s name no magnitude system, and that band declares none: add a '
              'column mag_system, or give --mag-system with this file or with the band''s curve',
              band) AS reason
FROM store.current_light_curve JOIN store.point USING (light_curve_id)
WHERE refused_bands <> '{}' AND band = ANY(refused_bands) AND mag_system IS NULL
GROUP BY supernova_id, reading_id, file_name, band;

-- The public face of what came in.

CREATE VIEW survey.photometry AS
SELECT supernova_id, supernova.name, instrument, dataset,
       coalesce(coded.name, point.band) AS band, mjd, flux, flux_err,
       -- Rounding gives back a magnitude that came in as one exactly as it was written.
       CASE WHEN flux > 0 THEN round((27.5 - 2.5 * log(flux)) * 1e9) / 1e9 END AS mag,
       CASE WHEN flux > 0 THEN round(2.5 / ln(10) * flux_err / flux * 1e9) / 1e9 END AS mag_err,
       coalesce(mag_system, coded.usual_system) AS mag_system, is_limit, file_name,
       light_curve_id * {{point_id_base}} + line AS point_id
FROM store.current_point AS point
JOIN store.supernova USING (supernova_id)
LEFT JOIN store.band AS coded ON (coded.reading_id, coded.code) = (calibration_reading_id, point.band);
CALL store.describe('survey.photometry', 'Observed photometry, without superseded or rejected points.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'instrument', 'Instrument, survey or sub-survey.',
    'dataset', 'Tells apart independent light curves from one instrument; usually empty.',
    'band', 'The band as given, or the calibration file''s name for an SNANA letter.',
    'mjd', 'Time of the observation. [d]',
    'flux', 'Flux with zero point 27.5 in mag_system. For a limit, the limiting flux.',
    'flux_err', 'Standard error of the flux.',
    'mag', 'Magnitude in mag_system; NULL unless the flux is positive. [mag]',
    'mag_err', 'Standard error of the magnitude. [mag]',
    'mag_system', 'Magnitude system; NULL where the band''s usual one holds.',
    'is_limit', 'An upper limit on the flux, which is never fitted.',
    'file_name', 'The file that it came from.',
    'point_id', 'The id that `chandlery curate reject-point` takes.');

CREATE VIEW survey.published AS
SELECT supernova_id, name, quantity, measured, measured_err, label, phase, origin, file_name
FROM store.published
JOIN store.reading USING (reading_id)
JOIN store.alias USING (name_key)
JOIN store.supernova USING (supernova_id)
WHERE is_current;
CALL store.describe('survey.published', 'Values from the literature, kept apart from ours.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'quantity', 'What was measured, such as x1, pew_si6355 or branch.',
    'measured', 'The value, in the unit of our own quantity of that name.',
    'measured_err', 'Its standard error.',
    'label', 'The class, if the quantity is one.',
    'phase', 'Rest-frame time since B maximum. [d]',
    'origin', 'The spectrum, instrument or band that it was measured on.',
    'file_name', 'The table that it came from.');

CREATE VIEW survey.file AS
SELECT DISTINCT ON (file_id) file_id, file_name, sha256, length AS bytes,
       CASE WHEN is_current THEN 'current'
            WHEN file_id IN (TABLE store.retracted) THEN 'retracted'
            ELSE 'refused' END AS state,
       format, description AS how, options, refusal, read_at
FROM store.file JOIN store.reading USING (file_id)
ORDER BY file_id, is_current DESC, reading_id DESC;
CALL store.describe('survey.file', 'Every stored file, and how it is read.',
    'file_id', 'Key.',
    'file_name', 'The name that it was ingested under.',
    'sha256', 'Hash of its content.',
    'bytes', 'Its length. [byte]',
    'state', 'current, refused or retracted.',
    'format', 'The format that was recognised.',
    'how', 'How its columns, units, frame and date were read.',
    'options', 'The read options from the user or a manifest.',
    'refusal', 'Why it was refused.',
    'read_at', 'When it was read.');
