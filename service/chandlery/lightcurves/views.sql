-- requires: db/views.sql ingest/views.sql

CREATE VIEW survey.salt_model AS
WITH distinct_model AS (
    -- A model that was added twice, say as a directory and as an archive, is one model.
    SELECT DISTINCT ON (digest) model_id, name, kind, digest, file_id, file_name,
           max(chosen_at) OVER (PARTITION BY digest) AS chosen_at
    FROM store.salt_model AS model
    -- Here and below, LIMIT keeps the planner from scanning every reading for a few rows.
    LEFT JOIN LATERAL (SELECT * FROM store.reading WHERE reading_id = model.reading_id LIMIT 1) AS r ON true
    WHERE is_current IS NOT FALSE
    ORDER BY digest, file_id NULLS LAST, model_id
)
SELECT CASE WHEN row_number() OVER (PARTITION BY name ORDER BY model_id) = 1 THEN name
            ELSE name || '-' || left(digest, 6) END AS model,
       kind,
       row_number() OVER (ORDER BY chosen_at DESC NULLS LAST, file_id NULLS LAST) = 1 AS in_use,
       coalesce(file_name, 'sncosmo') AS source, digest
FROM distinct_model;
CALL store.describe('survey.salt_model', 'The light-curve models stored in the survey.',
    'model', 'Its name.',
    'kind', 'salt2 or salt3.',
    'in_use', 'All fits use this one: the last chosen, else the first added, else sncosmo''s.',
    'source', 'The file that it came from, or sncosmo.',
    'digest', 'Hash of its surfaces.');

CREATE VIEW survey.salt_surfaces AS SELECT digest, npz FROM store.salt_model;
CALL store.describe('survey.salt_surfaces', 'The models'' surfaces, for drawing fitted curves.',
    'digest', 'The model, as in survey.salt_model.',
    'npz', 'Its arrays in NumPy''s format: several megabytes.');

CREATE VIEW survey.band AS
SELECT band_id, name AS band, code, coalesce(file_name, 'sncosmo') AS source, usual_system,
       ab_offsets, wave, throughput
FROM store.band AS stored
LEFT JOIN LATERAL (SELECT * FROM store.reading WHERE reading_id = stored.reading_id LIMIT 1) AS r ON true
WHERE is_current OR stored.reading_id IS NULL AND NOT EXISTS (
    -- Two workers can store sncosmo's copy of a band at the same moment.
    SELECT FROM store.band WHERE reading_id IS NULL AND name = stored.name AND band_id < stored.band_id);
CALL store.describe('survey.band', 'Throughput curves: from calibration files, users and sncosmo.',
    'band_id', 'Key.',
    'band', 'Its name.',
    'code', 'Its letter, if it comes from an SNANA calibration file.',
    'source', 'The file that it came from, or sncosmo.',
    'usual_system', 'The magnitude system that it declares for points that name none.',
    'ab_offsets', 'AB magnitude minus magnitude, by system. Others follow from standard stars.',
    'wave', 'Wavelengths. [Angstrom]',
    'throughput', 'Throughput at each, for photon counting.');

CREATE VIEW survey.standard_star AS
SELECT DISTINCT ON (system) system AS mag_system, coalesce(file_name, 'sncosmo') AS source, wave, flux
FROM store.standard AS stored
LEFT JOIN LATERAL (SELECT * FROM store.reading WHERE reading_id = stored.reading_id LIMIT 1) AS r ON true
WHERE is_current IS NOT FALSE
-- The user's latest file of the star, then sncosmo's.
ORDER BY system, file_id DESC NULLS LAST;
CALL store.describe('survey.standard_star', 'The spectra that define magnitude systems.',
    'mag_system', 'The system in which this star has magnitude zero.',
    'source', 'The file that it came from, or sncosmo.',
    'wave', 'Wavelengths. [Angstrom]',
    'flux', 'Flux density at each. [erg/(s cm2 Angstrom)]');

