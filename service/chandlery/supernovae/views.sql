-- requires: db/views.sql

CREATE VIEW store.sourced_claim AS
SELECT claim.*, coalesce(reading.file_name, 'set by ' || curation.who) AS source, reading.file_id,
       coalesce(first_file_id, reading.file_id) AS source_id, coalesce(reading.file_id, 0) AS version,
       coalesce(curation.details ? 'provisional', false) AS provisional,
       coalesce(reading.read_at, curation.made_at) AS received_at,
       coalesce(reading.is_current, curation.undone_at IS NULL) AS is_current
FROM store.claim
LEFT JOIN store.reading USING (reading_id)
LEFT JOIN store.file_version USING (file_id)
LEFT JOIN store.curation USING (curation_id);

CREATE VIEW store.current_claim AS SELECT * FROM store.sourced_claim WHERE is_current;

CREATE VIEW survey.supernova AS
SELECT supernova_id, name, ra, "dec", z_helio, z_cmb, z_err, z_conflict, mw_ebv, sn_type,
       v_pec, v_pec_err, host_log_mass, conflicts, last_detection, first_seen
FROM store.supernova;
CALL store.describe('survey.supernova', 'One row for each supernova, under its main name.',
    'supernova_id', 'Key for joins. It can change when supernovae are merged or split.',
    'name', 'The IAU name without a prefix, if there is one.',
    'ra', 'Right ascension, ICRS. [deg]',
    'dec', 'Declination, ICRS. [deg]',
    'z_helio', 'Heliocentric redshift, used for spectra and phases.',
    'z_cmb', 'Redshift in the frame of the CMB, used for distances.',
    'z_err', 'The error that the adopted claim states for the redshift.',
    'z_conflict', 'Two redshifts differ by over 0.1 mag in distance and 3 times their error.',
    'mw_ebv', 'Galactic E(B-V) on the scale of Schlafly & Finkbeiner (2011). [mag]',
    'sn_type', 'Type or subtype, such as Ia or Ia-91bg.',
    'v_pec', 'Peculiar velocity, positive away from us. [km/s]',
    'v_pec_err', 'Error of the peculiar velocity. [km/s]',
    'host_log_mass', 'log10 of the host''s stellar mass in solar masses.',
    'conflicts', 'Descriptions of the disagreements between its sources.',
    'last_detection', 'MJD of its last point with a signal-to-noise ratio of 3 or more. [d]',
    'first_seen', 'When it was added to the survey.');

CREATE VIEW survey.alias AS
SELECT supernova_id, name, alias, name_key FROM store.alias JOIN store.supernova USING (supernova_id);
CALL store.describe('survey.alias', 'Every name of every supernova.',
    'supernova_id', 'The supernova.',
    'name', 'Its main name.',
    'alias', 'One of its names, the main one included.',
    'name_key', 'The alias in lower case, without spaces, dashes or an SN or AT prefix.');

CREATE VIEW survey.claim AS
SELECT alias.supernova_id, supernova.name, source, claim.ra, claim.dec, claim.z_helio, claim.z_cmb,
       claim.z_err, claim.mw_ebv, claim.sn_type, file_id
FROM store.current_claim AS claim
JOIN store.mention USING (claim_id)
JOIN store.alias USING (name_key)
JOIN store.supernova USING (supernova_id)
WHERE name_key = name_keys[1]
  AND num_nonnulls(claim.ra, claim.z_helio, claim.z_cmb, claim.mw_ebv, claim.sn_type) > 0;
CALL store.describe('survey.claim', 'The properties of a supernova according to each source.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'source', 'The file, or the curator.',
    'ra', 'Right ascension. [deg]',
    'dec', 'Declination. [deg]',
    'z_helio', 'Heliocentric redshift.',
    'z_cmb', 'Redshift in the frame of the CMB.',
    'z_err', 'Stated error of the redshift.',
    'mw_ebv', 'Galactic E(B-V) on the scale of Schlafly & Finkbeiner (2011). [mag]',
    'sn_type', 'Type or subtype.',
    'file_id', 'The file, in survey.file. It distinguishes files that have one name.');

CREATE FUNCTION survey.lookup(any_name text) RETURNS SETOF survey.supernova
LANGUAGE sql STABLE AS $$
    SELECT supernova.*
    FROM survey.supernova JOIN survey.alias USING (supernova_id)
    WHERE name_key = regexp_replace(
        -- The database's default locale may convert the case of ASCII letters only.
        regexp_replace(lower(normalize(any_name, NFKC) COLLATE "und-x-icu") COLLATE "default",
                       '[\s_\u2010-\u2015\u2212-]', '', 'g'),
        '^(?:sn|at)((?:1[89]|2[01])\d\d[a-z]{1,4})$', '\1')
$$;
COMMENT ON FUNCTION survey.lookup IS 'The supernova with this name or alias, in any spelling.';

CREATE FUNCTION survey.separation(ra1 float8, dec1 float8, ra2 float8, dec2 float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 7200 * asind(float8smaller(1, sqrt(
    sind((dec2 - dec1) / 2) ^ 2 + cosd(dec1) * cosd(dec2) * sind((ra2 - ra1) / 2) ^ 2)));
COMMENT ON FUNCTION survey.separation IS 'The angle between two positions in degrees, in arcseconds.';

CREATE FUNCTION survey.cone(ra float8, "dec" float8, radius_arcsec float8)
RETURNS SETOF survey.supernova LANGUAGE sql STABLE AS $$
    SELECT * FROM survey.supernova AS s
    WHERE s.dec BETWEEN cone.dec - radius_arcsec / 3600 AND cone.dec + radius_arcsec / 3600
      AND survey.separation(s.ra, s.dec, cone.ra, cone.dec) <= radius_arcsec
$$;
COMMENT ON FUNCTION survey.cone IS 'The supernovae within a radius of a position in degrees.';
