-- requires: db/views.sql ingest/views.sql lightcurves/views.sql work/views.sql
-- requires: notifications/views.sql spectra/vetting/views.sql supernovae/reddening.sql

CREATE VIEW survey.problem AS
SELECT file_name AS subject, 'ingest' AS stage, refusal AS reason, 'refused' AS state,
       NULL::bigint AS supernova_id, NULL AS name
FROM store.reading AS refused
WHERE refusal IS NOT NULL
  AND NOT EXISTS (SELECT FROM store.reading WHERE file_id = refused.file_id
                  AND (is_current OR reading_id > refused.reading_id))
  AND NOT EXISTS (SELECT FROM store.reading WHERE file_name = refused.file_name
                  AND is_current AND reading_id > refused.reading_id)
  AND file_id NOT IN (TABLE store.retracted)
UNION ALL
SELECT file_name, 'ingest', reason, 'refused', supernova_id, name
FROM store.refused_points JOIN store.supernova USING (supernova_id)
UNION ALL
SELECT name, 'catalog', conflict, 'conflict', supernova_id, name
FROM store.supernova, unnest(conflicts) AS conflict
UNION ALL
SELECT concat_ws(' ', name, subject), stage, reason, state, supernova_id, name
FROM store.derivation JOIN store.supernova USING (supernova_id)
WHERE reason IS NOT NULL
UNION ALL
SELECT btrim(concat_ws(' ', name, instrument, dataset)), 'salt outlier',
       format('The point in %s at MJD %s is %sσ too %s, so the fit rejects it.',
              band, round(mjd::numeric, 3), round(abs(residual)),
              CASE WHEN residual > 0 THEN 'bright' ELSE 'faint' END),
       'conflict', supernova_id, name
FROM survey.salt_outlier
UNION ALL
SELECT name || ' ' || file_name, 'vetting',
       reason || ' `chandlery curate accept FILE` overrules this.',
       'suspect', supernova_id, name
FROM survey.vetting WHERE suspect
UNION ALL
SELECT coalesce(name, kind), 'work', format('Parked after %s attempts: %s', attempts, error), state,
       supernova_id, name
FROM survey.work LEFT JOIN store.supernova USING (supernova_id)
WHERE state = 'parked'
UNION ALL
SELECT 'dust map', 'download', reason, 'waiting', NULL::bigint, NULL FROM store.missing_dust_map
UNION ALL
SELECT endpoint, 'notification', format('%s Pending notifications: %s.', error, pending_count),
       'waiting', NULL::bigint, NULL
FROM store.failing_endpoint
UNION ALL
SELECT sample || ' ' || job, 'schedule', outcome, 'impossible', NULL::bigint, NULL
FROM store.schedule WHERE failed;
CALL store.describe('survey.problem', 'What is wrong or missing now. A resolved problem disappears.',
    'subject', 'The file, supernova, light curve or spectrum.',
    'stage', 'The stage in which it occurred.',
    'reason', 'What is wrong.',
    'state', 'refused, conflict, suspect, waiting, impossible, crashed or parked.',
    'supernova_id', 'The supernova, if one is known.',
    'name', 'Its name.');