CREATE VIEW survey.light_curve AS
SELECT supernova_id, supernova.name, instrument, dataset, coalesce(coded.name, series.band) AS band,
       coded.band_id, needs_calibration AS is_coded,
       needs_calibration AND calibration_reading_id IS NULL AS lacks_calibration,
       mag_system, is_limit, mjd, flux, flux_err, file_name
FROM store.current_light_curve AS curve
JOIN store.supernova USING (supernova_id)
CROSS JOIN LATERAL (
    SELECT band, mag_system, is_limit, array_agg(mjd) AS mjd, array_agg(flux) AS flux,
           array_agg(flux_err) AS flux_err
    FROM store.point WHERE light_curve_id = curve.light_curve_id AND is_current
    GROUP BY band, mag_system, is_limit
) AS series
LEFT JOIN store.band AS coded
       ON needs_calibration AND (coded.reading_id, coded.code) = (calibration_reading_id, series.band);
CALL store.describe('survey.light_curve', 'survey.photometry as arrays: a row for each file''s band.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'instrument', 'Instrument, survey or sub-survey.',
    'dataset', 'Distinguishes independent light curves from one instrument; usually empty.',
    'band', 'The band as given, or the calibration file''s name for an SNANA letter.',
    'band_id', 'The calibration file''s curve in survey.band. Other bands are found by name.',
    'is_coded', 'The file gives SNANA letters for its bands.',
    'lacks_calibration', 'The calibration file that defines those letters has not been ingested.',
    'mag_system', 'Magnitude system; NULL where the band''s usual one applies.',
    'is_limit', 'These are upper limits.',
    'mjd', 'Times of the observations. [d]',
    'flux', 'Fluxes with zero point 27.5 in mag_system.',
    'flux_err', 'Their standard errors.',
    'file_name', 'The file that they came from.');

-- Fits with any other model await recomputation, and must not be mixed with these.
CREATE VIEW store.current_salt_fit AS
SELECT supernova_id, fit.*
FROM store.salt_fit AS fit JOIN store.derivation USING (derivation_id)
WHERE model_digest = (SELECT digest FROM survey.salt_model WHERE in_use);

CREATE VIEW survey.salt_fit AS
SELECT supernova_id, name, instrument, dataset,
       (SELECT model FROM survey.salt_model WHERE in_use) AS model,
       t0, t0_err, mb, mb_err, x1, x1_err, c, c_err, chi2, ndof,
       chi2 / nullif(ndof, 0) AS reduced_chi2,
       NOT EXISTS (
           SELECT FROM store.salt_fit AS other JOIN store.derivation USING (derivation_id)
           WHERE derivation.supernova_id = fit.supernova_id
             AND derivation.stage IN ('salt', 'salt combined')
             AND (other.preference, other.instrument, other.dataset)
                 < (fit.preference, fit.instrument, fit.dataset)
       ) AS preferred,
       passes, provisional, failed_cut, x0, dm15, cov_mb_x1, cov_mb_c, cov_x1_c,
       bands, dropped_bands, fit.z_helio, fit.mw_ebv, model_digest,
       cardinality(outlier_mjd) AS n_outliers, phase_reason, color_reason,
       noise_errors[1] AS t0_noise_err, noise_errors[2] AS mb_noise_err,
       noise_errors[3] AS x1_noise_err, noise_errors[4] AS c_noise_err
