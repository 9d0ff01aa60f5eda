-- One row while supernovae lack an E(B-V) because the dust map could not be downloaded.
CREATE VIEW store.missing_dust_map AS
SELECT tried_at, format(
    'The dust map could not be downloaded (%s). Supernovae with no stated E(B-V) get provisional '
    'phases, but no fits. Run `chandlery retry` once the network works, or ingest a catalog with '
    'mw_ebv.', error) AS reason
FROM store.download
WHERE kind = 'dust map' AND error IS NOT NULL AND tried_at IS NOT NULL
  AND EXISTS (SELECT FROM store.supernova WHERE mw_ebv IS NULL AND ra IS NOT NULL);