FROM store.current_salt_fit AS fit JOIN store.supernova USING (supernova_id);
CALL store.describe('survey.salt_fit', 'The SALT fit of each light curve, with the model in use.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'instrument', 'The instrument of the light curve; "combined" for all photometry together.',
    'dataset', 'Distinguishes independent light curves from one instrument; usually empty.',
    'model', 'The SALT model.',
    't0', 'MJD of phase 0, which is close to B maximum. [d]',
    't0_err', 'Its standard error, which like the next three includes the excess over noise. [d]',
    'mb', 'Rest-frame Bessell B Vega magnitude at phase 0, free of Galactic dust. [mag]',
    'mb_err', 'Its standard error. [mag]',
    'x1', 'Light-curve width.',
    'x1_err', 'Its standard error.',
    'c', 'Color.',
    'c_err', 'Its standard error.',
    'chi2', 'χ², with the model''s covariance.',
    'ndof', 'Fitted points minus four.',
    'reduced_chi2', 'chi2 / ndof.',
    'preferred', 'The one fit that represents the supernova, even if none passes.',
    'passes', 'It fails no cut, and its reduced χ² is within the default limit of 4.',
    'provisional', 'The points do not constrain x1 and c yet, as on the rise, so priors are used.',
    'failed_cut', 'The first quality cut other than χ² that it fails; NULL if none.',
    'x0', 'Amplitude of the model.',
    'dm15', 'Δm15(B) of the fitted model. [mag]',
    'cov_mb_x1', 'Covariance of mb and x1.',
    'cov_mb_c', 'Covariance of mb and c.',
    'cov_x1_c', 'Covariance of x1 and c.',
    'bands', 'The bands that were fitted.',
    'dropped_bands', 'Bands outside the fitted wavelengths, or without a curve or system.',
    'z_helio', 'The redshift that it was fitted at.',
    'mw_ebv', 'The Galactic E(B-V) that it was fitted with. [mag]',
    'model_digest', 'The model''s hash, as in survey.salt_model.',
    'n_outliers', 'The number of points that it rejects. They are in survey.salt_outlier.',
    'phase_reason', 'Why t0 is too unreliable to give spectra a phase; NULL if it is reliable.',
    'color_reason', 'Why it is too unreliable for color-corrected ratios and Δ(B-V); likewise.',
    't0_noise_err', 'The part of t0_err from the stated errors of the points and the model. [d]',
    'mb_noise_err', 'The same part of mb_err. [mag]',
    'x1_noise_err', 'The same part of x1_err.',
    'c_noise_err', 'The same part of c_err.');

CREATE VIEW survey.salt_outlier AS
SELECT supernova_id, name, instrument, dataset, point.*
FROM store.current_salt_fit JOIN store.supernova USING (supernova_id),
     unnest(outlier_band, outlier_mjd, outlier_flux, outlier_residual)
         AS point (band, mjd, ab_flux, residual)
WHERE outlier_mjd <> '{}';
CALL store.describe('survey.salt_outlier', 'The points that SALT fits reject.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'instrument', 'The instrument of the fit, as in survey.salt_fit.',
    'dataset', 'Distinguishes independent light curves from one instrument; usually empty.',
    'band', 'The point''s band, as in survey.band.',
    'mjd', 'Time of the observation. [d]',
    'ab_flux', 'Its flux with zero point 27.5 in the AB system.',
    'residual', 'From the fit of the other points, in standard errors; positive if too bright.');

CREATE VIEW store.detection AS
SELECT supernova_id, mjd, band, mag FROM survey.photometry
WHERE NOT is_limit AND flux >= 3 * flux_err;

-- A query that selects none of the last four columns does not read the photometry.
CREATE VIEW survey.forecast AS
SELECT supernova_id, name, t0, t0_err, provisional, first_phase, v_mag,
       z_phase, coalesce(fitted_z_err, CASE WHEN t0 IS NOT NULL THEN z_err END) AS z_phase_err,
       fitted_z_err IS NOT NULL AS z_fitted, ebv_assumed, x1, c, c_err, reduced_chi2, n_outliers,
       CASE WHEN t0 IS NULL THEN 'none' WHEN forecast.reason IS NOT NULL THEN 'poor'
            WHEN provisional THEN 'provisional' ELSE 'good' END AS quality,
       forecast.reason,
       (SELECT min(mjd) FROM store.detection WHERE supernova_id = sn.supernova_id) AS first_mjd,
       (SELECT max(mjd) FROM store.detection WHERE supernova_id = sn.supernova_id) AS last_mjd,
       (SELECT mag FROM store.detection WHERE supernova_id = sn.supernova_id
        ORDER BY mjd DESC, band, mag LIMIT 1) AS last_mag,
       (SELECT band FROM store.detection WHERE supernova_id = sn.supernova_id
        ORDER BY mjd DESC, band, mag LIMIT 1) AS last_band
FROM store.forecast JOIN store.derivation USING (derivation_id)
JOIN store.supernova AS sn USING (supernova_id);
CALL store.describe('survey.forecast',
    'The peak and brightness of each supernova with photometry, by its preferred SALT fit, or by a '
    'provisional one if it lacks a redshift or a Galactic E(B-V).',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    't0', 'MJD of phase 0; NULL if there is no fit. [d]',
    't0_err', 'Its standard error. [d]',
    'provisional', 'The light curve does not fix x1 and c yet, or z_fitted or ebv_assumed is true.',
    'first_phase', 'The phase of the first magnitude. [d]',
    'v_mag', 'Observed Bessell V (Vega), for each rest-frame day from first_phase on. [mag]',
    'z_phase', 'The heliocentric redshift that converts days to phases. Not for distances.',
    'z_phase_err', 'Its standard error.',
    'z_fitted', 'No redshift is known, so z_phase comes from assuming a normal Type Ia luminosity.',
    'ebv_assumed', 'No Galactic E(B-V) is known, so the fit assumes 0.05 mag.',
    'x1', 'Light-curve width.',
    'c', 'Color. With ebv_assumed it includes the rest of the Galactic reddening.',
    'c_err', 'Its standard error.',
    'reduced_chi2', 'Of the fit.',
    'n_outliers', 'The number of points that the fit rejects.',
    'quality', 'Of t0: good, provisional, poor (it gives spectra no phase) or none.',
    'reason', 'Why the quality is poor or none.',
    'first_mjd', 'Time of the first detection. [d]',
    'last_mjd', 'Time of the last detection. [d]',
    'last_mag', 'Magnitude of the last detection, as in survey.photometry. [mag]',
    'last_band', 'Its band.');

CREATE FUNCTION survey.forecast_at(mjd float8 DEFAULT NULL)
RETURNS TABLE (supernova_id bigint, phase float8, phase_err float8, expected_v float8)
LANGUAGE sql STABLE AS $$
    SELECT supernova_id, phase, t0_err / (1 + z_phase),
           v_mag[day] + (day_index - day) * (v_mag[day + 1] - v_mag[day])
    FROM survey.forecast,
         LATERAL (
             SELECT (coalesce(mjd, 40587 + extract(epoch FROM now()) / 86400) - t0) / (1 + z_phase)
         ) AS tonight (phase),
         LATERAL (SELECT phase - first_phase + 1, floor(phase - first_phase + 1)::integer)
             AS grid (day_index, day)
$$;
COMMENT ON FUNCTION survey.forecast_at IS
    'The phase and the observed Bessell V (Vega) that survey.forecast predicts for mjd (by default now).';

CREATE VIEW survey.rest_photometry AS
SELECT supernova_id, name, instrument, dataset, band, point.observed_band, point.mjd,
       CASE WHEN is_dated THEN (point.mjd - t0) / (1 + curve.z_helio) END AS phase,
       point.mag, point.mag_err
FROM store.rest_curve AS curve
JOIN store.derivation USING (derivation_id)
JOIN store.supernova USING (supernova_id),
unnest(curve.observed_band, curve.mjd, curve.mag, curve.mag_err)
    AS point (observed_band, mjd, mag, mag_err);
CALL store.describe('survey.rest_photometry', 'Detections, corrected for redshift and Galactic dust.',
    'supernova_id', 'The supernova.',
    'name', 'Its name.',
    'instrument', 'Instrument, survey or sub-survey.',
    'dataset', 'Distinguishes independent light curves from one instrument; usually empty.',
    'band', 'Rest-frame Bessell band: B, V, R or I.',
    'observed_band', 'The band that it was observed in.',
    'mjd', 'Time of the observation. [d]',
    'phase', 'Rest-frame time since t0 of the SALT fit that corrected it; NULL if unreliable. [d]',
    'mag', 'Vega magnitude. [mag]',
    'mag_err', 'Standard error of the observation. [mag]');
